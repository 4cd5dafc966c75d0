package fair

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// A machine has two cores, and a process whose CPU time is what the test says.
type machine struct {
	*CPU
	spent time.Duration
}

func newMachine() *machine {
	m := &machine{CPU: NewCPU(2)}
	m.used = func() time.Duration { return m.spent }
	return m
}

// flood works in stints of a millisecond for 10 seconds, and returns the part of that time in which
// it did not rest. Each stint takes so much CPU time, and is followed by a call of beside.
func (m *machine) flood(cpu time.Duration, beside func()) (duty float64) {
	const stint, span = time.Millisecond, 10 * time.Second
	for end := time.Now().Add(span); time.Now().Before(end); duty += float64(stint) / float64(span) {
		time.Sleep(stint)
		m.spent += cpu
		beside()
		time.Sleep(m.Spend("flood", stint))
	}
	return duty
}

func TestATenantRestsOnlyForAModestOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMachine()
		quiet := func() { require.Zero(t, m.Spend("quiet", 0)) }
		require.InDelta(t, 1, m.flood(2*time.Millisecond, func() {}), 0.001, "alone")
		require.InDelta(t, m.ration, m.flood(time.Millisecond, quiet), 0.01, "on one core")
		require.InDelta(t, m.ration/2, m.flood(2*time.Millisecond, quiet), 0.01, "on both")
		require.InDelta(t, 1, m.flood(0, quiet), 0.001, "waiting is free")
		require.InDelta(t, m.ration+burst.Seconds()/10, m.flood(time.Millisecond, quiet), 0.01, "and has earned a burst")
		require.InDelta(t, 1, m.flood(time.Millisecond, func() {}), activeFor.Seconds()/10, "once the other has left")
	})
}

func TestGreedyTenantsDoNotRestForEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMachine()
		other := func() {
			m.Spend("other", time.Millisecond)
			m.spent += time.Millisecond
		}
		m.flood(time.Millisecond, other)
		require.InDelta(t, 1, m.flood(time.Millisecond, other), 0.001)
	})
}

func TestDebtsAreBoundedAndForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMachine()
		m.Spend("quiet", 0)
		for range 100 {
			m.spent += time.Hour
			m.Spend("flood", time.Hour)
		}
		require.Equal(t, longestRest, m.Spend("flood", 0))
		for i := range 10_000 {
			time.Sleep(time.Millisecond)
			m.spent += time.Microsecond
			m.Spend(fmt.Sprint(i), time.Microsecond)
		}
		require.Less(t, len(m.paidAt), 2000)
	})
}
