package engine_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/storage"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/halitedb/halite/failure"
	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/engine"
	"github.com/halitedb/halite/query/querytest"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/sample"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

func rangeOver(text string, step time.Duration) querytest.Query {
	return querytest.Query{Text: text, Start: time.UnixMilli(querytest.Start), End: time.UnixMilli(querytest.Start + querytest.Span), Step: step}
}

// explain runs a query under a memory limit, if that is not 0.
func explain(t *testing.T, store *querytest.Store, q querytest.Query, memory int64) (*promql.Result, control.Report) {
	ctx, account, err := control.New(control.Options{QueryMemory: memory}).Start(t.Context(), control.Request{Explain: true})
	require.NoError(t, err)
	defer account.Finish(nil)
	return q.Run(ctx, engine.New(engine.Options{Parser: querytest.ParserOptions()}), store), account.Report()
}

func TestPlans(t *testing.T) {
	store := loadStore(t, 1, querytest.NewData(1))
	check := func(text string, want ...string) {
		t.Helper()
		result, report := explain(t, store, rangeOver(text, time.Minute), 0)
		require.NoError(t, result.Err, text)
		require.Equal(t, want, report.Plan, text)
		require.Positive(t, report.Scan.Samples, text)
	}
	inRegions := func(text string) { t.Helper(); check(text, "in the regions: "+text) }
	inRegions(`temperature`)
	inRegions(`sum by (job) (abs(rate(requests_total[5m] offset 1m) * 8) > 1)`)
	inRegions(`topk(2, max_over_time(rate(requests_total[2m])[10m:1m]))`)
	inRegions(`sum(rate(latency[5m]))`)
	inRegions(`sum(rate({__name__=~"renamed_.*"}[1m]))`)
	inRegions(`absent(temperature)`)
	check(`histogram_quantile(0.9, sum by (le) (rate(duration_bucket[5m])))`,
		"in the regions: sum by (le) (rate(duration_bucket[5m]))", "on columns: histogram_quantile")
	check(`max(queue / on (instance) temperature)`,
		"in the regions: queue", "in the regions: temperature", "on columns: / on (instance)", "on columns: max")
	check(`limitk(1, rate(requests_total[5m]))`,
		"in the regions: rate(requests_total[5m])", "upstream engine: limitk(1, last_over_time(result_1[1ms]))")
	check(`rate(mixed[5m])`, "given up in the regions: rate(mixed[5m])", "upstream engine: rate(mixed[5m])")
}

func TestInstantLookupReadsOneSampleOfEachSeries(t *testing.T) {
	_, report := explain(t, loadStore(t, 1, querytest.NewData(1)), rangeOver("memory", 0), 0)
	require.Positive(t, report.Scan.Series)
	require.Equal(t, report.Scan.Series, report.Scan.Samples)
}

func TestInstantResultsKeepTheirOrder(t *testing.T) {
	store := fleet(t, 50, 3)
	for text, want := range map[string]string{
		`topk(3, load) * 2`:                   "49 48 47",
		`sort_desc(load < 3) or load == 7`:    "2 1 0 7",
		`bottomk(2, load) + on(id) sgn(load)`: "0 1",
		`load > 8 < 12`:                       "10 11 9",
	} {
		result, _ := explain(t, store, querytest.Query{Text: text, End: time.UnixMilli(querytest.Start)}, 0)
		var ids []string
		for _, s := range result.Value.(promql.Vector) {
			ids = append(ids, s.Metric.Get("id"))
		}
		require.Equal(t, want, strings.Join(ids, " "), text)
	}
}

// fleetWrites returns series of one metric, a sample every 15 seconds, that start at their id.
func fleetWrites(series, samples int) (writes []querytest.Write) {
	for id := range series {
		ls := labels.FromStrings("__name__", "load", "id", strconv.Itoa(id), "rack", strconv.Itoa(id%7))
		for i := range samples {
			s := sample.Sample{Time: querytest.Start + int64(i)*15_000, Value: float64(id) + float64(i*(id%5))/8}
			writes = append(writes, querytest.Write{Labels: ls, Sample: s})
		}
	}
	return writes
}

func fleet(t testing.TB, series, samples int) *querytest.Store {
	return loadStore(t, 2, [][]querytest.Write{fleetWrites(series, samples)})
}

func TestLargeQueriesAreRightAndRepeatable(t *testing.T) {
	writes := fleetWrites(5000, 12)
	for _, w := range fleetWrites(400, 12) {
		h := &histogram.FloatHistogram{Count: w.Value, Sum: 1, PositiveSpans: []histogram.Span{{Length: 1}}, PositiveBuckets: []float64{w.Value}}
		w.Sample, _ = sample.OfFloatHistogram(nil, w.Time, 0, h)
		writes = append(writes, querytest.Write{Labels: labels.NewBuilder(w.Labels).Set("__name__", "sizes").Labels(), Sample: w.Sample})
	}
	store, plain := loadStore(t, 2, [][]querytest.Write{writes}), querytest.ReferenceStorage(t, writes)
	ours, reference := engine.New(engine.Options{}), querytest.ReferenceEngine(engine.Options{})
	for _, text := range []string{
		"load", "avg by (rack) (rate(load[1m]))", "sum by (id) (load)", "topk(9, rate(load[1m]))", "sum(rate(sizes[1m]))",
		"topk by (rack) (3, -load)", "topk(2, sqrt(3 - load))", `topk(2, {id!=""})`, `topk(2, abs({id!=""}))`, `sum(rate({id!=""}[1m]))`,
	} {
		q := rangeOver(text, 2*time.Minute)
		q.Ties = strings.HasPrefix(text, "topk")
		first := q.Run(t.Context(), ours, store)
		querytest.RequireSame(t, q, q.Run(t.Context(), reference, plain), first)
		q.Ties = false
		querytest.RequireSame(t, q, first, q.Run(t.Context(), ours, store))
	}
}

func TestOptionsOfOneQuery(t *testing.T) {
	batches, startTimes := querytest.NewData(1), true
	store, plain := loadStore(t, 1, batches), querytest.ReferenceStorage(t, batches...)
	for _, text := range []string{"temperature", "rate(started_total[5m])"} {
		q := rangeOver(text, time.Minute)
		run := func(e promql.QueryEngine, source storage.Queryable, opts promql.QueryOpts) *promql.Result {
			query, err := e.NewRangeQuery(t.Context(), source, opts, q.Text, q.Start, q.End, q.Step)
			require.NoError(t, err)
			t.Cleanup(query.Close)
			return query.Exec(t.Context())
		}
		ours, opts := engine.New(engine.Options{}), promql.NewPrometheusQueryOpts(false, 20*time.Second, &startTimes)
		got := run(ours, store, opts)
		querytest.RequireSame(t, q, run(querytest.ReferenceEngine(engine.Options{}), plain, opts), got)
		require.NotEqual(t, run(ours, store, nil).String(), got.String(), "the options must matter to %s", text)
	}
}

func TestStorageErrorsAreMarked(t *testing.T) {
	store := fleet(t, 1, 1)
	require.NoError(t, store.Regions.CreateTable("gone", regions.Schema{}))
	table, err := store.Regions.Table("gone")
	require.NoError(t, err)
	require.NoError(t, store.Regions.DropTable("gone"))
	for _, disable := range []bool{false, true} {
		result := rangeOver("sum(load)", 0).Run(t.Context(), engine.New(engine.Options{DisablePushDown: disable}), engine.NewQueryable(table))
		require.ErrorIs(t, result.Err, failure.Internal)
		require.ErrorIs(t, result.Err, regions.ErrNoTable)
	}
}

func TestLookbackWidensOnlyOverThinnedData(t *testing.T) {
	store, day := fleet(t, 1, 1), 24*time.Hour
	old, recent := time.UnixMilli(querytest.Start), time.Now().Add(-time.Hour)
	require.NoError(t, store.Write(t.Context(), querytest.Write{
		Labels: fleetWrites(1, 1)[0].Labels, Sample: sample.Sample{Time: recent.UnixMilli()},
	}))
	require.NoError(t, store.Regions.AlterTable("default", func(s *regions.Schema) {
		s.Downsample = regions.Downsample{After: model.Duration(7 * day), Interval: model.Duration(time.Hour)}
	}))
	require.NoError(t, store.Write(t.Context(), fleetWrites(1, 200)...))
	require.NoError(t, store.Regions.Compact(t.Context()))

	for _, text := range []string{"load", "info(load)"} {
		result, report := explain(t, store, querytest.Query{Text: text, End: old.Add(70 * time.Minute)}, 0)
		require.Len(t, result.Value, 1, text)
		require.Equal(t, time.Hour, report.Thinned)
		result, report = explain(t, store, querytest.Query{Text: text, End: recent.Add(10 * time.Minute)}, 0)
		require.Empty(t, result.Value, text)
		require.Zero(t, report.Thinned)
	}
}

func BenchmarkQuery(b *testing.B) {
	store := fleet(b, 2000, 180)
	for _, text := range []string{`load{id="7"}`, "sum by (rack) (rate(load[5m]))", "load / load", "topk(5, load)"} {
		for _, disable := range []bool{false, true} {
			e, q := engine.New(engine.Options{DisablePushDown: disable}), rangeOver(text, 30*time.Second)
			b.Run(fmt.Sprintf("%s/upstream=%t", text, disable), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					query, err := e.NewRangeQuery(b.Context(), store, nil, q.Text, q.Start, q.End, q.Step)
					require.NoError(b, err)
					require.NoError(b, query.Exec(b.Context()).Err)
					query.Close()
				}
			})
		}
	}
}
