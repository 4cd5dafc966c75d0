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
	table     *regions.Table
	refreshed bool
}

var _ storage.Queryable = (*Queryable)(nil)

// NewQueryable returns the Queryable for a table.
func NewQueryable(table *regions.Table) *Queryable { return &Queryable{table: table} }

// Table returns the table.
func (q *Queryable) Table() *regions.Table { return q.table }

// Refresh calls Table.Refresh, so that later queries on q need not. It is for the
// parts of one request: they will not hear of data that is downsampled after it.
func (q *Queryable) Refresh(ctx context.Context) error {
	err := q.table.Refresh(ctx)
	q.refreshed = err == nil
	return fragment.StorageError(err)
}

// ours is how an Engine knows a source that it can push work down to.
func (q *Queryable) ours() *Queryable { return q }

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
	found, err := Lookup{Selectors: tsdb.Selectors{l.matchers}, Range: within}.Series(ctx, l.table)
	for set := range found.All {
		if err != nil {
			break
		}
		ls := set.Labels()
		l.series, err = append(l.series, &storedSeries{labels: ls}), l.arena.Charge(frame.Bytes(ls))
	}
	return err
}

func (q *querier) lookup(hints *storage.LabelHints, matchers []*labels.Matcher) Lookup {
	l := Lookup{Selectors: tsdb.Selectors{matchers}, Range: q.within}
	if hints != nil {
		l.Limit = hints.Limit
	}
	return l
}

func (q *querier) LabelNames(ctx context.Context, hints *storage.LabelHints, matchers ...*labels.Matcher) ([]string, annotations.Annotations, error) {
	l := q.lookup(hints, matchers)
	names, err := l.LabelNames(ctx, q.table)
	return limited(names, l.Limit), nil, err
}

func (q *querier) LabelValues(ctx context.Context, name string, hints *storage.LabelHints, matchers ...*labels.Matcher) ([]string, annotations.Annotations, error) {
	l := q.lookup(hints, matchers)
	values, err := l.LabelValues(ctx, q.table, name)
	return limited(values, l.Limit), nil, err
}

func limited[T any](list []T, limit int) []T {
	if limit > 0 && len(list) > limit {
		return list[:limit]
	}
	return list
}
