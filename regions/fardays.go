package regions

import (
	"fmt"
	"sync"
	"time"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// MaxFarDays is how many different days outside nearTimes a table takes while a
// server runs. Each may need a file in every region, and there are 2×10^11 of them.
const MaxFarDays = 256

var firstNearTime = time.Date(1678, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli() // the first year that PromQL reaches

// nearTimes returns the times that may be written freely.
func nearTimes(now int64) sample.Range {
	return sample.Range{Min: firstNearTime, Max: now + 366*rowkey.DayMillis}
}

type farDays struct {
	mu   sync.Mutex
	days map[rowkey.Day]struct{}
}

// take reports whether there is room for the day of a time.
func (f *farDays) take(t int64) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.days == nil {
		f.days = map[rowkey.Day]struct{}{}
	}
	if len(f.days) < MaxFarDays {
		f.days[rowkey.DayOf(t)] = struct{}{}
	}
	_, taken := f.days[rowkey.DayOf(t)]
	return taken
}

func farRefusal(series labelset.Set, t int64) error {
	return fmt.Errorf("a sample at %s: the table is at its limit of %d different days before 1678 or over a year ahead; series %.300s",
		formatTime(t), MaxFarDays, series)
}
