package kernel

import "math"

// sliding is the kernel of functions whose summary S of a window can be joined
// from the summaries of its pieces. However much the windows overlap, it reads
// each sample at most twice. It never subtracts, so a NaN or a huge value leaves
// no trace once it is out of the window.
type sliding[S any] struct {
	summarize func(times []int64, values []float64) S // of no samples: the neutral element
	join      func(earlier, later S) S
	result    func(s S, w *windows, win window, values []float64) float64
	heads     []S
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
			dst[i] = s.result(s.summarize(w.times[win.lo:win.hi], values[win.lo:win.hi]), w, win, values)
			i++
		}
	}
}

// evalOverlapping cuts windows that all reach over the end of the first at that
// point. Their heads grow backwards from the cut, and their tails forwards.
func (s *sliding[S]) evalOverlapping(dst []float64, w *windows, list []window, values []float64) {
	s.heads = resized(s.heads, len(list))
	cut, empty := list[0].hi, s.summarize(nil, nil)
	head, from := empty, cut
	for i := len(list) - 1; i >= 0; i-- {
		lo := list[i].lo
		head, from = s.join(s.summarize(w.times[lo:from], values[lo:from]), head), lo
		s.heads[i] = head
	}
	tail, to := empty, cut
	for i, win := range list {
		tail, to = s.join(tail, s.summarize(w.times[to:win.hi], values[to:win.hi])), win.hi
		dst[i] = s.result(s.join(s.heads[i], tail), w, win, values)
	}
}

func newSum(*Call) function {
	return &sliding[compensated]{summarize: sumOf, join: joinSums, result: func(c compensated, _ *windows, _ window, _ []float64) float64 {
		return c.total()
	}}
}

func newAverage(*Call) function {
	return &sliding[compensated]{summarize: sumOf, join: joinSums, result: func(c compensated, _ *windows, win window, values []float64) float64 {
		if !math.IsNaN(c.lost) {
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

func sumOf(_ []int64, values []float64) (c compensated) {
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
	return &sliding[float64]{join: lesser, result: itself, summarize: func(_ []int64, values []float64) float64 {
		least := math.NaN()
		for _, v := range values {
			least = lesser(least, v)
		}
		return least
	}}
}

func newMaximum(*Call) function {
	return &sliding[float64]{join: greater, result: itself, summarize: func(_ []int64, values []float64) float64 {
		most := math.NaN()
		for _, v := range values {
			most = greater(most, v)
		}
		return most
	}}
}

func itself(v float64, _ *windows, _ window, _ []float64) float64 { return v }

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
