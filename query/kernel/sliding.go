package kernel

import (
	"math"
	"slices"
)

// sliding is the kernel of functions whose summary S of a window can be joined
// from the summaries of its pieces. However much the windows overlap, it reads
// each sample at most twice. It never subtracts, so a NaN or a huge value leaves
// no trace once it is out of the window.
type sliding[S any] struct {
	// Summaries travel by pointer: copying a large one costs more than computing it.
	summarize func(dst *S, times []int64, values []float64) // of no samples: the neutral element
	join      func(earlier, later *S)                       // into earlier
	result    func(s *S, w *windows, win window, values []float64) float64

	heads       []S
	piece, tail S
}

// Below these sizes, joining pieces costs more than reading each window whole.
const (
	minSlidingWindows = 3
	minSlidingSamples = 16
)

func (*sliding[S]) prepare(*windows) {}

func (s *sliding[S]) eval(dst []float64, w *windows, values []float64, _ bool) {
	for i := 0; i < len(w.list); {
		win, n := w.list[i], 1
		if win.len() >= minSlidingSamples {
			for i+n < len(w.list) && w.list[i+n].lo < win.hi {
				n++
			}
		}
		if n >= minSlidingWindows {
			s.evalOverlapping(dst[i:], w, w.list[i:i+n], values)
			i += n
		} else {
			s.summarize(&s.piece, w.times[win.lo:win.hi], values[win.lo:win.hi])
			dst[i] = s.result(&s.piece, w, win, values)
			i++
		}
	}
}

// evalOverlapping cuts windows that all reach over the end of the first at that
// point. Their heads grow backwards from the cut, and their tails forwards.
func (s *sliding[S]) evalOverlapping(dst []float64, w *windows, list []window, values []float64) {
	s.heads = resized(s.heads, len(list))
	s.summarize(&s.tail, nil, nil)
	cut := list[0].hi
	later, to := &s.tail, cut
	for i := len(list) - 1; i >= 0; i-- {
		head, from := &s.heads[i], list[i].lo
		s.summarize(head, w.times[from:to], values[from:to])
		s.join(head, later)
		later, to = head, from
	}
	from := cut
	for i, win := range list {
		s.summarize(&s.piece, w.times[from:win.hi], values[from:win.hi])
		s.join(&s.tail, &s.piece)
		s.join(&s.heads[i], &s.tail)
		dst[i], from = s.result(&s.heads[i], w, win, values), win.hi
	}
}

func newSum(*Call) function {
	return &sliding[compensated]{summarize: sumOf, join: joinSums, result: func(c *compensated, _ *windows, _ window, _ []float64) float64 {
		return c.total()
	}}
}

func newAverage(*Call) function {
	return &sliding[compensated]{summarize: sumOf, join: joinSums, result: func(c *compensated, w *windows, win window, values []float64) float64 {
		if !math.IsNaN(c.lost) || !w.mayRead(win) {
			return c.mean(float64(win.len()))
		}
		// The mean may be finite although the sum is not.
		var mean compensated
		for _, v := range values[win.lo:win.hi] {
			mean = mean.plus(v / float64(win.len()))
		}
		return mean.total()
	}}
}

func sumOf(dst *compensated, _ []int64, values []float64) {
	var c compensated
	for _, v := range values {
		c = c.plus(v)
	}
	*dst = c
}

func joinSums(a, b *compensated) { *a = compensated{a.sum, a.lost + b.lost}.plus(b.sum) }

func newMinimum(*Call) function {
	return &sliding[float64]{result: itself, join: func(a, b *float64) { *a = lesser(*a, *b) }, summarize: minimumOf}
}

func newMaximum(*Call) function {
	return &sliding[float64]{result: itself, join: func(a, b *float64) { *a = greater(*a, *b) }, summarize: maximumOf}
}

func minimumOf(dst *float64, _ []int64, values []float64) { *dst = extreme(values, -1) }

func maximumOf(dst *float64, _ []int64, values []float64) { *dst = extreme(values, 0) }

// extreme returns the greatest number, or the least if flip is -1, or NaN if there
// is none. It compares integers that order as the floats do, since on those the
// processor needs no branch that it could mispredict.
func extreme(values []float64, flip int64) float64 {
	ordered := func(bits int64) int64 { return bits ^ int64(uint64(bits>>63)>>1) }
	const none, infinity = math.MinInt64, 0x7ff << 52
	top := int64(none)
	for _, v := range values {
		bits := int64(math.Float64bits(v))
		rank := ordered(bits) ^ flip
		if bits&math.MaxInt64 > infinity { // NaN, as a summary's quantiles often are
			rank = none
		}
		top = max(top, rank)
	}
	if top == none {
		return math.NaN()
	}
	best := math.Float64frombits(uint64(ordered(top ^ flip)))
	if best == 0 { // the two zeros are equal, so the first one wins
		return values[slices.Index(values, 0)]
	}
	return best
}

func itself(v *float64, _ *windows, _ window, _ []float64) float64 { return *v }

// lesser and greater prefer any number to NaN, and a to an equal b.
func lesser(a, b float64) float64 {
	if b < a || math.IsNaN(a) {
		return b
	}
	return a
}

func greater(a, b float64) float64 {
	if b > a || math.IsNaN(a) {
		return b
	}
	return a
}
