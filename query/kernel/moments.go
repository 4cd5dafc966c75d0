package kernel

import "math"

// Variance and linear regression can be ill-conditioned. There, Prometheus' answer
// is partly its rounding errors, and only the same operations in the same order
// reproduce it. So these kernels slide where they can show that the two ways
// agree within this tolerance, and elsewhere repeat Prometheus' way for that window.
const (
	tolerance = 2e-10
	rounding  = 4.5e-16 // of a few operations together
)

// moments holds sums over samples, as x and y from the first of them.
type moments struct {
	time  int64
	value float64

	n, x, y, xx, xy, yy float64 // x in milliseconds
}

func momentsOf(m *moments, times []int64, values []float64) {
	if m.n = float64(len(values)); len(values) == 0 {
		return
	}
	time, value := times[0], values[0]
	var sumX, sumY, xx, xy, yy float64
	for i, t := range times[:len(values)] {
		x, y := float64(t-time), values[i]-value
		sumX, sumY, xx, xy, yy = sumX+x, sumY+y, xx+x*x, xy+x*y, yy+y*y
	}
	m.time, m.value, m.x, m.y, m.xx, m.xy, m.yy = time, value, sumX, sumY, xx, xy, yy
}

func joinMoments(a, b *moments) {
	if b.n == 0 {
		return
	}
	if a.n == 0 {
		*a = *b
		return
	}
	dx, dy := float64(b.time-a.time), b.value-a.value
	x, y := b.x+b.n*dx, b.y+b.n*dy
	a.n, a.x, a.y = a.n+b.n, a.x+x, a.y+y
	a.xx += b.xx + dx*(b.x+x)
	a.xy += b.xy + dx*b.y + dy*x
	a.yy += b.yy + dy*(b.y+y)
}

// isConstant is false where squares could have underflowed.
func (m *moments) isConstant() bool {
	return m.yy == 0 && m.y == 0 && (m.value == 0 || math.Abs(m.value) > 1e-100)
}

// noise bounds the error that rounding puts on a typical value, in either way of summing.
func (m *moments) noise() float64 { return rounding * (math.Abs(m.value) + 2*math.Sqrt(m.yy)) }

func newVariance(c *Call) function {
	root := c.Func == "stddev_over_time"
	return &sliding[moments]{summarize: momentsOf, join: joinMoments, result: func(m *moments, w *windows, win window, values []float64) float64 {
		variance, noise := (m.yy-m.y*m.y/m.n)/m.n, m.noise()+rounding*m.n*math.Sqrt(m.yy/m.n)
		if agrees := noise*noise < tolerance*tolerance*variance; !agrees && !m.isConstant() && w.mayRead(win) {
			variance = welford(values[win.lo:win.hi])
		}
		if root {
			return math.Sqrt(variance)
		}
		return variance
	}}
}

func welford(values []float64) float64 {
	var mean, squares compensated
	for n, v := range values {
		distance := v - mean.total()
		mean = mean.plus(distance / float64(n+1))
		squares = squares.plus(distance * (v - mean.total()))
	}
	return squares.total() / float64(len(values))
}

// newRegression returns the kernel of deriv or predict_linear.
func newRegression(c *Call) function {
	r := regression{predicts: c.Func == "predict_linear"}
	if r.predicts {
		r.ahead = c.Args[0]
	}
	return &sliding[moments]{summarize: momentsOf, join: joinMoments, result: r.result}
}

type regression struct {
	predicts bool
	ahead    float64 // seconds
}

func (r regression) of(slope, intercept float64) float64 {
	if r.predicts {
		return slope*r.ahead + intercept
	}
	return slope
}

func (r regression) result(m *moments, w *windows, win window, values []float64) float64 {
	if m.isConstant() {
		return r.of(0, m.value)
	}
	origin := m.time
	if r.predicts {
		origin = w.Grid.Time(int(win.step))
	}
	// In seconds: the mean time, after origin, and the times' variance.
	share := 1 / m.n
	x, y := m.x*share, m.y*share
	middle, spread := (float64(m.time-origin)+x)*1e-3, (m.xx*share-x*x)*1e-6
	slope := (m.xy*share - x*y) * 1e-3 / spread
	v := r.of(slope, m.value+y-slope*middle)

	reach := math.Sqrt(middle*middle + spread)
	uncertainty := (m.noise() + rounding*math.Abs(slope)*reach) * reach / spread
	if r.predicts {
		uncertainty = uncertainty*(math.Abs(r.ahead)+reach) + m.noise()
	}
	if uncertainty < tolerance*math.Abs(v) || !w.mayRead(win) {
		return v
	}
	return r.of(leastSquares(origin, w.times[win.lo:win.hi], values[win.lo:win.hi]))
}

func leastSquares(origin int64, times []int64, values []float64) (slope, intercept float64) {
	var xs, ys, xx, xy compensated
	level := true
	for i, y := range values {
		x := seconds(times[i] - origin)
		xs, ys, xx, xy, level = xs.plus(x), ys.plus(y), xx.plus(x*x), xy.plus(x*y), level && y == values[0]
	}
	switch {
	case level && math.IsInf(values[0], 0):
		return math.NaN(), math.NaN()
	case level:
		return 0, values[0]
	}
	n, x, y := float64(len(values)), xs.total(), ys.total()
	slope = (xy.total() - x*y/n) / (xx.total() - x*x/n)
	return slope, y/n - slope*x/n
}
