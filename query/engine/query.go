package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/util/stats"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/frame"
	"github.com/halitedb/halite/query/kernel"
	"github.com/halitedb/halite/regions"
)

// A query wraps the upstream one, which holds the parsed statement and the statistics.
type query struct {
	promql.Query
	engine        *Engine
	table         *regions.Table // nil if the source is not ours
	refreshed     bool           // the caller has refreshed the table
	startTimes    bool
	fixedLookback bool // the client chose it
	handOff       handOff
	points        points

	mu     sync.Mutex
	cancel context.CancelFunc
}

func (q *query) wrap(upstream promql.Query, err error) (promql.Query, error) {
	if err != nil {
		return nil, err
	}
	q.Query = upstream
	return q, nil
}

// Cancel implements promql.Query.
func (q *query) Cancel() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.cancel != nil {
		q.cancel()
	}
}

// Close implements promql.Query.
func (q *query) Close() {
	q.Query.Close()
	q.points.free()
}

// Exec implements promql.Query. It edits the statement.
func (q *query) Exec(ctx context.Context) *promql.Result {
	q.mu.Lock()
	if timeout := q.engine.opts.Timeout; timeout > 0 {
		ctx, q.cancel = context.WithTimeout(ctx, timeout)
	} else {
		ctx, q.cancel = context.WithCancel(ctx)
	}
	q.mu.Unlock()
	defer q.Cancel()

	account, stmt := control.FromContext(ctx), q.Statement().(*parser.EvalStmt)
	result, err := q.evaluate(ctx, account, stmt)
	switch {
	case errors.Is(err, context.Canceled):
		return &promql.Result{Err: promql.ErrQueryCanceled("expression evaluation")}
	case errors.Is(err, context.DeadlineExceeded):
		return &promql.Result{Err: promql.ErrQueryTimeout("expression evaluation")}
	case err != nil:
		return &promql.Result{Err: err}
	case result != nil:
		return result
	}
	_, q.handOff.labelBytes = writtenLabels(stmt.Expr)
	if err := q.handOff.reserveLabels(account, 1); err != nil { // a series may come from no selector
		return &promql.Result{Err: err}
	}
	if account.Explaining() {
		account.AddPlan("upstream engine: " + stmt.Expr.String())
		defer func(began time.Time) { account.AddStage("upstream engine", time.Since(began)) }(time.Now())
	}
	return q.Query.Exec(ctx)
}

// evaluate returns the result, or nil after preparing stmt for the upstream engine.
func (q *query) evaluate(ctx context.Context, account *control.Query, stmt *parser.EvalStmt) (_ *promql.Result, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = panicError(cause)
		}
	}()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := admitSubqueries(account, stmt); err != nil || q.table == nil {
		return nil, err
	}
	if err := q.widenLookback(ctx, stmt); err != nil {
		return nil, err
	}
	grid, ok := gridOf(stmt)
	if !ok || q.engine.opts.DisablePushDown {
		return nil, nil
	}
	for _, kind := range [...]stats.QueryTiming{stats.ExecTotalTime, stats.EvalTotalTime, stats.InnerEvalTime} {
		defer q.Stats().Timers.GetTimer(kind).Start().Stop()
	}

	arena := kernel.NewArena(account)
	defer arena.Free()
	q.points.budget = account
	p := planner{
		query: q, ctx: ctx, account: account, lookback: stmt.LookbackDelta.Milliseconds(),
		env: frame.Env{Arena: arena, DelayNames: q.engine.opts.DelayedNameRemoval, Check: ctx.Err},
	}
	return p.answer(stmt, grid)
}

// panicError treats a panic as the upstream engine does, whose functions fail that way.
func panicError(cause any) error {
	if fault, ok := cause.(runtime.Error); ok {
		return fmt.Errorf("unexpected error: %w", fault)
	}
	return fmt.Errorf("%v", cause)
}
