package regions_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/sample"
)

func TestDownsampling(t *testing.T) {
	const interval, scrape, start = 5 * minute, 15_000, noon - 3*day
	rng := rand.New(rand.NewPCG(1, 2))
	sawtooth := func(period int, scale float64) []sample.Sample {
		return every(scrape, start, start+day, func(i int) float64 { return scale * float64(i%period) })
	}
	raw := contents{
		"gauge":               every(scrape, start, start+day, func(int) float64 { return rng.NormFloat64() }),
		"requests_total":      sawtooth(333, 1),
		`h_bucket{le="1"}`:    sawtooth(777, 0), // never falls, but its histogram is reset
		`h_bucket{le="+Inf"}`: sawtooth(777, 2),
		"recent":              every(scrape, noon-hour, noon, rising),
	}
	raw["gauge"][107].Value = stale
	for _, s := range sawtooth(555, 1) {
		h, _ := sample.OfFloatHistogram(nil, s.Time, 0, &histogram.FloatHistogram{Count: s.Value, ZeroCount: s.Value, Sum: 1})
		raw["native"] = append(raw["native"], h)
	}
	s := openManual(t, regions.Options{})
	s.write(raw)
	s.compact()
	requireSame(t, raw, s.read(everything))
	require.Zero(t, s.table().Lookback())

	s.alter(func(schema *regions.Schema) {
		schema.Downsample = regions.Downsample{After: model.Duration(24 * time.Hour), Interval: model.Duration(5 * time.Minute)}
	})
	s.pass(2 * hour)
	thin := s.read(everything)
	require.Greater(t, s.table().Lookback(), 5*time.Minute)
	require.Len(t, thin["recent"], len(raw["recent"]))

	for series, samples := range thin {
		all := raw[series]
		for _, kept := range samples {
			require.True(t, kept.Equal(all[(kept.Time-all[0].Time)/scrape]), "%s keeps only real samples", series)
		}
		require.True(t, series == "recent" || len(samples) < len(all)/6, "%s keeps %d", series, len(samples))
	}
	require.True(t, slices.ContainsFunc(thin["gauge"], sample.Sample.IsStale))
	require.Equal(t, timesOf(thin[`h_bucket{le="+Inf"}`]), timesOf(thin[`h_bucket{le="1"}`]))
	require.Subset(t, timesOf(thin["native"]), []int64{start + 554*scrape, start + 555*scrape})
	require.InDelta(t, increase(raw["requests_total"]), increase(thin["requests_total"]), 0)
	for from := start; from < start+day; from += interval {
		want, got := valuesIn(raw["gauge"], from, from+interval), valuesIn(thin["gauge"], from, from+interval)
		require.Equal(t, []float64{slices.Min(want), slices.Max(want), want[len(want)-1]}, []float64{slices.Min(got), slices.Max(got), got[len(got)-1]})
	}

	compacted := s.Status().CompactedBytes
	s.pass(2 * hour)
	require.Equal(t, compacted, s.Status().CompactedBytes, "thinned runs are left alone")
}

func timesOf(samples []sample.Sample) (times []int64) {
	for _, s := range samples {
		times = append(times, s.Time)
	}
	return times
}

func valuesIn(samples []sample.Sample, from, to int64) (values []float64) {
	for _, s := range samples {
		if from <= s.Time && s.Time < to && !s.IsStale() {
			values = append(values, s.Value)
		}
	}
	return values
}

func increase(samples []sample.Sample) (sum float64) {
	for i := 1; i < len(samples); i++ {
		if sum += samples[i].Value; samples[i].Value >= samples[i-1].Value {
			sum -= samples[i-1].Value
		}
	}
	return sum
}

func TestDownsamplingReachesDaysThatWereMergedRaw(t *testing.T) {
	s := openManual(t, regions.Options{PreSplit: 1})
	s.alter(func(schema *regions.Schema) {
		schema.Downsample = regions.Downsample{After: model.Duration(7 * 24 * time.Hour), Interval: model.Duration(12 * time.Hour)}
	})
	for range 32 {
		s.write(contents{"m_total": every(hour, s.now.Load()-12*hour, s.now.Load(), rising)})
		s.pass(day)
	}
	s.pass(10 * day)
	require.Len(t, s.read("m_total")["m_total"], 32*2)
}
