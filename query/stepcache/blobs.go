package stepcache

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/VictoriaMetrics/fastcache"
)

type key [sha256.Size]byte

const (
	// minSize is the least that fastcache takes: one 64 KiB chunk for each of its rings.
	minSize = 32 << 20
	// Eight pieces with their keys fill a chunk.
	pieceSize = 8<<10 - 32
)

// blobs stores values of any size in fastcache.
//
// fastcache ignores a value of 64 KiB or more and keeps the key's old one. Its
// SetBig cuts such a value into pieces of a whole chunk each, so that a ring
// forgets after one or two of them, and hashes it on every read. Here pieces are
// small, and named by a number that is never used again. So a key leads to all
// of one value or to none.
type blobs struct {
	size   int
	create sync.Once
	cache  atomic.Pointer[fastcache.Cache] // nil until the first set
	serial atomic.Uint64
}

// A ref names one stored value.
type ref struct {
	serial uint64
	size   int
}

func (r ref) pieceKey(offset int) (k [16]byte) {
	binary.LittleEndian.PutUint64(k[:], r.serial)
	binary.LittleEndian.PutUint64(k[8:], uint64(offset))
	return k
}

func (b *blobs) set(k key, value []byte) {
	b.create.Do(func() { b.cache.Store(fastcache.New(b.size)) })
	cache := b.cache.Load()
	r := ref{b.serial.Add(1), len(value)}
	for at := 0; at < r.size; at += pieceSize {
		piece := r.pieceKey(at)
		cache.Set(piece[:], value[at:min(at+pieceSize, r.size)])
	}
	end := r.pieceKey(r.size)
	cache.Set(k[:], end[:])
}

func (b *blobs) find(k key) (ref, bool) {
	cache := b.cache.Load()
	if cache == nil {
		return ref{}, false
	}
	end, ok := cache.HasGet(make([]byte, 0, 16), k[:])
	if !ok {
		return ref{}, false
	}
	return ref{binary.LittleEndian.Uint64(end), int(binary.LittleEndian.Uint64(end[8:]))}, true
}

// read overwrites buf with a value, unless a piece of it has been evicted.
func (b *blobs) read(buf []byte, r ref) (value []byte, ok bool) {
	cache := b.cache.Load()
	value, ok = slices.Grow(buf[:0], r.size), true
	for ok && len(value) < r.size {
		piece := r.pieceKey(len(value))
		value, ok = cache.HasGet(value, piece[:])
	}
	return value, ok
}

func (b *blobs) bytesInUse() float64 {
	var stats fastcache.Stats
	if cache := b.cache.Load(); cache != nil {
		cache.UpdateStats(&stats)
	}
	return float64(stats.BytesSize)
}

// reset hands the chunks back to fastcache, which keeps them outside the Go heap.
func (b *blobs) reset() {
	if cache := b.cache.Load(); cache != nil {
		cache.Reset()
	}
}
