package regions_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/bucket/buckettest"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/sample"
)

// TestMigrations moves regions among stores on a faulty bucket, with and without the
// consent of their owners, who go on writing, flushing, compacting and splitting.
// Nothing that any of them acknowledged is lost. A subtest's name is its seed.
func TestMigrations(t *testing.T) {
	for seed := range *histories / 3 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			m := &migration{
				fleet: newFleet(t, regions.Options{PreSplit: 2, CompactionThreshold: 2, BlockingRuns: 1000, CacheSize: 1 << 20}),
				rng:   rand.New(rand.NewPCG(seed, 0)), sent: map[cell]float64{}, acknowledged: map[cell]float64{},
			}
			for range 3 {
				m.members = append(m.members, m.joinFaulty())
			}
			for step := range 80 {
				m.step(step)
			}
			m.verify()
		})
	}
}

type migration struct {
	*fleet
	rng     *rand.Rand
	members []*member

	// The latest value of each cell; they only grow.
	sent, acknowledged map[cell]float64
}

func (m *migration) joinFaulty() *member {
	joined, rng := m.join(), rand.New(rand.NewPCG(m.rng.Uint64(), 0))
	var mu sync.Mutex
	joined.link.Inject(func(buckettest.Op) buckettest.Fault {
		mu.Lock()
		defer mu.Unlock()
		n := rng.IntN(60)
		return buckettest.Fault{Fail: n == 0, LoseReply: n == 1}
	})
	return joined
}

// step does two things at once, and writes to every member meanwhile. Any of it may fail.
func (m *migration) step(step int) {
	for i, member := range m.members {
		switch {
		case m.rng.IntN(25) == 0:
			member.kill()
			m.members[i] = m.joinFaulty()
		case member.FenceCause() != nil && m.rng.IntN(2) == 0:
			require.NoError(m.t, member.Rejoin())
		}
	}
	var running sync.WaitGroup
	for _, work := range []func(){m.randomMove(), m.randomWork(), m.randomWrites(step)} {
		running.Go(work)
	}
	running.Wait()
	if m.rng.IntN(4) == 0 {
		m.now.Add(hour)
		_ = m.members[0].CollectGarbage(m.t.Context())
	}
}

func (m *migration) randomMove() func() {
	ctx, to, n, byForce := m.t.Context(), pick(m.rng, m.members...), m.rng.Int(), m.rng.IntN(4) == 0
	isDead := func(incarnation string) bool {
		return !slices.ContainsFunc(m.members, func(o *member) bool { return o.Incarnation() == incarnation && o.FenceCause() == nil })
	}
	return func() {
		_ = to.RefreshCatalog(ctx)
		ids := to.regionIDs()
		if moved := ids[n%len(ids)]; byForce {
			_ = to.OpenRegion(ctx, moved, anyone)
		} else {
			for _, from := range m.members {
				_ = from.CloseRegion(ctx, moved)
			}
		}
		for _, id := range ids {
			_ = to.OpenRegion(ctx, id, isDead)
		}
	}
}

func (m *migration) randomWork() func() {
	ctx, on, n := m.t.Context(), pick(m.rng, m.members...), m.rng.Int()
	split := func() {
		if held := on.Held(); len(held) > 0 && len(on.regionIDs()) < 6 {
			_ = on.table().Split(ctx, held[n%len(held)].ID)
		}
	}
	return pick(m.rng, split, func() {}, func() {}, func() { _ = on.Flush(ctx) }, func() { _ = on.Compact(ctx) })
}

func (m *migration) randomWrites(step int) func() {
	rng := rand.New(rand.NewPCG(m.rng.Uint64(), 0))
	return func() {
		for i := range 24 {
			// New series keep coming, and one instant of each is overwritten.
			c := cell{fmt.Sprintf(`m{n="%d"}`, rng.IntN(8+step/2)), pick(rng, 0, int64(step*100+i))}
			value := float64(step*100 + i)
			m.sent[c] = value
			if _, err := pick(rng, m.members...).tryWrite(contents{c.series: {at(c.time, value)}}); err == nil {
				m.acknowledged[c] = value
			}
		}
	}
}

func (m *migration) verify() {
	require.Greater(m.t, len(m.acknowledged), 50)
	m.requireSound()
	stored := map[cell]sample.Sample{}
	for series, samples := range m.join().takeAll().read(everything) {
		for _, s := range samples {
			c := cell{series, s.Time}
			require.Contains(m.t, m.sent, c)
			require.LessOrEqual(m.t, s.Value, m.sent[c], c)
			stored[c] = s
		}
	}
	for c, value := range m.acknowledged {
		require.Contains(m.t, stored, c)
		require.GreaterOrEqual(m.t, stored[c].Value, value, c)
	}
}
