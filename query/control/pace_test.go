package control

import (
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
	synctest.Test(t, func(t *testing.T) {
		c, m := newMetered(Options{Timeout: time.Minute})
		m.rest = 2 * time.Second
		q := start(t, c, "a")
		defer q.Finish(nil)
		for range 29 {
			time.Sleep(time.Second)
			q.Pace()
		}
		require.NoError(t, q.ctx.Err())
	})
}
