package sample

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"slices"

	"github.com/prometheus/prometheus/model/histogram"
)

// The Blob of a native histogram holds every field but the sum, which is the
// sample's Value:
//
//	blob:   | reset hint (1) | layout | count | zero count | positive buckets | negative buckets |
//	layout: | schema | zero threshold | positive side | negative side | n | n custom bounds |
//	side:   | n | n × (span offset, span length) | number of buckets |
//
// Lengths are uvarints and other integers varints. A float is the uvarint of
// its bytes in reverse order, which makes round numbers short. Counts are floats
// in a FloatHistogram; in a Histogram they are integers, and each bucket is the
// difference from the one before, as Prometheus has them.

var (
	errNotHistogram = errors.New("sample is not a histogram of the kind asked for")
	errBadHistogram = errors.New("damaged histogram")
)

// OfHistogram returns h as a sample. Its Blob is appended to buf, which is
// returned. Equal histograms give equal bytes.
func OfHistogram(buf []byte, t, start int64, h *histogram.Histogram) (s Sample, grown []byte) {
	from := len(buf)
	buf = appendLayout(append(buf, byte(h.CounterResetHint)), &layout{
		h.Schema, h.ZeroThreshold, h.PositiveSpans, h.NegativeSpans,
		len(h.PositiveBuckets), len(h.NegativeBuckets), h.CustomValues,
	})
	buf = appendInts(buf, int64(h.Count), int64(h.ZeroCount))
	buf = appendInts(buf, h.PositiveBuckets...)
	buf = appendInts(buf, h.NegativeBuckets...)
	return Sample{Time: t, Start: start, Value: h.Sum, Kind: Histogram, Blob: slices.Clip(buf[from:])}, buf
}

// OfFloatHistogram is OfHistogram for float counts.
func OfFloatHistogram(buf []byte, t, start int64, h *histogram.FloatHistogram) (s Sample, grown []byte) {
	from := len(buf)
	buf = appendLayout(append(buf, byte(h.CounterResetHint)), &layout{
		h.Schema, h.ZeroThreshold, h.PositiveSpans, h.NegativeSpans,
		len(h.PositiveBuckets), len(h.NegativeBuckets), h.CustomValues,
	})
	buf = appendFloats(buf, h.Count, h.ZeroCount)
	buf = appendFloats(buf, h.PositiveBuckets...)
	buf = appendFloats(buf, h.NegativeBuckets...)
	return Sample{Time: t, Start: start, Value: h.Sum, Kind: FloatHistogram, Blob: slices.Clip(buf[from:])}, buf
}

// Histogram decodes a sample of kind Histogram into dst. It overwrites the
// memory of dst's spans and buckets, but never that of its custom bounds.
func (s Sample) Histogram(dst *histogram.Histogram) error {
	if s.Kind != Histogram {
		return errNotHistogram
	}
	r := blobReader{rest: s.Blob}
	dst.CounterResetHint, dst.Sum = histogram.CounterResetHint(r.byte()), s.Value
	l := layout{positiveSpans: dst.PositiveSpans, negativeSpans: dst.NegativeSpans, customBounds: dst.CustomValues}
	r.layout(&l)
	dst.Schema, dst.ZeroThreshold, dst.CustomValues = l.schema, l.zeroThreshold, l.customBounds
	dst.PositiveSpans, dst.NegativeSpans = l.positiveSpans, l.negativeSpans
	dst.Count, dst.ZeroCount = uint64(r.int()), uint64(r.int())
	dst.PositiveBuckets = r.ints(dst.PositiveBuckets, l.positiveBuckets)
	dst.NegativeBuckets = r.ints(dst.NegativeBuckets, l.negativeBuckets)
	return r.finish()
}

// FloatHistogram decodes a histogram of either kind into dst. It overwrites the
// memory of dst's spans and buckets, but never that of its custom bounds.
func (s Sample) FloatHistogram(dst *histogram.FloatHistogram) error {
	if !s.Kind.IsHistogram() {
		return errNotHistogram
	}
	r := blobReader{rest: s.Blob}
	dst.CounterResetHint, dst.Sum = histogram.CounterResetHint(r.byte()), s.Value
	l := layout{positiveSpans: dst.PositiveSpans, negativeSpans: dst.NegativeSpans, customBounds: dst.CustomValues}
	r.layout(&l)
	dst.Schema, dst.ZeroThreshold, dst.CustomValues = l.schema, l.zeroThreshold, l.customBounds
	dst.PositiveSpans, dst.NegativeSpans = l.positiveSpans, l.negativeSpans
	if s.Kind == Histogram {
		dst.Count, dst.ZeroCount = float64(uint64(r.int())), float64(uint64(r.int()))
		dst.PositiveBuckets = r.runningTotals(dst.PositiveBuckets, l.positiveBuckets)
		dst.NegativeBuckets = r.runningTotals(dst.NegativeBuckets, l.negativeBuckets)
	} else {
		dst.Count, dst.ZeroCount = r.float(), r.float()
		dst.PositiveBuckets = r.floats(dst.PositiveBuckets, l.positiveBuckets)
		dst.NegativeBuckets = r.floats(dst.NegativeBuckets, l.negativeBuckets)
	}
	return r.finish()
}

// BucketCounts returns the count in each bucket of a histogram.Histogram, which holds the steps between them.
func BucketCounts(steps []int64) []uint64 {
	counts, count := make([]uint64, len(steps)), uint64(0)
	for i, step := range steps {
		count += uint64(step)
		counts[i] = count
	}
	return counts
}

// BucketSteps undoes BucketCounts.
func BucketSteps(counts []uint64) []int64 {
	steps, before := make([]int64, len(counts)), uint64(0)
	for i, count := range counts {
		steps[i], before = int64(count-before), count
	}
	return steps
}

// A layout is the part of a histogram that says which buckets it has.
type layout struct {
	schema                           int32
	zeroThreshold                    float64
	positiveSpans, negativeSpans     []histogram.Span
	positiveBuckets, negativeBuckets int
	customBounds                     []float64
}

func appendLayout(dst []byte, l *layout) []byte {
	dst = appendFloats(appendInts(dst, int64(l.schema)), l.zeroThreshold)
	dst = appendSide(dst, l.positiveSpans, l.positiveBuckets)
	dst = appendSide(dst, l.negativeSpans, l.negativeBuckets)
	return appendFloats(binary.AppendUvarint(dst, uint64(len(l.customBounds))), l.customBounds...)
}

func appendSide(dst []byte, spans []histogram.Span, buckets int) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(spans)))
	for _, span := range spans {
		dst = binary.AppendUvarint(binary.AppendVarint(dst, int64(span.Offset)), uint64(span.Length))
	}
	return binary.AppendUvarint(dst, uint64(buckets))
}

func appendInts(dst []byte, values ...int64) []byte {
	for _, v := range values {
		dst = binary.AppendVarint(dst, v)
	}
	return dst
}

func appendFloats(dst []byte, values ...float64) []byte {
	for _, v := range values {
		dst = binary.AppendUvarint(dst, bits.ReverseBytes64(math.Float64bits(v)))
	}
	return dst
}

// A blobReader yields zeros after its first failure, which finish reports. It
// accepts only the shortest form of a number, so what it decodes encodes to the same bytes.
type blobReader struct {
	rest   []byte
	failed bool
}

func (r *blobReader) fail() { r.rest, r.failed = nil, true }

func (r *blobReader) finish() error {
	if r.failed || len(r.rest) > 0 {
		return errBadHistogram
	}
	return nil
}

func (r *blobReader) byte() byte {
	if len(r.rest) == 0 {
		r.fail()
		return 0
	}
	b := r.rest[0]
	r.rest = r.rest[1:]
	return b
}

func (r *blobReader) uint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 || n > 1 && r.rest[n-1] == 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

func (r *blobReader) int() int64 {
	v := r.uint()
	return int64(v>>1) ^ -int64(v&1)
}

// narrow reads a uvarint of at most 32 bits.
func (r *blobReader) narrow() uint32 {
	v := r.uint()
	if v > math.MaxUint32 {
		r.fail()
	}
	return uint32(v)
}

func (r *blobReader) int32() int32 {
	v := r.narrow()
	return int32(v>>1) ^ -int32(v&1)
}

func (r *blobReader) float() float64 { return math.Float64frombits(bits.ReverseBytes64(r.uint())) }

// length reads the size of a list whose elements are yet to come.
func (r *blobReader) length() int {
	n := r.uint()
	if n > uint64(len(r.rest)) {
		r.fail()
		return 0
	}
	return int(n)
}

// layout overwrites l, reusing its slices.
func (r *blobReader) layout(l *layout) {
	l.schema, l.zeroThreshold = r.int32(), r.float()
	l.positiveSpans, l.positiveBuckets = r.spans(l.positiveSpans), r.length()
	l.negativeSpans, l.negativeBuckets = r.spans(l.negativeSpans), r.length()
	l.customBounds = r.bounds(l.customBounds)
}

// bounds returns old if it holds the next list, and otherwise new memory:
// Prometheus shares custom bounds between copies of a histogram.
func (r *blobReader) bounds(old []float64) []float64 {
	n := r.length()
	if n == 0 {
		return nil // Prometheus refuses an exponential histogram whose bounds are not nil
	}
	start := *r
	same := n == len(old)
	for i := 0; same && i < n; i++ {
		same = math.Float64bits(r.float()) == math.Float64bits(old[i])
	}
	if same {
		return old
	}
	*r = start
	return r.floats(nil, n)
}

func (r *blobReader) spans(dst []histogram.Span) []histogram.Span {
	dst = resized(dst, r.length())
	for i := range dst {
		dst[i] = histogram.Span{Offset: r.int32(), Length: r.narrow()}
	}
	return dst
}

func (r *blobReader) ints(dst []int64, n int) []int64 {
	dst = resized(dst, n)
	for i := range dst {
		dst[i] = r.int()
	}
	return dst
}

func (r *blobReader) floats(dst []float64, n int) []float64 {
	dst = resized(dst, n)
	for i := range dst {
		dst[i] = r.float()
	}
	return dst
}

// runningTotals adds in floating point, as Prometheus' Histogram.ToFloat does.
func (r *blobReader) runningTotals(dst []float64, n int) []float64 {
	dst = resized(dst, n)
	total := 0.0
	for i := range dst {
		total += float64(r.int())
		dst[i] = total
	}
	return dst
}

func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
