package rows

import (
	"slices"
	"sync"

	"github.com/halitedb/halite/tsdb/sample"
)

// rowBytes is about what a row takes besides its labels and cells.
const rowBytes = 400

// A buffer holds copies of rows, in memory that it reuses.
type buffer struct {
	rows  []Row
	bytes int

	labels []byte
	times  []int64
	values []float64
	known  map[outline][]int64 // see keepTimes
}

// An outline tells most columns of times apart.
type outline struct{ first, middle, last, size int64 }

func outlineOf(times []int64) outline {
	return outline{times[0], times[len(times)/2], times[len(times)-1], int64(len(times))}
}

var buffers = sync.Pool{New: func() any { return &buffer{known: map[outline][]int64{}} }}

func newBuffer() *buffer { return buffers.Get().(*buffer) }

func (b *buffer) release() {
	const mostPooled = 1 << 20
	if b.reset(); max(cap(b.times), cap(b.values), cap(b.labels)/8) <= mostPooled {
		buffers.Put(b)
	}
}

func (b *buffer) reset() {
	clear(b.rows)
	clear(b.known)
	b.rows, b.labels, b.times, b.values, b.bytes = b.rows[:0], b.labels[:0], b.times[:0], b.values[:0], 0
}

// add copies a row, with its cells backwards if reverse is set. The caller has kept Cells.Times so.
func (b *buffer) add(r Row, reverse bool) {
	b.bytes += rowBytes + len(r.Labels) + 8*len(r.Overwritten.Times)
	r.Labels = keep(&b.labels, r.Labels, false)
	r.Overwritten.Times = keep(&b.times, r.Overwritten.Times, reverse)
	b.keepValues(&r.Cells, reverse)
	b.keepValues(&r.Overwritten, reverse)
	b.rows = append(b.rows, r)
}

// keepTimes returns a copy of times. The series of one target have the same, and get the same copy.
func (b *buffer) keepTimes(times []int64, reverse bool) []int64 {
	key := outlineOf(times)
	kept := b.known[key]
	if reverse && isReverse(kept, times) || !reverse && slices.Equal(kept, times) {
		return kept
	}
	kept = keep(&b.times, times, reverse)
	b.known[key] = kept
	b.bytes += 8 * len(times)
	return kept
}

func isReverse(a, b []int64) bool {
	if len(a) != len(b) {
		return false
	}
	for i, t := range a {
		if t != b[len(b)-1-i] {
			return false
		}
	}
	return true
}

// keepValues replaces all of c but its times by copies.
func (b *buffer) keepValues(c *sample.Column, reverse bool) {
	const blobBytes, blobGrowth = 256, 4 // a reply spells a histogram out
	b.bytes += 8*(len(c.Values)+len(c.Starts)+len(c.Ints)) + len(c.Kinds)
	for _, blob := range c.Blobs {
		b.bytes += blobBytes + blobGrowth*len(blob)
	}
	c.Values = keep(&b.values, c.Values, reverse)
	c.Starts, c.Kinds = keep(new([]int64), c.Starts, reverse), keep(new([]sample.Kind), c.Kinds, reverse)
	c.Ints, c.Blobs = keep(new([]int64), c.Ints, reverse), keep(new([][]byte), c.Blobs, reverse)
}

// keep appends src to an arena and returns the copy, which outlasts the arena's growth.
func keep[T any](arena *[]T, src []T, reverse bool) []T {
	from := len(*arena)
	*arena = append(*arena, src...)
	kept := slices.Clip((*arena)[from:])
	if reverse {
		slices.Reverse(kept)
	}
	return kept
}
