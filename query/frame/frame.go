package frame

import (
	"slices"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/schema"
	"github.com/prometheus/prometheus/util/annotations"

	"github.com/halitedb/halite/query/kernel"
)

// A Series is a label set with its results, of which it has at least one.
type Series struct {
	Labels labels.Labels
	kernel.Row
}

// A Frame is the value of an instant vector at every step of a grid.
type Frame struct {
	Grid   kernel.Grid
	Series []Series // with distinct labels
	// DropName says that the metric name is gone, or under delayed name removal
	// that it is to go when the query ends.
	DropName bool
	Notes    annotations.Annotations
}

// Env is what the operators of one query share.
type Env struct {
	Arena *kernel.Arena
	// DelayNames keeps metric names until the query ends, as Prometheus does
	// with its feature promql-delayed-name-removal.
	DelayNames bool
	// Check returns an error once the query should stop.
	Check func() error
}

// Metadata returns the labels that go when the metric name is dropped.
func Metadata() []string { return []string{"__name__", "__type__", "__unit__"} }

// WithoutName returns ls without the metadata labels.
func WithoutName(ls labels.Labels) labels.Labels { return ls.DropReserved(schema.IsMetadataLabel) }

// Bytes estimates the memory that a Series with these labels takes beside its row.
func Bytes(ls labels.Labels) int {
	const overhead = 160 // the Series, a map entry and the form that is returned
	return overhead + int(ls.ByteSize())
}

// Sort orders the series by their labels.
func (f *Frame) Sort() {
	f.Series = Sorted(f.Series, func(s *Series) labels.Labels { return s.Labels }, func() {})
}

// Sorted puts list in the order of its labels, and returns it. It sorts small keys and then
// moves each element once, which is much cheaper than swapping those. It calls pace about twice a millisecond.
func Sorted[T any](list []T, labelsOf func(*T) labels.Labels, pace func()) []T {
	inOrder := true
	for i := 1; i < len(list) && inOrder; i++ {
		inOrder = labels.Compare(labelsOf(&list[i-1]), labelsOf(&list[i])) <= 0
	}
	if inOrder {
		return list
	}
	type key struct {
		labels labels.Labels
		at     int
	}
	keys := make([]key, len(list))
	for i := range keys {
		keys[i] = key{labelsOf(&list[i]), i}
	}
	compared := 0
	slices.SortFunc(keys, func(a, b key) int {
		if compared++; compared%(1<<14) == 0 {
			pace()
		}
		return labels.Compare(a.labels, b.labels)
	})
	for start := range keys { // each cycle of the permutation goes round once
		first, to := list[start], start
		for from := keys[to].at; from != start && from != to; from = keys[to].at {
			list[to], keys[to].at, to = list[from], to, from
		}
		list[to], keys[to].at = first, to
	}
	return list
}

// derive returns an empty frame that is otherwise like f.
func (f *Frame) derive() *Frame {
	out := &Frame{Grid: f.Grid, DropName: f.DropName}
	out.Notes.Merge(f.Notes)
	return out
}

func (f *Frame) hasHistograms() bool {
	return slices.ContainsFunc(f.Series, func(s Series) bool { return s.Histograms != nil })
}

// HasCounterHistograms reports whether any result is a histogram that is not a gauge.
func (f *Frame) HasCounterHistograms() bool {
	isCounter := func(h *histogram.FloatHistogram) bool { return h != nil && h.CounterResetHint != histogram.GaugeType }
	return slices.ContainsFunc(f.Series, func(s Series) bool { return slices.ContainsFunc(s.Histograms, isCounter) })
}

// add appends a series to f, unless it has no results.
func (e Env) add(f *Frame, ls labels.Labels, row kernel.Row) error {
	if row = row.Trimmed(); row.IsEmpty() {
		return e.Check()
	}
	f.Series = append(f.Series, Series{ls, row})
	if err := e.Arena.Charge(Bytes(ls)); err != nil {
		return err
	}
	return e.Check()
}

// dropName finishes an operator whose results lose the metric name.
func (e Env) dropName(f *Frame) (*Frame, error) {
	if f.DropName = true; e.DelayNames {
		return f, nil
	}
	return e.RemoveNames(f)
}

// RemoveNames returns f without the metadata labels, whether or not removal is delayed.
func (e Env) RemoveNames(f *Frame) (*Frame, error) {
	out, changed := f.derive(), false
	out.Series = slices.Clone(f.Series)
	for i, s := range f.Series {
		out.Series[i].Labels = WithoutName(s.Labels)
		changed = changed || !labels.Equal(s.Labels, out.Series[i].Labels)
	}
	if !changed {
		return out, nil
	}
	return out, e.Unite(out)
}

// Unite restores distinct labels by joining the series that share theirs. If two
// of those have a result at the same step, which is an error, it is ErrUnusual.
func (e Env) Unite(f *Frame) error {
	if len(f.Series) < 2 {
		return nil
	}
	groups := groupBy(f.Series, func(buf []byte, ls labels.Labels) []byte { return ls.Bytes(buf) })
	if len(groups.members) == len(f.Series) {
		return nil
	}
	united := make([]Series, len(groups.members))
	for i, members := range groups.members {
		row, err := e.overlay(rowsOf(f.Series, members))
		if err != nil {
			return err
		}
		united[i] = Series{f.Series[members[0]].Labels, row}
	}
	f.Series = united
	return nil
}

// overlay returns one row with the results of all. It is ErrUnusual if two meet at a step.
func (e Env) overlay(rows []kernel.Row) (kernel.Row, error) {
	if len(rows) == 1 {
		return rows[0], nil
	}
	out, err := e.blank(rows)
	if err != nil {
		return out, err
	}
	for _, row := range rows {
		if row.Histograms != nil && out.Histograms == nil {
			out.Histograms = make([]*histogram.FloatHistogram, len(out.Values))
		}
		for i, v := range row.Values {
			if kernel.IsAbsent(v) {
				continue
			}
			at := row.First - out.First + i
			if !kernel.IsAbsent(out.Values[at]) {
				return out, kernel.ErrUnusual
			}
			if out.Values[at] = v; row.Histograms != nil {
				out.Histograms[at] = row.Histograms[i]
			}
		}
	}
	return out, nil
}

// blank returns a row without results that spans all of the rows.
func (e Env) blank(rows []kernel.Row) (kernel.Row, error) {
	first, end := rows[0].First, rows[0].End()
	for _, row := range rows {
		first, end = min(first, row.First), max(end, row.End())
	}
	values, err := e.Arena.Filled(end-first, kernel.Absent())
	return kernel.Row{First: first, Values: values}, err
}

// valueAt returns a row's value at any step.
func valueAt(row *kernel.Row, step int) float64 {
	if i := step - row.First; 0 <= i && i < len(row.Values) {
		return row.Values[i]
	}
	return kernel.Absent()
}
