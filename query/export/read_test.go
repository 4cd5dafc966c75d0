package export

import (
	"fmt"
	"strings"
	"testing"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/cluster/relay/relaytest"
	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

var everything = Request{Selectors: tsdb.Selectors{{labels.MustNewMatcher(labels.MatchRegexp, "__name__", ".+")}}, Range: sample.AllTime()}

func fill(t *testing.T, table *regions.Table, series, samples int) {
	var b regions.Batch
	list := make([]sample.Sample, samples)
	for i := range list {
		list[i] = sample.Sample{Time: int64(i) * 1000, Value: float64(i)}
	}
	for i := range series {
		b.Add(sample.Samples, labelset.FromLabels(labels.FromStrings("__name__", fmt.Sprint("m", i%3), "i", fmt.Sprint(i))), list...)
	}
	_, err := table.Write(t.Context(), &b)
	require.NoError(t, err)
}

func TestMetricsStayTogetherAcrossServers(t *testing.T) {
	table := relaytest.New(t, 3).Servers[0].Table()
	fill(t, table, 90, 2)
	var text strings.Builder
	w := NewWriter(&text, OpenMetrics, false)
	require.NoError(t, w.End(Read(t.Context(), table, everything, OpenMetrics, w)))
	require.Regexp(t, `^(m0\{.*\n){60}(m1\{.*\n){60}(m2\{.*\n){60}# EOF\n$`, text.String())
}

func TestASeriesMayBeLargerThanTheMemory(t *testing.T) {
	const samples, memory = 400_000, 6 << 20
	table := relaytest.New(t, 1).Servers[0].Table()
	fill(t, table, 1, samples)
	ctx, query, err := control.New(control.Options{QueryMemory: memory}).Start(t.Context(), control.Request{})
	require.NoError(t, err)
	defer query.Finish(nil)
	var text, want strings.Builder
	w := NewWriter(&text, OpenMetrics, false)
	require.NoError(t, w.End(Read(ctx, table, everything, OpenMetrics, w)))
	for i := range samples {
		fmt.Fprintf(&want, "m0{i=\"0\"} %d %[1]d\n", i)
	}
	require.True(t, want.String()+"# EOF\n" == text.String())
}
