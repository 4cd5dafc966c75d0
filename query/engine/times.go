package engine

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/kernel"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/sample"
)

// maxSubquerySteps allows 30 days at one step a second.
const maxSubquerySteps = 3_000_000

// Upstream computes in nanoseconds, which overflow after 292 years. Whatever
// could come near that is left to it. As a time, this is the year 2109.
const maxMilliseconds = 1 << 42

func isTame(milliseconds int64) bool {
	return -maxMilliseconds < milliseconds && milliseconds < maxMilliseconds
}

func areTame(durations ...time.Duration) bool {
	for _, d := range durations {
		if d%time.Millisecond != 0 || !isTame(d.Milliseconds()) {
			return false
		}
	}
	return true
}

func isInstant(stmt *parser.EvalStmt) bool { return stmt.Interval == 0 && stmt.Start.Equal(stmt.End) }

// gridOf returns the steps of a statement, if the planner can work on them.
func gridOf(stmt *parser.EvalStmt) (kernel.Grid, bool) {
	start, end, step := stmt.Start.UnixMilli(), stmt.End.UnixMilli(), stmt.Interval.Milliseconds()
	if isInstant(stmt) {
		step = 1
	}
	roundsAlike := start == stmt.Start.UnixNano()/1e6 && end == stmt.End.UnixNano()/1e6
	if step <= 0 || end < start || !roundsAlike || !isTame(start) || !isTame(end) || stmt.LookbackDelta < time.Millisecond {
		return kernel.Grid{}, false
	}
	return kernel.Grid{Start: start, Step: step, Steps: int((end-start)/step) + 1}, true
}

// offsetOf returns how far before each step a selector or subquery reads. With
// the @ modifier that is one number only if there is one step.
func offsetOf(offset time.Duration, at *int64, grid kernel.Grid) (int64, bool) {
	if at == nil {
		return offset.Milliseconds(), areTame(offset)
	}
	return offset.Milliseconds() + grid.Start - *at, areTame(offset) && isTame(*at) && isTame(grid.Start-*at) && grid.Steps == 1
}

// subqueryGrid returns the multiples of step in the windows of a call. There may be none.
func subqueryGrid(call *kernel.Call, step time.Duration) kernel.Grid {
	span, interval := call.Span(), cmp.Or(step, defaultSubqueryStep).Milliseconds()
	start := span.Min / interval * interval
	if start < span.Min {
		start += interval
	}
	if start > span.Max {
		return kernel.Grid{}
	}
	return kernel.Grid{Start: start, Step: interval, Steps: int((span.Max-start)/interval) + 1}
}

// admitSubqueries refuses a subquery with too many steps, before anything is
// allocated for them, and lets one with many wait its turn.
func admitSubqueries(account *control.Query, stmt *parser.EvalStmt) error {
	var admit func(node parser.Node, span float64) error
	admit = func(node parser.Node, span float64) error {
		if sub, ok := node.(*parser.SubqueryExpr); ok {
			if sub.Timestamp != nil {
				span = 0
			}
			span += sub.Range.Seconds()
			step := cmp.Or(sub.Step, defaultSubqueryStep)
			steps := span / step.Seconds()
			if steps > maxSubquerySteps {
				return fmt.Errorf("a subquery with a step of %s needs %.0f steps, over the limit of %d; use a longer step or a shorter range",
					model.Duration(step), steps, maxSubquerySteps)
			}
			const bytesPerStep = 32 // upstream's statistics and one series
			if err := account.Expect(int64(steps)); err != nil {
				return err
			}
			if err := account.Reserve(bytesPerStep * int64(steps)); err != nil {
				return err
			}
		}
		for child := range parser.ChildrenIter(node) {
			if err := admit(child, span); err != nil {
				return err
			}
		}
		return nil
	}
	return admit(stmt.Expr, stmt.End.Sub(stmt.Start).Seconds())
}

// widenLookback bridges the gaps in downsampled data, if that makes the query read any.
func (q *query) widenLookback(ctx context.Context, stmt *parser.EvalStmt) error {
	wide := *stmt
	if wide.LookbackDelta = q.table.Lookback(); q.fixedLookback || wide.LookbackDelta <= stmt.LookbackDelta {
		return nil
	}
	from, to := promql.FindMinMaxTime(&wide)
	for _, matchers := range parser.ExtractSelectors(stmt.Expr) {
		r, err := openRead(ctx, q.table, tsdb.Request{Matchers: matchers, Range: sample.Range{Min: from, Max: to}})
		if err != nil {
			return err
		}
		thinned := r.thinned()
		if r.close(); thinned > 0 {
			stmt.LookbackDelta = wide.LookbackDelta
			break
		}
	}
	return nil
}
