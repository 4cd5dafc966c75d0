package run

import (
	"maps"
	"sync"
)

// A cache keeps decoded values within a byte limit. It has two generations:
// when the young one is full, the old one is dropped with all that was not used
// meanwhile. So a hit on a young entry needs only a read lock.
type cache[K comparable, V any] struct {
	generationBytes int64

	mu         sync.RWMutex
	young, old map[K]sized[V]
	youngBytes int64
}

type sized[V any] struct {
	value V
	bytes int64
}

func newCache[K comparable, V any](limit int64) *cache[K, V] {
	return &cache[K, V]{generationBytes: limit / 2, young: map[K]sized[V]{}}
}

func (c *cache[K, V]) get(key K) (V, bool) {
	c.mu.RLock()
	entry, isYoung := c.young[key]
	isOld := false
	if !isYoung {
		entry, isOld = c.old[key]
	}
	c.mu.RUnlock()
	if isOld {
		c.put(key, entry.value, entry.bytes)
	}
	return entry.value, isYoung || isOld
}

func (c *cache[K, V]) put(key K, value V, bytes int64) {
	const entryOverhead = 96
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.youngBytes += bytes + entryOverhead; c.youngBytes > c.generationBytes {
		c.old, c.young, c.youngBytes = c.young, map[K]sized[V]{}, bytes+entryOverhead
	}
	c.young[key] = sized[V]{value, bytes}
}

func (c *cache[K, V]) remove(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.young, key)
	delete(c.old, key)
}

// removeFunc looks at every entry.
func (c *cache[K, V]) removeFunc(isGone func(K) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, generation := range [...]map[K]sized[V]{c.young, c.old} {
		maps.DeleteFunc(generation, func(key K, _ sized[V]) bool { return isGone(key) })
	}
}
