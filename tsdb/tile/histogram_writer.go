package tile

import (
	"slices"

	"github.com/halitedb/halite/tsdb/codec"
	"github.com/halitedb/halite/tsdb/codec/bitstream"
	"github.com/halitedb/halite/tsdb/sample"
)

// maxStretchCounts bounds the table of counts that a stretch of more than one histogram fills.
const maxStretchCounts = 1 << 20

// A histogramWriter turns histograms on their side: each bucket becomes a
// sequence. It cuts them into stretches that have most buckets in common.
type histogramWriter struct {
	flat flatHistogram

	// The stretch so far.
	layout  layout
	edits   bitstream.Writer
	changes []layoutChange
	keys    []int64 // the buckets of each change in turn
	union   []int64 // the distinct keys, sorted
	hints   []int64
	counts  []int64 // of each histogram in turn

	merged   []int64
	table    []int64 // one sequence after another
	slots    []int
	floats   []float64
	sections sectionWriter
	bits     bitstream.Writer
}

type layoutChange struct {
	first   int // the first histogram that has the layout
	buckets int
}

// write reports false, having written nonsense, if some blob is not a well-formed histogram.
func (h *histogramWriter) write(w *bitstream.Writer, e *codec.Encoder, kind sample.Kind, blobs [][]byte) bool {
	h.startStretch()
	for _, blob := range blobs {
		if !h.flat.parse(kind, blob) {
			return false
		}
		if !h.add() {
			h.writeStretch(w, e, kind)
			h.startStretch()
			h.add()
		}
	}
	h.writeStretch(w, e, kind)
	return true
}

func (h *histogramWriter) startStretch() {
	h.layout.set(&layout{})
	h.edits.Reset()
	h.changes, h.keys, h.union, h.hints, h.counts = h.changes[:0], h.keys[:0], h.union[:0], h.hints[:0], h.counts[:0]
}

// add appends h.flat to the stretch, unless the table would get too large or too empty.
func (h *histogramWriter) add() bool {
	n, known := len(h.hints), len(h.keys)
	changed := n == 0 || !h.flat.equal(&h.layout)
	keys, union := h.keys, h.union
	if changed {
		keys = h.flat.appendKeys(keys)
		h.merged = mergeKeys(h.merged, h.union, keys[known:])
		union = h.merged
	}
	const sparsest, smallTable = 8, 1 << 12
	cells := (n + 1) * (firstBucket + len(union))
	if n > 0 && cells > min(maxStretchCounts, smallTable+sparsest*(len(h.counts)+len(h.flat.counts))) {
		return false
	}
	if changed {
		h.keys, h.union, h.merged = keys, h.merged, h.union
		if n > 0 {
			h.edits.Uint(uint64(n - h.changes[len(h.changes)-1].first - 1))
		}
		h.flat.writeEdit(&h.edits, &h.layout)
		h.layout.set(&h.flat.layout)
		h.changes = append(h.changes, layoutChange{n, len(keys) - known})
	}
	h.hints, h.counts = append(h.hints, h.flat.hint), append(h.counts, h.flat.counts...)
	return true
}

// mergeKeys returns the distinct keys of union and added, sorted, in the memory of buf.
func mergeKeys(buf, union, added []int64) []int64 {
	buf = append(buf[:0], union...)
	for _, key := range added {
		if _, found := slices.BinarySearch(union, key); !found {
			buf = append(buf, key)
		}
	}
	if len(buf) > len(union) {
		slices.Sort(buf)
	}
	return slices.Compact(buf)
}

// slotsOf returns the sequence that holds each count of a histogram with the given buckets.
func slotsOf(buf []int, union, keys []int64) (slots []int, ok bool) {
	slots = append(buf[:0], totalCount, zeroCount)
	for _, key := range keys {
		i, found := slices.BinarySearch(union, key)
		if !found {
			return slots, false
		}
		slots = append(slots, firstBucket+i)
	}
	return slots, true
}

func (h *histogramWriter) writeStretch(w *bitstream.Writer, e *codec.Encoder, kind sample.Kind) {
	n := len(h.hints)
	h.edits.Uint(uint64(n - h.changes[len(h.changes)-1].first - 1))
	h.fillTable(kind)

	h.bits.Reset()
	h.bits.Section(&h.edits)
	h.sections.ints(&h.bits, e, h.hints)
	h.bits.Uint(uint64(len(h.union)))
	h.sections.ints(&h.bits, e, h.union)
	for sequence := range slices.Chunk(h.table, n) {
		if kind == sample.Histogram {
			h.sections.ints(&h.bits, e, sequence)
		} else {
			h.floats = floatsOf(h.floats, sequence)
			h.sections.floats(&h.bits, e, h.floats)
		}
	}
	w.Uint(uint64(n - 1))
	w.Section(&h.bits)
}

// fillTable transposes the counts. A bucket that a histogram lacks keeps its last count, which is cheapest.
func (h *histogramWriter) fillTable(kind sample.Kind) {
	n, width := len(h.hints), firstBucket+len(h.union)
	h.table = resized(h.table, n*width)
	h.merged = codec.AppendRepeat(h.merged[:0], 0, width)
	row, counts, keys, changes := h.merged, h.counts, h.keys, h.changes
	for i := range n {
		if len(changes) > 0 && changes[0].first == i {
			h.slots, _ = slotsOf(h.slots, h.union, keys[:changes[0].buckets])
			keys, changes = keys[changes[0].buckets:], changes[1:]
		}
		for j, slot := range h.slots {
			row[slot] = counts[j]
		}
		if kind == sample.Histogram {
			row[totalCount] -= sum(counts[zeroCount:len(h.slots)])
		}
		counts = counts[len(h.slots):]
		for slot, count := range row {
			h.table[slot*n+i] = count
		}
	}
}

func sum(list []int64) (total int64) {
	for _, v := range list {
		total += v
	}
	return total
}
