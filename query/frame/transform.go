package frame

import (
	"cmp"
	"slices"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser/posrange"
	"github.com/prometheus/prometheus/schema"
	"github.com/prometheus/prometheus/util/annotations"

	"github.com/halitedb/halite/query/kernel"
)

// Transform applies a stage to each series.
func (e Env) Transform(f *Frame, stage kernel.Stage) (*Frame, error) {
	out, transform := f.derive(), stage.Transform(e.Check)
	if stage.Call != nil {
		out.Grid = stage.Call.Grid
	}
	out.Series = make([]Series, 0, len(f.Series))
	var scratch kernel.Scratch
	for _, s := range f.Series {
		if err := scratch.Fit(e.Arena, s.HistogramBytes()); err != nil { // an operator copies each
			return nil, err
		}
		row, err := transform.Apply(s.Row)
		if err == nil {
			row, err = e.Arena.Keep(row)
		}
		if err == nil {
			err = e.add(out, s.Labels, row)
		}
		if err != nil {
			return nil, err
		}
		if metric := s.Labels.Get("__name__"); stage.DoubtsCounter(metric) && row.HasFloats() {
			// Prometheus knows no position for a subquery's results.
			out.Notes.Add(annotations.NewPossibleNonCounterInfo(metric, posrange.PositionRange{}))
		}
	}
	if stage.DropsName() {
		return e.dropName(out)
	}
	return out, nil
}

// Repeat turns a frame of one step into one with the same results at every step of grid.
func (e Env) Repeat(f *Frame, grid kernel.Grid) (*Frame, error) {
	out := f.derive()
	out.Grid = grid
	for _, s := range f.Series {
		values, err := e.Arena.Filled(grid.Steps, s.Values[0])
		row := kernel.Row{Values: values, Flat: true}
		if h := s.HistogramAt(0); h != nil && err == nil {
			err = e.Arena.Charge(8 * grid.Steps)
			row.Histograms, row.Flat = slices.Repeat([]*histogram.FloatHistogram{h}, grid.Steps), false
		}
		if err == nil {
			err = e.add(out, s.Labels, row)
		}
		if err != nil {
			return nil, err
		}
	}
	return out, nil
}

// SortByValue evaluates sort or sort_desc, which put NaN last. With more than one
// step they only warn that they do nothing.
func (Env) SortByValue(f *Frame, descending bool, position posrange.PositionRange) (*Frame, error) {
	if f.hasHistograms() {
		return nil, kernel.ErrUnusual
	}
	out := f.derive()
	if out.Series = slices.Clone(f.Series); f.Grid.Steps > 1 {
		out.Notes.Add(annotations.NewSortInRangeQueryWarning(position))
		return out, nil
	}
	sign := -1.0 // cmp.Compare puts NaN first, so sort backwards
	if descending {
		sign = 1
	}
	slices.SortStableFunc(out.Series, func(a, b Series) int { return cmp.Compare(sign*b.Values[0], sign*a.Values[0]) })
	return out, nil
}

// Relabel sets a label of each series to what value returns, if that is ok.
func (e Env) Relabel(f *Frame, name string, value func(labels.Labels) (v string, ok bool)) (*Frame, error) {
	out, builder := f.derive(), labels.NewBuilder(labels.EmptyLabels())
	if schema.IsMetadataLabel(name) && f.DropName {
		if e.DelayNames || name != "__name__" {
			return nil, kernel.ErrUnusual // only some series would lose their name, or this label
		}
		out.DropName = false
	}
	for _, s := range f.Series {
		if v, ok := value(s.Labels); ok {
			builder.Reset(s.Labels)
			s.Labels = builder.Set(name, v).Labels()
		}
		if err := e.add(out, s.Labels, s.Row); err != nil {
			return nil, err
		}
	}
	return out, e.Unite(out)
}
