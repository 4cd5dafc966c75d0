package control

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/regions"
)

// limited returns a Controller on which the table "a" has the limits that l points to.
func limited(opts Options, l *regions.Limits) *Controller {
	c := New(opts)
	c.SetLimits(func(table string) regions.Limits { return map[string]regions.Limits{"a": *l}[table] })
	return c
}

func TestMemoryOfATable(t *testing.T) {
	c := limited(Options{}, &regions.Limits{QueryMemoryBytes: 2 << 20})
	first, second, other := start(t, c, "a"), start(t, c, "a"), start(t, c, "b")
	require.EqualValues(t, 2<<20, first.MemoryLimit())
	require.ErrorContains(t, first.Reserve(3<<20), "more than the table's memory limit of 2.0 MiB")
	require.NoError(t, first.Reserve(2<<20))
	require.ErrorIs(t, second.Reserve(1), ErrMemory)
	require.NoError(t, other.Reserve(100<<20))
	require.Equal(t, Load{Bytes: 2 << 20, Running: 2}, c.Loads()["a"])
	first.Finish(nil)
	require.NoError(t, second.Reserve(2<<20))
	second.Finish(nil)
	other.Finish(nil)
	require.Empty(t, c.mu.tenants)
}

func TestConcurrencyOfATable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limits := regions.Limits{QueryConcurrency: 1}
		c := limited(Options{}, &limits)
		first := start(t, c, "a")
		require.NoError(t, first.Expect(largeSamples)) // it keeps its turn in another lane
		run := func() error {
			_, q, err := c.Start(t.Context(), Request{Table: "a"})
			t.Cleanup(func() { q.Finish(nil) })
			return err
		}
		second, third := background(run), background(run)
		require.Equal(t, Load{Running: 1, Queued: 2}, c.Loads()["a"])
		require.Equal(t, 1, first.MostWorkers())
		start(t, c, "b").Finish(nil)

		first.Evaluated()
		require.NoError(t, <-second)
		synctest.Wait()
		require.Empty(t, third)
		limits.QueryConcurrency = 3
		require.NoError(t, run())
		require.NoError(t, <-third)
		first.Finish(nil)
	})
}

func TestAFloodLeavesRoomForOtherTables(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(Options{Concurrency: 4})
		defer c.Close()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		hold := func(table string) <-chan error {
			return background(func() error {
				held, q, err := c.Start(ctx, Request{Table: table})
				if err == nil {
					<-held.Done()
					q.Finish(nil)
				}
				return err
			})
		}
		for range maxWaiting {
			hold("flood")
		}
		require.ErrorIs(t, <-hold("flood"), ErrQueueFull)
		hold("quiet")
		hold("quiet")
		require.Equal(t, []string{"running", "queued"}, states(c, "quiet"))
	})
}

func TestTheGreediestTableGivesWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(Options{Memory: 6400, Concurrency: 100})
		var flood []*Query
		for i := range 64 {
			flood = append(flood, start(t, c, "flood"))
			require.NoError(t, flood[i].Reserve(100)) // none is big
		}
		quiet := start(t, c, "quiet")
		done := background(func() error { return quiet.Reserve(50) })
		require.ErrorIs(t, context.Cause(flood[63].ctx), ErrMemory)
		for _, q := range flood {
			q.Finish(nil)
		}
		require.NoError(t, <-done)
		quiet.Finish(nil)
	})
}

func TestSlowReadersGiveWayToAnotherTable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(Options{Memory: 6400})
		var stalled []*Query
		for i := range 64 {
			stalled = append(stalled, start(t, c, "flood"))
			require.NoError(t, stalled[i].Reserve(100))
			stalled[i].Evaluated()
		}
		quiet := start(t, c, "quiet")
		done := background(func() error { return quiet.Reserve(50) })
		require.NoError(t, stalled[63].ctx.Err(), "a reply gets some time to be sent")
		time.Sleep(maxPatience)
		synctest.Wait()
		require.ErrorIs(t, context.Cause(stalled[63].ctx), ErrMemory)
		require.NoError(t, stalled[62].ctx.Err())
		for _, q := range stalled {
			q.Finish(nil)
		}
		require.NoError(t, <-done)
		quiet.Finish(nil)
	})
}

func TestEveryLaneHasASparePlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(Options{Concurrency: 16})
		for _, table := range []string{"flood", "flood", "quiet"} {
			q := start(t, c, table)
			defer q.Finish(nil)
			require.NoError(t, q.Expect(largeSamples))
		}
		require.Equal(t, []string{"running"}, states(c, "quiet"))
	})
}
