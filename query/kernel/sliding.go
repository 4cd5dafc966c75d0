package kernel

import "math"

// sliding is the kernel of functions whose summary S of a window can be joined
// from the summaries of its pieces. However much the windows overlap, it reads
// each sample at most twice. It never subtracts, so a NaN or a huge value leaves
// no trace once it is out of the window.
type sliding[S any] struct {
	summarize func(values []float64) S // of no values: the neutral element
	join      func(earlier, later S) S
	result    func(s S, samples int) (v float64, ok bool)
	heads     []S
}

// Below these sizes, joining pieces costs more than reading each window whole.
const (
	minSlidingWindows = 3
	minSlidingSamples = 16
)

func (*sliding[S]) prepare(*windows) {}

func (s *sliding[S]) eval(dst []float64, w *windows, values []float64, _ bool) bool {
	for i := 0; i < len(w.list); {
		win, n := w.list[i], 1
		if win.len() >= minSlidingSamples {
			for i+n < len(w.list) && w.list[i+n].lo < win.hi {
				n++
			}
		}
		var ok bool
		if n >= minSlidingWindows {
			ok = s.evalOverlapping(dst[i:], w.list[i:i+n], values)
			i += n
		} else {
			dst[i], ok = s.result(s.summarize(values[win.lo:win.hi]), win.len())
			i++
		}
		if !ok {
			return false
		}
	}
	return true
}

// evalOverlapping cuts windows that all reach over the end of the first at that
// point. Their heads grow backwards from the cut, and their tails forwards.
func (s *sliding[S]) evalOverlapping(dst []float64, list []window, values []float64) bool {
	s.heads = resized(s.heads, len(list))
	cut, empty := list[0].hi, s.summarize(nil)
	head, from := empty, cut
	for i := len(list) - 1; i >= 0; i-- {
		head, from = s.join(s.summarize(values[list[i].lo:from]), head), list[i].lo
		s.heads[i] = head
	}
	tail, to := empty, cut
	for i, win := range list {
		tail, to = s.join(tail, s.summarize(values[to:win.hi])), win.hi
		var ok bool
		if dst[i], ok = s.result(s.join(s.heads[i], tail), win.len()); !ok {
			return false
		}
	}
	return true
}

func newSum(*Call) function {
	return &sliding[compensated]{summarize: sumOf, join: joinSums, result: func(c compensated, _ int) (float64, bool) {
		return c.total(), true
	}}
}

func newAverage(*Call) function {
	return &sliding[compensated]{summarize: sumOf, join: joinSums, result: func(c compensated, n int) (float64, bool) {
		return c.mean(float64(n)), !math.IsInf(c.sum, 0) // the mean may be finite although the sum is not
	}}
}

func sumOf(values []float64) (c compensated) {
	for _, v := range values {
		c = c.plus(v)
	}
	return c
}

func joinSums(a, b compensated) compensated {
	a.lost += b.lost
	return a.plus(b.sum)
}

func newMinimum(*Call) function {
	return &sliding[float64]{join: lesser, result: itself, summarize: func(values []float64) float64 {
		least := math.NaN()
		for _, v := range values {
			least = lesser(least, v)
		}
		return least
	}}
}

func newMaximum(*Call) function {
	return &sliding[float64]{join: greater, result: itself, summarize: func(values []float64) float64 {
		most := math.NaN()
		for _, v := range values {
			most = greater(most, v)
		}
		return most
	}}
}

func itself(v float64, _ int) (float64, bool) { return v, true }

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
