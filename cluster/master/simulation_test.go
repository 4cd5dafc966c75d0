package master

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var firstSeed = flag.Uint64("seed", 1, "the first seed of the simulations")

// A simulation is a world in which things go wrong at random, and everyone's news is late.
type simulation struct {
	*world
	rng     *rand.Rand
	size    int // the servers that it tends to
	names   int
	tables  uint64
	delayed map[ServerID][]Assignment // read by their owners, and not yet acted on
	stale   *sighting
	history []Change
}

func simulate(t *testing.T, seed uint64, servers, regions, rounds int) *simulation {
	s := &simulation{world: newWorld(t), rng: rand.New(rand.NewPCG(seed, 0)), size: servers, delayed: map[ServerID][]Assignment{}}
	for range servers {
		s.addServer()
	}
	for len(s.regions) < regions {
		s.addTable(regions - len(s.regions))
	}
	for range rounds {
		for range 1 + s.rng.IntN(1+servers/50) {
			s.disturb()
		}
		s.round(true)
	}
	s.settle()
	return s
}

func (s *simulation) addServer() {
	s.names++
	s.join(ServerID(fmt.Sprint("s", s.names)))
}

func (s *simulation) addTable(mostRegions int) {
	regions := 1 << s.rng.IntN(10)
	for regions > mostRegions {
		regions /= 2
	}
	heat, size := s.rng.ExpFloat64(), s.rng.ExpFloat64()
	s.tables++
	s.createTable(s.tables, regions, func(int) Load {
		skew := 0.5 + s.rng.Float64()
		return Load{Writes: 3000 * heat * skew, Series: 45_000 * heat * skew, Reads: 500 * skew, Bytes: 4e9 * size * skew}
	})
}

func pick[T any](rng *rand.Rand, from []T) T { return from[rng.IntN(len(from))] }

func (s *simulation) disturb() {
	if len(s.servers) == 0 || len(s.assignments) == 0 || len(s.regions) == 0 {
		s.addServer()
		s.addTable(4)
		return
	}
	switch n := s.rng.IntN(200); {
	case n < 40:
		s.stopped[pick(s.rng, s.servers).ID] = true
	case n < 44:
		s.stopped[s.servers[0].ID] = true
	case n < 45: // a rack
		for range 1 + s.size/20 {
			s.stopped[pick(s.rng, s.servers).ID] = true
		}
	case n < 100:
		for range min(1+s.rng.IntN(3), s.size+1-len(s.servers)) {
			s.addServer()
		}
	case n < 120:
		s.server(pick(s.rng, s.servers).ID).Mode = pick(s.rng, []Mode{Active, Draining, Leaving})
	case n < 125:
		server := s.server(pick(s.rng, s.servers).ID)
		server.CutOff = !server.CutOff
	case n < 160:
		// Ranges in transit are the ones at risk.
		s.split(pick(s.rng, append(s.pending(), pick(s.rng, s.assignments))).Range)
		s.split(pick(s.rng, s.regions).Range)
	case n < 190:
		if a := pick(s.rng, s.assignments); a.State == Open {
			s.swap(a, a.MovedTo(pick(s.rng, s.servers).ID, Operator))
		}
	case n < 198:
		s.addTable(2 * s.size)
	default:
		s.dropTable(pick(s.rng, s.regions).Table)
	}
}

// round gives everyone a turn, and reports whether anything is left to do.
func (s *simulation) round(rough bool) (busy bool) {
	chance := func(percent int) bool { return rough && s.rng.IntN(100) < percent }
	s.now = s.now.Add(3 * time.Second)
	for _, server := range slices.Clone(s.servers) {
		if s.stopped[server.ID] && !chance(50) {
			s.expire(server.ID)
		}
	}

	seen := s.look()
	if s.stale != nil && s.stale.leader == seen.leader {
		seen = *s.stale
	}
	if s.stale = nil; chance(20) {
		s.stale = &seen
	}
	if len(s.servers) > 0 && !s.stopped[s.leader] {
		if len(s.master.reported) == 0 || s.now.Unix()%4 == 0 {
			s.report()
		}
		plan := s.master.Step(s.now, seen.View)
		busy = len(plan.Changes)+len(plan.Splits) > 0
		if chance(10) {
			plan.Changes = plan.Changes[:s.rng.IntN(len(plan.Changes)+1)]
		}
		s.history = append(s.history, s.store(seen, plan.Changes)...)
		for _, a := range plan.Splits {
			s.split(a.Range)
		}
	}

	// An owner starts nothing on a range while it is at work on one that overlaps it.
	for _, a := range s.pending() {
		if !slices.ContainsFunc(s.delayed[a.Owner], func(o Assignment) bool { return o.Compare(a.Range) == 0 }) {
			s.delayed[a.Owner] = append(s.delayed[a.Owner], a)
		}
	}
	for _, server := range s.servers {
		work := s.delayed[server.ID]
		delete(s.delayed, server.ID)
		for _, a := range work {
			if busy = true; chance(40) {
				s.delayed[server.ID] = append(s.delayed[server.ID], a)
			} else {
				s.act(a)
			}
		}
	}
	return busy
}

// settle stops the faults, and requires that all work then comes to an end.
func (s *simulation) settle() {
	for i := range s.servers {
		s.servers[i].CutOff = false
	}
	s.addServer()
	const calmRounds, mostRounds = 25, 500 // calm for longer than the balancer ever waits
	for calm, round := 0, 0; calm < calmRounds; round++ {
		require.Less(s.t, round, mostRounds, "the master never comes to rest")
		if calm++; s.round(false) {
			calm = 0
		}
	}
	s.requireOneOwnerEach()
	loads := s.loads()
	for _, server := range s.servers {
		if server.Mode != Active {
			require.Zero(s.t, loads[server.ID], "%s is %s", server.ID, server.Mode)
		}
	}
}

func TestSmallClustersConverge(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+100; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { simulate(t, seed, 1+int(seed%7), 16, 150) })
	}
}

func TestAThousandServersConverge(t *testing.T) {
	t.Log("seed", *firstSeed)
	s := simulate(t, *firstSeed, 1000, 20_000, 40)

	var writes []float64
	var sum float64
	loads := s.loads()
	for _, server := range s.servers {
		if server.Willing() {
			writes, sum = append(writes, loads[server.ID][byWrites]), sum+loads[server.ID][byWrites]
		}
	}
	even := sum / float64(len(writes))
	t.Logf("%d servers, %d regions, %d changes; writes from %.2f to %.2f of even", len(s.servers), len(s.regions), len(s.history), slices.Min(writes)/even, slices.Max(writes)/even)
	require.InEpsilon(t, even, slices.Min(writes), splitTolerance)
	require.InEpsilon(t, even, slices.Max(writes), splitTolerance)
}

func TestTheSameInputsGiveTheSamePlans(t *testing.T) {
	require.Equal(t, simulate(t, *firstSeed, 20, 200, 50).history, simulate(t, *firstSeed, 20, 200, 50).history)
}
