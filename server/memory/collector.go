package memory

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Go lets the heap double between collections. Most of a large Halite heap is
// long-lived and holds no pointers, so a collection is cheap and doubling would
// only waste RAM. The headroom is instead the largest of:
//
//   - a small share of the live heap;
//   - the part of it that holds pointers, which is what a collection costs;
//   - a multiple of what queries have lately held, within their share. Large ones
//     make garbage fast, and each collection delays everybody's small requests;
//   - a floor, so that a small server is not forever collecting.
const (
	headroomPercent = 15
	minHeadroom     = 48 << 20
	queryMultiple   = 16

	// The runtime never collects below 4 MiB times the percentage, so that is
	// the smallest heap for which a percentage can be chosen.
	minHeap = 4 << 20
)

// GovernCollector sets the process' soft memory limit from the budget, and from
// then on retunes the collector after each cycle. GOMEMLIMIT and GOGC in the
// environment each override their half. Queried returns what queries hold now.
func (s Shares) GovernCollector(queried func() int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(s.heapLimit())
	}
	if os.Getenv("GOGC") == "" {
		(&governor{share: s.Queries, queried: queried}).retune()
	}
}

type governor struct {
	share   int64 // of all queries
	queried func() int64

	lately  int64 // the most that queries have held, fading with each cycle
	percent int
}

func (g *governor) retune() {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(heap)
	g.lately = max(g.queried(), g.lately/4*3)
	forQueries := max(0, min(queryMultiple*g.lately, g.share-g.lately))
	if percent := gcPercent(heap[0].Value.Uint64(), heap[1].Value.Uint64(), uint64(forQueries)); percent != g.percent {
		debug.SetGCPercent(percent)
		g.percent = percent
	}
	// This object is garbage already, so its cleanup runs after the next cycle.
	runtime.AddCleanup(new(*byte), (*governor).retune, g)
}

func gcPercent(live, scannable, forQueries uint64) int {
	live = max(live, minHeap)
	return max(headroomPercent, int(100*max(minHeadroom, forQueries, min(scannable, live))/live))
}
