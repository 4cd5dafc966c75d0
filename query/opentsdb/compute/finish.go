package compute

import (
	"context"
	"slices"
	"strings"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/kernel"
	"github.com/halitedb/halite/tsdb/sample"
)

// A finisher aggregates whole groups, on the query's server.
type finisher struct {
	*plan
	ctx     context.Context
	account *control.Query
	arena   *kernel.Arena // never freed: the results live as long as the query
	scratch kernel.Scratch
	folder  folder
}

func newFinisher(ctx context.Context, p *plan) *finisher {
	account := control.FromContext(ctx)
	return &finisher{plan: p, ctx: ctx, account: account, arena: kernel.NewArena(account)}
}

func (f *finisher) finish(g *group) (sample.Column, error) {
	switch {
	case g.Folded != nil:
		return f.finishFolded(g)
	case len(g.Series) == 0:
		return sample.Column{}, nil
	case len(g.Series) == 1 && f.rule.op.keepsOne():
		return g.Series[0].Between(f.Range), nil
	}
	return f.finishListed(g.Series)
}

func (f *finisher) finishFolded(g *group) (sample.Column, error) {
	for i := range g.Series {
		if f.folder.fold(f.plan, g.Folded, &g.Series[i].Column); f.ctx.Err() != nil {
			return sample.Column{}, f.ctx.Err()
		}
	}
	c := sample.Column{Times: f.folder.gridOf(f.plan), Values: g.Folded.Totals.results(f.rule.op)}
	if slices.Contains(g.Folded.IsReal, false) {
		if err := f.arena.Charge(8 * c.Len()); err != nil {
			return c, err
		}
		c.Times = slices.Clone(c.Times)
		c.Retain(func(i int) bool { return g.Folded.IsReal[i] })
	}
	return c, nil
}

func (f *finisher) finishListed(series []member) (c sample.Column, err error) {
	points := 0
	for i := range series {
		if i == 0 || &series[i].Times[0] != &series[i-1].Times[0] {
			points += series[i].Len()
		}
	}
	if err := f.scratch.Fit(f.arena, 2*8*points); err != nil {
		return c, err
	}
	c.Times = union(series, f.Range, f.Seconds)
	const pointBytes = 8 + 2*(totalsBytes+8) + 1 // the time, each kind's totals and row, the kind
	if err := f.arena.Charge(pointBytes * len(c.Times)); err != nil || len(c.Times) == 0 {
		return c, err
	}
	work := 0
	for i := range series {
		from, to := liveSpan(c.Times, series[i].Times)
		work += to - from
	}
	if err := f.account.Expect(int64(work)); err != nil {
		return c, err
	}
	if series[0].Order != "" {
		slices.SortFunc(series, func(a, b member) int { return strings.Compare(a.Order, b.Order) })
	}

	c.Kinds = kindsAt(c.Times, series)
	if c.Kinds == nil || slices.Contains(c.Kinds, sample.Float) {
		c.Values, err = aggregate(f, c.Times, series, func(m *member) []float64 { return m.Values })
	} else {
		c.Values = make([]float64, len(c.Times))
	}
	if c.Kinds == nil || err != nil {
		return c, err
	}
	c.Ints, err = aggregate(f, c.Times, series, func(m *member) []int64 { return m.Ints })
	for i, v := range c.Ints {
		if c.Kinds[i] == sample.Int {
			c.Values[i] = float64(v)
		}
	}
	return c, err
}

// kindsAt says at which times to work in integers: where the latest point of every
// live series is one, and so is the next of every series. It is nil if that is nowhere.
func kindsAt(grid []int64, series []member) []sample.Kind {
	// A float spoils the times from the point before it, or from the beginning, to the point after it.
	spoiledTo := 0
	for i := range series {
		if m := &series[i]; len(m.Kinds) == 0 {
			_, to := liveSpan(grid, m.Times)
			spoiledTo = max(spoiledTo, to)
		} else if m.Kinds[0] != sample.Int {
			from, _ := liveSpan(grid, m.Times)
			spoiledTo = max(spoiledTo, from)
		}
	}
	if spoiledTo == len(grid) {
		return nil
	}
	kinds := make([]sample.Kind, len(grid))
	for i := spoiledTo; i < len(kinds); i++ {
		kinds[i] = sample.Int
	}
	for i := range series {
		m := &series[i]
		if !slices.Contains(m.Kinds, sample.Float) {
			continue
		}
		from, to := liveSpan(grid, m.Times)
		for at, next := from, 0; at < to; at++ {
			for next < m.Len() && m.Times[next] <= grid[at] {
				next++
			}
			if m.Kinds[next-1] != sample.Int || next < m.Len() && m.Kinds[next] != sample.Int {
				kinds[at] = sample.Float
			}
		}
	}
	return kinds
}

// aggregate works out each time of a grid. It leaves out the series that have no such values.
func aggregate[T number](f *finisher, grid []int64, series []member, valuesOf func(*member) []T) ([]T, error) {
	s := spreader[T]{rule: f.rule}
	eachRow := func(grid []int64, visit func(first int, row []T)) error {
		for i := range series {
			if values := valuesOf(&series[i]); len(values) > 0 {
				visit(s.spread(grid, series[i].Times, values, nil))
			}
			if i%64 == 0 && f.ctx.Err() != nil {
				return f.ctx.Err()
			}
		}
		return nil
	}
	if op := f.rule.op; op.folds() {
		t := newTotals[T](op, len(grid))
		err := eachRow(grid, func(first int, row []T) { t.add(op, first, row) })
		return t.results(op), err
	}

	// The others need all values of a time at once. Those are gathered for a block of times.
	const blockValues, fewestTimes = 32 << 10, 16
	block := min(len(grid), max(fewestTimes, blockValues/len(series)))
	if err := f.scratch.Fit(f.arena, 8*block*(len(series)+1)); err != nil {
		return nil, err
	}
	results, gathered, counts := make([]T, len(grid)), make([]T, block*len(series)), make([]int, block)
	for from := 0; from < len(grid); from += block {
		clear(counts)
		err := eachRow(grid[from:min(from+block, len(grid))], func(first int, row []T) {
			for i, v := range row {
				gathered[(first+i)*len(series)+counts[first+i]] = v
				counts[first+i]++
			}
		})
		if err != nil {
			return nil, err
		}
		for i, count := range counts {
			if count > 0 {
				results[from+i] = reduceWithGaps(f.rule, gathered[i*len(series):][:count])
			}
		}
	}
	return results, nil
}
