package remotewrite

import (
	"errors"
	"fmt"

	"github.com/prometheus/prometheus/model/histogram"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/halitedb/halite/ingest/wire"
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
	f := wire.Fields{Rest: b}
	for f.Next() {
		switch f.Tag {
		case 1<<3 | wire.Varint:
			span.Offset = f.Sint32()
		case 2<<3 | wire.Varint:
			span.Length = uint32(f.Number)
		default:
			f.Skip(2)
		}
	}
	if len(s.spans) <= maxBuckets {
		s.spans = append(s.spans, span)
	}
	return f.Err
}

func (s *side) longest() int { return max(len(s.spans), len(s.zigzag), len(s.counts)) }

func (s *side) signedDeltas() []int64 {
	for _, v := range s.zigzag {
		s.deltas = append(s.deltas, protowire.DecodeZigZag(v))
	}
	return s.deltas
}

// parse reads a message. An error means that it is malformed.
func (h *histogramDecoder) parse(b []byte, v version) error {
	m := &h.message
	*m = histogramMessage{negative: m.negative.emptied(), positive: m.positive.emptied(), bounds: m.bounds[:0]}
	f := wire.Fields{Rest: b}
	for f.Next() {
		switch f.Tag {
		case 1<<3 | wire.Varint:
			m.count, m.isFloat = f.Number, false
		case 2<<3 | wire.Fixed64:
			m.floatCount, m.isFloat = f.Float(), true
		case 3<<3 | wire.Fixed64:
			m.sum = f.Float()
		case 4<<3 | wire.Varint:
			m.schema = f.Sint32()
		case 5<<3 | wire.Fixed64:
			m.zeroThreshold = f.Float()
		case 6<<3 | wire.Varint:
			m.zeroCount, m.floatZeroCount = f.Number, 0
		case 7<<3 | wire.Fixed64:
			m.zeroCount, m.floatZeroCount = 0, f.Float()
		case 8<<3 | wire.Delimited:
			f.Check(m.negative.addSpan(f.Bytes))
		case 9<<3 | wire.Delimited, 9<<3 | wire.Varint:
			m.negative.zigzag = f.AppendVarints(m.negative.zigzag, maxBuckets)
		case 10<<3 | wire.Delimited, 10<<3 | wire.Fixed64:
			m.negative.counts = f.AppendFloats(m.negative.counts, maxBuckets)
		case 11<<3 | wire.Delimited:
			f.Check(m.positive.addSpan(f.Bytes))
		case 12<<3 | wire.Delimited, 12<<3 | wire.Varint:
			m.positive.zigzag = f.AppendVarints(m.positive.zigzag, maxBuckets)
		case 13<<3 | wire.Delimited, 13<<3 | wire.Fixed64:
			m.positive.counts = f.AppendFloats(m.positive.counts, maxBuckets)
		case 14<<3 | wire.Varint:
			m.hint = f.Number
		case 15<<3 | wire.Varint:
			m.time = int64(f.Number)
		case 16<<3 | wire.Delimited, 16<<3 | wire.Fixed64:
			m.bounds = f.AppendFloats(m.bounds, maxBuckets)
		case 17<<3 | wire.Varint:
			if v == v2 {
				m.start = int64(f.Number)
			}
		default:
			f.Skip(16)
		}
	}
	return f.Err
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
