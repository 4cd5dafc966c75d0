package engine_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/engine"
	"github.com/halitedb/halite/query/querytest"
	"github.com/halitedb/halite/tsdb/sample"
)

func TestMemoryLimitHoldsOnEveryPath(t *testing.T) {
	store := fleet(t, 1000, 180)
	for _, q := range []querytest.Query{
		rangeOver("load", 15*time.Second),
		rangeOver("sum by (id) (load)", 15*time.Second),
		rangeOver("topk(1000, load)", 15*time.Second),
		rangeOver("rate(load[5m] anchored)", 10*time.Minute),
		rangeOver("load[1h]", 0),
		rangeOver("max_over_time(vector(1)[1d:1s])", 0),
	} {
		result, _ := explain(t, store, q, 1<<20)
		require.ErrorAs(t, result.Err, new(*control.MemoryError), q)
	}
	result, _ := explain(t, store, rangeOver("sum(rate(load[5m]))", 15*time.Second), 1<<20)
	require.NoError(t, result.Err, "an aggregation streams")
}

func TestSubqueryWithTooManyStepsIsRefusedBeforeAnyWork(t *testing.T) {
	store := fleet(t, 1, 1)
	for _, text := range []string{"max_over_time(load[1y:1ms])", "sum(info(max_over_time(max_over_time(load[1s:1ms])[1y:1d])))"} {
		result, report := explain(t, store, rangeOver(text, 0), 0)
		require.ErrorContains(t, result.Err, "steps, over the limit of 3000000; use a longer step")
		require.Zero(t, report.Regions)
	}
}

// An endingContext ends after it has been asked for a value a number of times.
type endingContext struct {
	context.Context
	end  context.CancelFunc
	asks chan struct{}
}

func (c endingContext) Value(key any) any {
	select {
	case c.asks <- struct{}{}:
	default:
		c.end()
	}
	return c.Context.Value(key)
}

func TestCancellationAtAnyPoint(t *testing.T) {
	store, e := fleet(t, 300, 100), engine.New(engine.Options{})
	q, canceled := rangeOver("sum(rate(load[5m])) / sum(load) + topk(scalar(count(load) or vector(1)), sum(load))", time.Minute), 0
	for asks := 0; ; asks++ {
		ctx, cancel := context.WithCancel(t.Context())
		err := q.Run(endingContext{ctx, cancel, make(chan struct{}, asks)}, e, store).Err
		if cancel(); err == nil {
			break
		}
		require.ErrorContains(t, err, "canceled")
		canceled++
	}
	require.Greater(t, canceled, 3)
}

func TestTimeout(t *testing.T) {
	result := rangeOver("load", time.Minute).Run(t.Context(), engine.New(engine.Options{Timeout: time.Nanosecond}), fleet(t, 300, 100))
	require.ErrorAs(t, result.Err, new(promql.ErrQueryTimeout))
}

// Each of these queries reads little and makes tens of megabytes of it.
func TestMemoryIsRefusedBeforeItIsTaken(t *testing.T) {
	const buckets, limit = 2000, 4 << 20
	h := &histogram.FloatHistogram{
		CounterResetHint: histogram.GaugeType, Count: buckets,
		PositiveSpans: []histogram.Span{{Length: buckets}}, PositiveBuckets: slices.Repeat([]float64{1}, buckets),
	}
	wide, _ := sample.OfFloatHistogram(nil, querytest.Start, 0, h)
	store := fleet(t, 200, 1)
	require.NoError(t, store.Write(t.Context(), querytest.Write{Labels: labels.FromStrings("__name__", "wide"), Sample: wide}))

	repeated := func(operand, label string, times int) string {
		return fmt.Sprintf(`label_replace(%s, "a", %q, %q, "(.*)")`, operand, strings.Repeat("$1", times), label)
	}
	joined := func(operand string) string {
		return `label_join(` + operand + `, "a", ""` + strings.Repeat(`, "a"`, 5000) + `)`
	}
	for _, text := range []string{
		"wide * 2",
		"(wide or wide) * time()",
		"wide + wide",
		"wide @ start() + wide @ start() * time()",
		repeated(repeated(`load{id="1"}`, "__name__", 5000), "a", 5000),
		joined(repeated(`load{id="1"}`, "__name__", 5000)),
		joined(repeated("limitk(1, load)", "__name__", 5000)),
		repeated(repeated("limitk(200, load)", "__name__", 100), "a", 400),
	} {
		q := rangeOver(text, 40*time.Millisecond)
		if q.End = q.Start.Add(4 * time.Minute); strings.Contains(text, "load") {
			q.End = q.Start
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		result, _ := explain(t, store, q, limit)
		runtime.ReadMemStats(&after)
		require.ErrorAs(t, result.Err, new(*control.MemoryError), "%.60s", text)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(4*limit), "%.60s", text)
	}
}

func TestRoomThatUpstreamMakesForShortSeriesIsCounted(t *testing.T) {
	store := fleet(t, 1000, 1)
	for _, text := range []string{"clamp_max(load, time())", "abs(load smoothed)"} {
		q := rangeOver(text, time.Minute)
		q.End = q.Start.Add(5000 * q.Step)
		result, _ := explain(t, store, q, 16<<20) // a fifth of what it takes
		require.ErrorAs(t, result.Err, new(*control.MemoryError), text)
	}
}

func TestLongSeriesIsRefusedBeforeItIsDecoded(t *testing.T) {
	store := fleet(t, 1, 100_000)
	for _, text := range []string{"sum_over_time(load[1y])", "load[1y]", "rate(load[1y] anchored)"} {
		result, report := explain(t, store, querytest.Query{Text: text, End: time.UnixMilli(querytest.Start).AddDate(0, 1, 0)}, 1<<20)
		require.ErrorAs(t, result.Err, new(*control.MemoryError), text)
		require.Zero(t, report.Scan.Samples, text)
	}
}

func TestNotesCountAsMemory(t *testing.T) {
	const falling = `label_replace(load + 2, "le", "1", "", "") or label_replace(load + 1, "le", "+Inf", "", "")`
	store := fleet(t, 100, 180)
	_, plain := explain(t, store, rangeOver("count("+falling+")", 15*time.Second), 0)
	result, noted := explain(t, store, rangeOver("histogram_quantile(0.5, "+falling+")", 15*time.Second), 0)
	require.Len(t, result.Warnings, 1)
	require.Greater(t, noted.PeakBytes-plain.PeakBytes, int64(100*180*100))
}

func TestRereadingWindowsWaitsInTheLaneOfLargeQueries(t *testing.T) {
	controller, store := control.New(control.Options{Concurrency: 8}), fleet(t, 10, 6000)
	_, holder, err := controller.Start(t.Context(), control.Request{})
	require.NoError(t, err)
	defer holder.Finish(nil)
	require.NoError(t, holder.Expect(1<<40)) // the lane's only slot

	gone := errors.New("the client has gone")
	for text, want := range map[string]error{
		"max_over_time(load[1d])":                             nil,
		"max_over_time(load[1d:15s])":                         nil,
		"quantile_over_time(0.5, load[1d])":                   gone,
		"quantile_over_time(0.5, load[1d:15s])":               gone,
		"quantile_over_time(0.5, sin(vector(time()))[2d:1s])": gone,
		"quantile_over_time(scalar(vector(0.5)), load[1d])":   gone,
	} {
		ctx, cancel := context.WithCancelCause(t.Context())
		ctx, account, err := controller.Start(ctx, control.Request{})
		require.NoError(t, err)
		cancel(gone) // which the engine learns only if it has to wait
		q := rangeOver(text, 15*time.Second)
		q.End = q.Start.Add(24 * time.Hour)
		require.ErrorIs(t, q.Run(context.WithoutCancel(ctx), engine.New(engine.Options{}), store).Err, want, text)
		account.Finish(nil)
	}
}
