package cardinality

import (
	"fmt"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/cluster/relay/relaytest"
	"github.com/halitedb/halite/query/engine"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

func TestEveryServerGivesTheWholeTable(t *testing.T) {
	const day = 24 * time.Hour
	cluster := relaytest.New(t, 3)
	var b regions.Batch
	for i := range 20_000 {
		set := labelset.FromLabels(labels.FromStrings("__name__", []string{"read", "unread"}[i%2], "id", fmt.Sprint(i), "rack", fmt.Sprint(i%7)))
		if b.Add(sample.Samples, set, sample.Sample{Time: day.Milliseconds()}); i%2 == 0 || i < 100 {
			b.Add(sample.Samples, set, sample.Sample{})
		}
	}
	_, err := cluster.Servers[0].Table().Write(t.Context(), &b)
	require.NoError(t, err)
	one := tsdb.Request{Matchers: tsdb.Matchers{labels.MustNewMatcher(labels.MatchEqual, "id", "42")}, Range: sample.AllTime()}
	require.NoError(t, engine.EachSeries(t.Context(), cluster.Servers[1].Table(), one, 1, func(labels.Labels, *tsdb.Series) error { return nil }))

	q := Question{Range: sample.Range{Min: day.Milliseconds(), Max: day.Milliseconds()}, Offset: day}
	for _, server := range cluster.Servers {
		r, err := q.Report(t.Context(), server.Table(), 3)
		require.NoError(t, err)
		require.Equal(t, []int{20_000, 20_009, 10_050}, []int{r.Head.NumSeries, r.Head.NumLabelPairs, r.Growth.NumSeriesBefore})
		require.Equal(t, []Count{{"id", 20_000}, {"rack", 7}, {"__name__", 2}}, r.LabelValueCountByLabelName)
		require.Equal(t, []Count{{"__name__=read", 10_000}, {"__name__=unread", 10_000}, {"rack=0", 2858}}, r.SeriesCountByLabelValuePair)
		require.Equal(t, []Count{{"unread", 9950}}, r.Growth.SeriesAddedByMetricName)
		require.Equal(t, []Count{{"unread", 10_000}}, r.NeverQueried.SeriesCountByMetricName)
	}
}
