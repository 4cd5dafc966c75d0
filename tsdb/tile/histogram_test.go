package tile

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/tsdb/chunkenc"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/tsdb/codec"
	"github.com/halitedb/halite/tsdb/sample"
)

// chunkBytes returns the size of a column in Prometheus' chunks of 120 samples.
func chunkBytes(t *testing.T, c *sample.Column) (size int) {
	t.Helper()
	for from := 0; from < c.Len(); from += 120 {
		var chunk chunkenc.Chunk = chunkenc.NewHistogramChunk()
		appender, err := chunk.Appender()
		require.NoError(t, err)
		for i := from; i < min(from+120, c.Len()); i++ {
			h := new(histogram.Histogram)
			require.NoError(t, c.At(i).Histogram(h))
			next, recoded, nextAppender, err := appender.AppendHistogram(nil, 0, c.Times[i], h, false)
			require.NoError(t, err)
			if appender = nextAppender; next != nil {
				if !recoded {
					size += len(chunk.Bytes())
				}
				chunk = next
			}
		}
		size += len(chunk.Bytes())
	}
	return size
}

func TestHistogramsAreSmallerThanPrometheusChunks(t *testing.T) {
	for _, observations := range []int{1, 10, 100} {
		t.Run(fmt.Sprint(observations, " observations a scrape"), func(t *testing.T) {
			c := columnOf(0, 2880, histogramSeries(rand.New(rand.NewPCG(1, 0)), sample.Histogram, observations))
			tile := build(new(Builder), []column{c})
			ours, theirs := len(tile)+len(codec.AppendTimes(nil, c.Times)), chunkBytes(t, &c.Column)
			t.Logf("%d bytes, Prometheus %d", ours, theirs)
			require.Less(t, ours, theirs/2)
			requireTile(t, new(Reader), tile, []column{c})
		})
	}
}

func TestHistogramsWithNoBucketInCommon(t *testing.T) {
	const n, width = 2000, 20
	c := columnOf(0, n, func(i int) sample.Sample {
		s, _ := sample.OfHistogram(nil, 0, 0, &histogram.Histogram{
			PositiveSpans: []histogram.Span{{Offset: int32(i * width), Length: width}}, PositiveBuckets: slices.Repeat([]int64{1}, width),
		})
		return s
	})
	var b Builder
	var r Reader
	requireTile(t, &r, build(&b, []column{c}), []column{c})
	requireColumn(t, &r, 0, &c, 777, 1234, new(sample.Column), new(sample.Column))
	require.Less(t, cap(b.mixed.histograms.table), n*width, "the table must not grow with the square of n")
}

func TestOddHistogramsSurvive(t *testing.T) {
	for name, h := range map[string]*histogram.Histogram{
		"empty":            {},
		"stale":            {Sum: staleMarker},
		"huge counts":      {Count: math.MaxUint64, ZeroCount: 1 << 63, PositiveSpans: []histogram.Span{{Length: 2}}, PositiveBuckets: []int64{math.MaxInt64, math.MaxInt64}},
		"empty spans":      {NegativeSpans: []histogram.Span{{Offset: -3}, {Length: 1}, {Length: 1}, {Offset: 9}}, NegativeBuckets: []int64{1, 2}},
		"too few buckets":  {PositiveSpans: []histogram.Span{{Length: math.MaxUint32}}, PositiveBuckets: []int64{1}},
		"overlapping":      {PositiveSpans: []histogram.Span{{Length: 1}, {Offset: -1, Length: 1}}, PositiveBuckets: []int64{1, 2}},
		"index overflows":  {PositiveSpans: []histogram.Span{{Offset: math.MaxInt32, Length: 2}}, PositiveBuckets: []int64{1, 2}},
		"awkward settings": {CounterResetHint: histogram.GaugeType, Schema: math.MinInt32, ZeroThreshold: math.NaN(), CustomValues: awkwardFloats},
	} {
		t.Run(name, func(t *testing.T) {
			usual := histogramSeries(rand.New(rand.NewPCG(1, 0)), sample.Histogram, 3)
			columns := []column{columnOf(0, 9, func(i int) sample.Sample {
				if i%3 != 1 {
					return usual(i)
				}
				s, _ := sample.OfHistogram(nil, 0, 0, h)
				return s
			})}
			requireTile(t, new(Reader), build(new(Builder), columns), columns)
		})
	}
}
