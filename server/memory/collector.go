package memory

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// Go lets the heap double between collections. Most of a large Halite heap is
// long-lived and holds no pointers, so a collection is cheap and doubling would
// only waste RAM. The headroom is instead the largest of:
//
//   - a small share of the live heap;
//   - the part of it that holds pointers, which is what a collection costs;
//   - a multiple of what queries have lately held, within their share. Large ones
//     make garbage fast, and each collection delays everybody's small requests;
//   - what has lately been allocated in a cycleTime, within bounds, so that a small
//     server is not forever collecting, and a quiet one stays small. With a bucket it is
//     the upper bound: many writes wait for each upload, and their pooled buffers would
//     be collected and allocated again.
const (
	headroomPercent = 15
	queryMultiple   = 16

	cycleTime          = 250 * time.Millisecond
	minPaced, maxPaced = 8 << 20, 48 << 20

	// The runtime never collects below 4 MiB times the percentage, so that is
	// the smallest heap for which a percentage can be chosen.
	minHeap = 4 << 20
)

// GovernCollector sets the process' soft memory limit from the budget, and from
// then on retunes the collector after each cycle. GOMEMLIMIT and GOGC in the
// environment each override their half. Queried returns what queries hold now.
func (s Shares) GovernCollector(queried func() int64, hasBucket bool) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(s.heapLimit())
	}
	if os.Getenv("GOGC") == "" {
		(&governor{share: s.Queries, queried: queried, hasBucket: hasBucket}).retune()
	}
}

type governor struct {
	share     int64 // of all queries
	queried   func() int64
	hasBucket bool

	lately  int64 // the most that queries have held, fading with each cycle
	paced   uint64
	percent int

	// At the end of the last cycle:
	ended     time.Time
	allocated uint64
}

func (g *governor) retune() {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(heap)
	allocated := heap[2].Value.Uint64()
	g.paced = pacedHeadroom(g.paced, allocated-g.allocated, time.Since(g.ended))
	if g.hasBucket {
		g.paced = maxPaced
	}
	g.ended, g.allocated = time.Now(), allocated
	g.lately = max(g.queried(), g.lately/4*3)
	forQueries := max(0, min(queryMultiple*g.lately, g.share-g.lately))
	if percent := gcPercent(heap[0].Value.Uint64(), heap[1].Value.Uint64(), max(g.paced, uint64(forQueries))); percent != g.percent {
		debug.SetGCPercent(percent)
		g.percent = percent
	}
	// This object is garbage already, so its cleanup runs after the next cycle.
	runtime.AddCleanup(new(*byte), (*governor).retune, g)
}

// pacedHeadroom at most doubles or halves the last one, so that one burst or one pause moves it little.
func pacedHeadroom(last, allocated uint64, in time.Duration) uint64 {
	wanted := float64(allocated) * float64(cycleTime) / float64(max(in, 1))
	return max(minPaced, last/2, min(2*last, uint64(min(maxPaced, wanted))))
}

func gcPercent(live, scannable, floor uint64) int {
	live = max(live, minHeap)
	return max(headroomPercent, int(100*max(floor, min(scannable, live))/live))
}
