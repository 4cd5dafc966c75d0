package delta

import (
	"math/bits"

	"github.com/zeebo/xxh3"
)

// entryBytes is what a small value takes, with its key and its places in a table that has room to spare.
const entryBytes = 112

// A recent is a map that forgets what has not been asked for lately: when its
// young half is full, that takes the place of the old.
type recent[V interface{ extraBytes() int }] struct {
	young, old generation[V]
	youngBytes int64
}

// A generation is an open-addressed table. Nearly every probe misses the CPU's
// caches, and a Go map takes several such misses, one after another.
type generation[V any] struct {
	table []*keyed[V]
	count int
	spare []keyed[V] // so that entries that come together lie together
}

type keyed[V any] struct {
	key   xxh3.Uint128
	value V
}

// age starts a new generation if the young one is full. What at has returned is then stale.
func (r *recent[V]) age(maxBytes int64) (aged bool) {
	if aged = r.youngBytes > maxBytes/2; aged {
		r.young, r.old, r.youngBytes = generation[V]{}, r.young, 0
	}
	return aged
}

// at returns the young entry of a key. One that it had to add holds the old value, or zero.
func (r *recent[V]) at(key xxh3.Uint128) *V {
	g := &r.young
	if g.count >= len(g.table)/2 {
		g.grow()
	}
	place := g.placeOf(key)
	if *place != nil {
		return &(*place).value
	}
	if len(g.spare) == 0 {
		g.spare = make([]keyed[V], min(g.count+1, 1024))
	}
	e := &g.spare[0]
	*place, e.key, g.spare, g.count = e, key, g.spare[1:], g.count+1
	r.youngBytes += entryBytes
	if r.old.count > 0 {
		if old := *r.old.placeOf(key); old != nil {
			r.set(&e.value, old.value)
		}
	}
	return &e.value
}

// set changes a young entry.
func (r *recent[V]) set(entry *V, v V) {
	r.youngBytes += int64(v.extraBytes() - (*entry).extraBytes())
	*entry = v
}

// guess returns the young entry of a key if the first probe finds it. It is so
// short that, in a loop, the waits for memory overlap.
func (r *recent[V]) guess(key xxh3.Uint128) *V {
	if g := &r.young; g.count > 0 {
		if e := g.table[g.home(key)]; e != nil && e.key == key {
			return &e.value
		}
	}
	return nil
}

func (g *generation[V]) home(key xxh3.Uint128) int {
	i, _ := bits.Mul64(key.Hi, uint64(len(g.table)))
	return int(i)
}

// placeOf returns the place that has a key, or the free one where it belongs.
func (g *generation[V]) placeOf(key xxh3.Uint128) **keyed[V] {
	i := g.home(key)
	for g.table[i] != nil && g.table[i].key != key {
		i = (i + 1) & (len(g.table) - 1)
	}
	return &g.table[i]
}

func (g *generation[V]) grow() {
	old := g.table
	g.table = make([]*keyed[V], max(8, 2*len(old)))
	for _, e := range old {
		if e != nil {
			*g.placeOf(e.key) = e
		}
	}
}
