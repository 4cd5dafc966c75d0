package control

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// A meter adds up what it is charged, and asks for the same rest each time.
type meter struct{ rest, charged time.Duration }

func (m *meter) spend(_ string, lasted time.Duration) time.Duration {
	m.charged += lasted
	return m.rest
}

func newMetered(opts Options) (*Controller, *meter) {
	c, m := New(opts), new(meter)
	c.SetRation(m.spend)
	return c, m
}

func TestAQueryIsChargedForWorkAndNotForWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, m := newMetered(Options{Concurrency: 1})
		first := start(t, c, "a")
		m.rest = time.Second
		var second *Query
		started := background(func() (err error) {
			_, second, err = c.Start(t.Context(), Request{Table: "a"})
			return err
		})
		time.Sleep(10 * time.Millisecond)
		require.NoError(t, first.Reserve(1))
		require.Equal(t, 1010*time.Millisecond, time.Since(first.arrived))
		time.Sleep(stint / 2)
		first.Pace()
		first.Finish(nil)
		require.NoError(t, <-started)
		second.Finish(nil)
		require.Equal(t, 10*time.Millisecond+stint/2, m.charged)
	})
}

func TestAllGoroutinesOfAQueryRestUntilItIsStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, m := newMetered(Options{})
		q := start(t, c, "a")
		defer q.Finish(nil)
		m.rest = time.Second
		time.Sleep(stint)
		pace := func() error { q.Pace(); return nil }
		first, second := background(pace), background(pace)
		require.Zero(t, len(first)+len(second))
		c.Kill("a", q.id)
		synctest.Wait()
		require.Equal(t, 2, len(first)+len(second))
	})
}

func TestRestsLeaveAQueryHalfOfItsTime(t *testing.T) {
	for name, c := range map[string]struct {
		request         Request
		callers, rested time.Duration
	}{
		"the server's timeout":  {Request{}, time.Hour, 30 * time.Second},
		"its own timeout":       {Request{Timeout: time.Second}, time.Hour, time.Second / 2},
		"its caller's deadline": {Request{NoTimeout: true}, 4 * time.Second, 2 * time.Second},
		"forwarded":             {Request{Forwarded: true}, time.Hour, 30 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				controller, m := newMetered(Options{Timeout: time.Minute})
				m.rest = time.Hour
				ctx, cancel := context.WithTimeout(t.Context(), c.callers)
				defer cancel()
				_, q, err := controller.Start(ctx, c.request)
				require.NoError(t, err)
				defer q.Finish(nil)
				time.Sleep(stint)
				q.Pace()
				require.Equal(t, c.rested+stint, time.Since(q.arrived))
				require.NoError(t, q.ctx.Err())
			})
		})
	}
}
