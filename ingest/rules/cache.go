package rules

import (
	"math/rand/v2"
	"sync"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/halitedb/halite/ingest/replica"
	"github.com/halitedb/halite/regions"
)

// A verdict is what a program does to a series.
type verdict uint32

const (
	unknown verdict = iota
	unchanged
	dropped
	changed
	// firstSource and all above are changed too, and name the replica that sent the series.
	firstSource
)

const (
	probes     = 16 // slots in which a key may lie
	firstSlots = 1 << 10

	sourceBytes    = 128 // without its names
	maxSourceBytes = 16 << 20
)

// A cache holds verdicts by series key. It is open-addressed and free of
// pointers. At its full size, a new key takes the place of some other.
type cache struct {
	maxBytes int64

	mu    sync.RWMutex
	slots []slot // a power of two
	count int

	sources     []replica.Source // only appended to
	verdictOf   map[replica.Source]verdict
	sourceBytes int
}

// A slot keeps 96 bits of its key.
type slot struct {
	hi      uint64
	lo      uint32
	verdict verdict
}

func newCache(maxBytes int64) *cache {
	return &cache{maxBytes: maxBytes, slots: make([]slot, firstSlots), verdictOf: map[replica.Source]verdict{}}
}

// find returns the slot that has a key, or a free one for it, or nil.
func (c *cache) find(hi uint64, lo uint32) *slot {
	mask := uint64(len(c.slots) - 1)
	for i := range uint64(probes) {
		if s := &c.slots[(hi+i)&mask]; s.hi == hi && s.lo == lo || s.verdict == unknown {
			return s
		}
	}
	return nil
}

// lookup fills in the verdict on each series.
func (c *cache) lookup(series []regions.Series, verdicts []verdict) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	// The first loop only lets the misses of the CPU's caches overlap.
	for i := range series {
		verdicts[i] = c.slots[series[i].Key.Hi&uint64(len(c.slots)-1)].verdict
	}
	for i := range series {
		verdicts[i] = unknown
		if s := c.find(series[i].Key.Hi, uint32(series[i].Key.Lo)); s != nil {
			verdicts[i] = s.verdict
		}
	}
}

// learn stores a verdict, which it completes if the series has a source.
func (c *cache) learn(key xxh3.Uint128, v verdict, source replica.Source) verdict {
	c.mu.Lock()
	defer c.mu.Unlock()
	if v == firstSource {
		if v = c.verdictOf[source]; v == unknown {
			v = firstSource + verdict(len(c.sources))
			c.sources, c.verdictOf[source] = append(c.sources, source), v
			c.sourceBytes += sourceBytes + len(source.Group) + len(source.Replica)
		}
	}
	if old := c.slots; c.count > len(old)/2 && 2*int64(len(old))*int64(unsafe.Sizeof(slot{})) <= c.maxBytes {
		c.slots, c.count = make([]slot, 2*len(old)), 0
		for _, s := range old {
			if s.verdict != unknown {
				c.put(s)
			}
		}
	}
	c.put(slot{key.Hi, uint32(key.Lo), v})
	return v
}

func (c *cache) put(entry slot) {
	s := c.find(entry.hi, entry.lo)
	if s == nil {
		s = &c.slots[(entry.hi+rand.Uint64N(probes))&uint64(len(c.slots)-1)]
	}
	if s.verdict == unknown {
		c.count++
	}
	*s = entry
}

// knownSources returns the sources of all verdicts so far, and whether the cache
// should be replaced for having too many: it cannot forget one.
func (c *cache) knownSources() (_ []replica.Source, tooMany bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.sources, c.sourceBytes > maxSourceBytes
}
