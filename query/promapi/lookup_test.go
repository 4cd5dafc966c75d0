package promapi

import (
	"net/http"
	"strings"
	"testing"
	"time"

	promclient "github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/sample"
)

func TestLookups(t *testing.T) {
	const day = 86400
	h := newHarness(t, Options{})
	h.writeFleet(30, rising(2))
	h.write(`{"sys.cpu", "host.id"="x", "a/b"="<\"\n>"}`, at(10, 1))
	h.write(`late{host="z"}`, at(3*day, 1))
	check := func(path, want string, warnings ...string) {
		t.Helper()
		a := h.get(path)
		require.Equal(t, want, string(a.Data), path)
		require.Equal(t, warnings, a.Warnings, path)
	}
	h.everywhere(func() {
		check(`labels`, `["__name__","a/b","host","host.id"]`)
		check(`labels?match[]=late&match[]=m_total&limit=2`, `["__name__","host"]`)
		check(`labels?limit=1`, `["__name__"]`, truncatedWarning)
		check(`labels?match[]=none`, `[]`)
		check(`labels?start=20&end=10`, `[]`)

		check(`label/U__host_2e_id/values`, `["x"]`)
		check(`label/host.id/values`, `["x"]`)
		check(`label/a%2Fb/values`, `["<\"\n>"]`)
		check(`label/none/values`, `[]`)
		check(`label/__name__/values?limit=9223372036854775807`, `["late","m_total","sys.cpu"]`)
		check(`label/__name__/values?start=7200`, `["late"]`)
		check(`label/__name__/values?start=7200&end=250000`, `[]`)
		check(`label/host/values?limit=4`, `["0","1","10","11"]`, truncatedWarning)
		check(`label/host/values?match[]=late&match[]={host=~"2[01]"}&limit=0`, `["20","21","z"]`)

		check(`series?match[]=late&limit=1`, `[{"__name__":"late","host":"z"}]`)
		check(`series?match[]=late&end=100`, `[]`)
		check(`series?match[]={host=~"[12]"}&match[]={host=~"[2z]"}`,
			`[{"__name__":"late","host":"z"},{"__name__":"m_total","host":"1"},{"__name__":"m_total","host":"2"}]`)
		for _, path := range []string{`series?match[]=m_total&limit=17`, `series?match[]=m_total&match[]=late&limit=17`} {
			a := h.get(path)
			require.Equal(t, 17, strings.Count(a.body, "host"))
			require.Equal(t, []string{truncatedWarning}, a.Warnings)
		}
	})
}

func TestExemplars(t *testing.T) {
	h := newHarness(t, Options{})
	require.Equal(t, `[]`, h.data(`query_exemplars?query=test&start=1700000000000&end=1700001800000`), "Grafana's probe")
	require.Equal(t, http.StatusNoContent, h.get(`query_exemplars?query=1`).status)

	var b regions.Batch
	exemplar := func(ms int64, labels string) sample.Sample {
		return sample.Sample{Kind: sample.Bytes, Time: ms, Value: 0.5, Blob: h.set(labels)}
	}
	b.Add(sample.Exemplars, h.set(`b`), exemplar(1500, `{trace="t1"}`), exemplar(2000, `{}`), exemplar(9000, `{trace="t3"}`))
	b.Add(sample.Exemplars, h.set(`a`), exemplar(3000, `{trace="t2"}`))
	b.Add(sample.Exemplars, h.set(`c`), exemplar(3000, `{trace="t4"}`))
	h.commit("default", &b)
	h.everywhere(func() {
		require.JSONEq(t, `[
			{"seriesLabels":{"__name__":"a"},"exemplars":[{"labels":{"trace":"t2"},"value":"0.5","timestamp":3}]},
			{"seriesLabels":{"__name__":"b"},"exemplars":[
				{"labels":{"trace":"t1"},"value":"0.5","timestamp":1.5},{"labels":{},"value":"0.5","timestamp":2}]}]`,
			h.data(`query_exemplars?query=rate(b[5m]) / a + b&end=5`))
	})
}

func TestPrometheusGoClient(t *testing.T) {
	h := newHarness(t, Options{Version: "1.2.3"})
	h.write(`m{a="1"}`, at(10, 1), at(20, 2))
	native, _ := sample.OfHistogram(nil, 10_000, 0, &histogram.Histogram{
		Count: 3, Sum: 4.5, PositiveSpans: []histogram.Span{{Offset: 1, Length: 1}}, PositiveBuckets: []int64{3},
	})
	h.write(`latency`, native)
	client, err := promclient.NewClient(promclient.Config{Address: h.server.URL, Client: h.server.Client()})
	require.NoError(t, err)
	api, ctx, m := v1.NewAPI(client), t.Context(), model.Metric{"__name__": "m", "a": "1"}

	got, _, _, err := api.Query(ctx, "m", time.Unix(20, 0), v1.WithTimeout(time.Minute))
	require.NoError(t, err)
	require.Equal(t, model.Vector{{Metric: m, Timestamp: 20_000, Value: 2}}, got)

	for range 2 { // the second from the cache
		got, _, _, err = api.QueryRange(ctx, `{__name__!=""}`, v1.Range{Start: time.Unix(0, 0), End: time.Unix(15, 0), Step: 15 * time.Second})
		require.NoError(t, err)
		require.Equal(t, model.Matrix{
			{Metric: model.Metric{"__name__": "latency"}, Histograms: []model.SampleHistogramPair{{Timestamp: 15_000, Histogram: &model.SampleHistogram{
				Count: 3, Sum: 4.5, Buckets: model.HistogramBuckets{{Lower: 1, Upper: 2, Count: 3}},
			}}}},
			{Metric: m, Values: []model.SamplePair{{Timestamp: 15_000, Value: 1}}},
		}, got)
	}

	sets, _, _, err := api.Series(ctx, []string{"m"}, earliest, latest)
	require.NoError(t, err)
	require.Equal(t, []model.LabelSet{model.LabelSet(m)}, sets)
	values, warnings, _, err := api.LabelValues(ctx, "__name__", nil, time.Time{}, time.Time{}, v1.WithLimit(1))
	require.NoError(t, err)
	require.Equal(t, model.LabelValues{"latency"}, values)
	require.Equal(t, v1.Warnings{truncatedWarning}, warnings)
	build, err := api.Buildinfo(ctx)
	require.NoError(t, err)
	require.Equal(t, "1.2.3", build.Version)

	_, _, _, err = api.Query(ctx, "(", time.Time{})
	var refusal *v1.Error
	require.ErrorAs(t, err, &refusal)
	require.Equal(t, v1.ErrBadData, refusal.Type)
}
