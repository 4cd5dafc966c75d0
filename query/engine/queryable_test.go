package engine_test

import (
	"testing"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/tsdb/chunkenc"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/query/querytest"
	"github.com/halitedb/halite/tsdb/sample"
)

func openQuerier(t *testing.T, source storage.Queryable, within sample.Range) storage.Querier {
	q, err := source.Querier(within.Min, within.Max)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, q.Close()) })
	return q
}

func selectAll(t *testing.T, q storage.Querier, hints *storage.SelectHints, matchers ...*labels.Matcher) (list []storage.Series) {
	set := q.Select(t.Context(), true, hints, matchers...)
	for set.Next() {
		list = append(list, set.At())
	}
	require.NoError(t, set.Err())
	return list
}

func TestListingsAgreeWithPrometheus(t *testing.T) {
	batches := querytest.NewData(1)
	ours := openQuerier(t, loadStore(t, 1, batches), sample.AllTime())
	plain := openQuerier(t, querytest.ReferenceStorage(t, batches...), sample.AllTime())
	matcher := labels.MustNewMatcher(labels.MatchRegexp, "__name__", "r.*")
	listings := func(q storage.Querier) (all [][]string) {
		for _, matchers := range [][]*labels.Matcher{nil, {matcher}} {
			names, _, err := q.LabelNames(t.Context(), nil, matchers...)
			require.NoError(t, err)
			values, _, err := q.LabelValues(t.Context(), "__name__", nil, matchers...)
			require.NoError(t, err)
			all = append(all, names, values)
		}
		var series []string
		for _, s := range selectAll(t, q, &storage.SelectHints{Func: "series", End: querytest.Start + querytest.Span}, matcher) {
			series = append(series, s.Labels().String())
		}
		return append(all, series)
	}
	require.Equal(t, listings(plain), listings(ours))

	values, _, err := ours.LabelValues(t.Context(), "instance", &storage.LabelHints{Limit: 2})
	require.NoError(t, err)
	require.Equal(t, []string{"i0", "i1"}, values)
}

func TestResetHintsComeFromTheNeighboursThatAreStored(t *testing.T) {
	const unknown, none, gauge = histogram.UnknownCounterReset, histogram.NotCounterReset, histogram.GaugeType
	var writes []querytest.Write
	for i, h := range []histogram.Histogram{
		{Count: 1}, {Count: 2}, {Count: 1, CounterResetHint: none}, {Count: 3}, {Count: 4, CounterResetHint: gauge}, {Count: 5},
	} {
		h.ZeroCount = h.Count
		s, _ := sample.OfHistogram(nil, int64(10*i), 0, &h)
		writes = append(writes, querytest.Write{Labels: labels.FromStrings("__name__", "h"), Sample: s})
	}
	q := openQuerier(t, loadStore(t, 0, [][]querytest.Write{writes}), sample.Range{Min: 5, Max: 100})
	it := selectAll(t, q, nil, labels.MustNewMatcher(labels.MatchEqual, "__name__", "h"))[0].Iterator(nil)
	var hints []histogram.CounterResetHint
	for kind := it.Seek(0); kind == chunkenc.ValHistogram; kind = it.Next() {
		_, h := it.AtHistogram(nil)
		hints = append(hints, h.CounterResetHint)
	}
	require.Equal(t, []histogram.CounterResetHint{none, unknown, none, gauge, unknown}, hints)
	require.Equal(t, chunkenc.ValNone, it.Seek(0), "a seek never moves back")
}
