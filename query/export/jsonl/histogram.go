package jsonl

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/prometheus/prometheus/model/histogram"

	"github.com/halitedb/halite/tsdb/sample"
)

// hints are the names of the values of histogram.CounterResetHint.
var hints = []string{"", "yes", "no", "gauge"}

// A document is a native histogram in JSON. Buckets hold counts, not differences.
type document[Count uint64 | Float] struct {
	Count         Count   `json:"count"`
	Sum           Float   `json:"sum"`
	Reset         string  `json:"reset,omitempty"`
	Schema        int32   `json:"schema"`
	ZeroThreshold Float   `json:"zeroThreshold"`
	ZeroCount     Count   `json:"zeroCount"`
	PositiveSpans []span  `json:"positiveSpans,omitempty"`
	Positive      []Count `json:"positive,omitempty"`
	NegativeSpans []span  `json:"negativeSpans,omitempty"`
	Negative      []Count `json:"negative,omitempty"`
	Bounds        []Float `json:"bounds,omitempty"`
}

type span struct {
	Offset int32  `json:"offset"`
	Length uint32 `json:"length"`
}

// AppendHistogram appends a histogram of either kind as an object.
func AppendHistogram(dst []byte, s sample.Sample) ([]byte, error) {
	var d any
	if s.Kind == sample.Histogram {
		var h histogram.Histogram
		if err := s.Histogram(&h); err != nil {
			return dst, err
		}
		d = document[uint64]{
			h.Count, Float(h.Sum), hintName(h.CounterResetHint), h.Schema, Float(h.ZeroThreshold), h.ZeroCount,
			each(h.PositiveSpans, spanOf), sample.BucketCounts(h.PositiveBuckets), each(h.NegativeSpans, spanOf), sample.BucketCounts(h.NegativeBuckets),
			each(h.CustomValues, floatOf),
		}
	} else {
		var h histogram.FloatHistogram
		if err := s.FloatHistogram(&h); err != nil {
			return dst, err
		}
		d = document[Float]{
			Float(h.Count), Float(h.Sum), hintName(h.CounterResetHint), h.Schema, Float(h.ZeroThreshold), Float(h.ZeroCount),
			each(h.PositiveSpans, spanOf), each(h.PositiveBuckets, floatOf), each(h.NegativeSpans, spanOf), each(h.NegativeBuckets, floatOf),
			each(h.CustomValues, floatOf),
		}
	}
	text, err := json.Marshal(d)
	return append(dst, text...), err
}

// ParseHistogram reads an object as a sample of the given kind, without its times. It does not validate the histogram.
func ParseHistogram(text []byte, kind sample.Kind) (s sample.Sample, err error) {
	if kind == sample.Histogram {
		d, hint, err := parse[uint64](text)
		s, _ = sample.OfHistogram(nil, 0, 0, &histogram.Histogram{
			CounterResetHint: hint, Schema: d.Schema, ZeroThreshold: d.ZeroThreshold.plain(), CustomValues: each(d.Bounds, Float.plain),
			Count: d.Count, Sum: d.Sum.plain(), ZeroCount: d.ZeroCount,
			PositiveSpans: each(d.PositiveSpans, span.plain), PositiveBuckets: sample.BucketSteps(d.Positive),
			NegativeSpans: each(d.NegativeSpans, span.plain), NegativeBuckets: sample.BucketSteps(d.Negative),
		})
		return s, err
	}
	d, hint, err := parse[Float](text)
	s, _ = sample.OfFloatHistogram(nil, 0, 0, &histogram.FloatHistogram{
		CounterResetHint: hint, Schema: d.Schema, ZeroThreshold: d.ZeroThreshold.plain(), CustomValues: each(d.Bounds, Float.plain),
		Count: d.Count.plain(), Sum: d.Sum.plain(), ZeroCount: d.ZeroCount.plain(),
		PositiveSpans: each(d.PositiveSpans, span.plain), PositiveBuckets: each(d.Positive, Float.plain),
		NegativeSpans: each(d.NegativeSpans, span.plain), NegativeBuckets: each(d.Negative, Float.plain),
	})
	return s, err
}

func parse[Count uint64 | Float](text []byte) (d document[Count], _ histogram.CounterResetHint, err error) {
	if err := json.Unmarshal(text, &d); err != nil {
		return d, 0, fmt.Errorf("invalid histogram: %w", err)
	}
	hint := slices.Index(hints, d.Reset)
	if hint < 0 {
		return d, 0, fmt.Errorf("invalid histogram: its reset is %.40q, not yes, no or gauge", d.Reset)
	}
	return d, histogram.CounterResetHint(hint), nil
}

func hintName(hint histogram.CounterResetHint) string { return hints[int(hint)%len(hints)] }

func spanOf(s histogram.Span) span   { return span(s) }
func (s span) plain() histogram.Span { return histogram.Span(s) }
func floatOf(v float64) Float        { return Float(v) }
func (f Float) plain() float64       { return float64(f) }

func each[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, v := range list {
		converted[i] = convert(v)
	}
	return converted
}
