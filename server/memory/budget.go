// Package memory divides the server's memory budget among its parts, and holds
// the garbage collector to it.
package memory

import (
	"fmt"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"
)

// MinBudget is the least memory that a server runs in.
const MinBudget = 128 << 20

// The step cache comes only in multiples of this.
const stepCacheUnit = 32 << 20

// Shares are the parts of a budget, in bytes. Each is a ceiling, not a target.
// What they leave of Total is the collector's.
type Shares struct {
	Total int64

	Regions    int64 // indexes, series caches and MemStores
	BlockCache int64
	Queries    int64
	StepCache  int64 // 0 if the budget is too small for one
	Requests   int64 // writes in flight
}

// DefaultBudget returns half of the machine's RAM or of the cgroup's limit, whichever is less.
func DefaultBudget() (int64, error) {
	available, err := memlimit.FromSystem()
	if err != nil {
		return 0, fmt.Errorf("cannot tell how much RAM there is, so pass --memory: %w", err)
	}
	if limit, err := memlimit.FromCgroup(); err == nil {
		available = min(available, limit)
	}
	return max(int64(available/2), MinBudget), nil
}

// Divide shares out a budget. The block cache gets the size given, or a tenth
// if that is 0, and the other parts keep their proportions in what is left.
func Divide(total, blockCache int64) (Shares, error) {
	switch {
	case total < MinBudget:
		return Shares{}, fmt.Errorf("a memory budget of %s is under the minimum of %s", size(total), size(MinBudget))
	case blockCache > total/2:
		return Shares{}, fmt.Errorf("a block cache of %s is over half of the memory budget of %s", size(blockCache), size(total))
	case blockCache == 0:
		blockCache = total / 10
	}
	percent := (total - blockCache) / 90
	return Shares{
		Total: total, BlockCache: blockCache,
		Regions: 55 * percent, Queries: 20 * percent, Requests: 5 * percent,
		StepCache: (3*percent + stepCacheUnit/2) / stepCacheUnit * stepCacheUnit,
	}, nil
}

// heapLimit is the budget less the caches that live outside the Go heap.
func (s Shares) heapLimit() int64 {
	if blockCacheOnHeap {
		return s.Total - s.StepCache
	}
	return s.Total - s.StepCache - s.BlockCache
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
