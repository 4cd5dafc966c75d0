package kernel

import (
	"math"
	"slices"

	"github.com/halitedb/halite/tsdb/sample"
	"github.com/halitedb/halite/tsdb/spare"
)

// A function is the kernel of one range function. It sees floats only, and no
// stale markers unless the Call is instant.
type function interface {
	// prepare computes what depends on the timestamps alone.
	prepare(w *windows)
	// eval sets dst[i] to the result for w.list[i]. If rising, no value is below
	// its predecessor.
	eval(dst []float64, w *windows, values []float64, rising bool)
}

// An Input is one series' samples, with what storage knows about them.
type Input struct {
	*sample.Column      // ascending, not empty, inside the Call's Span
	SameTimes      bool // Times equals that of the previous Input
	Constant       bool // all values have the same bits
	Rising         bool // no value is NaN or below its predecessor
}

// An Evaluator applies a Call to one series after another.
type Evaluator struct {
	definition
	function function // nil if only upstream has one
	windows  windows
	placed   bool // windows fit the times of the previous Input
	results  []float64
	live     sample.Column // an Input without its stale markers
	upstream *upstreamFunction

	// Most series never change. Those with the same times and value have the same results.
	constant struct {
		valid   bool
		bits    uint64
		row     Row
		results []float64
	}
}

var evaluators spare.Pool[Evaluator]

// NewEvaluator returns an evaluator for a Call that is [Call.Supported]. During
// long work on one series it calls check, and gives up if that returns an error.
func NewEvaluator(call *Call, check func() error) *Evaluator {
	e := evaluators.Get()
	e.definition, e.windows.Call, e.windows.check = definitions[call.Func], call, check
	if e.build != nil {
		e.function = e.build(call)
	}
	return e
}

// Release ends the use of e and of its results, and passes its memory on. It need not be called.
func (e *Evaluator) Release() {
	const mostPooled = 1 << 14 // steps
	if w := &e.windows; w.Grid.Steps <= mostPooled {
		emptied := Evaluator{windows: windows{list: w.list, scales: w.scales}, results: e.results}
		emptied.constant.results = e.constant.results
		*e = emptied
		evaluators.Put(e)
	}
}

// Eval returns the results for one series. The Row is trimmed, must not be
// modified, and is valid until the next call.
func (e *Evaluator) Eval(in Input) (Row, error) {
	e.placed = e.placed && in.SameTimes
	w := &e.windows
	var row Row
	switch hasHistograms := slices.ContainsFunc(in.Kinds, sample.Kind.IsHistogram); {
	case hasHistograms && w.Func == Selector:
		return e.selectHistograms(in)
	case !w.IsInstant() && (hasHistograms || e.function == nil || e.usesStartTimes && w.StartTimes && len(in.Starts) > 0):
		if e.upstream == nil {
			e.upstream = newUpstreamFunction(w.Call, w.check)
		}
		return e.upstream.eval(in.Column)
	case !w.IsInstant() && hasStaleMarker(in):
		row = e.evalLive(in.Column)
	case in.Constant:
		e.place(in.Times)
		row = e.evalConstant(in)
	default:
		e.place(in.Times)
		row = e.evalFloats(&e.results, in)
	}
	return row, w.stopped
}

func hasStaleMarker(in Input) bool {
	if in.Constant || in.Rising {
		return IsAbsent(in.Values[0])
	}
	for _, v := range in.Values {
		if IsAbsent(v) {
			return true
		}
	}
	return false
}

func (e *Evaluator) place(times []int64) {
	e.windows.times = times
	if !e.placed {
		e.windows.place(times, max(1, e.minSamples))
		e.function.prepare(&e.windows)
		e.placed, e.constant.valid = true, false
	}
}

// evalLive evaluates a column as if it had no stale markers.
func (e *Evaluator) evalLive(c *sample.Column) Row {
	e.live.Reset()
	for i, v := range c.Values {
		if !IsAbsent(v) {
			e.live.AppendFloat(c.Times[i], v)
		}
	}
	e.placed = false
	e.place(e.live.Times)
	e.placed = false
	return e.evalFloats(&e.results, Input{Column: &e.live})
}

func (e *Evaluator) evalConstant(in Input) Row {
	level := in.Values[0]
	if e.ignoresLevel && !math.IsNaN(level) && !math.IsInf(level, 0) {
		level = 0
	}
	c := &e.constant
	if !c.valid || c.bits != math.Float64bits(level) {
		c.valid, c.bits, c.row = true, math.Float64bits(level), e.evalFloats(&c.results, in)
		c.row.Flat = isFlat(c.row.Values)
	}
	return c.row
}

// evalFloats runs the kernel on the placed windows, with its results in *buf.
func (e *Evaluator) evalFloats(buf *[]float64, in Input) Row {
	w := &e.windows
	if len(w.list) == 0 {
		return Row{}
	}
	*buf = resized(*buf, w.steps())
	e.function.eval((*buf)[:len(w.list)], w, in.Values, in.Rising)
	return w.spread(*buf).Trimmed()
}

// selectHistograms evaluates an instant selector on a column with histograms.
func (e *Evaluator) selectHistograms(in Input) (Row, error) {
	if e.windows.StatsOnly {
		return Row{}, ErrUnusual // upstream then warns about reset hints, which depend on earlier samples
	}
	e.place(in.Times)
	row := e.evalFloats(&e.results, in)
	var picked window
	for _, w := range e.windows.list {
		s := in.At(int(w.hi - 1))
		if !s.Kind.IsHistogram() || s.IsStale() {
			continue
		}
		if w.hi == picked.hi {
			row.setHistogram(int(w.step)-row.First, row.Histograms[int(picked.step)-row.First])
			continue
		}
		h, err := decodeHistogram(s, nil)
		if err != nil {
			return Row{}, err
		}
		row.setHistogram(int(w.step)-row.First, h)
		picked = w
	}
	return row, nil
}
