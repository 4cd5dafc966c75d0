package tile

import (
	"math"
	"slices"

	"github.com/prometheus/prometheus/model/histogram"

	"github.com/halitedb/halite/tsdb/codec"
	"github.com/halitedb/halite/tsdb/codec/bitstream"
	"github.com/halitedb/halite/tsdb/sample"
)

// The sides of a histogram.
const (
	positive = iota
	negative
	sides
)

// A layout says which buckets a histogram has.
type layout struct {
	schema        int32
	zeroThreshold float64
	bounds        []float64 // never modified, so layouts may share it
	spans         [sides][]histogram.Span
}

func (l *layout) sameScale(o *layout) bool {
	return l.schema == o.schema && math.Float64bits(l.zeroThreshold) == math.Float64bits(o.zeroThreshold) && sameBits(l.bounds, o.bounds)
}

func (l *layout) equal(o *layout) bool {
	return l.sameScale(o) && slices.Equal(l.spans[positive], o.spans[positive]) && slices.Equal(l.spans[negative], o.spans[negative])
}

// set makes l a copy of o, in l's own memory.
func (l *layout) set(o *layout) {
	l.schema, l.zeroThreshold, l.bounds = o.schema, o.zeroThreshold, o.bounds
	for side := range sides {
		l.spans[side] = append(l.spans[side][:0], o.spans[side]...)
	}
}

func (l *layout) buckets(side int) (n int64) {
	for _, span := range l.spans[side] {
		n += int64(span.Length)
	}
	return n
}

// ascends reports whether no span goes back over the one before.
func (l *layout) ascends() bool {
	for _, spans := range l.spans {
		end := int64(0)
		for i, span := range spans {
			end += int64(span.Offset) + int64(span.Length)
			if i > 0 && span.Offset < 0 || end > math.MaxInt32 {
				return false
			}
		}
	}
	return true
}

// appendKeys appends a number for each bucket that names it in any layout.
func (l *layout) appendKeys(dst []int64) []int64 {
	for side, spans := range l.spans {
		index := int32(0)
		for _, span := range spans {
			index += span.Offset
			for range span.Length {
				dst = append(dst, int64(side)<<32+int64(index))
				index++
			}
		}
	}
	return dst
}

// writeEdit writes how to turn old into l. Most often one span has grown or appeared.
func (l *layout) writeEdit(w *bitstream.Writer, old *layout) {
	if w.Bit(!l.sameScale(old)); !l.sameScale(old) {
		w.Int(int64(l.schema))
		codec.WriteFloat(w, l.zeroThreshold)
		w.Uint(uint64(len(l.bounds)))
		for _, bound := range l.bounds {
			codec.WriteFloat(w, bound)
		}
	}
	for side, spans := range l.spans {
		was := old.spans[side]
		head, tail, shorter := 0, 0, min(len(was), len(spans))
		for head < shorter && spans[head] == was[head] {
			head++
		}
		for head+tail < shorter && spans[len(spans)-1-tail] == was[len(was)-1-tail] {
			tail++
		}
		w.Uint(uint64(len(was) - head - tail))
		w.Uint(uint64(tail))
		w.Uint(uint64(len(spans) - head - tail))
		for _, span := range spans[head : len(spans)-tail] {
			w.Int(int64(span.Offset))
			w.Uint(uint64(span.Length))
		}
	}
}

// readEdit applies the next edit to l.
func (l *layout) readEdit(r *bitstream.Reader) {
	if r.Bit() {
		l.schema, l.zeroThreshold = int32(r.Int()), codec.ReadFloat(r)
		l.bounds = make([]float64, readLength(r))
		for i := range l.bounds {
			l.bounds[i] = codec.ReadFloat(r)
		}
	}
	for side, spans := range l.spans {
		removed := r.Count(len(spans))
		head := len(spans) - removed - r.Count(len(spans)-removed)
		added := readLength(r)
		tail := spans[head+removed:]
		spans = slices.Grow(spans, added)[:head+added+len(tail)]
		copy(spans[head+added:], tail)
		for i := range added {
			spans[head+i] = histogram.Span{Offset: int32(r.Int()), Length: uint32(r.Uint())}
		}
		l.spans[side] = spans
	}
}

// readLength reads the length of a list whose elements follow and take a bit at least.
func readLength(r *bitstream.Reader) int { return r.Count(int(min(r.Left(), math.MaxInt32))) }

// The counts of a histogram begin with these two; its buckets follow.
const (
	totalCount = iota
	zeroCount
	firstBucket
)

// A flatHistogram is a histogram of either kind, but for its sum.
type flatHistogram struct {
	layout
	hint   int64
	counts []int64 // absolute; in a FloatHistogram, the bits of floats

	ints   histogram.Histogram
	floats histogram.FloatHistogram
}

// parse reads blob, and reports whether its spans are in order and match its buckets.
func (f *flatHistogram) parse(kind sample.Kind, blob []byte) bool {
	s := sample.Sample{Kind: kind, Blob: blob}
	var buckets [sides]int
	if kind == sample.Histogram {
		h := &f.ints
		if s.Histogram(h) != nil {
			return false
		}
		f.hint, f.layout = int64(h.CounterResetHint), layout{h.Schema, h.ZeroThreshold, h.CustomValues, [sides][]histogram.Span{h.PositiveSpans, h.NegativeSpans}}
		f.counts = append(f.counts[:0], int64(h.Count), int64(h.ZeroCount))
		for side, deltas := range [sides][]int64{h.PositiveBuckets, h.NegativeBuckets} {
			buckets[side] = len(deltas)
			count := int64(0)
			for _, delta := range deltas {
				count += delta
				f.counts = append(f.counts, count)
			}
		}
	} else {
		h := &f.floats
		if s.FloatHistogram(h) != nil {
			return false
		}
		f.hint, f.layout = int64(h.CounterResetHint), layout{h.Schema, h.ZeroThreshold, h.CustomValues, [sides][]histogram.Span{h.PositiveSpans, h.NegativeSpans}}
		f.counts = append(f.counts[:0], toBits(h.Count), toBits(h.ZeroCount))
		for side, counts := range [sides][]float64{h.PositiveBuckets, h.NegativeBuckets} {
			buckets[side] = len(counts)
			for _, count := range counts {
				f.counts = append(f.counts, toBits(count))
			}
		}
	}
	return f.ascends() && f.buckets(positive) == int64(buckets[positive]) && f.buckets(negative) == int64(buckets[negative])
}

// appendBlob undoes parse.
func (f *flatHistogram) appendBlob(dst []byte, kind sample.Kind) []byte {
	split := firstBucket + int(f.buckets(positive))
	if kind == sample.Histogram {
		h := &f.ints
		h.CounterResetHint, h.Schema, h.ZeroThreshold, h.CustomValues = histogram.CounterResetHint(f.hint), f.schema, f.zeroThreshold, f.bounds
		h.Count, h.ZeroCount = uint64(f.counts[totalCount]), uint64(f.counts[zeroCount])
		h.PositiveSpans, h.PositiveBuckets = f.spans[positive], deltasOf(h.PositiveBuckets, f.counts[firstBucket:split])
		h.NegativeSpans, h.NegativeBuckets = f.spans[negative], deltasOf(h.NegativeBuckets, f.counts[split:])
		_, dst = sample.OfHistogram(dst, 0, 0, h)
		return dst
	}
	h := &f.floats
	h.CounterResetHint, h.Schema, h.ZeroThreshold, h.CustomValues = histogram.CounterResetHint(f.hint), f.schema, f.zeroThreshold, f.bounds
	h.Count, h.ZeroCount = fromBits(f.counts[totalCount]), fromBits(f.counts[zeroCount])
	h.PositiveSpans, h.PositiveBuckets = f.spans[positive], floatsOf(h.PositiveBuckets, f.counts[firstBucket:split])
	h.NegativeSpans, h.NegativeBuckets = f.spans[negative], floatsOf(h.NegativeBuckets, f.counts[split:])
	_, dst = sample.OfFloatHistogram(dst, 0, 0, h)
	return dst
}

func deltasOf(buf, counts []int64) []int64 {
	buf = resized(buf, len(counts))
	previous := int64(0)
	for i, count := range counts {
		buf[i], previous = count-previous, count
	}
	return buf
}

func floatsOf(buf []float64, bits []int64) []float64 {
	buf = resized(buf, len(bits))
	for i, x := range bits {
		buf[i] = fromBits(x)
	}
	return buf
}

func toBits(v float64) int64   { return int64(math.Float64bits(v)) }
func fromBits(x int64) float64 { return math.Float64frombits(uint64(x)) }
