package regions

import (
	"time"

	"github.com/halitedb/halite/tsdb"
)

// A MemStore reads a series from its start, which suits the half hour that scrapes
// put there. A backfill leaves days, and those read far faster from runs.
const (
	backfillDepth   = 512 // samples a series
	backfillSamples = 1 << 20
	// A backfill has ended once its MemStore grows by under a hundredth in this time.
	backfillPause = 3 * time.Second
)

// backfills watches the regions whose MemStores hold one.
type backfills map[*tsdb.Region]backfill

type backfill struct {
	samples int64
	at      time.Time
}

// hasEnded reports whether r holds a backfill that has stopped growing. It goes
// by what was seen before, and notes in b what the next round should know.
func (b backfills) hasEnded(before backfills, r *tsdb.Region, stats tsdb.Stats, now time.Time) bool {
	held := stats.MemStore
	if held.Samples < max(backfillSamples, backfillDepth*int64(held.Series)) {
		return false
	}
	seen, known := before[r]
	if !known || held.Samples < seen.samples || held.Samples > seen.samples+seen.samples/100 {
		seen = backfill{held.Samples, now}
	}
	b[r] = seen
	return now.Sub(seen.at) >= backfillPause
}
