package querytest

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/promql/promqltest"
	"github.com/prometheus/prometheus/storage"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/query/engine"
	"github.com/halitedb/halite/tsdb/sample"
)

// ParserOptions returns the options that generated queries need.
func ParserOptions() parser.Options { return promqltest.TestParserOpts }

// ReferenceEngine returns Prometheus' engine, set up as opts asks.
func ReferenceEngine(opts engine.Options) promql.QueryEngine {
	return promql.NewEngine(promql.EngineOpts{
		Parser:                   parser.NewParser(opts.Parser),
		MaxSamples:               math.MaxInt32,
		Timeout:                  time.Hour,
		LookbackDelta:            opts.LookbackDelta,
		NoStepSubqueryIntervalFn: func(int64) int64 { return time.Minute.Milliseconds() },
		EnableAtModifier:         true,
		EnableNegativeOffset:     true,
		EnableDelayedNameRemoval: opts.DelayedNameRemoval,
		UseStartTimestamps:       opts.UseStartTimestamps,
	})
}

// ReferenceStorage returns Prometheus' storage with the outcome of the writes. It closes with the test.
func ReferenceStorage(t testing.TB, batches ...[]Write) storage.Queryable {
	type cell struct {
		series string
		time   int64
	}
	outcome := map[cell]Write{}
	for _, w := range slices.Concat(batches...) {
		at := cell{string(w.Labels.Bytes(nil)), w.Time}
		if old, ok := outcome[at]; !ok || w.Replaces(old.Sample) {
			outcome[at] = w
		}
	}
	db := promqltest.NewBuiltinTestStorage(t)
	app, now := db.AppenderV2(t.Context()), int64(0)
	for _, w := range slices.SortedFunc(maps.Values(outcome), func(a, b Write) int {
		if a.Time != b.Time {
			return int(a.Time - b.Time)
		}
		return labels.Compare(a.Labels, b.Labels)
	}) {
		if w.Time != now { // within one commit, the storage may reorder a series' floats and histograms
			require.NoError(t, app.Commit())
			app, now = db.AppenderV2(t.Context()), w.Time
		}
		var h *histogram.Histogram
		var fh *histogram.FloatHistogram
		switch w.Kind {
		case sample.Histogram:
			h = new(histogram.Histogram)
			require.NoError(t, w.Histogram(h))
		case sample.FloatHistogram:
			fh = new(histogram.FloatHistogram)
			require.NoError(t, w.FloatHistogram(fh))
		}
		_, err := app.Append(0, w.Labels, w.Start, w.Time, w.Value, h, fh, storage.AppendV2Options{})
		require.NoError(t, err)
	}
	require.NoError(t, app.Commit())
	return storage.QueryableFunc(func(mint, maxt int64) (storage.Querier, error) {
		q, err := db.Querier(mint, maxt)
		return sortedQuerier{q}, err
	})
}

// A sortedQuerier sorts series, as Prometheus does once a query reaches beyond its newest block.
type sortedQuerier struct{ storage.Querier }

func (q sortedQuerier) Select(ctx context.Context, _ bool, hints *storage.SelectHints, matchers ...*labels.Matcher) storage.SeriesSet {
	return q.Querier.Select(ctx, true, hints, matchers...)
}

// RequireSame fails unless two results of q have the same error, or the same
// notes and, within a relative 1e-9, the same values.
func RequireSame(t testing.TB, q Query, want, got *promql.Result) {
	t.Helper()
	if want.Err != nil || got.Err != nil {
		require.Equal(t, errorKind(want.Err), errorKind(got.Err), q)
		return
	}
	require.Equal(t, notes(q, want), notes(q, got), q)
	RequireSameValue(t, q, want.Value, got.Value)
}

// errorKind cuts off the series that a message names, which depend on their order.
func errorKind(err error) string {
	if err == nil {
		return ""
	}
	kind, _, _ := strings.Cut(err.Error(), " for the match group")
	return kind
}

func notes(q Query, r *promql.Result) []string {
	warnings, infos := r.Warnings.AsStrings(q.Text, 0, 0)
	// Upstream stops adding histograms at a group's first float, and its order is random.
	if strings.Contains(strings.Join(warnings, ""), "mix of histograms and floats for aggregation") {
		infos = slices.DeleteFunc(infos, func(info string) bool { return strings.Contains(info, "mismatched custom buckets") })
	}
	return slices.Sorted(slices.Values(append(warnings, infos...)))
}

// RequireSameValue is the part of RequireSame that compares values.
func RequireSameValue(t testing.TB, q Query, want, got parser.Value) {
	t.Helper()
	require.Equal(t, want.Type(), got.Type(), q)
	if m, ok := got.(promql.Matrix); ok {
		for i := 1; i < len(m); i++ {
			if labels.Compare(m[i-1].Metric, m[i].Metric) >= 0 {
				require.Failf(t, "series are not sorted and distinct", "%s\n%s\n%s", q, m[i-1].Metric, m[i].Metric)
			}
		}
	}
	wantPoints, gotPoints := points(want, q.Ties), points(got, q.Ties)
	for i := range min(len(wantPoints), len(gotPoints)) {
		if w, g := wantPoints[i], gotPoints[i]; !samePoint(w, g, q.Ties) {
			require.Failf(t, "results differ", "%s\nwant %s\n got %s", q, w, g)
		}
	}
	require.Equal(t, len(wantPoints), len(gotPoints), "points of %s", q)
}

// points lists a value's points by time, and then by labels or by value.
func points(v parser.Value, byValue bool) (list promql.Vector) {
	switch v := v.(type) {
	case promql.Scalar:
		list = promql.Vector{{T: v.T, F: v.V}}
	case promql.Vector:
		list = slices.Clone(v)
	case promql.Matrix:
		for _, s := range v {
			for _, p := range s.Floats {
				list = append(list, promql.Sample{Metric: s.Metric, T: p.T, F: p.F})
			}
			for _, p := range s.Histograms {
				list = append(list, promql.Sample{Metric: s.Metric, T: p.T, H: p.H})
			}
		}
	}
	slices.SortFunc(list, func(a, b promql.Sample) int {
		if byValue {
			return cmp.Or(cmp.Compare(a.T, b.T), cmp.Compare(a.F, b.F))
		}
		return cmp.Or(cmp.Compare(a.T, b.T), labels.Compare(a.Metric, b.Metric))
	})
	return list
}

func samePoint(a, b promql.Sample, anyLabels bool) bool {
	if a.T != b.T || !anyLabels && !labels.Equal(a.Metric, b.Metric) || (a.H == nil) != (b.H == nil) {
		return false
	}
	if a.H == nil {
		return near(a.F, b.F)
	}
	g, h := a.H.Copy().Compact(0), b.H.Copy().Compact(0)
	return g.Schema == h.Schema && slices.Equal(g.CustomValues, h.CustomValues) && near(g.Count, h.Count) && near(g.Sum, h.Sum) &&
		slices.Equal(g.PositiveSpans, h.PositiveSpans) && slices.EqualFunc(g.PositiveBuckets, h.PositiveBuckets, near)
}

func near(a, b float64) bool {
	return a == b || math.IsNaN(a) && math.IsNaN(b) || !math.IsInf(a, 0) && math.Abs(a-b) <= 1e-9*math.Abs(a)+1e-12
}
