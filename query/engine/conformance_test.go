package engine_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/promqltest"
	"github.com/prometheus/prometheus/storage"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/engine"
	"github.com/halitedb/halite/query/querytest"
)

// A census is an engine that counts where its queries are evaluated.
type census struct {
	promql.QueryEngine
	controller         *control.Controller
	all, pushed, whole atomic.Int64
}

func newCensus(opts engine.Options) *census {
	return &census{QueryEngine: engine.New(opts), controller: control.New(control.Options{})}
}

func (c *census) NewInstantQuery(ctx context.Context, s storage.Queryable, opts promql.QueryOpts, text string, at time.Time) (promql.Query, error) {
	q, err := c.QueryEngine.NewInstantQuery(ctx, s, opts, text, at)
	return countedQuery{q, c}, err
}

func (c *census) NewRangeQuery(ctx context.Context, s storage.Queryable, opts promql.QueryOpts, text string, start, end time.Time, step time.Duration) (promql.Query, error) {
	q, err := c.QueryEngine.NewRangeQuery(ctx, s, opts, text, start, end, step)
	return countedQuery{q, c}, err
}

type countedQuery struct {
	promql.Query
	census *census
}

func (q countedQuery) Exec(ctx context.Context) *promql.Result {
	ctx, account, err := q.census.controller.Start(ctx, control.Request{Explain: true})
	if err != nil {
		return &promql.Result{Err: err}
	}
	defer account.Finish(nil)
	result := q.Query.Exec(ctx)
	plan := "\n" + strings.Join(account.Report().Plan, "\n")
	q.census.all.Add(1)
	if strings.Contains(plan, "\nin the regions: ") {
		if q.census.pushed.Add(1); !strings.Contains(plan, "\nupstream engine: ") {
			q.census.whole.Add(1)
		}
	}
	return result
}

// requireShares checks how many queries had some part pushed down, and how many never reached upstream.
func (c *census) requireShares(t *testing.T, pushed, whole float64) {
	all := float64(c.all.Load())
	t.Logf("of %.0f queries, %d were pushed down and %d of those wholly evaluated", all, c.pushed.Load(), c.whole.Load())
	require.Greater(t, float64(c.pushed.Load())/all, pushed)
	require.Greater(t, float64(c.whole.Load())/all, whole)
}

func TestPrometheusSuite(t *testing.T) {
	for name, setUp := range map[string]struct {
		open  func(testing.TB) *querytest.Store
		flush bool
	}{"in memory": {querytest.NewStore, false}, "in runs": {querytest.NewStore, true}, "three servers": {querytest.NewCluster, false}} {
		t.Run(name, func(t *testing.T) {
			e := newCensus(engine.Options{Parser: promqltest.TestParserOpts, DelayedNameRemoval: true, UseStartTimestamps: true})
			promqltest.RunBuiltinTestsWithStorage(t, e, func(t testing.TB) storage.Storage {
				store := setUp.open(t)
				store.FlushCommits = setUp.flush
				return store
			})
			e.requireShares(t, 0.6, 0.4)
		})
	}
}
