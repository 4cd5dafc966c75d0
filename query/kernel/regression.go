package kernel

import (
	"math"
	"slices"
)

// regression is the kernel of deriv and predict_linear: a least-squares line
// through each window. The fit is ill-conditioned, so it sums the same terms in
// the same order as Prometheus and does not slide.
type regression struct {
	predicts bool
	ahead    float64 // seconds
	axes     []axis
}

// An axis holds the sums over a window's times, in seconds after origin.
type axis struct {
	origin        int64
	sum, variance float64
}

func newRegression(c *Call) function {
	if c.Func == "deriv" {
		return &regression{}
	}
	return &regression{predicts: true, ahead: c.Args[0]}
}

func (r *regression) prepare(w *windows) {
	r.axes = resized(r.axes, len(w.list))
	for i, win := range w.list {
		origin := w.times[win.lo]
		if r.predicts {
			origin = w.Grid.Time(int(win.step))
		}
		var xs, squares compensated
		for _, t := range w.times[win.lo:win.hi] {
			x := seconds(t - origin)
			xs, squares = xs.plus(x), squares.plus(x*x)
		}
		sum := xs.total()
		r.axes[i] = axis{origin, sum, squares.total() - sum*sum/float64(win.len())}
	}
}

func (r *regression) eval(dst []float64, w *windows, values []float64, _ bool) bool {
	for i, win := range w.list {
		slope, intercept := r.axes[i].fit(w.times[win.lo:win.hi], values[win.lo:win.hi])
		if dst[i] = slope; r.predicts {
			dst[i] = slope*r.ahead + intercept
		}
	}
	return true
}

func (a axis) fit(times []int64, values []float64) (slope, intercept float64) {
	if level := values[0]; !slices.ContainsFunc(values, func(v float64) bool { return v != level }) {
		if math.IsInf(level, 0) {
			return math.NaN(), math.NaN()
		}
		return 0, level
	}
	var ys, products compensated
	for i, y := range values {
		ys, products = ys.plus(y), products.plus(seconds(times[i]-a.origin)*y)
	}
	n := float64(len(values))
	slope = (products.total() - a.sum*ys.total()/n) / a.variance
	return slope, ys.total()/n - slope*a.sum/n
}
