package rowsapi

import (
	"errors"
	"fmt"

	"github.com/prometheus/prometheus/model/histogram"

	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/tsdb/sample"
)

func hasFloatCounts(h *rowsv1.Histogram) bool {
	return h.GetFloatCount() != 0 || h.GetFloatZeroCount() != 0 || len(h.GetFloatPositiveCounts())+len(h.GetFloatNegativeCounts()) > 0
}

func hasIntCounts(h *rowsv1.Histogram) bool {
	return h.Count != 0 || h.ZeroCount != 0 || len(h.PositiveCounts)+len(h.NegativeCounts) > 0
}

func decodeHistogram(t int64, sum float64, w *rowsv1.Histogram, kind rowsv1.Kind) (s sample.Sample, err error) {
	hint := histogram.CounterResetHint(w.ResetHint)
	switch {
	case w.ResetHint > uint32(histogram.GaugeType):
		err = fmt.Errorf("reset hint %d is unknown", w.ResetHint)
	case kind == rowsv1.Kind_HISTOGRAM && !hasFloatCounts(w):
		h := &histogram.Histogram{
			CounterResetHint: hint, Schema: w.Schema, ZeroThreshold: w.ZeroThreshold, CustomValues: w.CustomBounds,
			PositiveSpans: decodeSpans(w.PositiveSpans), NegativeSpans: decodeSpans(w.NegativeSpans),
			Sum: sum, Count: w.Count, ZeroCount: w.ZeroCount,
			PositiveBuckets: sample.BucketSteps(w.PositiveCounts), NegativeBuckets: sample.BucketSteps(w.NegativeCounts),
		}
		if err = h.Validate(); err == nil {
			s, _ = sample.OfHistogram(nil, t, 0, h)
		}
	case kind == rowsv1.Kind_FLOAT_HISTOGRAM && !hasIntCounts(w):
		h := &histogram.FloatHistogram{
			CounterResetHint: hint, Schema: w.Schema, ZeroThreshold: w.ZeroThreshold, CustomValues: w.CustomBounds,
			PositiveSpans: decodeSpans(w.PositiveSpans), NegativeSpans: decodeSpans(w.NegativeSpans),
			Sum: sum, Count: w.FloatCount, ZeroCount: w.FloatZeroCount,
			PositiveBuckets: w.FloatPositiveCounts, NegativeBuckets: w.FloatNegativeCounts,
		}
		if err = h.Validate(); err == nil {
			s, _ = sample.OfFloatHistogram(nil, t, 0, h)
		}
	default:
		err = errors.New("a HISTOGRAM has only integer counts, and a FLOAT_HISTOGRAM only float ones")
	}
	return s, err
}

func encodeHistogram(s sample.Sample) (*rowsv1.Histogram, error) {
	if s.Kind == sample.Histogram {
		var h histogram.Histogram
		err := s.Histogram(&h)
		return &rowsv1.Histogram{
			ResetHint: uint32(h.CounterResetHint), Schema: h.Schema, ZeroThreshold: h.ZeroThreshold, CustomBounds: h.CustomValues,
			PositiveSpans: encodeSpans(h.PositiveSpans), NegativeSpans: encodeSpans(h.NegativeSpans),
			Count: h.Count, ZeroCount: h.ZeroCount,
			PositiveCounts: sample.BucketCounts(h.PositiveBuckets), NegativeCounts: sample.BucketCounts(h.NegativeBuckets),
		}, err
	}
	var h histogram.FloatHistogram
	err := s.FloatHistogram(&h)
	return &rowsv1.Histogram{
		ResetHint: uint32(h.CounterResetHint), Schema: h.Schema, ZeroThreshold: h.ZeroThreshold, CustomBounds: h.CustomValues,
		PositiveSpans: encodeSpans(h.PositiveSpans), NegativeSpans: encodeSpans(h.NegativeSpans),
		FloatCount: h.Count, FloatZeroCount: h.ZeroCount,
		FloatPositiveCounts: h.PositiveBuckets, FloatNegativeCounts: h.NegativeBuckets,
	}, err
}

func decodeSpans(wire []*rowsv1.Histogram_Span) (spans []histogram.Span) {
	for _, s := range wire {
		spans = append(spans, histogram.Span{Offset: s.GetOffset(), Length: s.GetLength()})
	}
	return spans
}

func encodeSpans(spans []histogram.Span) (wire []*rowsv1.Histogram_Span) {
	for _, s := range spans {
		wire = append(wire, &rowsv1.Histogram_Span{Offset: s.Offset, Length: s.Length})
	}
	return wire
}
