package sample

import (
	"math"
	"testing"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/stretchr/testify/require"
)

func exampleHistograms() []*histogram.Histogram {
	return []*histogram.Histogram{
		{
			CounterResetHint: histogram.GaugeType, Schema: -2, ZeroThreshold: 0x1p-128,
			ZeroCount: 3, Count: math.MaxUint64, Sum: -18.4,
			PositiveSpans: []histogram.Span{{Offset: -7, Length: 2}, {Offset: 1, Length: 1}}, PositiveBuckets: []int64{5, -4, 1 << 60},
			NegativeSpans: []histogram.Span{{Offset: math.MinInt32, Length: 1}}, NegativeBuckets: []int64{9},
		},
		{
			Schema: histogram.CustomBucketsSchema, Count: 4, Sum: 2, CustomValues: []float64{0.1, 2.5},
			PositiveSpans: []histogram.Span{{Length: 2}}, PositiveBuckets: []int64{1, 2},
		},
		{},
	}
}

func TestHistogramRoundTrip(t *testing.T) {
	for _, want := range exampleHistograms() {
		s, buf := OfHistogram([]byte("kept"), 7, 5, want)
		require.Equal(t, "kept"+string(s.Blob), string(buf))
		var got histogram.Histogram
		require.NoError(t, s.Histogram(&got))
		require.Equal(t, want, &got)

		f, _ := OfFloatHistogram(nil, 7, 5, want.ToFloat(nil))
		require.Error(t, f.Histogram(&got))
		for _, s := range []Sample{s, f} {
			var got histogram.FloatHistogram
			require.NoError(t, s.FloatHistogram(&got))
			again, _ := OfFloatHistogram(nil, 7, 5, &got)
			require.True(t, f.Equal(again))
			require.True(t, want.ToFloat(nil).Equals(&got))
		}
	}
}

func TestHistogramReuseLeavesNothingBehind(t *testing.T) {
	var got histogram.Histogram
	for _, want := range exampleHistograms() {
		s, _ := OfHistogram(nil, 0, 0, want)
		require.NoError(t, s.Histogram(&got))
		require.True(t, want.Equals(&got))
		require.Equal(t, want.CustomValues, got.CustomValues)
	}
}

func TestTruncatedHistogramIsAnError(t *testing.T) {
	s, blob := OfHistogram(nil, 0, 0, exampleHistograms()[0])
	for n := range blob {
		s.Blob = blob[:n]
		require.Error(t, s.Histogram(new(histogram.Histogram)))
		require.Error(t, s.FloatHistogram(new(histogram.FloatHistogram)))
	}
}

func FuzzHistogramBlobsAreCanonical(f *testing.F) {
	for _, h := range exampleHistograms() {
		s, _ := OfHistogram(nil, 0, 0, h)
		f.Add(s.Blob)
	}
	f.Add([]byte{0, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0})                      // a padded schema
	f.Add([]byte{0, 0x80, 0x80, 0x80, 0x80, 0x20, 0, 0, 0, 0, 0, 0, 0, 0}) // a schema of 2^32
	f.Fuzz(func(t *testing.T, blob []byte) {
		if h := new(histogram.Histogram); (Sample{Kind: Histogram, Blob: blob}).Histogram(h) == nil {
			s, _ := OfHistogram(nil, 0, 0, h)
			require.Equal(t, blob, s.Blob)
		}
		if h := new(histogram.FloatHistogram); (Sample{Kind: FloatHistogram, Blob: blob}).FloatHistogram(h) == nil {
			s, _ := OfFloatHistogram(nil, 0, 0, h)
			require.Equal(t, blob, s.Blob)
		}
	})
}
