package compute

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/cluster/relay/relaytest"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

const (
	epoch   = 1_700_006_400_000
	metrics = 12
)

type testSeries struct {
	labels labels.Labels
	points plainSeries
}

func oneOf[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

// randomSeries returns metrics of every mix of kinds and of times, with each one's series in order.
func randomSeries(rng *rand.Rand) (all []testSeries) {
	for m := range metrics {
		floatShare, isAligned := []float64{0, 1, 0.05}[m%3], m%2 == 0
		for host := range 1 + rng.IntN(9) {
			s := testSeries{labels: labels.FromStrings("__name__", fmt.Sprint("m", m), "host", fmt.Sprint(host), "zone", fmt.Sprint(rng.IntN(2)))}
			t, end, total := int64(epoch-hour), int64(epoch+2*hour), int64(0)
			if rng.IntN(3) == 0 {
				t += rng.Int64N(100) * minute
				end = t + rng.Int64N(100)*minute
			}
			for gap := oneOf[int64](rng, 2*minute, 2*minute, 40*minute); t <= end; t += 2 * minute {
				if !isAligned {
					t += oneOf(rng, 300-2*minute, rng.Int64N(gap), rng.Int64N(gap))
				}
				if total += rng.Int64N(20); rng.IntN(8) == 0 {
					total = rng.Int64N(100) - 50
				}
				switch {
				case m >= metrics/2 && rng.IntN(40) == 0:
					s.points = append(s.points, float(t, math.Float64frombits(value.StaleNaN)))
				case rng.Float64() < floatShare:
					s.points = append(s.points, float(t, float64(total)+0.25))
				default:
					s.points = append(s.points, sample.OfInt(t, total))
				}
			}
			all = append(all, s)
		}
	}
	return all
}

func randomQuery(rng *rand.Rand) *Query {
	q := &Query{Aggregator: oneOf(rng, oneOf(rng, Aggregators()...), oneOf[Aggregator](rng, "sum", "avg", "count", "mimmin", "max", None))}
	q.Matchers = tsdb.Matchers{labels.MustNewMatcher(labels.MatchEqual, "__name__", fmt.Sprint("m", rng.IntN(metrics)))}
	q.GroupBy, q.Seconds = oneOf(rng, nil, nil, []string{"zone"}, []string{"host", "zone"}), rng.IntN(2) == 0
	q.Range.Min = epoch + oneOf(rng, 0, rng.Int64N(2*hour)-hour/2, rng.Int64N(60)*minute)
	q.Range.Max = q.Range.Min + oneOf(rng, 0, hour-1, rng.Int64N(2*hour), rng.Int64N(60)*minute)
	if rng.IntN(3) > 0 {
		spelled := oneOf(rng, "20s", "2m", "7m", "10m", "1h", "0all") + "-" +
			string(oneOf(rng, "avg", "sum", oneOf(rng, Aggregators()...))) + oneOf(rng, "", "", "", "-zero", "-nan")
		if q.Downsampler, _ = ParseDownsampler(spelled); q.Downsampler != nil && q.Downsampler.Aggregator == "mult" {
			q.Downsampler.Aggregator = "max" // its products overflow
		}
	}
	if rng.IntN(3) == 0 {
		q.Rate = &Rate{Counter: rng.IntN(2) == 0, CounterMax: 1000, ResetValue: oneOf[int64](rng, 0, 5), DropResets: rng.IntN(3) == 0}
	}
	return q
}

func write(t testing.TB, table *regions.Table, all []testSeries, part func(plainSeries) plainSeries) {
	var batch regions.Batch
	for _, s := range all {
		batch.Add(sample.Samples, labelset.FromLabels(s.labels), part(s.points)...)
	}
	written, err := table.Write(t.Context(), &batch)
	require.NoError(t, err)
	require.NoError(t, written.Cause)
}

func openTable(t testing.TB) (*regions.Store, *regions.Table) {
	store, err := regions.Open(regions.Options{Dir: "db", FS: vfs.NewMem(), Manual: true})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	table, err := store.Table(regions.DefaultTable)
	require.NoError(t, err)
	return store, table
}

func lastOfEachSecond(points plainSeries) (kept plainSeries) {
	for i, s := range points {
		if i+1 == len(points) || points[i+1].Time/1000 != s.Time/1000 {
			kept = append(kept, s)
		}
	}
	return kept
}

func requireLikeReference(t *testing.T, table *regions.Table, all []testSeries, q *Query) (points int) {
	groups := map[string][]plainSeries{}
	for _, s := range all {
		if points := plainPoints(q, s.points); s.labels.Get("__name__") == q.Matchers[0].Value && len(points) > 0 {
			key := q.KeyOf(labelset.FromLabels(s.labels))
			groups[key] = append(groups[key], points)
		}
	}
	results, err := q.Run(t.Context(), table)
	require.NoError(t, err)
	context := fmt.Sprintf("%+v %+v %+v", q, q.Downsampler, q.Rate)
	require.Len(t, results, len(groups), context)
	for _, r := range results {
		want, got := plainGroup(q, groups[r.Key]), plainSeries(nil)
		for i := range r.Points.Len() {
			got = append(got, r.Points.At(i))
		}
		if q.Seconds {
			want, got = lastOfEachSecond(want), lastOfEachSecond(got)
		}
		require.Len(t, got, len(want), context)
		for i, w := range want {
			g := got[i]
			isClose := math.Abs(g.Value-w.Value) <= 1e-9*max(1, math.Abs(w.Value)) || math.IsNaN(g.Value) && math.IsNaN(w.Value)
			// A lone series keeps its integers, even next to a float.
			isSameKind := g.Kind == w.Kind && (g.Kind != sample.Int || g.Int == w.Int) || len(groups[r.Key]) == 1 && g.Kind == sample.Int
			if g.Time != w.Time || !isClose || !isSameKind {
				t.Fatalf("%s: point %d is %+v, want %+v", context, i, g, w)
			}
		}
		points += len(want)
	}
	return points
}

func TestQueriesAgreeWithThePlainEvaluation(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			all := randomSeries(rng)
			store, table := openTable(t)
			write(t, table, all, func(p plainSeries) plainSeries { return p[:len(p)/2] })
			require.NoError(t, store.Flush(t.Context()))
			write(t, table, all, func(p plainSeries) plainSeries { return p[len(p)/2:] })
			points := 0
			for range 400 {
				points += requireLikeReference(t, table, all, randomQuery(rng))
			}
			require.Greater(t, points, 5000)
		})
	}
}

func TestQueriesAgreeAcrossServers(t *testing.T) {
	rng := rand.New(rand.NewPCG(9, 0))
	all, cluster := randomSeries(rng), relaytest.New(t, 3)
	write(t, cluster.Servers[0].Table(), all, slices.Clone)
	for range 250 {
		requireLikeReference(t, oneOf(rng, cluster.Servers...).Table(), all, randomQuery(rng))
	}
}

func TestManySeriesOnManyWorkers(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var all []testSeries
	for host := range 600 {
		s := testSeries{labels: labels.FromStrings("__name__", "m", "host", fmt.Sprintf("%03d", host), "zone", fmt.Sprint(host%2))}
		for i := range int64(60) {
			s.points = append(s.points, sample.OfInt(epoch+i*minute+int64(host%2)*second, rng.Int64N(1000)))
		}
		all = append(all, s)
	}
	_, table := openTable(t)
	write(t, table, all, slices.Clone)
	for _, aggregator := range []Aggregator{"avg", "p95", "first"} {
		for _, downsampler := range []*Downsampler{nil, {Interval{5, "m"}, false, "max", FillNone}} {
			q := &Query{Range: sample.Range{Min: epoch, Max: epoch + hour}, Aggregator: aggregator, Downsampler: downsampler}
			q.Matchers = tsdb.Matchers{labels.MustNewMatcher(labels.MatchEqual, "__name__", "m")}
			require.NotZero(t, requireLikeReference(t, table, all, q))
		}
	}
}

func TestRatesOfTheLargestIntegers(t *testing.T) {
	var c sample.Column
	for i, v := range []int64{math.MinInt64, math.MaxInt64 - 1, math.MaxInt64, 3} {
		c.Append(sample.OfInt(int64(i)*second, v))
	}
	require.Equal(t, []float64{1 << 64, 1, 3}, (&Rate{Counter: true, CounterMax: math.MaxInt64}).apply(new(sample.Column), &c).Values)
}

func TestCalendarBuckets(t *testing.T) {
	check := func(interval, zoneName, first string, want ...string) {
		t.Helper()
		zone, err := time.LoadLocation(zoneName)
		require.NoError(t, err)
		at, err := time.ParseInLocation(time.DateTime, first, zone)
		require.NoError(t, err)
		c := calendar{zone: zone}
		c.Interval, err = ParseInterval(interval)
		require.NoError(t, err)
		b := c.from(c.origin(at.UnixMilli()), sample.Range{Min: at.UnixMilli(), Max: at.UnixMilli() + 4*c.Millis()})
		for i, start := range b.appendStarts(nil, b.indexOf(at.UnixMilli()), len(want)) {
			require.Equal(t, want[i], time.UnixMilli(start).In(zone).Format("2006-01-02 15:04 -07"), interval)
		}
	}
	check("1d", "America/New_York", "2023-11-05 12:00:00", "2023-11-05 00:00 -04", "2023-11-06 00:00 -05")
	check("6h", "America/New_York", "2023-03-12 01:00:00", "2023-03-12 00:00 -05", "2023-03-12 06:00 -04", "2023-03-12 12:00 -04")
	check("1h", "America/New_York", "2023-11-05 00:30:00", "2023-11-05 00:00 -04", "2023-11-05 01:00 -04", "2023-11-05 01:00 -05")
	check("1d", "America/Sao_Paulo", "2017-10-14 12:00:00", "2017-10-14 00:00 -03", "2017-10-15 01:00 -02", "2017-10-16 00:00 -02")
	check("1h", "Asia/Kolkata", "2023-11-15 10:20:00", "2023-11-15 10:00 +05", "2023-11-15 11:00 +05")
	check("1w", "UTC", "2023-11-15 10:00:00", "2023-11-12 00:00 +00", "2023-11-19 00:00 +00")
	check("1n", "UTC", "2024-01-31 10:00:00", "2024-01-01 00:00 +00", "2024-02-01 00:00 +00", "2024-03-01 00:00 +00")
	check("3n", "UTC", "2023-11-15 10:00:00", "2023-10-01 00:00 +00", "2024-01-01 00:00 +00")
	check("1y", "Europe/Berlin", "2023-11-15 10:00:00", "2023-01-01 00:00 +01", "2024-01-01 00:00 +01")
	check("10d", "UTC", "2023-02-02 10:00:00", "2023-01-31 00:00 +00", "2023-02-10 00:00 +00")
	check("5h", "UTC", "2023-11-02 00:30:00", "2023-11-01 20:00 +00", "2023-11-02 01:00 +00")
	check("7m", "UTC", "2023-11-15 01:00:00", "2023-11-15 00:56 +00", "2023-11-15 01:03 +00")
}
