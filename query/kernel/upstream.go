package kernel

import (
	"slices"
	"time"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/tsdb/chunkenc"

	"github.com/halitedb/halite/tsdb/sample"
)

// An upstreamFunction calls Prometheus' own implementation for each window. It
// serves native histograms, start times and the rare functions, which thereby
// still run inside the region and feed its partial aggregation.
type upstreamFunction struct {
	definition
	call    promql.FunctionCall
	args    parser.Expressions
	scalars []promql.Vector
	helper  promql.EvalNodeHelper

	iterator   Iterator
	windows    windows
	times      []int64 // of the live samples, which are in floats or else in histograms
	starts     []int64
	floats     []promql.FPoint
	histograms []promql.HPoint
	results    []float64
}

func newUpstreamFunction(c *Call, check func() error) *upstreamFunction {
	u := &upstreamFunction{definition: definitions[c.Func], call: promql.FunctionCalls[c.Func], windows: windows{Call: c, check: check}}
	selector := &parser.MatrixSelector{
		Range:          time.Duration(c.Range) * time.Millisecond,
		VectorSelector: &parser.VectorSelector{Offset: time.Duration(c.Offset) * time.Millisecond},
	}
	for _, kind := range parser.Functions[c.Func].ArgTypes {
		if kind == parser.ValueTypeMatrix {
			u.args = append(u.args, selector)
			continue
		}
		v := c.Args[len(u.scalars)]
		u.args, u.scalars = append(u.args, &parser.NumberLiteral{Val: v}), append(u.scalars, promql.Vector{{F: v}})
	}
	if u.usesStartTimes && c.StartTimes {
		u.helper.StartTimestamps = new(promql.StartTimestamps)
	}
	return u
}

func (u *upstreamFunction) eval(c *sample.Column) (Row, error) {
	if err := u.load(c); err != nil {
		return Row{}, err
	}
	w := &u.windows
	if w.place(u.times, 1); len(w.list) == 0 {
		return Row{}, nil
	}
	u.results = resized(u.results, w.steps())
	Fill(u.results, Absent())
	row := Row{First: int(w.list[0].step), Values: u.results}
	input := make(promql.Matrix, 1)
	for _, win := range w.list {
		if !w.mayRead(win) {
			return Row{}, w.stopped
		}
		if len(u.floats) > 0 {
			input[0].Floats = u.floats[win.lo:win.hi]
		} else {
			input[0].Histograms = u.histograms[win.lo:win.hi]
		}
		if starts := u.helper.StartTimestamps; starts != nil {
			starts.Floats, starts.Histograms = u.starts[win.lo:win.hi], u.starts[win.lo:win.hi]
		}
		u.helper.Ts = w.Grid.Time(int(win.step))
		out, notes := u.call(u.scalars, input, u.args, &u.helper)
		u.helper.Out = out[:0]
		switch at := int(win.step) - row.First; {
		case len(notes) > 0:
			return Row{}, ErrUnusual
		case len(out) == 0:
		case out[0].H == nil:
			row.Values[at] = out[0].F
		case u.keepsHints && out[0].H.CounterResetHint != histogram.GaugeType:
			return Row{}, ErrUnusual // the first sample's hint depends on one that was not read
		default:
			row.setHistogram(at, out[0].H)
		}
	}
	return row.Trimmed(), nil
}

// load decodes the live samples of c, which must be all floats or all histograms.
func (u *upstreamFunction) load(c *sample.Column) error {
	u.times, u.starts, u.floats, u.histograms = u.times[:0], u.starts[:0], u.floats[:0], u.histograms[:0]
	u.iterator.Reset(c, 0)
	var it chunkenc.Iterator = &u.iterator
	if u.windows.StatsOnly {
		it = promql.NewHistogramStatsIterator(it)
	}
	for kind := it.Next(); kind != chunkenc.ValNone; kind = it.Next() {
		t, v := it.At()
		if IsAbsent(v) {
			continue
		}
		u.times, u.starts = append(u.times, t), append(u.starts, it.AtST())
		if kind == chunkenc.ValFloat {
			u.floats = append(u.floats, promql.FPoint{T: t, F: v})
			continue
		}
		n := len(u.histograms)
		u.histograms = slices.Grow(u.histograms, 1)[:n+1] // reuses the previous series' histograms
		p := &u.histograms[n]
		p.T, p.H = it.AtFloatHistogram(p.H)
	}
	if it.Err() == nil && len(u.floats) > 0 && len(u.histograms) > 0 {
		return ErrUnusual
	}
	return it.Err()
}
