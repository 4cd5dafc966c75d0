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
//   - a floor, so that a small server is not forever collecting.
const (
	headroomPercent = 15
	minHeadroom     = 48 << 20

	// The runtime never collects below 4 MiB times the percentage, so that is
	// the smallest heap for which a percentage can be chosen.
	minHeap = 4 << 20
)

// GovernCollector sets the process' soft memory limit from the budget, and from
// then on retunes the collector after each cycle. GOMEMLIMIT and GOGC in the
// environment each override their half.
func (s Shares) GovernCollector() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(s.heapLimit())
	}
	if os.Getenv("GOGC") == "" {
		retune(0)
	}
}

func retune(current int) {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(heap)
	percent := gcPercent(heap[0].Value.Uint64(), heap[1].Value.Uint64())
	if percent != current {
		debug.SetGCPercent(percent)
	}
	// This object is garbage already, so its cleanup runs after the next cycle.
	runtime.AddCleanup(new(*byte), retune, percent)
}

func gcPercent(live, scannable uint64) int {
	live = max(live, minHeap)
	return max(headroomPercent, int(100*max(minHeadroom, min(scannable, live))/live))
}
