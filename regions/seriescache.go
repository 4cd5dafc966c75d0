package regions

import (
	"math/bits"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/memstore"
)

const cacheShards = 64

// A seriesCache maps the hash of labels as they were sent to the series' salt and
// id, so that the steady state never parses a label. A split changes neither, and
// a region notices an id that it has pruned, so entries need no invalidation.
//
// It is open-addressed and free of pointers. Shards let it grow a little at a time.
type seriesCache struct {
	bytes *atomic.Int64 // the server's figure, which it adds to

	mu     sync.RWMutex
	shards [cacheShards]cacheShard
	count  int
}

type cacheShard struct {
	entries []cacheEntry
	count   int
}

type cacheEntry struct {
	key xxh3.Uint128
	place
}

// A place is where a series lives.
type place struct {
	id    uint32
	salt  rowkey.Salt
	known bool
}

// slot returns the entry that has a key, or the free one where it belongs.
func (s *cacheShard) slot(key xxh3.Uint128) *cacheEntry {
	i, _ := bits.Mul64(key.Hi, uint64(len(s.entries)))
	for {
		if e := &s.entries[i]; e.key == key || !e.known {
			return e
		}
		if i++; i == uint64(len(s.entries)) {
			i = 0
		}
	}
}

// lookup fills in the place of each series.
func (c *seriesCache) lookup(series []Series, places []place) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	// Nearly every probe misses the CPU's caches. This first loop has no branch
	// that depends on one, so their waits overlap. It only touches both ends of the
	// three entries that most searches stay within, which half the time span two lines.
	for i := range series {
		key := series[i].Key
		if entries := c.shards[key.Lo%cacheShards].entries; len(entries) > 0 {
			home, _ := bits.Mul64(key.Hi, uint64(len(entries)))
			places[i].id = uint32(entries[home].key.Hi) ^ entries[min(int(home)+2, len(entries)-1)].id
		}
	}
	for i := range series {
		key := series[i].Key
		places[i] = place{id: tsdb.UnknownID}
		if shard := &c.shards[key.Lo%cacheShards]; shard.count > 0 {
			if e := shard.slot(key); e.known {
				places[i] = e.place
			}
		}
	}
}

// learn stores the ids that a write has resolved.
func (c *seriesCache) learn(series []Series, places []place, entries []memstore.Entry) {
	if len(entries) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resolved := range entries {
		key := series[resolved.Tag].Key
		shard := &c.shards[key.Lo%cacheShards]
		if shard.count >= len(shard.entries)*4/5 {
			c.grow(shard)
		}
		e := shard.slot(key)
		if !e.known {
			shard.count++
			c.count++
		}
		*e = cacheEntry{key, place{resolved.ID, places[resolved.Tag].salt, true}}
	}
}

const cacheEntryBytes = int64(unsafe.Sizeof(cacheEntry{}))

func (c *seriesCache) grow(s *cacheShard) {
	old := s.entries
	s.entries = make([]cacheEntry, len(old)*3/2+8)
	for _, e := range old {
		if e.known {
			*s.slot(e.key) = e
		}
	}
	c.bytes.Add(int64(len(s.entries)-len(old)) * cacheEntryBytes)
}

func (c *seriesCache) len() int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.count
}

// size returns the bytes that the cache holds.
func (c *seriesCache) size() (bytes int64) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for i := range c.shards {
		bytes += int64(len(c.shards[i].entries)) * cacheEntryBytes
	}
	return bytes
}

func (c *seriesCache) reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range c.shards {
		c.bytes.Add(-int64(len(c.shards[i].entries)) * cacheEntryBytes)
		c.shards[i] = cacheShard{}
	}
	c.count = 0
}

// trimSeriesCache empties the cache once most of it is series that have ended.
func (t *Table) trimSeriesCache() {
	const slack = 1 << 12
	active, salts := 0, 0
	for _, r := range t.regionList() {
		active, salts = active+r.Stats().ActiveSeries, salts+r.Span().Width()
	}
	// The cache also knows the series of other servers. Salts are uniform, so the
	// regions here are a sample; but in a large cluster all would not fit.
	most := int(t.store.opts.Memory / 8 / cacheEntryBytes)
	if salts > 0 {
		const forms = 3 // a series may be sent in several, such as both remote write versions
		most = max(forms*active, min(most, forms*active*rowkey.AllSalts().Width()/salts))
	}
	if t.cache.len() > most+slack {
		t.cache.reset()
	}
}
