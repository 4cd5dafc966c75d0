package replica

import (
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/cluster/relay/relaytest"
	"github.com/halitedb/halite/ingest/ingesttest"
	"github.com/halitedb/halite/query/engine"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/sample"
)

const origin = int64(1_700_000_000_000)

// The fates of a sample.
const (
	kept    = "kept"
	dropped = "dropped"
	held    = "held"
)

// A pair is a Tracker with a timeout of 30 s, and a clock that the test sets.
type pair struct {
	*Tracker
	t      *testing.T
	second float64
}

func newPair(t *testing.T) *pair {
	p := &pair{Tracker: NewTracker(30*time.Second, slog.New(slog.DiscardHandler), nil), t: t}
	p.now = func() time.Time { return time.UnixMilli(millis(p.second)) }
	return p
}

func millis(second float64) int64 { return origin + int64(1000*second) }

func (p *pair) offer(table *regions.Table, replica string, second float64) string {
	tenures, err := p.Tenures(p.t.Context(), table, []Claim{{Source{`{cluster="x"}`, replica}, millis(second), millis(second)}})
	switch {
	case err != nil:
		require.Regexp(p.t, "is ahead of the elected|have a hole", err.Error())
		return held
	case tenures[0].Contains(millis(second)):
		return kept
	}
	return dropped
}

func TestSwitch(t *testing.T) {
	n, p := ingesttest.Start(t, regions.Options{}), newPair(t)
	check := func(now float64, replica string, second float64, want string) {
		t.Helper()
		p.second = now
		require.Equal(t, want, p.offer(n.Table, replica, second))
	}
	check(0, "a", 0, kept)
	check(1, "b", 0.075, dropped)
	check(15, "a", 15, kept)
	check(16, "a", 3000, kept) // a wrong timestamp does not prolong the term
	check(31, "b", 30.075, dropped)
	check(40, "b", 40, held)
	check(46, "b", 40, kept)
	require.Equal(t, 1.0, testutil.ToFloat64(p.switches))

	n.Crash()
	check(50, "a", 20, kept) // its backlog, as far as its term went
	check(50, "a", 30, dropped)
	check(50, "a", 45, dropped)
	check(50, "b", 15.075, dropped)

	// The leader gets a whole timeout after an outage, and the standby loses nothing by it.
	n.Restart()
	check(1000, "a", 75, held)
	check(1029, "a", 75, held)
	check(1030, "a", 75, kept)
}

// Halite is down for an hour, in which the leader is restarted and so loses its backlog.
func TestALeaderWithAHoleWaitsForItsStandby(t *testing.T) {
	for _, standby := range []string{"comes back", "has died", "never was"} {
		n, p := ingesttest.Start(t, regions.Options{}), newPair(t)
		for ; p.second < 600; p.second += 15 {
			require.Equal(t, kept, p.offer(n.Table, "a", p.second))
			if standby != "never was" {
				require.Equal(t, dropped, p.offer(n.Table, "b", p.second))
			}
		}
		n.Restart()
		check := func(now float64, replica string, second float64, want string) {
			t.Helper()
			p.second = now
			require.Equal(t, want, p.offer(n.Table, replica, second), "the standby "+standby)
		}
		switch standby {
		case "comes back":
			check(4200, "a", 4200, held)
			check(4201, "b", 615, held)
			check(4231, "a", 4200, held)
			for second := 615.0; second <= 4215; second += 300 {
				check(4232, "b", second, kept)
			}
			check(4233, "a", 4200, dropped)
		case "has died":
			check(4200, "a", 4200, held)
			check(4259, "a", 4200, held)
			check(4260, "a", 4200, kept)
		default:
			check(4200, "a", 4200, kept)
		}
	}
}

func TestALeaderIsNotUnseatedByItsOwnRequest(t *testing.T) {
	n, p := ingesttest.Start(t, regions.Options{}), newPair(t)
	require.Equal(t, kept, p.offer(n.Table, "a", 0))
	p.second = 60
	tenures, err := p.Tenures(t.Context(), n.Table, []Claim{
		{Source{`{cluster="x"}`, "b"}, 0, millis(60)}, {Source{`{cluster="x"}`, "a"}, 0, millis(60)}, {Source{`{cluster="y"}`, "b"}, 0, millis(60)},
	})
	require.NoError(t, err)
	require.Equal(t, []bool{false, true, true}, []bool{tenures[0].Contains(millis(60)), tenures[1].Contains(millis(60)), tenures[2].Contains(millis(60))})
}

func TestSteadySendersRarelyAsk(t *testing.T) {
	n, p := ingesttest.Start(t, regions.Options{}), newPair(t)
	before := n.Table.Version()
	for ; p.second < 100; p.second += 0.25 {
		require.Equal(t, kept, p.offer(n.Table, "a", p.second))
		require.Equal(t, dropped, p.offer(n.Table, "b", p.second))
	}
	require.EqualValues(t, 10, n.Table.Version()-before)
	require.Zero(t, seriesOf(`{cluster="x"}`).Salt())
}

func TestAGroupTakesNoMoreRoomAsItLives(t *testing.T) {
	n, p := ingesttest.Start(t, regions.Options{}), newPair(t)
	for range 5 {
		for range 20 {
			p.second += 15
			require.Equal(t, kept, p.offer(n.Table, "a", p.second))
		}
		n.Restart()
	}
	require.Equal(t, dropped, p.offer(n.Table, "b", p.second), "the last note is the one that counts")
	require.NoError(t, n.Store.Compact(t.Context()))
	cells := 0
	req := tsdb.Request{Family: sample.Notes, Range: sample.AllTime(), Versions: true}
	require.NoError(t, engine.EachSeries(t.Context(), n.Table, req, 1, func(_ labels.Labels, s *tsdb.Series) error {
		cells += s.Len() + s.Overwritten.Len()
		return nil
	}))
	require.Equal(t, n.Table.Schema().Notes.Versions, cells)
}

func TestATermThatWasNotSyncedIsNotGranted(t *testing.T) {
	n, p := ingesttest.Start(t, regions.Options{}), newPair(t)
	n.SyncFails.Store(true)
	for range 2 {
		_, err := p.Tenures(t.Context(), n.Table, []Claim{{Source{"{}", "a"}, origin, origin}})
		require.ErrorContains(t, err, "electing a replica")
	}
	n.SyncFails.Store(false)
}

// Two replicas scrape every 5 s. Either may be cut off for a while, and then sends
// its backlog. They write through any server, while the lowest region moves.
func TestReplicasNeverInterleave(t *testing.T) {
	c, p, rng := relaytest.New(t, 3), newPair(t), rand.New(rand.NewPCG(1, 2))
	type scrape struct {
		second  float64
		replica string
	}
	var stored []scrape
	unsent, cutOffUntil := map[string]float64{"a": 0, "b": 0.075}, map[string]float64{}
	const end = 1500
	for ; p.second < end; p.second++ {
		if rng.IntN(200) == 0 {
			c.Move(c.Servers[0].Table().Locations()[0].Region, c.Servers[rng.IntN(3)])
		}
		for _, replica := range []string{"a", "b"} {
			if rng.IntN(120) == 0 && p.second < end-200 {
				cutOffUntil[replica] = p.second + 100*rng.Float64()
			}
			for ; p.second >= cutOffUntil[replica] && unsent[replica] <= p.second; unsent[replica] += 5 {
				fate := p.offer(c.Servers[rng.IntN(3)].Table(), replica, unsent[replica])
				if fate == held {
					break
				}
				if fate == kept {
					stored = append(stored, scrape{unsent[replica], replica})
				}
			}
		}
	}
	slices.SortFunc(stored, func(a, b scrape) int { return int(millis(a.second) - millis(b.second)) })
	switches := 0
	for i := 1; i < len(stored); i++ {
		if gap := stored[i].second - stored[i-1].second; stored[i].replica == stored[i-1].replica {
			require.InDelta(t, 5, gap, 0.01)
		} else {
			require.Greater(t, gap, 10.0)
			require.LessOrEqual(t, gap, 25.0)
			switches++
		}
	}
	require.Greater(t, switches, 3)
	require.Greater(t, stored[len(stored)-1].second, end-10.0)
}
