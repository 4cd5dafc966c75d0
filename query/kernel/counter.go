package kernel

import (
	"math"
	"time"
)

// extrapolation is the kernel of rate, increase and delta: the rise between a
// window's outer samples, scaled up to cover the window.
type extrapolation struct {
	isCounter bool
	divisor   float64
	resets    []int32 // the samples that are below their predecessor
}

type scale struct {
	factor float64
	// A counter that starts below this share of its rise would be extrapolated
	// to negative values, and needs a factor of its own.
	nearZero float64
}

// coverage is all that a factor needs to know about a window's timestamps.
type coverage struct {
	lead, sampled int64 // milliseconds before the first sample, and from it to the last
	samples       int
}

func newExtrapolation(c *Call) function {
	x := &extrapolation{isCounter: c.Func != "delta", divisor: 1}
	if c.Func == "rate" {
		x.divisor = (time.Duration(c.Range) * time.Millisecond).Seconds()
	}
	return x
}

func coverageOf(times []int64, win window, opens int64) coverage {
	first := times[win.lo]
	return coverage{lead: first - opens, sampled: times[win.hi-1] - first, samples: win.len()}
}

// scale extrapolates to each edge that is within 110% of the usual distance
// between samples, and otherwise by half that distance. To the left it goes no
// further than maxLead times the sampled period.
func (x *extrapolation) scale(c coverage, width int64, maxLead float64) scale {
	sampled := seconds(c.sampled)
	usual := sampled / float64(c.samples-1)
	reach := func(milliseconds int64) float64 {
		if gap := seconds(milliseconds); gap < usual*1.1 {
			return gap
		}
		return usual / 2
	}
	lead, trail := reach(c.lead), reach(width-c.lead-c.sampled)
	if limit := sampled * maxLead; limit < lead {
		lead = limit
	}
	const margin = 1 + 1e-9 // rounding must not hide a counter that is near zero
	return scale{factor: (sampled + lead + trail) / sampled / x.divisor, nearZero: lead / sampled * margin}
}

func (x *extrapolation) prepare(w *windows) {
	w.scales = resized(w.scales, len(w.list))
	times, scales, opens, interval := w.times, w.scales, w.Grid.Start-w.Offset-w.Range, w.Grid.Step
	// Regular scrapes cover each window alike, or every other one when steps are short.
	var last, other coverage
	for i, win := range w.list[:len(scales)] {
		c := coverageOf(times, win, opens+int64(win.step)*interval)
		if c == other {
			scales[i] = scales[i-2]
		} else {
			scales[i] = x.scale(c, w.Range, math.Inf(1))
		}
		last, other = c, last
	}
}

func (x *extrapolation) eval(dst []float64, w *windows, values []float64, rising bool) {
	x.resets = x.resets[:0]
	if x.isCounter && !rising {
		for i := 1; i < len(values); i++ {
			if values[i] < values[i-1] {
				x.resets = append(x.resets, int32(i))
			}
		}
	}
	resets, scales := x.resets, w.scales[:len(dst)]
	for i, win := range w.list[:len(dst)] {
		first := values[win.lo]
		rise := values[win.hi-1] - first
		if len(resets) > 0 && resets[0] < win.hi {
			if !w.mayRead(win) { // a gauge can fall at every other sample
				return
			}
			rise, resets = addResets(rise, resets, win, values)
		}
		s := scales[i]
		if first <= rise*s.nearZero && rise > 0 && first >= 0 && x.isCounter {
			s = x.scale(coverageOf(w.times, win, w.Grid.Time(int(win.step))-w.Offset-w.Range), w.Range, first/rise)
		}
		dst[i] = rise * s.factor
	}
}

// addResets adds what the counter lost inside win, and drops the resets before it.
func addResets(rise float64, resets []int32, win window, values []float64) (float64, []int32) {
	for len(resets) > 0 && resets[0] <= win.lo {
		resets = resets[1:]
	}
	for _, at := range resets {
		if at >= win.hi {
			break
		}
		rise += values[at-1]
	}
	return rise, resets
}

func lastRate(dst []float64, w *windows, values []float64) {
	for i, win := range w.list {
		before, rise := values[win.hi-2], values[win.hi-1]
		if isReset := rise < before; !isReset {
			rise -= before
		}
		dst[i] = rise / seconds(w.times[win.hi-1]-w.times[win.hi-2])
	}
}

func lastDelta(dst []float64, w *windows, values []float64) {
	for i, win := range w.list {
		dst[i] = values[win.hi-1] - values[win.hi-2]
	}
}

// transitions is the kernel of changes and resets.
type transitions struct {
	fallsOnly bool
	counts    []int32 // of transitions up to each sample
}

func newTransitions(c *Call) function { return &transitions{fallsOnly: c.Func == "resets"} }

func (*transitions) prepare(*windows) {}

func (t *transitions) eval(dst []float64, w *windows, values []float64, rising bool) {
	if t.fallsOnly && rising {
		clear(dst)
		return
	}
	t.counts = resized(t.counts, len(values))
	counts, count, before := t.counts, int32(0), values[0]
	for i, v := range values {
		counted := v < before
		if !t.fallsOnly {
			counted = v != before
			if math.IsNaN(v) && math.IsNaN(before) {
				counted = false
			}
		}
		if counted {
			count++
		}
		counts[i], before = count, v
	}
	for i, win := range w.list {
		dst[i] = float64(counts[win.hi-1] - counts[win.lo])
	}
}
