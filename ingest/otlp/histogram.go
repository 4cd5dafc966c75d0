package otlp

import (
	"errors"
	"fmt"
	"math"

	"github.com/prometheus/prometheus/model/histogram"

	"github.com/halitedb/halite/ingest/wire"
	"github.com/halitedb/halite/tsdb/sample"
)

const (
	// maxBuckets limits each list of a point: its buckets of either sign, its bounds and its quantiles.
	maxBuckets = 1 << 16
	// zeroThreshold is what Prometheus gives every exponential histogram.
	zeroThreshold = 1e-128
)

var (
	errTooManyBuckets = fmt.Errorf("a point has more buckets than the limit of %d", maxBuckets)
	errBucketCounts   = errors.New("a point does not have one more bucket than it has bounds")
	errBucketIndex    = errors.New("a point has a bucket whose index is past 32 bits")
)

// histogramScratch holds what histograms and summaries have beyond a count and a sum.
type histogramScratch struct {
	bounds    []float64 // or quantiles
	values    []float64 // of an explicit bucket, the bits of its count
	scale     int32
	zeroCount uint64

	positive, negative side
	native             histogram.Histogram
}

// A side is the exponential buckets of one sign.
type side struct {
	offset int32
	counts []uint64
}

func (h *histogramScratch) reset() {
	h.bounds, h.values, h.scale, h.zeroCount = h.bounds[:0], h.values[:0], 0, 0
	h.positive, h.negative = side{counts: h.positive.counts[:0]}, side{counts: h.negative.counts[:0]}
}

// readDistribution reads a field that is particular to histograms or summaries.
func (d *decoder) readDistribution(f *wire.Fields, k kind) {
	p, h := &d.current, &d.histograms
	switch number, isFixed := f.Tag>>3, f.Tag&7 == wire.Fixed64; {
	case number == 4 && isFixed:
		p.count = f.Number
	case number == 5 && isFixed:
		p.hasValue, p.sample.Value = true, f.Float()
	case k == explicit && number == 6 && (isFixed || f.Tag&7 == wire.Delimited):
		h.values = f.AppendFloats(h.values, maxBuckets)
	case k == explicit && number == 7 && (isFixed || f.Tag&7 == wire.Delimited):
		h.bounds = f.AppendFloats(h.bounds, maxBuckets)
	case k == exponential && f.Tag == 6<<3|wire.Varint:
		h.scale = f.Sint32()
	case k == exponential && number == 7 && isFixed:
		h.zeroCount = f.Number
	case k == exponential && f.Tag == 8<<3|wire.Delimited:
		f.Check(h.positive.read(f.Bytes))
	case k == exponential && f.Tag == 9<<3|wire.Delimited:
		f.Check(h.negative.read(f.Bytes))
	case k == summary && f.Tag == 6<<3|wire.Delimited:
		f.Check(h.readQuantile(f.Bytes))
		d.spend(f)
	default:
		f.Skip(10)
	}
}

func (s *side) read(b []byte) error {
	f := wire.Fields{Rest: b}
	for f.Next() {
		switch f.Tag {
		case 1<<3 | wire.Varint:
			s.offset = f.Sint32()
		case 2<<3 | wire.Delimited, 2<<3 | wire.Varint:
			s.counts = f.AppendVarints(s.counts, maxBuckets)
		default:
			f.Skip(2)
		}
	}
	return f.Err
}

func (h *histogramScratch) readQuantile(b []byte) error {
	var quantile, v float64
	f := wire.Fields{Rest: b}
	for f.Next() {
		switch f.Tag {
		case 1<<3 | wire.Fixed64:
			quantile = f.Float()
		case 2<<3 | wire.Fixed64:
			v = f.Float()
		default:
			f.Skip(2)
		}
	}
	h.bounds, h.values = append(h.bounds, quantile), append(h.values, v)
	return f.Err
}

func (d *decoder) addSummary() {
	p, h := &d.current, &d.histograms
	d.addPart(sumPart, 0, p.sample.Value)
	d.addPart(countPart, 0, float64(p.count))
	for i, quantile := range h.bounds {
		d.addPart(quantilePart, quantile, h.values[i])
	}
}

// addClassic adds an explicit histogram as _sum, _count and _bucket.
func (d *decoder) addClassic() (fault error) {
	p, h := &d.current, &d.histograms
	if max(len(h.bounds), len(h.values)) > maxBuckets {
		return errTooManyBuckets
	}
	if p.hasValue {
		d.addPart(sumPart, 0, p.sample.Value)
	}
	d.addPart(countPart, 0, float64(p.count))
	h.bounds = h.bounds[:min(len(h.bounds), len(h.values))]
	below := uint64(0)
	for i, bound := range h.bounds {
		if below += math.Float64bits(h.values[i]); !math.IsInf(bound, 1) {
			d.addPart(bucketPart, bound, float64(below))
		}
	}
	d.addPart(bucketPart, math.Inf(1), float64(p.count))
	return nil
}

// addNative adds a histogram of either kind as one native sample.
func (d *decoder) addNative(k kind) (fault error) {
	p, h := &d.current, &d.histograms
	n := &h.native
	*n = histogram.Histogram{
		Sum:           p.sample.Value,
		PositiveSpans: n.PositiveSpans[:0], PositiveBuckets: n.PositiveBuckets[:0],
		NegativeSpans: n.NegativeSpans[:0], NegativeBuckets: n.NegativeBuckets[:0],
	}
	if !p.stale {
		if n.Count = p.count; k == explicit {
			fault = h.fillCustom()
		} else {
			fault = h.fillExponential()
		}
		if fault != nil {
			return fault
		}
		if err := n.Validate(); err != nil {
			return fmt.Errorf("invalid histogram: %w", err)
		}
	}
	var s sample.Sample
	s, d.blobs = sample.OfHistogram(d.blobs, p.sample.Time, p.sample.Start, n)
	p.out.add(p.key, source{index: p.index}, sample.Samples, &s)
	return nil
}

func (h *histogramScratch) fillCustom() error {
	n := &h.native
	switch {
	case max(len(h.bounds), len(h.values)) > maxBuckets:
		return errTooManyBuckets
	case len(h.values)+len(h.bounds) == 0:
		h.positive.counts = append(h.positive.counts, n.Count)
	case len(h.values) != len(h.bounds)+1:
		return errBucketCounts
	}
	for _, bits := range h.values {
		h.positive.counts = append(h.positive.counts, math.Float64bits(bits))
	}
	n.Schema, n.CustomValues = histogram.CustomBucketsSchema, h.bounds
	n.PositiveSpans, n.PositiveBuckets = h.positive.appendSparse(n.PositiveSpans, n.PositiveBuckets, 0, 0)
	return nil
}

func (h *histogramScratch) fillExponential() error {
	n := &h.native
	if h.scale < histogram.ExponentialSchemaMin {
		return fmt.Errorf("a point's scale is %d, below the least that PromQL supports, %d", h.scale, histogram.ExponentialSchemaMin)
	}
	for _, s := range []side{h.positive, h.negative} {
		if len(s.counts) > maxBuckets {
			return errTooManyBuckets
		}
		if int64(s.offset)+int64(len(s.counts)) > math.MaxInt32 {
			return errBucketIndex
		}
	}
	n.Schema, n.ZeroThreshold, n.ZeroCount = min(h.scale, histogram.ExponentialSchemaMax), zeroThreshold, h.zeroCount
	// OpenTelemetry numbers a bucket by its lower bound, and Prometheus by its upper.
	n.PositiveSpans, n.PositiveBuckets = h.positive.appendSparse(n.PositiveSpans, n.PositiveBuckets, h.scale-n.Schema, 1)
	n.NegativeSpans, n.NegativeBuckets = h.negative.appendSparse(n.NegativeSpans, n.NegativeBuckets, h.scale-n.Schema, 1)
	return nil
}

// appendSparse appends the buckets in Prometheus' form, to empty slices. It merges
// each 2^reduction of them into one, and adds shift to their indexes.
func (s *side) appendSparse(spans []histogram.Span, deltas []int64, reduction, shift int32) ([]histogram.Span, []int64) {
	const mostEmpty = 2 // a longer gap costs more than a new span
	var next int32      // the index after the last bucket
	var last int64      // its count
	for i, count := range s.counts {
		if count == 0 {
			continue
		}
		index := (s.offset+int32(i))>>reduction + shift
		if len(spans) == 0 || index-next > mostEmpty {
			spans, next = append(spans, histogram.Span{Offset: index - next}), index
		}
		for ; next <= index; next++ {
			spans[len(spans)-1].Length++
			deltas, last = append(deltas, -last), 0
		}
		deltas[len(deltas)-1] += int64(count)
		last += int64(count)
	}
	return spans, deltas
}
