package kernel

import (
	"slices"

	"github.com/halitedb/halite/tsdb/sample"
)

// Func values for the two ways to read an instant selector, whose Range is the lookback.
const (
	Selector  = ""
	Timestamp = "timestamp"
)

// A Call describes a function of the samples in a window that moves along a grid.
// The window of the step at time t is (t - Offset - Range, t - Offset].
type Call struct {
	Func          string    // a PromQL range function, Selector or Timestamp
	Args          []float64 // its scalar arguments
	Grid          Grid
	Range, Offset int64 // milliseconds
	StartTimes    bool  // a counter's start times mark its resets
	StatsOnly     bool  // nothing above looks at a histogram's buckets
}

// Span returns the times that c reads.
func (c *Call) Span() sample.Range {
	return sample.Range{Min: c.Grid.Start - c.Offset - c.Range + 1, Max: c.Grid.End() - c.Offset}
}

// IsInstant reports whether c reads only the newest sample of each window, for
// which a stale marker counts.
func (c *Call) IsInstant() bool { return c.Func == Selector || c.Func == Timestamp }

// DropsName reports whether c's results lose the metric name.
func (c *Call) DropsName() bool {
	return c.Func != Selector && c.Func != "last_over_time" && c.Func != "first_over_time"
}

// A window is the samples from lo up to hi, which a step reads.
type window struct {
	lo, hi, step int32
}

func (w window) len() int { return int(w.hi - w.lo) }

// windows is where a Call's windows fall on one timestamp column. All series
// that share the column share them.
type windows struct {
	*Call
	times []int64
	list  []window // ascending; only those with enough samples for a result
	// scales has one for each of list, if the function extrapolates.
	scales []scale

	check     func() error
	unchecked int   // samples read since the last check
	stopped   error // what check returned, after which results are meaningless
}

// mayRead is for kernels that read each window whole, and so can spend long on
// one series. It reports false once the query should stop.
func (w *windows) mayRead(win window) bool {
	const samplesPerCheck = 1 << 16
	if w.unchecked += win.len(); w.unchecked > samplesPerCheck && w.stopped == nil {
		w.unchecked, w.stopped = 0, w.check()
	}
	return w.stopped == nil
}

// place finds the windows that hold at least minSamples of the times.
func (w *windows) place(times []int64, minSamples int) {
	w.times, w.list = times, w.list[:0]
	if len(times) < minSamples {
		return
	}
	origin, interval, width := w.Grid.Start-w.Offset, w.Grid.Step, w.Range
	first, last := 0, 0
	if w.Grid.Steps > 1 {
		first = int(max(0, times[0]-origin) / interval)
		last = min(w.Grid.Steps-1, int((times[len(times)-1]+width-origin)/interval))
	}
	end := origin + int64(first)*interval
	lo, _ := slices.BinarySearch(times, end-width+1)
	hi, _ := slices.BinarySearch(times, end+1)

	list, n := resized(w.list, max(0, last-first+1)), 0
	// Samples are mostly regular, so each edge tends to move as far as it last did.
	var loStride, hiStride int
	for step := first; step <= last; step, end = step+1, end+interval {
		nextLo, nextHi := firstAfter(times, end-width, lo+loStride), firstAfter(times, end, hi+hiStride)
		loStride, hiStride, lo, hi = nextLo-lo, nextHi-hi, nextLo, nextHi
		if hi-lo < minSamples {
			continue
		}
		list[n] = window{int32(lo), int32(hi), int32(step)}
		if n++; n >= 3 && int(list[n-3].step) == step-2 && list[n-3].len() == hi-lo {
			more := repeat(list[n-3:n+last-step], times, end+interval, interval, width)
			n, step, end = n+more, step+more, end+int64(more)*interval
			lo, hi = int(list[n-1].lo), int(list[n-1].hi)
		}
	}
	w.list = list[:n]
}

// repeat continues the three windows at the start of list for as long as each is that of two
// steps before, moved by the same number of samples. The next ends at end. It returns how many it added.
func repeat(list []window, times []int64, end, interval, width int64) int {
	stride, n := list[2].hi-list[0].hi, 3
	for ; n < len(list); n, end = n+1, end+interval {
		before := &list[n-2]
		lo, hi := before.lo+stride, before.hi+stride
		if !isFirstAfter(times, end-width, int(lo)) || !isFirstAfter(times, end, int(hi)) {
			break
		}
		list[n] = window{lo, hi, before.step + 2}
	}
	return n - 3
}

// isFirstAfter confirms a guess at firstAfter, other than at either end.
func isFirstAfter(times []int64, t int64, i int) bool {
	return uint(i) < uint(len(times)) && i > 0 && times[i-1] <= t && t < times[i]
}

// firstAfter returns the index of the first time after t, searching from a guess.
func firstAfter(times []int64, t int64, guess int) int {
	i := min(guess, len(times))
	for i < len(times) && times[i] <= t {
		i++
	}
	for i > 0 && times[i-1] > t {
		i--
	}
	return i
}

// steps returns how many steps lie from the first window to the last.
func (w *windows) steps() int { return int(w.list[len(w.list)-1].step-w.list[0].step) + 1 }

// spread turns the one result per window at the start of values, which has
// w.steps() elements, into a Row.
func (w *windows) spread(values []float64) Row {
	first := int(w.list[0].step)
	for i, at := len(w.list)-1, len(values)-1; i < at; at-- {
		if int(w.list[i].step) == first+at {
			values[at] = values[i]
			i--
		} else {
			values[at] = Absent()
		}
	}
	return Row{First: first, Values: values}
}
