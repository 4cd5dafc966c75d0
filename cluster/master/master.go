package master

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

const (
	// mostMoves limits the hand-overs that one server takes part in at a time.
	mostMoves = 4
	// reportLife is how long a server counts as within reach after a report.
	reportLife = 15 * time.Second
	// collectInterval is the time between two collections of garbage.
	collectInterval = time.Minute
)

// A Master is one term of office. All that it remembers only improves its
// choices, so the next master needs none of it.
type Master struct {
	loads    map[Range]Load
	reported map[ServerID]time.Time
	balancer balancer
	collect  time.Time // when the next collection is due
}

// New returns a master that was elected at now.
func New(now time.Time) *Master {
	return &Master{
		loads:    map[Range]Load{},
		reported: map[ServerID]time.Time{},
		balancer: balancer{askedToSplit: map[Range]time.Time{}},
		collect:  now.Add(collectInterval),
	}
}

// Report tells the master what a server's regions ask of it.
func (m *Master) Report(now time.Time, from ServerID, loads map[Range]Load) {
	m.reported[from] = now
	for r, load := range loads {
		if known, ok := m.loads[r]; ok && load.Fresh {
			load.Writes, load.Reads = known.Writes, known.Reads
		}
		m.loads[r] = load
	}
}

// Step returns what should be done next about a view.
func (m *Master) Step(now time.Time, v View) Plan {
	var plan Plan
	kept := m.followCatalog(v, &plan)
	m.forget(now, v)
	b := newBoard(v.Servers, kept, m.loads, &plan)
	for _, s := range b.servers {
		s.inReach = now.Sub(m.reported[s.ID]) < reportLife
	}
	b.placeOrphans()
	b.drain()
	m.balancer.step(now, b)

	// A collection can wait for calm, but not for ever.
	if calm := len(plan.Changes) == 0 && b.moving == 0; !now.Before(m.collect) && (calm || now.Sub(m.collect) >= collectInterval) {
		plan.Collect, m.collect = true, now.Add(collectInterval)
	}
	return plan
}

// A holding is an assignment that stays as the catalog has it.
type holding struct {
	Assignment
	// changed marks one that the plan has dealt with.
	changed bool
	weight  weight
}

// followCatalog plans for tables that were dropped and regions that have split.
// It returns what is or should be assigned after that.
func (m *Master) followCatalog(v View, plan *Plan) []holding {
	holdings := make([]holding, 0, len(v.Regions))
	regions := v.Regions
	covered := false // whether regions[0] overlaps an earlier assignment
	skipRegions := func(while func(Range) bool) {
		for ; len(regions) > 0 && while(regions[0]); regions, covered = regions[1:], false {
			if !covered {
				holdings = append(holdings, holding{Assignment: Assignment{Range: regions[0]}})
			}
		}
	}
	for _, a := range v.Assignments {
		skipRegions(func(r Range) bool { return r.Compare(a.Range) < 0 })
		switch {
		case len(regions) == 0 || regions[0].Compare(a.Range) > 0:
			plan.Changes = append(plan.Changes, Change{Old: a})
		case regions[0].Covers(a.Range):
			holdings, covered = append(holdings, holding{Assignment: a}), true
		default:
			halves := m.halve(a)
			plan.Changes = append(plan.Changes, Change{a, halves})
			holdings = append(holdings, holding{Assignment: halves[0], changed: true}, holding{Assignment: halves[1], changed: true})
			for len(regions) > 0 && a.Covers(regions[0]) {
				regions = regions[1:]
			}
		}
	}
	skipRegions(func(Range) bool { return true })
	return holdings
}

// halve leaves both halves of a range in the state of the whole.
func (m *Master) halve(a Assignment) (halves []Assignment) {
	for _, span := range a.Span.Halves() {
		half := a
		half.Span = span
		halves = append(halves, half)
		if load, known := m.loads[a.Range]; known {
			if own, reported := m.loads[half.Range]; !reported || own.Fresh {
				m.loads[half.Range] = load.half()
			}
		}
	}
	delete(m.loads, a.Range)
	return halves
}

// forget keeps the master's memory in proportion to the cluster.
func (m *Master) forget(now time.Time, v View) {
	maps.DeleteFunc(m.reported, func(_ ServerID, at time.Time) bool { return now.Sub(at) >= reportLife })
	if len(m.loads) > 2*len(v.Regions) {
		maps.DeleteFunc(m.loads, func(r Range, _ Load) bool {
			i, found := slices.BinarySearchFunc(v.Regions, r, Range.Compare)
			return !found || v.Regions[i] != r
		})
	}
}

// placeOrphans finds an owner for each range that has no live one, heaviest first.
func (b *board) placeOrphans() {
	if len(b.orphans) == 0 {
		return
	}
	var takers []*member
	for _, fit := range []func(Server) bool{
		Server.Willing,
		func(s Server) bool { return s.Mode == Draining && !s.CutOff },
		func(s Server) bool { return s.Mode != Leaving },
	} {
		if takers = b.those(func(s *member) bool { return fit(s.Server) }); len(takers) > 0 {
			break
		}
	}
	if len(takers) == 0 {
		return
	}
	slices.SortStableFunc(b.orphans, func(x, y *holding) int { return cmp.Compare(y.weight.dot(&y.weight), x.weight.dot(&x.weight)) })
	for _, h := range b.orphans {
		to := roomiest(takers, &h.weight)
		next := Assignment{Range: h.Range, Owner: to.ID, State: Opening, Cause: Failover}
		if h.Owner == "" {
			next.Cause = Creation
		}
		b.change(h, next)
		to.weight.add(&h.weight, 1)
		to.moves++
	}
}

// drain moves ranges off the servers that want none.
func (b *board) drain() {
	for _, from := range b.those(func(s *member) bool { return s.Mode != Active }) {
		for _, h := range from.open {
			if from.moves >= mostMoves {
				break
			}
			// Waiting for the best server, and not taking any that is free, spares a second move.
			if to := roomiest(b.willing, &h.weight); to != nil && to.moves < mostMoves {
				b.move(h, from, to, Drain)
			}
		}
	}
}
