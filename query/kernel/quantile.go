package kernel

import (
	"math"
	"math/bits"
	"slices"
)

// IsQuantile reports whether q is a quantile that Prometheus accepts without a warning.
func IsQuantile(q float64) bool { return 0 <= q && q <= 1 }

// Quantile returns the q-quantile of values, which it reorders. NaN ranks lowest.
func Quantile(q float64, values []float64) float64 {
	nans := 0
	for i, v := range values {
		if math.IsNaN(v) {
			values[i], values[nans] = values[nans], v
			nans++
		}
	}
	const fewOnTop = 16
	switch rank := int(q * float64(len(values)-1)); {
	case rank < nans:
	case len(values)-rank <= fewOnTop:
		sortTop(values[nans:], len(values)-rank)
	default:
		selectNth(values[nans:], rank-nans)
		if above := values[rank+1:]; len(above) > 0 {
			above[0] = slices.Min(above)
		}
	}
	return interpolate(q, values)
}

// sortTop moves the n largest values to the end, in order. There must be no NaN.
func sortTop(values []float64, n int) {
	rest, top := values[:len(values)-n], values[len(values)-n:]
	slices.Sort(top)
	least := top[0]
	for i, v := range slices.Backward(rest) {
		if v <= least {
			continue
		}
		at := 1
		for rest[i] = least; at < len(top) && top[at] < v; at++ {
			top[at-1] = top[at]
		}
		top[at-1] = v
		least = top[0]
	}
}

// interpolate reads the q-quantile from values that are sorted around its rank.
func interpolate(q float64, sorted []float64) float64 {
	rank := q * float64(len(sorted)-1)
	below := int(rank)
	if weight := rank - float64(below); weight > 0 {
		return sorted[below]*(1-weight) + sorted[below+1]*weight
	}
	return sorted[below]
}

// selectNth moves the value that sorting would put at index n there, with no
// larger one before it and no smaller one after it. There must be no NaN.
func selectNth(values []float64, n int) {
	const sortable = 8
	// Should the pivots keep turning out badly, sorting bounds the cost.
	for tries := 2 * bits.Len(uint(len(values))); len(values) > sortable && tries > 0; tries-- {
		a, b, c := values[0], values[len(values)/2], values[len(values)-1]
		pivot := max(min(a, b), min(max(a, b), c))
		below := partition(values, pivot)
		if n < below {
			values = values[:below]
			continue
		}
		equal := len(values[below:])
		if !math.IsInf(pivot, 1) {
			equal = partition(values[below:], math.Nextafter(pivot, math.Inf(1)))
		}
		if n < below+equal {
			return
		}
		values, n = values[below+equal:], n-below-equal
	}
	slices.Sort(values)
}

// partition moves the values below limit to the front and counts them. It swaps
// unconditionally, which spares the processor a branch that it cannot predict.
func partition(values []float64, limit float64) (n int) {
	for i, v := range values {
		values[i], values[n] = values[n], v
		if v < limit {
			n++
		}
	}
	return n
}

// windowQuantile is the kernel of quantile_over_time. Where windows mostly
// overlap, it keeps one sorted and updates it from step to step.
type windowQuantile struct {
	q      float64
	values []float64
}

func newQuantile(c *Call) function { return &windowQuantile{q: c.Args[0]} }

func (*windowQuantile) prepare(*windows) {}

func (k *windowQuantile) eval(dst []float64, w *windows, values []float64, rising bool) {
	const minOverlap = 16 // windows per sample, from which updating beats selecting
	const maxUpdates = 64 // in a step, as each moves much of the window
	overlap := w.Range / w.Grid.Step
	slides := len(w.list) >= minOverlap && overlap >= minOverlap && int64(w.list[len(w.list)/2].len()) <= maxUpdates*overlap
	var held window
	k.values = k.values[:0]
	for i, win := range w.list {
		switch {
		case rising:
			dst[i] = interpolate(k.q, values[win.lo:win.hi])
		case !w.mayRead(win):
			return
		case slides:
			k.move(held, win, values)
			dst[i], held = interpolate(k.q, k.values), win
		default:
			k.values = append(k.values[:0], values[win.lo:win.hi]...)
			dst[i] = Quantile(k.q, k.values)
		}
	}
}

// move changes k.values from the sorted samples of one window to those of a later one.
func (k *windowQuantile) move(from, to window, values []float64) {
	if to.lo >= from.hi {
		k.values = append(k.values[:0], values[to.lo:to.hi]...)
		slices.Sort(k.values)
		return
	}
	for _, v := range values[from.lo:to.lo] {
		at, _ := slices.BinarySearch(k.values, v)
		k.values = slices.Delete(k.values, at, at+1)
	}
	for _, v := range values[from.hi:to.hi] {
		at, _ := slices.BinarySearch(k.values, v)
		k.values = slices.Insert(k.values, at, v)
	}
}
