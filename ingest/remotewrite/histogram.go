package remotewrite

import (
	"errors"
	"fmt"

	"github.com/prometheus/prometheus/model/histogram"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/halitedb/halite/tsdb/sample"
)

// maxBuckets limits each list of a histogram: its buckets and spans of either sign, and its bounds.
const maxBuckets = 1 << 16

var (
	errTooManyBuckets = fmt.Errorf("it has more buckets than the limit of %d", maxBuckets)
	errMixedCounts    = errors.New("it mixes integer and float counts")
)

// A histogramDecoder reads Histogram messages, which both versions number alike, into reused memory.
type histogramDecoder struct {
	message histogramMessage
	ints    histogram.Histogram
	floats  histogram.FloatHistogram
}

type histogramMessage struct {
	time, start                int64
	isFloat                    bool
	count, zeroCount           uint64
	floatCount, floatZeroCount float64
	sum, zeroThreshold         float64
	schema                     int32
	hint                       uint64
	negative, positive         side
	bounds                     []float64
}

// A side is the buckets of one sign.
type side struct {
	spans  []histogram.Span
	zigzag []uint64
	deltas []int64
	counts []float64
}

func (s *side) emptied() side { return side{s.spans[:0], s.zigzag[:0], s.deltas[:0], s.counts[:0]} }

func (s *side) addSpan(b []byte) error {
	var span histogram.Span
	f := fields{rest: b}
	for f.next() {
		switch f.tag {
		case 1<<3 | varint:
			span.Offset = sint32(f.number)
		case 2<<3 | varint:
			span.Length = uint32(f.number)
		default:
			f.skip(2)
		}
	}
	if len(s.spans) <= maxBuckets {
		s.spans = append(s.spans, span)
	}
	return f.err
}

func (s *side) longest() int { return max(len(s.spans), len(s.zigzag), len(s.counts)) }

func (s *side) signedDeltas() []int64 {
	for _, v := range s.zigzag {
		s.deltas = append(s.deltas, protowire.DecodeZigZag(v))
	}
	return s.deltas
}

func sint32(v uint64) int32 { return int32(protowire.DecodeZigZag(uint64(uint32(v)))) }

// parse reads a message. An error means that it is malformed.
func (h *histogramDecoder) parse(b []byte, v version) error {
	m := &h.message
	*m = histogramMessage{negative: m.negative.emptied(), positive: m.positive.emptied(), bounds: m.bounds[:0]}
	f := fields{rest: b}
	for f.next() {
		switch f.tag {
		case 1<<3 | varint:
			m.count, m.isFloat = f.number, false
		case 2<<3 | fixed64:
			m.floatCount, m.isFloat = f.float(), true
		case 3<<3 | fixed64:
			m.sum = f.float()
		case 4<<3 | varint:
			m.schema = sint32(f.number)
		case 5<<3 | fixed64:
			m.zeroThreshold = f.float()
		case 6<<3 | varint:
			m.zeroCount, m.floatZeroCount = f.number, 0
		case 7<<3 | fixed64:
			m.zeroCount, m.floatZeroCount = 0, f.float()
		case 8<<3 | delimited:
			f.check(m.negative.addSpan(f.bytes))
		case 9<<3 | delimited, 9<<3 | varint:
			m.negative.zigzag = f.appendVarints(m.negative.zigzag, maxBuckets)
		case 10<<3 | delimited, 10<<3 | fixed64:
			m.negative.counts = f.appendFloats(m.negative.counts, maxBuckets)
		case 11<<3 | delimited:
			f.check(m.positive.addSpan(f.bytes))
		case 12<<3 | delimited, 12<<3 | varint:
			m.positive.zigzag = f.appendVarints(m.positive.zigzag, maxBuckets)
		case 13<<3 | delimited, 13<<3 | fixed64:
			m.positive.counts = f.appendFloats(m.positive.counts, maxBuckets)
		case 14<<3 | varint:
			m.hint = f.number
		case 15<<3 | varint:
			m.time = int64(f.number)
		case 16<<3 | delimited, 16<<3 | fixed64:
			m.bounds = f.appendFloats(m.bounds, maxBuckets)
		case 17<<3 | varint:
			if v == v2 {
				m.start = int64(f.number)
			}
		default:
			f.skip(16)
		}
	}
	return f.err
}

// sample validates the parsed message and appends its blob to buf. An error refuses this histogram alone.
func (h *histogramDecoder) sample(buf []byte) (s sample.Sample, grown []byte, err error) {
	m := &h.message
	if err := m.check(); err != nil {
		return s, buf, err
	}
	hint, bounds := histogram.CounterResetHint(m.hint), m.bounds
	if len(bounds) == 0 {
		bounds = nil // Validate tells nil from empty
	}
	if m.isFloat {
		h.floats = histogram.FloatHistogram{
			CounterResetHint: hint, Schema: m.schema, CustomValues: bounds, Sum: m.sum, ZeroThreshold: m.zeroThreshold,
			Count: m.floatCount, ZeroCount: m.floatZeroCount,
			NegativeSpans: m.negative.spans, NegativeBuckets: m.negative.counts,
			PositiveSpans: m.positive.spans, PositiveBuckets: m.positive.counts,
		}
		if err = normalize(&h.floats, &h.floats.Schema); err == nil {
			s, buf = sample.OfFloatHistogram(buf, m.time, m.start, &h.floats)
		}
		return s, buf, err
	}
	h.ints = histogram.Histogram{
		CounterResetHint: hint, Schema: m.schema, CustomValues: bounds, Sum: m.sum, ZeroThreshold: m.zeroThreshold,
		Count: m.count, ZeroCount: m.zeroCount,
		NegativeSpans: m.negative.spans, NegativeBuckets: m.negative.signedDeltas(),
		PositiveSpans: m.positive.spans, PositiveBuckets: m.positive.signedDeltas(),
	}
	if err = normalize(&h.ints, &h.ints.Schema); err == nil {
		s, buf = sample.OfHistogram(buf, m.time, m.start, &h.ints)
	}
	return s, buf, err
}

// check finds the faults that Validate cannot see.
func (m *histogramMessage) check() error {
	hasInts := m.zeroCount != 0 || len(m.negative.zigzag)+len(m.positive.zigzag) > 0
	hasFloats := m.floatZeroCount != 0 || len(m.negative.counts)+len(m.positive.counts) > 0
	switch {
	case max(m.negative.longest(), m.positive.longest(), len(m.bounds)) > maxBuckets:
		return errTooManyBuckets
	case m.hint > uint64(histogram.GaugeType):
		return fmt.Errorf("its reset hint %d is unknown", m.hint)
	case m.isFloat && hasInts, !m.isFloat && hasFloats:
		return errMixedCounts
	}
	return nil
}

type anyHistogram interface {
	Validate() error
	ReduceResolution(schema int32) error
}

// normalize validates h, and reduces a schema that is finer than PromQL supports.
func normalize(h anyHistogram, schema *int32) error {
	const finest = histogram.ExponentialSchemaMax
	sent := *schema
	if sent <= finest || sent > histogram.ExponentialSchemaMaxReserved {
		return h.Validate()
	}
	// Merging could hide a negative bucket, so validate what was sent, under a schema that Validate knows.
	*schema = finest
	if err := h.Validate(); err != nil {
		return err
	}
	*schema = sent
	if err := h.ReduceResolution(finest); err != nil {
		return err
	}
	return h.Validate()
}
