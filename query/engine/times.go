package engine

import (
	"cmp"
	"context"
	"time"

	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/fragment"
	"github.com/halitedb/halite/query/kernel"
	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/sample"
)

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

// widenLookback bridges the gaps in downsampled data, if that makes the query read any.
func (q *query) widenLookback(ctx context.Context, stmt *parser.EvalStmt) error {
	if q.fixedLookback {
		return nil
	}
	if !q.refreshed {
		if err := q.table.Refresh(ctx); err != nil {
			return fragment.StorageError(err)
		}
	}
	wide := *stmt
	if wide.LookbackDelta = q.table.Lookback(); wide.LookbackDelta <= stmt.LookbackDelta {
		return nil
	}
	from, to := promql.FindMinMaxTime(&wide)
	for _, matchers := range parser.ExtractSelectors(stmt.Expr) {
		req := tsdb.Request{Matchers: matchers, Range: sample.Range{Min: from, Max: to}}
		err := thinning.Each(ctx, q.table, rowkey.AllSalts(), &req, func(interval time.Duration) error {
			if interval > 0 {
				control.FromContext(ctx).NoteThinned(interval)
				stmt.LookbackDelta = wide.LookbackDelta
			}
			return nil
		})
		if err != nil || stmt.LookbackDelta == wide.LookbackDelta {
			return err
		}
	}
	return nil
}
