package control

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/tsdb"
)

func start(t *testing.T, c *Controller, table string) *Query {
	t.Helper()
	ctx, q, err := c.Start(t.Context(), Request{Kind: "query", Table: table, Text: "up"})
	require.NoError(t, err)
	require.Same(t, q, FromContext(ctx))
	return q
}

// background runs f until it returns or blocks. It needs a synctest bubble.
func background(f func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- f() }()
	synctest.Wait()
	return done
}

func states(c *Controller, table string) (list []string) {
	running, _ := c.List(table)
	for _, info := range running {
		list = append(list, info.State)
	}
	return list
}

func TestQueryWithoutControllerHasNoLimits(t *testing.T) {
	q := FromContext(t.Context())
	require.NoError(t, q.Reserve(math.MaxInt64))
	require.NoError(t, q.Expect(math.MaxInt64))
	q.Release(math.MaxInt64)
	require.Equal(t, ErrKilled, q.Cause(ErrKilled))
}

func TestLimitOfOneQuery(t *testing.T) {
	c := New(Options{Memory: 4 << 20, QueryMemory: 1 << 20})
	q := start(t, c, "a")
	require.NoError(t, q.Reserve(1<<20))
	for _, bytes := range []int64{1, math.MaxInt64, math.MinInt64} {
		require.ErrorContains(t, q.Reserve(bytes), "memory limit of 1.0 MiB for one query; select fewer series")
	}
	q.Release(10)
	require.NoError(t, q.Reserve(5))
	require.EqualValues(t, 1<<20, q.Report().PeakBytes)
	q.Finish(nil)
	require.Zero(t, c.reserved.Load())
}

func TestYoungestBigQueryGivesWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(Options{Memory: 6400})
		oldest, middle, youngest, tiny := start(t, c, "a"), start(t, c, "a"), start(t, c, "a"), start(t, c, "a")
		require.NoError(t, errors.Join(oldest.Reserve(2500), middle.Reserve(2000), youngest.Reserve(1000), tiny.Reserve(100)))

		require.False(t, oldest.TryReserve(1000))
		require.NoError(t, youngest.ctx.Err())
		grown := background(func() error { return oldest.Reserve(1000) })
		require.Empty(t, grown, "the memory is in use until the victim has finished")
		require.ErrorContains(t, youngest.Cause(context.Canceled), "for all queries together")
		youngest.Finish(nil)
		require.NoError(t, <-grown)

		require.Equal(t, &MemoryError{Limit: 6400, Shared: true}, middle.Reserve(1000))
		require.NoError(t, errors.Join(oldest.ctx.Err(), tiny.ctx.Err()))
		for _, q := range []*Query{oldest, middle, tiny} {
			q.Finish(nil)
		}
		require.Zero(t, c.reserved.Load())
	})
}

func TestReplyThatIsBeingSentIsNotStoppedForItsOwnTable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(Options{Memory: 6400})
		older, stalled := start(t, c, "a"), start(t, c, "a")
		require.NoError(t, stalled.Reserve(4800))
		stalled.Evaluated()
		require.ErrorContains(t, older.Reserve(801), "for all queries together")
		require.Equal(t, maxPatience, time.Since(older.arrived))
		older.Finish(nil)

		big, tiny, patient := start(t, c, "a"), start(t, c, "a"), start(t, c, "a")
		require.NoError(t, big.Reserve(800))
		require.NoError(t, tiny.Reserve(100), "big queries leave room for small ones")
		reserved := background(func() error { return patient.Reserve(4000) })
		require.NoError(t, stalled.ctx.Err())
		stalled.Finish(nil)
		require.NoError(t, <-reserved)
		for _, q := range []*Query{big, tiny, patient} {
			q.Finish(nil)
		}
	})
}

func TestCrowdStaysWithinTotalAndOneFinishes(t *testing.T) {
	const total, each = 1 << 20, 700 << 10
	for seed := range uint64(20) {
		c := New(Options{Memory: total, Concurrency: 20})
		errs := make([]error, 20)
		var wg sync.WaitGroup
		begin := make(chan struct{})
		for i := range errs {
			q, rng := start(t, c, "a"), rand.New(rand.NewPCG(seed, uint64(i)))
			wg.Go(func() {
				<-begin
				for left := int64(each); left > 0 && errs[i] == nil; {
					bytes := min(left, 1+rng.Int64N(100))
					errs[i], left = errors.Join(q.Reserve(bytes), q.Cause(q.ctx.Err())), left-bytes
					if held := c.reserved.Load(); held > total {
						t.Errorf("seed %d: %d bytes are reserved", seed, held)
					}
				}
				q.Finish(errs[i])
			})
		}
		close(begin)
		wg.Wait()
		require.Contains(t, errs, nil, "seed %d", seed)
		for _, err := range errs {
			require.Contains(t, []string{"ok", "memory_limit"}, outcome(err))
		}
		require.Zero(t, c.reserved.Load())
	}
}

func TestSmallQueriesPassLargeOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(Options{Concurrency: 1})
		first := start(t, c, "a")
		require.NoError(t, first.Expect(math.MaxInt64))
		second := start(t, c, "a")
		admitted := background(func() error { return second.Expect(largeSamples) })
		third := start(t, c, "a")
		require.NoError(t, errors.Join(third.Expect(mediumSamples-1), third.Expect(1)))
		fourth := start(t, c, "a")
		require.Equal(t, []string{"running", "queued", "running", "running"}, states(c, "a"))

		first.Evaluated()
		require.NoError(t, <-admitted)
		require.Equal(t, []string{"sending", "running", "running", "running"}, states(c, "a"))
		for _, q := range []*Query{first, second, third, fourth} {
			q.Finish(nil)
		}
		require.Empty(t, states(c, "a"))
	})
}

func TestTablesTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(Options{Concurrency: 1})
		c.lanes[small].spare = 0
		holder := start(t, c, "a")
		var order []string
		for _, name := range []string{"a1", "a2", "a3", "b1", "b2"} {
			background(func() error {
				q := start(t, c, name[:1])
				order = append(order, name)
				q.Finish(nil)
				return nil
			})
		}
		holder.Finish(nil)
		synctest.Wait()
		require.Equal(t, []string{"b1", "a1", "b2", "a2", "a3"}, order)
	})
}

func TestQueueIsBoundedAndLeftOnCancel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(Options{Concurrency: 1})
		c.lanes[small].spare = 0
		holder := start(t, c, "a")
		ctx, cancel := context.WithCancel(t.Context())
		wait := func() error {
			_, _, err := c.Start(ctx, Request{})
			return err
		}
		var waiters []<-chan error
		for range maxWaiting*8/9 + 1 { // one table's share
			waiters = append(waiters, background(wait))
		}
		require.ErrorIs(t, wait(), ErrQueueFull)
		cancel()
		for _, done := range waiters {
			require.ErrorIs(t, <-done, context.Canceled)
		}
		holder.Finish(nil)
		start(t, c, "a").Finish(nil)
	})
}

func TestAwaitLendsTheSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(Options{Concurrency: 1})
		waiter, event := start(t, c, "a"), make(chan struct{})
		back := background(func() error { return waiter.Await(event) })
		other := start(t, c, "a")
		close(event)
		synctest.Wait()
		require.Empty(t, back)
		other.Finish(nil)
		require.NoError(t, <-back)
		waiter.Finish(nil)
	})
}

func TestTimeoutAndSlowLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		reg := prometheus.NewPedanticRegistry()
		c := New(Options{Timeout: time.Minute, Logger: slog.New(slog.NewTextHandler(&log, nil)), Registerer: reg})
		for asked, want := range map[time.Duration]time.Duration{0: time.Minute, time.Hour: time.Minute, time.Second: time.Second} {
			ctx, q, err := c.Start(t.Context(), Request{Kind: "query", Table: "a", Text: "up", Timeout: asked})
			require.NoError(t, err)
			<-ctx.Done()
			require.Equal(t, want, time.Since(q.arrived))
			require.Equal(t, TimeoutError(want), q.Cause(ctx.Err()))
			q.Finish(q.Cause(ctx.Err()))
		}
		require.Equal(t, 2, strings.Count(log.String(), `msg="slow query" kind=query table=a query=up`))
		_, slow := c.List("a")
		require.Len(t, slow, 2)
		require.Equal(t, "timeout", slow[0].State)
		_, slow = c.List("b")
		require.Empty(t, slow)
		require.NoError(t, testutil.GatherAndCompare(reg, strings.NewReader(`
# HELP halite_queries_total Finished queries.
# TYPE halite_queries_total counter
halite_queries_total{kind="query",outcome="timeout"} 3
`), "halite_queries_total"))
	})
}

func TestOnlyRecentSlowQueriesAreKept(t *testing.T) {
	c := New(Options{SlowQuery: -1})
	start(t, c, "quiet").Finish(nil)
	var last *Query
	for range slowKept + 5 {
		last = start(t, c, "a")
		last.Finish(nil)
	}
	_, slow := c.List("a")
	require.Len(t, slow, slowKept-1)
	require.Equal(t, last.id, slow[0].ID)
	_, slow = c.List("quiet")
	require.Len(t, slow, 1)
}

func TestKillAndClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(Options{})
		killed, other := start(t, c, "a"), start(t, c, "a")
		require.False(t, c.Kill("b", killed.id))
		require.True(t, c.Kill("a", killed.id))
		require.Equal(t, ErrKilled, killed.Cause(context.Canceled))
		killed.Finish(nil)
		require.False(t, c.Kill("a", killed.id))

		closed := background(func() error { c.Close(); return nil })
		require.Empty(t, closed)
		require.Equal(t, ErrClosed, other.Cause(context.Canceled))
		other.Finish(nil)
		require.NoError(t, <-closed)
	})
}

func TestReportAddsUp(t *testing.T) {
	_, q, err := New(Options{}).Start(t.Context(), Request{Explain: true})
	require.NoError(t, err)
	defer q.Finish(nil)
	for range 2 {
		q.AddPlan("scan")
		q.AddScan(4, tsdb.ScanStats{TilesRead: 3})
		q.AddStage("select", time.Second)
	}
	q.NoteThinned(time.Hour)
	q.NoteThinned(0)
	require.Equal(t, Report{
		Plan: []string{"scan", "scan"}, Regions: 8, Scan: tsdb.ScanStats{TilesRead: 6},
		Stages: []Stage{{"select", 2}}, Thinned: time.Hour,
	}, q.Report())
}
