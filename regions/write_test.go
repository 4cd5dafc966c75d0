package regions_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/value"
	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

var stale = math.Float64frombits(value.StaleNaN)

func TestConflictRule(t *testing.T) {
	for name, c := range map[string]struct{ first, second, want sample.Sample }{
		"the last write wins":         {at(noon, 1), at(noon, 2), at(noon, 2)},
		"a float replaces an integer": {sample.OfInt(noon, 1), at(noon, 2.5), at(noon, 2.5)},
		"a marker spares a number":    {at(noon, 2), at(noon, stale), at(noon, 2)},
		"a number replaces a marker":  {at(noon, stale), at(noon, 2), at(noon, 2)},
	} {
		for _, flushBetween := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", flushBetween), func(t *testing.T) {
				s := openManual(t, regions.Options{})
				s.write(contents{"m": {c.first}})
				if flushBetween {
					s.flush()
				}
				s.write(contents{"m": {c.second}})
				s.inEveryState(func() { requireSame(t, contents{"m": {c.want}}, s.read("m")) })
			})
		}
	}
}

func TestEveryBitSurvives(t *testing.T) {
	s := openManual(t, regions.Options{})
	want := contents{"m": {
		at(math.MinInt64, 1), at(-1, stale), at(0, math.Float64frombits(0x7ff8000000000001)), at(1, math.Copysign(0, -1)),
		at(2, math.Inf(1)), at(3, math.Inf(-1)), sample.OfInt(4, 9007199254740993),
		{Time: 5, Start: math.MinInt64, Value: 0.1},
	}}
	s.write(want)
	s.inEveryState(func() { requireSame(t, want, s.read("m")) })
}

func TestTimeLimits(t *testing.T) {
	s := openManual(t, regions.Options{Retention: 24 * time.Hour})
	written, err := s.tryWrite(contents{"m": {at(noon-10_000, 1), at(noon-day-1, 2), at(noon, 3)}})
	require.NoError(t, err)
	require.Equal(t, []int{2, 1}, []int{written.Samples, written.Refused})
	require.ErrorContains(t, written.Cause, "the oldest accepted time is 2024-10-03T12:00:00Z")

	written, err = s.tryWrite(contents{"m": {at(noon+365*day, 4)}})
	require.NoError(t, err)
	require.ErrorContains(t, written.Cause, "the latest accepted time is 2024-10-04T13:00:00Z")
	s.write(contents{"m": {at(noon-day, 5)}})
	s.inEveryState(func() { requireSame(t, contents{"m": {at(noon-day, 5), at(noon-10_000, 1), at(noon, 3)}}, s.read("m")) })
}

// faultyLabels refuses its second series.
type faultyLabels struct{ parsed int }

func (f *faultyLabels) AppendSet(dst []byte, series int) (labelset.Set, error) {
	f.parsed++
	if series == 1 {
		return nil, errors.New("bad labels")
	}
	return append(dst, setOf("m")...), nil
}

func TestLabelsAreParsedOnlyOnAMiss(t *testing.T) {
	s := openManual(t, regions.Options{})
	source := new(faultyLabels)
	b := &regions.Batch{Labels: source}
	for i := range int32(3) {
		b.Samples.AppendFloat(noon+int64(i), 1)
		b.Series = append(b.Series, regions.Series{Key: xxh3.Uint128{Lo: uint64(i)}, From: i, To: i + 1})
	}
	for _, parsed := range []int{3, 4} {
		written, err := s.table().Write(t.Context(), b)
		require.NoError(t, err)
		require.Equal(t, regions.Written{Samples: 2, Refused: 1, Cause: errors.New("bad labels")}, written)
		require.Equal(t, parsed, source.parsed)
	}
	requireSame(t, contents{"m": {at(noon, 1), at(noon+2, 1)}}, s.read("m"))
}

// manySeries returns series of one metric with ten noisy samples each.
func manySeries(metric string, from, to int, start int64) contents {
	c, rng := contents{}, rand.New(rand.NewPCG(uint64(from), uint64(start)))
	for i := from; i < to; i++ {
		c[fmt.Sprintf(`%s{n="%d"}`, metric, i)] = every(minute, start+int64(i%7), start+10*minute, func(int) float64 { return rng.Float64() })
	}
	return c
}

func join(parts ...contents) contents {
	all := contents{}
	for _, part := range parts {
		for series, samples := range part {
			all[series] = append(all[series], samples...)
		}
	}
	return all
}

func TestOneMetricSpreadsEvenly(t *testing.T) {
	s := openManual(t, regions.Options{})
	b := new(regions.Batch)
	for i := range 100_000 {
		b.Add(sample.Samples, labelset.AppendLabel(labelset.AppendLabel(nil, "__name__", "m"), "n", fmt.Sprint(i)), at(noon, 1))
	}
	_, err := s.table().Write(t.Context(), b)
	require.NoError(t, err)
	requireSame(t, contents{`m{n="99999"}`: {at(noon, 1)}}, s.read(`m{n="99999"}`))
	for _, r := range s.table().Regions() {
		require.InEpsilon(t, 25_000, r.Series, 0.03)
	}
}

func TestRowsOfManyPagesAndTiles(t *testing.T) {
	s := openManual(t, regions.Options{PreSplit: 1})
	parts := []contents{manySeries("m", 0, 2500, noon-40*day), manySeries("m", 1000, 1100, noon-39*day), manySeries("m", 700, 3300, noon-hour)}
	s.write(join(parts[:2]...))
	s.flush()
	s.write(parts[2])
	want := join(parts...)
	s.inEveryState(func() {
		requireSame(t, want, s.read("m"))
		for _, n := range []int{0, 1023, 1024, 1050, 2499, 3299} {
			series := fmt.Sprintf(`m{n="%d"}`, n)
			requireSame(t, contents{series: want[series]}, s.read(series))
		}
	})
	_, _, stats, err := scan(t, s.table(), tsdb.Request{Matchers: matchersOf(`m{n="3000"}`), Range: sample.Range{Min: noon - day, Max: noon}})
	require.NoError(t, err)
	require.Equal(t, []int64{1, 1, 1}, []int64{stats.RunsRead, stats.RunsSkipped, stats.TilesRead})
}

func TestOneVeryDenseSeries(t *testing.T) {
	s := openManual(t, regions.Options{})
	samples := every(1, noon-150_000, noon, rising)
	s.write(contents{"m": samples})
	s.inEveryState(func() {
		requireSame(t, contents{"m": samples}, s.read("m"))
		requireSame(t, contents{"m": samples[65_000:66_001]}, s.readRange("m", sample.Range{Min: samples[65_000].Time, Max: samples[66_000].Time}))
	})
}

func TestMetricsWithTheSameHash(t *testing.T) {
	names := map[rowkey.Metric]string{}
	var a, b string
	for i := 0; a == ""; i++ {
		b = fmt.Sprint("m", i)
		a, names[rowkey.MetricOf(b)] = names[rowkey.MetricOf(b)], b
	}
	s := openManual(t, regions.Options{})
	first, second := manySeries(a, 0, 20, noon-hour), manySeries(b, 10, 30, noon-2*hour)
	s.write(join(first, second))
	s.inEveryState(func() {
		requireSame(t, first, s.read(a))
		requireSame(t, second, s.read(b))
	})
}

func TestLatestStopsAtTheNewestRun(t *testing.T) {
	s := openManual(t, regions.Options{PreSplit: 1})
	for i := range int64(5) {
		s.write(contents{"m": {at(noon+i, 1)}})
		s.flush()
	}
	got, _, stats, err := scan(t, s.table(), tsdb.Request{Matchers: matchersOf("m"), Range: sample.AllTime(), Latest: true})
	require.NoError(t, err)
	requireSame(t, contents{"m": {at(noon+4, 1)}}, got)
	require.EqualValues(t, 1, stats.RowSeeks)
}

func TestOldestChangeSince(t *testing.T) {
	const writes, interval = 12_000, 500
	s := openManual(t, regions.Options{})
	table, rng := s.table(), rand.New(rand.NewPCG(1, 2))
	var times []int64
	for i := range int64(writes) {
		require.EqualValues(t, i, table.Version())
		times = append(times, noon-day+(i-int64(rng.IntN(500)/499*300))*interval)
		s.write(contents{"m": {at(times[i], 1)}})
	}
	require.EqualValues(t, math.MaxInt64, table.OldestChangeSince(writes))
	oldest := int64(math.MaxInt64)
	for version := writes - 1; version >= 0; version-- {
		oldest = min(oldest, times[version])
		got := table.OldestChangeSince(uint64(version))
		require.LessOrEqual(t, got, oldest)
		require.Greater(t, got, oldest-5000, "what is older stays cached")
	}
	s.delete("m", sample.Range{Min: 7, Max: 8})
	require.EqualValues(t, 7, table.OldestChangeSince(writes))
}
