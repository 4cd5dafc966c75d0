package promapi

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/golang/snappy"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/prompb"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/query/cardinality"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/regions/metadata"
	"github.com/halitedb/halite/tsdb/sample"
)

func stoppedAt(seconds int64) func() time.Time {
	return func() time.Time { return time.Unix(seconds, 0) }
}

func TestMetadata(t *testing.T) {
	h := newHarness(t, Options{})
	require.Equal(t, `{}`, h.data("metadata"))
	require.NoError(t, metadata.Write(t.Context(), h.table("default"), []metadata.Entry{
		{Metric: "b", Type: "gauge", Help: "Old."}, {Metric: "b", Type: "gauge", Help: `"New".`}, {Metric: "a.c", Type: "counter", Unit: "s"},
	}))
	const a, b = `"a.c":[{"type":"counter","help":"","unit":"s"}]`, `"b":[{"type":"gauge","help":"\"New\".","unit":""}`
	h.everywhere(func() {
		require.Equal(t, `{`+a+`,`+b+`,{"type":"gauge","help":"Old.","unit":""}]}`, h.data("metadata?limit=0"))
		require.Equal(t, `{`+a+`}`, h.data("metadata?limit=1"))
		require.Equal(t, `{`+b+`]}`, h.data("metadata?metric=b&limit_per_metric=1&limit=-1"))
		require.Equal(t, "limit must be a number", h.get("metadata?limit=x").Error)

		require.Equal(t, `[]`, h.data("labels"))
		require.Equal(t, `[]`, h.data("label/__name__/values"))
		require.Contains(t, h.data("status/tsdb"), `"numSeries":0,`)
	})
}

func TestTSDBStatus(t *testing.T) {
	const day = 86400
	h := newHarnessOn(t, regions.Options{Now: stoppedAt(2 * day)}, Options{Now: stoppedAt(2 * day)})
	h.writeFleet(20, []sample.Sample{at(day, 1)})
	h.writeFleet(30, []sample.Sample{at(2*day, 1)})
	h.write(`ended{host="0"}`, at(day, 1))
	h.write(`up{host="0",job="j"}`, at(day, 1), at(2*day, 1))
	h.write(`up{host="1",job="j"}`, at(day, 1), at(2*day, 1))
	neverQueried := func() []cardinality.Count {
		var report cardinality.Report
		require.NoError(t, json.Unmarshal([]byte(h.data("status/tsdb")), &report))
		return report.NeverQueried.SeriesCountByMetricName
	}
	h.data(`series?match[]=up`)
	require.Equal(t, []cardinality.Count{{Name: "m_total", Value: 30}, {Name: "up", Value: 2}}, neverQueried())
	h.everywhere(func() {
		h.data(`query?query=sum({job="j"})`)
		require.JSONEq(t, `{
			"headStats": {"numSeries": 32, "numLabelPairs": 33, "chunkCount": 0, "minTime": 165600000, "maxTime": 172800000},
			"seriesCountByMetricName": [{"name": "m_total", "value": 30}, {"name": "up", "value": 2}],
			"labelValueCountByLabelName": [{"name": "host", "value": 30}, {"name": "__name__", "value": 2}],
			"memoryInBytesByLabelName": [{"name": "__name__", "value": 534}, {"name": "host", "value": 244}],
			"seriesCountByLabelValuePair": [{"name": "__name__=m_total", "value": 30}, {"name": "__name__=up", "value": 2}],
			"growth": {"offset": "1d", "numSeriesBefore": 23, "seriesAddedByMetricName": [{"name": "m_total", "value": 10}]},
			"neverQueried": {"since": "1970-01-03T00:00:00Z", "numMetrics": 1, "numSeries": 30, "seriesCountByMetricName": [{"name": "m_total", "value": 30}]}
		}`, h.data("status/tsdb?limit=2"))
		require.Contains(t, h.data(`status/tsdb?match[]={host="0"}&end=86400&offset=1h`), `"numSeries":3,`)
	})
	for _, bad := range []string{"limit=10001", "limit=x", "offset=x", "start=9&end=1", "end=1e18", "match[]={"} {
		require.Equal(t, http.StatusBadRequest, h.get("status/tsdb?"+bad).status, bad)
	}
}

func TestFormatAndParse(t *testing.T) {
	h := newHarness(t, Options{})
	require.Equal(t, `"sum by (a) (m{b=\"c\"}) / 2"`, h.data(`format_query?query=sum(m{b='c'})by(a)/2`))
	require.JSONEq(t, `{"type":"unaryExpr","op":"-","expr":{"type":"vectorSelector","name":"m","offset":60000,"offsetExpr":null,"timestamp":null,
		"startOrEnd":"end","anchored":false,"smoothed":false,"matchers":[{"type":"=","name":"__name__","value":"m"}]}}`, h.data(`parse_query?query=-m @ end() offset 1m`))
	require.Contains(t, h.get("format_query?query=m"+strings.Repeat("*m", 300)).Error, "300 levels deep")
	for _, path := range []string{"format_query", "parse_query"} {
		require.Contains(t, h.get(path+"?query=sum(").Error, `invalid parameter "query": 1:5: parse error`)
		require.Contains(t, h.get(path+"?query="+strings.Repeat("(", 300)).Error, "nested deeper")
	}
}

func TestStatusPages(t *testing.T) {
	h := newHarnessOn(t, regions.Options{Retention: 48 * time.Hour}, Options{})
	for path, data := range emptyPages {
		require.Equal(t, data, h.data(path))
	}
	require.Contains(t, h.data("status/runtimeinfo"), `"storageRetention":"2d"`)
	require.Contains(t, h.data("status/flags"), `"storage.tsdb.retention.time":"2d"`)
}

func (h *harness) fetch(method, path string, body []byte) (int, string) {
	req, err := http.NewRequestWithContext(h.Context(), method, h.server.URL+path, bytes.NewReader(body))
	require.NoError(h, err)
	resp, err := h.server.Client().Do(req)
	require.NoError(h, err)
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	require.NoError(h, err)
	return resp.StatusCode, string(reply)
}

func TestFederate(t *testing.T) {
	h := newHarness(t, Options{Now: stoppedAt(1000)})
	h.write(`m{instance="i",text="a\"b\n"}`, at(900, 1), at(990, 2), at(1001, 3))
	h.write(`m{state="old"}`, at(700, 1))
	h.write(`m{state="ended"}`, at(900, 1), at(901, math.Float64frombits(value.StaleNaN)))
	h.write(`{"a.b"}`, sample.OfInt(999_000, 7))
	custom := &histogram.Histogram{
		Schema: histogram.CustomBucketsSchema, CustomValues: []float64{1, 2}, Count: 5, Sum: 9,
		PositiveSpans: []histogram.Span{{Length: 1}, {Offset: 1, Length: 1}}, PositiveBuckets: []int64{2, 1},
	}
	s, _ := sample.OfHistogram(nil, 999_000, 0, custom)
	h.write(`custom`, s)
	s, _ = sample.OfHistogram(nil, 999_000, 0, &histogram.Histogram{})
	h.write(`exponential`, s)
	_, text := h.fetch("GET", `/federate?match[]=m&match[]={__name__!="none"}`, nil)
	require.Equal(t, `# TYPE a_b untyped
a_b{instance=""} 7 999000
# TYPE custom histogram
custom_bucket{instance="",le="1"} 2 999000
custom_bucket{instance="",le="2"} 2 999000
custom_bucket{instance="",le="+Inf"} 5 999000
custom_sum{instance=""} 9 999000
custom_count{instance=""} 5 999000
# TYPE m untyped
m{instance="i",text="a\"b\n"} 2 990000
`, text)

	h.writeFleet(3000, []sample.Sample{at(1000, 1)})
	_, text = h.fetch("GET", `/federate?match[]=m_total`, nil)
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	require.NoError(t, err)
	require.Len(t, families["m_total"].GetMetric(), 3000)

	status, text := h.fetch("GET", "/federate", nil)
	require.Equal(t, "200 ", fmt.Sprint(status, " ", text))
}

func TestRemoteReadRefusals(t *testing.T) {
	h := newHarness(t, Options{Memory: 16 << 20})
	refused := func(status int, mention string, body []byte) {
		t.Helper()
		got, reply := h.fetch("POST", "/api/v1/read", body)
		require.Equal(t, status, got, reply)
		require.Contains(t, reply, mention)
	}
	request := func(kind prompb.LabelMatcher_Type, text string, accepted ...prompb.ReadRequest_ResponseType) []byte {
		query := &prompb.Query{Matchers: []*prompb.LabelMatcher{{Type: kind, Name: "a", Value: text}}}
		message, err := (&prompb.ReadRequest{Queries: []*prompb.Query{query}, AcceptedResponseTypes: accepted}).Marshal()
		require.NoError(t, err)
		return snappy.Encode(nil, message)
	}
	refused(400, "not snappy", []byte("query=up"))
	refused(400, "not a ReadRequest", snappy.Encode(nil, []byte("\x0a\x7f")))
	refused(400, "over the limit", request(prompb.LabelMatcher_EQ, strings.Repeat("x", 1<<20)))
	refused(400, "unknown type 9", request(9, ""))
	refused(400, "missing closing )", request(prompb.LabelMatcher_RE, "("))
	refused(400, "accepts neither", request(prompb.LabelMatcher_EQ, "", 7))
	refused(422, "regular expressions", request(prompb.LabelMatcher_RE, strings.Repeat(`\pL`, 1000)))
	require.Zero(t, h.api.arriving.Load())
}
