package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/util/annotations"

	"github.com/halitedb/halite/query/control"
)

// A handOff is the storage that the upstream engine reads: the planner's results
// under placeholder selectors, and the real source for all others.
type handOff struct {
	source storage.Queryable
	// A placeholder is known by the address of its matcher, so no query can name one.
	results map[*labels.Matcher]storage.SeriesSet
	// labelBytes is what label_replace and label_join may write for each series.
	labelBytes float64
}

// roomBytes is the room for points that upstream's operators make for each series, however short.
func roomBytes(steps int) int {
	const mostAtFirst = 5000
	return pointBytes * min(steps, mostAtFirst)
}

// reserveLabels counts the labels that the upstream engine, which counts no bytes itself, may write.
func (h *handOff) reserveLabels(account *control.Query, series int) error {
	return account.Reserve(int64(min(h.labelBytes*float64(series), beyondAnyLimit)))
}

// add returns the expression that evaluates to matrix in place of e.
//
// That is last_over_time(placeholder[1ms]). Its window holds exactly one step,
// so that lookback fills no gaps, and unlike a bare selector it remembers which
// series are to lose their name.
func (h *handOff) add(e parser.Expr, matrix promql.Matrix, notes annotations.Annotations) parser.Expr {
	set := &seriesList{series: make([]storage.Series, len(matrix)), notes: notes}
	for i, s := range matrix {
		set.series[i] = promql.NewStorageSeries(s) // upstream finds DropName only in this very type
	}
	if h.results == nil {
		h.results = map[*labels.Matcher]storage.SeriesSet{}
	}
	matcher := &labels.Matcher{Name: "__name__", Value: fmt.Sprint("result_", len(h.results)+1)}
	h.results[matcher] = set

	position := e.PositionRange()
	call := func(name string, arg parser.Expr) parser.Expr {
		return &parser.Call{Func: parser.Functions[name], Args: parser.Expressions{arg}, PosRange: position}
	}
	selector := &parser.VectorSelector{Name: matcher.Value, LabelMatchers: []*labels.Matcher{matcher}, PosRange: position}
	vector := call("last_over_time", &parser.MatrixSelector{VectorSelector: selector, Range: time.Millisecond, EndPos: position.End})
	if e.Type() == parser.ValueTypeScalar {
		return call("scalar", vector)
	}
	return vector
}

func (h *handOff) Querier(mint, maxt int64) (storage.Querier, error) {
	source, err := h.source.Querier(mint, maxt)
	if err != nil {
		return nil, err
	}
	return handOffQuerier{source, h}, nil
}

type handOffQuerier struct {
	storage.Querier
	handOff *handOff
}

func (q handOffQuerier) Select(ctx context.Context, sorted bool, hints *storage.SelectHints, matchers ...*labels.Matcher) storage.SeriesSet {
	var set storage.SeriesSet
	if len(matchers) == 1 {
		set = q.handOff.results[matchers[0]]
	}
	if set == nil {
		set = q.Querier.Select(ctx, sorted, hints, matchers...)
	}
	if list, ok := set.(*seriesList); ok {
		if err := q.handOff.reserveLabels(control.FromContext(ctx), len(list.series)); err != nil {
			return storage.ErrSeriesSet(err)
		}
	}
	return set
}

// A seriesList is a storage.SeriesSet in memory.
type seriesList struct {
	series []storage.Series
	notes  annotations.Annotations
	read   int
}

func (l *seriesList) Next() bool                        { l.read++; return l.read <= len(l.series) }
func (l *seriesList) At() storage.Series                { return l.series[l.read-1] }
func (*seriesList) Err() error                          { return nil }
func (l *seriesList) Warnings() annotations.Annotations { return l.notes }
