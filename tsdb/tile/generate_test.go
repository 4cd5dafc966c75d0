package tile

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/value"

	"github.com/halitedb/halite/tsdb/sample"
)

var (
	staleMarker   = math.Float64frombits(value.StaleNaN)
	awkwardFloats = []float64{
		staleMarker, math.NaN(), math.Float64frombits(0xfff8dead0000beef), math.Copysign(0, -1), 0,
		math.Inf(1), math.Inf(-1), math.MaxFloat64, math.SmallestNonzeroFloat64, 1 << 63, -1 << 63, 0.1,
	}
	awkwardInts = []int64{math.MinInt64, math.MaxInt64, math.MaxInt64 - 1, 1<<53 + 1, -1<<53 - 1, 0}
)

// A column is what a test gives to Builder.Add.
type column struct {
	timesID uint32
	sample.Column
}

func pick[T any](rng *rand.Rand, list ...T) T { return list[rng.IntN(len(list))] }

func columnOf(timesID uint32, n int, at func(i int) sample.Sample) column {
	c := column{timesID: timesID}
	for i := range n {
		s := at(i)
		s.Time = int64(i)
		c.Append(s)
	}
	return c
}

// randomTile returns columns that often resemble their neighbours, as real ones do.
func randomTile(rng *rand.Rand, lengths ...int) []column {
	var columns []column
	timesID, n := uint32(0), pick(rng, lengths...)
	for range 1 + rng.IntN(12) {
		if rng.IntN(4) == 0 {
			timesID, n = timesID+pick[uint32](rng, 1, 2, 1<<31+5), pick(rng, lengths...)
		}
		next := randomSeries(rng)
		if peers := slices.DeleteFunc(slices.Clone(columns), func(c column) bool { return c.timesID != timesID }); len(peers) > 0 {
			last, extra := peers[len(peers)-1], 0.0
			switch peer := pick(rng, peers...); rng.IntN(5) {
			case 0:
				next = peer.At
			case 1, 2:
				next = func(i int) sample.Sample {
					extra += float64(rng.IntN(8) / 7)
					return sample.Sample{Value: last.Values[i] + extra}
				}
			}
		}
		columns = append(columns, columnOf(timesID, n, decorate(rng, n, next)))
	}
	return columns
}

// decorate sometimes adds start times, awkward values or a final stale marker.
func decorate(rng *rand.Rand, n int, next func(int) sample.Sample) func(int) sample.Sample {
	decoration, start := rng.IntN(12), pick(rng, 1_700_000_000_000, math.MinInt64, int64(-1))
	return func(i int) sample.Sample {
		s := next(i)
		switch {
		case decoration == 0:
			s.Start = start
		case decoration == 1:
			s.Start = start + int64(i/100)
		case decoration == 4:
			s.Start = int64(i - 1)
		case decoration == 2 && rng.IntN(50) == 0:
			s = sample.Sample{Value: pick(rng, awkwardFloats...)}
		case decoration == 3 && i == n-1:
			s = sample.Sample{Value: staleMarker}
		}
		return s
	}
}

func randomSeries(rng *rand.Rand) func(int) sample.Sample {
	total, constant := 0.0, pick(rng, append(awkwardFloats, 0, 0, 1, 1, 42.5)...)
	ints, floats := histogramSeries(rng, sample.Histogram, 3), histogramSeries(rng, sample.FloatHistogram, 3)
	series := []func(int) sample.Sample{
		func(int) sample.Sample { return sample.Sample{Value: constant} },
		func(int) sample.Sample { return sample.Sample{Value: pick(rng, awkwardFloats...)} },
		func(int) sample.Sample { total += float64(rng.IntN(100)); return sample.Sample{Value: total} },
		func(int) sample.Sample { total += float64(rng.IntN(1e6)) / 1e9; return sample.Sample{Value: total} },
		func(int) sample.Sample { return sample.OfInt(0, 7) },
		func(int) sample.Sample { return sample.OfInt(0, rng.Int64N(1000)) },
		func(int) sample.Sample { return sample.OfInt(0, pick(rng, awkwardInts...)) },
		func(i int) sample.Sample {
			return sample.Sample{Kind: pick(rng, sample.Bytes, sample.Bytes, sample.Histogram), Value: float64(i), Blob: []byte("trace_id=0123456789"[:rng.IntN(20)])}
		},
		ints, floats,
	}
	if rng.IntN(8) == 0 {
		return func(i int) sample.Sample { return pick(rng, series...)(i) }
	}
	return pick(rng, append(series, series[0], series[0], series[2], series[2])...)
}

// histogramSeries imitates a client that makes a few observations between
// scrapes, and now and then restarts with other settings.
func histogramSeries(rng *rand.Rand, kind sample.Kind, observations int) func(int) sample.Sample {
	counts, sum, schema, centre := map[int32]int64{}, 0.0, int32(3), 0.0
	return func(int) sample.Sample {
		h := &histogram.Histogram{CounterResetHint: histogram.NotCounterReset}
		if rng.IntN(700) == 0 {
			clear(counts)
			sum, schema, centre = 0, pick(rng, 3, 0, histogram.CustomBucketsSchema), float64(rng.IntN(2000))
			h.CounterResetHint = histogram.CounterReset
		}
		for range rng.IntN(2*observations + 1) {
			counts[int32(centre+float64(6*rng.NormFloat64()))]++
			sum += float64(rng.IntN(1e6)) / 1e9
		}
		h.Schema, h.Sum, h.ZeroThreshold = schema, sum, 0x1p-128
		next, last := int32(0), int64(0)
		for _, index := range slices.Sorted(maps.Keys(counts)) {
			if index != next || h.PositiveSpans == nil {
				h.PositiveSpans = append(h.PositiveSpans, histogram.Span{Offset: index - next})
			}
			h.PositiveSpans[len(h.PositiveSpans)-1].Length++
			h.PositiveBuckets = append(h.PositiveBuckets, counts[index]-last)
			h.Count += uint64(counts[index])
			next, last = index+1, counts[index]
		}
		switch schema {
		case 0:
			h.NegativeSpans, h.NegativeBuckets, h.ZeroCount = h.PositiveSpans, h.PositiveBuckets, h.Count
		case histogram.CustomBucketsSchema:
			h.CustomValues = []float64{0.005, 0.1, 1.0 / 3}
		}
		if kind == sample.FloatHistogram {
			s, _ := sample.OfFloatHistogram(nil, 0, 0, h.ToFloat(nil).Mul(0.5))
			return s
		}
		s, _ := sample.OfHistogram(nil, 0, 0, h)
		return s
	}
}

// typicalColumns returns columns of which four in five are constant, and the rest counters and gauges.
func typicalColumns(count, n int) []column {
	rng := rand.New(rand.NewPCG(1, 0))
	columns := make([]column, count)
	for col := range columns {
		kind, total := rng.IntN(20), float64(rng.IntN(2)*rng.IntN(1e6))
		columns[col] = columnOf(uint32(col/8), n, func(int) sample.Sample {
			switch kind {
			case 0:
				total += float64(rng.IntN(20) / 19)
			case 1, 2:
				total += float64(rng.IntN(1 << rng.IntN(12)))
			case 3:
				return sample.Sample{Value: float64(rng.IntN(1e5)) / 1e3}
			}
			return sample.Sample{Value: total}
		})
	}
	return columns
}
