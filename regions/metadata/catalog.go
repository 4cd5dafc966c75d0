package metadata

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/rowkey"
)

// outdatedMillis is how long an entry must go unsent before it gives way to a
// newer one of its metric, or to any in a full table. Seen may lag by a day.
const outdatedMillis = 2 * rowkey.DayMillis

// A record is an entry, and about when it was last sent.
type record struct {
	Entry
	Seen int64 `json:"seen"`
}

func (r record) bytes() int {
	const overhead = 128
	return overhead + r.textBytes()
}

// A catalog is all of a table's metadata.
type catalog struct {
	mu      sync.Mutex
	metrics map[string][]record // newest first; nil until loaded
	bytes   int
	log     log
}

// load expects mu to be held.
func (c *catalog) load(ctx context.Context, s regions.Share) error {
	if c.metrics != nil {
		return nil
	}
	c.metrics, c.bytes = map[string][]record{}, 0
	err := c.log.replay(ctx, s, c.put)
	if err != nil {
		c.metrics = nil
	}
	return err
}

// put makes r the newest of its metric.
func (c *catalog) put(r record) {
	list := []record{r}
	c.bytes += r.bytes()
	for _, old := range c.metrics[r.Metric] {
		if old.Entry != r.Entry && len(list) < MaxPerMetric && old.Seen > r.Seen-outdatedMillis {
			list = append(list, old)
		} else {
			c.bytes -= old.bytes()
		}
	}
	c.metrics[r.Metric] = list
}

// update returns the number of entries for which there was no room.
func (c *catalog) update(ctx context.Context, s regions.Share, u *update) (dropped int, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.load(ctx, s); err != nil {
		return 0, err
	}
	before := c.bytes
	if c.bytes > MaxTableBytes-MaxEntryBytes {
		c.removeUnseenSince(u.Now - outdatedMillis)
	}
	shrunk := c.bytes < before

	var changed []record
	fresh := u.Now - refreshMillis(s.Table(), u.Now)
	for _, e := range u.Entries {
		r, list := record{e, u.Now}, c.metrics[e.Metric]
		switch i := slices.IndexFunc(list, func(old record) bool { return old.Entry == e }); {
		case i >= 0 && list[i].Seen > fresh:
		case i < 0 && len(list) == MaxPerMetric && list[MaxPerMetric-1].Seen > fresh:
			// More are in use than fit. Taking turns would write without end.
		case i < 0 && c.bytes+r.bytes() > MaxTableBytes:
			dropped++
		default:
			c.put(r)
			changed = append(changed, r)
		}
	}
	var err error
	if shrunk || len(changed) > 0 && c.log.isLongFor(c.bytes) {
		err = c.log.restart(ctx, s.Table(), u.Now, c.records())
	} else if len(changed) > 0 {
		err = c.log.append(ctx, s.Table(), u.Now, changed)
	}
	if err != nil {
		c.metrics = nil // only the log knows what was stored
	}
	return dropped, err
}

func (c *catalog) removeUnseenSince(t int64) {
	for metric, list := range c.metrics {
		if list[0].Seen < t {
			for _, r := range list {
				c.bytes -= r.bytes()
			}
			delete(c.metrics, metric)
		}
	}
}

// records returns all of c, in an order in which put makes it again.
func (c *catalog) records() (all []record) {
	for _, metric := range slices.Sorted(maps.Keys(c.metrics)) {
		for _, r := range slices.Backward(c.metrics[metric]) {
			all = append(all, r)
		}
	}
	return all
}

func (c *catalog) list(ctx context.Context, s regions.Share, metric string) (entries []Entry, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.load(ctx, s); err != nil {
		return nil, err
	}
	metrics := []string{metric}
	if metric == "" {
		metrics = slices.Sorted(maps.Keys(c.metrics))
	}
	for _, metric := range metrics {
		for _, r := range c.metrics[metric] {
			entries = append(entries, r.Entry)
		}
	}
	return entries, nil
}
