package rows

import (
	"iter"
	"slices"
	"sync"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// A Row is the cells of one series and family in one day. Rows may share memory, so none may be changed.
type Row struct {
	Position
	Region             uint64
	Labels             labelset.Set
	Size               int // the number of cells, even if they are left out
	Cells, Overwritten sample.Column
}

// timesOf returns the times from one day to another, given in either order.
func timesOf(a, b rowkey.Day) sample.Range {
	return sample.Range{Min: min(a, b).Start(), Max: max(a, b).End()}
}

// byDay cuts a sorted column into days.
func byDay(c sample.Column) iter.Seq2[rowkey.Day, sample.Column] {
	return func(yield func(rowkey.Day, sample.Column) bool) {
		for c.Len() > 0 {
			day := rowkey.DayOf(c.Times[0])
			_, end := timesOf(day, day).Search(c.Times)
			if !yield(day, c.Slice(0, end)) {
				return
			}
			c = c.Slice(end, c.Len())
		}
	}
}

// A buffer holds copies of rows, in memory that it reuses. Rows with equal times share one slice of them.
type buffer struct {
	rows  []Row
	bytes int // as a reply would take them

	labels []byte
	times  []int64
	values []float64
	known  map[outline][]int64
}

// An outline tells most columns of times apart.
type outline struct{ first, last, size int64 }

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

// add copies a row, with its cells backwards if reverse is set.
func (b *buffer) add(r Row, reverse bool) {
	const rowBytes = 400
	b.bytes += rowBytes + len(r.Labels)
	r.Labels = keep(&b.labels, r.Labels, false)
	r.Cells, r.Overwritten = b.copyOf(&r.Cells, reverse), b.copyOf(&r.Overwritten, reverse)
	b.rows = append(b.rows, r)
}

func (b *buffer) copyOf(c *sample.Column, reverse bool) (kept sample.Column) {
	if c.Len() == 0 {
		return kept
	}
	b.bytes += bytesOf(c)
	kept.Times, kept.Values = b.shared(keep(&b.times, c.Times, reverse)), keep(&b.values, c.Values, reverse)
	if !c.IsPlain() {
		kept.Starts, kept.Kinds = keep(new([]int64), c.Starts, reverse), keep(new([]sample.Kind), c.Kinds, reverse)
		kept.Ints, kept.Blobs = keep(new([]int64), c.Ints, reverse), keep(new([][]byte), c.Blobs, reverse)
	}
	return kept
}

// shared takes back the times that were just kept, if b has them already.
func (b *buffer) shared(times []int64) []int64 {
	key := outline{times[0], times[len(times)-1], int64(len(times))}
	if earlier := b.known[key]; slices.Equal(earlier, times) {
		b.times = b.times[:len(b.times)-len(times)]
		return earlier
	}
	b.known[key] = times
	return times
}

func bytesOf(c *sample.Column) int {
	const blobBytes, blobGrowth = 256, 4 // a reply spells a histogram out
	n := 8*(len(c.Times)+len(c.Values)+len(c.Starts)+len(c.Ints)) + len(c.Kinds)
	for _, blob := range c.Blobs {
		n += blobBytes + blobGrowth*len(blob)
	}
	return n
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
