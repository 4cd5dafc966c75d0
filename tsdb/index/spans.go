package index

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
)

// A span is the ids from first to last, both included.
type span struct{ first, last uint32 }

// A spanSet is a set of ids as ascending spans that do not overlap.
type spanSet []span

// union returns the ids of lists that have no id in common.
func union(lists ...postings) spanSet {
	estimate := 0
	for i := range lists {
		estimate += min(len(lists[i].closed)+1, int(lists[i].count))
	}
	set := make(spanSet, 0, estimate)
	bounds, sorted := span{math.MaxUint32, 0}, true
	for i := range lists {
		for s := range lists[i].spans {
			sorted = sorted && s.first >= bounds.last
			bounds = span{min(bounds.first, s.first), max(bounds.last, s.last)}
			set = append(set, s)
		}
	}
	// Sorting takes as long for one span as a bit set takes for this many ids.
	const idsPerSortedSpan = 2048
	switch {
	case sorted:
	case int((bounds.last-bounds.first)/idsPerSortedSpan) < len(set):
		set = appendSpansOfBits(set[:0], set.bits(bounds), bounds.first)
	default:
		slices.SortFunc(set, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	}
	return set
}

// bits returns a bit for each id within bounds, which cover the spans. Their order does not matter.
func (set spanSet) bits(bounds span) []uint64 {
	words := make([]uint64, (bounds.last-bounds.first)/64+1)
	for _, s := range set {
		first, last := s.first-bounds.first, s.last-bounds.first
		mask := ^uint64(0) << (first % 64)
		for i := first / 64; i < last/64; i++ {
			words[i] |= mask
			mask = ^uint64(0)
		}
		words[last/64] |= mask & (^uint64(0) >> (63 - last%64))
	}
	return words
}

func appendSpansOfBits(set spanSet, words []uint64, base uint32) spanSet {
	for i, word := range words {
		for word != 0 {
			skip := bits.TrailingZeros64(word)
			n := bits.TrailingZeros64(^(word >> skip))
			first := base + uint32(i*64+skip)
			set = set.with(span{first, first + uint32(n-1)})
			word &= ^uint64(0) << (skip + n)
		}
	}
	return set
}

// with appends a span that lies above all others.
func (set spanSet) with(s span) spanSet {
	if n := len(set); n > 0 && set[n-1].last+1 == s.first {
		set[n-1].last = s.last
		return set
	}
	return append(set, s)
}

func (set spanSet) count() (n int) {
	for _, s := range set {
		n += int(s.last-s.first) + 1
	}
	return n
}

func (set spanSet) ids(yield func(uint32) bool) {
	for _, s := range set {
		for id := s.first; ; id++ {
			if !yield(id) {
				return
			}
			if id == s.last {
				break
			}
		}
	}
}

func (set spanSet) filter(keep func(id uint32) bool) (kept spanSet) {
	for id := range set.ids {
		if keep(id) {
			kept = kept.with(span{id, id})
		}
	}
	return kept
}

func (set spanSet) intersect(other spanSet) (both spanSet) {
	both = make(spanSet, 0, min(len(set), len(other)))
	for len(set) > 0 && len(other) > 0 {
		a, b := set[0], other[0]
		if s := (span{max(a.first, b.first), min(a.last, b.last)}); s.first <= s.last {
			both = append(both, s)
		}
		if a.last < b.last {
			set = set[1:]
		} else {
			other = other[1:]
		}
	}
	return both
}

func (set spanSet) subtract(other spanSet) spanSet {
	if len(other) == 0 {
		return set
	}
	gaps, next := make(spanSet, 0, len(other)+1), uint32(0)
	for _, s := range other {
		if s.first > next {
			gaps = append(gaps, span{next, s.first - 1})
		}
		next = s.last + 1
	}
	if next != 0 {
		gaps = append(gaps, span{next, math.MaxUint32})
	}
	return set.intersect(gaps)
}

func (set spanSet) bitmap() *roaring.Bitmap {
	n := set.count()
	if n > pageLen && n > int(set[len(set)-1].last/64) {
		return roaring.FromDense(set.bits(span{0, set[len(set)-1].last}), true)
	}
	bitmap, batch := roaring.New(), make([]uint32, 0, min(n, pageLen))
	for id := range set.ids {
		if batch = append(batch, id); len(batch) == cap(batch) {
			bitmap.AddMany(batch)
			batch = batch[:0]
		}
	}
	bitmap.AddMany(batch)
	return bitmap
}

// each yields the ids of a bitmap in ascending order.
func each(bitmap *roaring.Bitmap) func(yield func(uint32) bool) {
	return func(yield func(uint32) bool) {
		batch := make([]uint32, min(bitmap.GetCardinality(), 256))
		for it := bitmap.ManyIterator(); ; {
			n := it.NextMany(batch)
			if n == 0 {
				return
			}
			for _, id := range batch[:n] {
				if !yield(id) {
					return
				}
			}
		}
	}
}
