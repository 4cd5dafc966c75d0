package tile

import (
	"github.com/halitedb/halite/tsdb/codec"
	"github.com/halitedb/halite/tsdb/codec/bitstream"
	"github.com/halitedb/halite/tsdb/sample"
)

// A histogramReader reads what a histogramWriter wrote.
type histogramReader struct {
	flat        flatHistogram
	hints       []int64
	keys, union []int64
	table       []int64 // the window of one sequence after another
	floats      []float64
	slots       []int
}

// read appends a window of the histograms to dst, or fails r.
func (h *histogramReader) read(r *bitstream.Reader, d *codec.Decoder, dst *blobArena, kind sample.Kind, w codec.Window) {
	for first := 0; first < w.To && !r.Failed(); {
		n := 1 + r.Count(w.Len-first-1)
		stretch := r.Section()
		part := codec.Window{From: max(w.From-first, 0), To: min(w.To-first, n), Len: n}
		if part.Size() > 0 && !h.readStretch(&stretch, d, dst, kind, part) {
			r.Fail()
		}
		first += n
	}
}

func (h *histogramReader) readStretch(r *bitstream.Reader, d *codec.Decoder, dst *blobArena, kind sample.Kind, w codec.Window) bool {
	edits := r.Section()
	h.hints = readInts(r, d, h.hints, w)
	buckets := readLength(r)
	if w.Len > 1 && buckets > maxStretchCounts/w.Len {
		return false
	}
	h.union = readInts(r, d, h.union, codec.Whole(buckets))
	if h.readTable(r, d, kind, w); r.Failed() {
		return false
	}

	h.flat.set(&layout{})
	for first := 0; first < w.To; {
		h.flat.readEdit(&edits)
		end := first + 1 + edits.Count(w.Len-first-1)
		if edits.Failed() || end > w.From && !h.findSlots() {
			return false
		}
		for i := max(first, w.From); i < min(end, w.To); i++ {
			h.appendHistogram(dst, kind, i-w.From)
		}
		first = end
	}
	return true
}

func (h *histogramReader) readTable(r *bitstream.Reader, d *codec.Decoder, kind sample.Kind, w codec.Window) {
	n := w.Size()
	h.table, h.floats = resized(h.table, n*(firstBucket+len(h.union))), resized(h.floats, n)
	for rest := h.table; len(rest) > 0 && !r.Failed(); rest = rest[n:] {
		if kind == sample.Histogram {
			readInts(r, d, rest[:n], w)
			continue
		}
		readFloats(r, d, h.floats, rest[:n], w)
		for i, v := range h.floats {
			rest[i] = toBits(v)
		}
	}
}

// findSlots finds the sequences of the current layout's buckets.
func (h *histogramReader) findSlots() (ok bool) {
	if h.flat.buckets(positive)+h.flat.buckets(negative) > int64(len(h.union)) {
		return false
	}
	h.keys = h.flat.appendKeys(h.keys[:0])
	h.slots, ok = slotsOf(h.slots, h.union, h.keys)
	h.flat.counts = resized(h.flat.counts, len(h.slots))
	return ok
}

// appendHistogram appends histogram i of the window.
func (h *histogramReader) appendHistogram(dst *blobArena, kind sample.Kind, i int) {
	counts := h.flat.counts
	for j, slot := range h.slots {
		counts[j] = h.table[slot*len(h.hints)+i]
	}
	if kind == sample.Histogram {
		counts[totalCount] += sum(counts[zeroCount:])
	}
	h.flat.hint = h.hints[i]
	dst.bytes = h.flat.appendBlob(dst.bytes, kind)
	dst.ends = append(dst.ends, len(dst.bytes))
}
