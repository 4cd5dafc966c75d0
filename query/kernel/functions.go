package kernel

// A definition says how to evaluate one range function.
type definition struct {
	build          func(*Call) function // nil: call upstream's function for each window
	minSamples     int                  // in a window, for it to have a result; 0 means 1
	ignoresLevel   bool                 // all finite constant series give the same results
	rereads        bool                 // the kernel may read each window whole
	usesStartTimes bool
	keepsHints     bool // a histogram result inherits the reset hints of the samples
}

var definitions = map[string]definition{
	Selector:  {build: stateless(lastValue)},
	Timestamp: {build: stateless(lastLiveTime), ignoresLevel: true},

	"rate":     {build: newExtrapolation, minSamples: 2, ignoresLevel: true, usesStartTimes: true},
	"increase": {build: newExtrapolation, minSamples: 2, ignoresLevel: true, usesStartTimes: true},
	"delta":    {build: newExtrapolation, minSamples: 2, ignoresLevel: true},
	"irate":    {build: stateless(lastRate), minSamples: 2, ignoresLevel: true, usesStartTimes: true},
	"idelta":   {build: stateless(lastDelta), minSamples: 2, ignoresLevel: true},
	"resets":   {build: newTransitions, ignoresLevel: true, usesStartTimes: true},
	"changes":  {build: newTransitions, ignoresLevel: true},

	"deriv":          {build: newRegression, minSamples: 2, ignoresLevel: true},
	"predict_linear": {build: newRegression, minSamples: 2},

	"last_over_time":     {build: stateless(lastValue), keepsHints: true},
	"first_over_time":    {build: stateless(firstValue), keepsHints: true},
	"count_over_time":    {build: stateless(sampleCount), ignoresLevel: true},
	"present_over_time":  {build: stateless(presence), ignoresLevel: true},
	"sum_over_time":      {build: newSum, keepsHints: true},
	"avg_over_time":      {build: newAverage, keepsHints: true},
	"min_over_time":      {build: newMinimum},
	"max_over_time":      {build: newMaximum},
	"stdvar_over_time":   {build: newVariance, ignoresLevel: true},
	"stddev_over_time":   {build: newVariance, ignoresLevel: true},
	"quantile_over_time": {build: newQuantile, rereads: true},

	"mad_over_time":                {},
	"ts_of_first_over_time":        {},
	"ts_of_last_over_time":         {},
	"ts_of_min_over_time":          {},
	"ts_of_max_over_time":          {},
	"double_exponential_smoothing": {},
}

// Supported reports whether c can be evaluated here. Arguments that make
// Prometheus warn or fail are not.
func (c *Call) Supported() bool {
	switch _, known := definitions[c.Func]; c.Func {
	case "quantile_over_time":
		return IsQuantile(c.Args[0])
	case "double_exponential_smoothing":
		return 0 < min(c.Args[0], c.Args[1]) && max(c.Args[0], c.Args[1]) < 1
	default:
		return known
	}
}

// Passes estimates how often c reads each sample.
func (c *Call) Passes() int {
	if d := definitions[c.Func]; d.build != nil && !d.rereads {
		return 1
	}
	return int(max(1, min(int64(c.Grid.Steps), c.Range/c.Grid.Step)))
}

// A simpleFunction is a kernel that keeps nothing between series.
type simpleFunction func(dst []float64, w *windows, values []float64)

func stateless(f simpleFunction) func(*Call) function {
	return func(*Call) function { return f }
}

func (simpleFunction) prepare(*windows) {}

func (f simpleFunction) eval(dst []float64, w *windows, values []float64, _ bool) { f(dst, w, values) }

// lastValue also serves instant selectors, since a stale marker reads as Absent.
func lastValue(dst []float64, w *windows, values []float64) {
	for i, win := range w.list {
		dst[i] = values[win.hi-1]
	}
}

func firstValue(dst []float64, w *windows, values []float64) {
	for i, win := range w.list {
		dst[i] = values[win.lo]
	}
}

func lastLiveTime(dst []float64, w *windows, values []float64) {
	for i, win := range w.list {
		if dst[i] = values[win.hi-1]; !IsAbsent(dst[i]) {
			dst[i] = seconds(w.times[win.hi-1])
		}
	}
}

func sampleCount(dst []float64, w *windows, _ []float64) {
	for i, win := range w.list {
		dst[i] = float64(win.len())
	}
}

func presence(dst []float64, _ *windows, _ []float64) { Fill(dst, 1) }

func seconds(milliseconds int64) float64 { return float64(milliseconds) / 1000 }
