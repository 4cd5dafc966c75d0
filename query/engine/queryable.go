package engine

import (
	"context"
	"slices"
	"sync"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/util/annotations"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/fragment"
	"github.com/halitedb/halite/query/frame"
	"github.com/halitedb/halite/query/kernel"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/sample"
)

// A Queryable presents a table to Prometheus' code.
type Queryable struct {
	table *regions.Table
}

var _ storage.Queryable = (*Queryable)(nil)

// NewQueryable returns the Queryable for a table.
func NewQueryable(table *regions.Table) *Queryable { return &Queryable{table} }

// Table returns the table, which is how an Engine knows that it can push work down.
func (q *Queryable) Table() *regions.Table { return q.table }

// Querier implements storage.Queryable. Select copies the samples, and counts
// them against the control.Query of its context until the querier is closed.
// Series come sorted by labels, whether or not that was asked for.
func (q *Queryable) Querier(mint, maxt int64) (storage.Querier, error) {
	return &querier{table: q.table, within: sample.Range{Min: mint, Max: maxt}}, nil
}

type querier struct {
	table  *regions.Table
	within sample.Range

	mu     sync.Mutex
	arenas []*kernel.Arena
}

func (q *querier) Close() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, arena := range q.arenas {
		arena.Free()
	}
	q.arenas = nil
	return nil
}

func (q *querier) Select(ctx context.Context, _ bool, hints *storage.SelectHints, matchers ...*labels.Matcher) storage.SeriesSet {
	if hints == nil {
		hints = &storage.SelectHints{Start: q.within.Min, End: q.within.Max}
	}
	l := loader{table: q.table, hints: hints, matchers: matchers, arena: kernel.NewArena(control.FromContext(ctx))}
	q.mu.Lock()
	q.arenas = append(q.arenas, l.arena)
	q.mu.Unlock()

	load := l.loadSamples
	if hints.Func == "series" {
		load = l.loadLabels
	}
	if err := load(ctx, q.within.Intersect(sample.Range{Min: hints.Start, Max: hints.End})); err != nil {
		return storage.ErrSeriesSet(err)
	}
	slices.SortFunc(l.series, func(a, b storage.Series) int { return labels.Compare(a.Labels(), b.Labels()) })
	return &seriesList{series: limited(l.series, hints.Limit)}
}

func (l *loader) loadLabels(ctx context.Context, within sample.Range) error {
	sets, err := present(ctx, l.table, l.matchers, within)
	for _, set := range sets {
		for ids := set.IDs.Iterator(); ids.HasNext() && err == nil; {
			ls := set.Index.Labels(ids.Next())
			l.series, err = append(l.series, &storedSeries{labels: ls}), l.arena.Charge(frame.Bytes(ls))
		}
	}
	return err
}

func (q *querier) LabelNames(ctx context.Context, hints *storage.LabelHints, matchers ...*labels.Matcher) ([]string, annotations.Annotations, error) {
	return q.list(ctx, hints, matchers, func(set tsdb.SeriesSet, _ int) []string { return set.Index.LabelNames(set.IDs) })
}

func (q *querier) LabelValues(ctx context.Context, name string, hints *storage.LabelHints, matchers ...*labels.Matcher) ([]string, annotations.Annotations, error) {
	return q.list(ctx, hints, matchers, func(set tsdb.SeriesSet, limit int) []string { return set.Index.LabelValues(name, set.IDs, limit) })
}

// list returns the sorted union of what each region lists.
func (q *querier) list(ctx context.Context, hints *storage.LabelHints, matchers []*labels.Matcher, of func(set tsdb.SeriesSet, limit int) []string) ([]string, annotations.Annotations, error) {
	limit := 0
	if hints != nil {
		limit = hints.Limit
	}
	sets, err := present(ctx, q.table, matchers, q.within)
	var all []string
	for _, set := range sets {
		all = append(all, of(set, limit)...)
	}
	slices.Sort(all)
	return limited(slices.Compact(all), limit), nil, err
}

func present(ctx context.Context, table *regions.Table, matchers []*labels.Matcher, within sample.Range) ([]tsdb.SeriesSet, error) {
	sets, err := table.Present(ctx, [][]*labels.Matcher{matchers}, within)
	return sets, fragment.StorageError(err)
}

func limited[T any](list []T, limit int) []T {
	if limit > 0 && len(list) > limit {
		return list[:limit]
	}
	return list
}
