package run

import (
	"hash/maphash"
	"slices"
	"sync/atomic"

	"github.com/halitedb/halite/tsdb/codec"
)

const (
	// Shorter columns take less time to decode than to look up.
	fewestKept = 128
	// Kept windows are widened to multiples of this, so that they still serve when a range has moved on a little.
	keptGrain = 256
)

// A numbersCache keeps the decoded values of columns that are read again and again.
//
// Keeping values costs more than decoding them, and they take some fifty times their
// room on disk. So a window is admitted only at its second miss, and only if it would
// have stayed in the cache since the first. Scans too large for the cache leave it alone.
type numbersCache struct {
	*cache[numbersKey, keptNumbers]
	seed maphash.Seed

	missedKiB atomic.Uint32          // a clock that wraps
	misses    [1 << 15]atomic.Uint64 // by hash: its upper half, and the clock at the last miss
}

// A numbersKey names an entry of a tile.
type numbersKey struct {
	run   ID
	tile  cellKey
	entry int32
}

type keptNumbers struct {
	from   int
	values []float64
}

func newNumbersCache(limit int64) *numbersCache {
	return &numbersCache{cache: newCache[numbersKey, keptNumbers](limit), seed: maphash.MakeSeed()}
}

// admits notes a miss, and reports whether its values are worth keeping.
func (c *numbersCache) admits(key numbersKey, w codec.Window) bool {
	hash, now := maphash.Comparable(c.seed, key), c.missedKiB.Add(uint32(8*w.Size()>>10+1))
	before := c.misses[hash%uint64(len(c.misses))].Swap(hash>>32<<32 | uint64(now))
	return before>>32 == hash>>32 && int64(now-uint32(before))<<10 < c.generationBytes
}

// A tileCache is the tile.Cache for the open tile of a page.
type tileCache struct {
	*numbersCache
	key numbersKey
	// Equal columns share an entry. These bits keep one pass over them from counting as several.
	missed [8]uint64
}

func (c *tileCache) Find(entry int32, w codec.Window) (values []float64, wanted codec.Window) {
	if w.Len < fewestKept {
		return nil, wanted
	}
	c.key.entry = entry
	kept, ok := c.get(c.key)
	end := kept.from + len(kept.values)
	if ok && kept.from <= w.From && w.To <= end {
		return kept.values[w.From-kept.from : w.To-kept.from], wanted
	}
	word, bit := &c.missed[int(entry/64)%len(c.missed)], uint64(1)<<(entry%64)
	if *word&bit != 0 {
		return nil, wanted
	}
	if *word |= bit; ok { // or two ranges would push each other out
		w.From, w.To = min(w.From, kept.from), max(w.To, end)
	}
	w.From, w.To = w.From/keptGrain*keptGrain, min((w.To/keptGrain+1)*keptGrain, w.Len)
	if c.admits(c.key, w) {
		wanted = w
	}
	return nil, wanted
}

func (c *tileCache) Keep(entry int32, w codec.Window, values []float64) {
	c.key.entry, values = entry, slices.Clone(values)
	c.put(c.key, keptNumbers{w.From, values}, 8*int64(cap(values)))
}
