package grafana

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/golang/snappy"
	"github.com/prometheus/prometheus/prompb"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/server/servertest"
)

func TestPrometheusDataSource(t *testing.T) {
	sequences := map[string]func(dataSource){}
	for name, sequence := range map[string]func(dataSource){
		"save and test": saveAndTestPrometheus, "load": loadPrometheus, "range panel": rangePanel, "steps": steps,
		"instant panel": instantPanel, "exemplars": exemplars, "editor": prometheusEditor, "variables": prometheusVariables,
		"series mode": seriesMode, "unusual names": unusualNames, "errors": prometheusErrors,
	} {
		sequences[name] = sequence
		sequences[name+" by GET"] = func(d dataSource) {
			d.JSONData.HTTPMethod = http.MethodGet
			sequence(d)
		}
	}
	replay(t, "prometheus", sequences)
}

func metadataBody(t *testing.T) []byte {
	request := prompb.WriteRequest{Metadata: []prompb.MetricMetadata{{MetricFamilyName: "requests_total", Type: prompb.MetricMetadata_COUNTER, Help: "Requests."}}}
	message, err := request.Marshal()
	require.NoError(t, err)
	return snappy.Encode(nil, message)
}

// ask sends names and values in turn, by the data source's method unless the path takes only GET.
func (d dataSource) ask(path string, params ...any) servertest.Reply {
	d.t.Helper()
	form := url.Values{"custom_query_parameter": {"1"}}
	for i := 0; i < len(params); i += 2 {
		form.Add(fmt.Sprint(params[i]), fmt.Sprint(params[i+1]))
	}
	takesPOST := strings.HasPrefix(path, "query") || path == "labels" || path == "series"
	if takesPOST && d.JSONData.HTTPMethod == http.MethodPost {
		return d.call("POST /api/v1/"+path, "application/x-www-form-urlencoded", form.Encode())
	}
	return d.call("GET /api/v1/"+path+"?"+form.Encode(), "", "")
}

func (d dataSource) lookUp(path string, params ...any) servertest.Reply {
	d.t.Helper()
	return d.ask(path, append(params, "start", start, "end", end, "limit", 40_000)...)
}

func (d dataSource) dataOf(r servertest.Reply) string {
	d.t.Helper()
	var envelope struct {
		Status string
		Data   json.RawMessage
	}
	decode(d.t, r.Is(http.StatusOK).Body, &envelope)
	require.Equal(d.t, "success", envelope.Status)
	return string(envelope.Data)
}

// lists requires a list, which is empty and not null on an empty server.
func (d dataSource) lists(r servertest.Reply, filled string) {
	d.t.Helper()
	require.JSONEq(d.t, d.either("[]", filled), d.dataOf(r))
}

// results requires a query's result. Grafana reads it as a stream, and needs its type first.
func (d dataSource) results(r servertest.Reply, kind, filled string, args ...any) {
	d.t.Helper()
	data := d.dataOf(r)
	require.JSONEq(d.t, fmt.Sprintf(`{"resultType": %q, "result": %s}`, kind, d.either("[]", fmt.Sprintf(filled, args...))), data)
	require.True(d.t, strings.HasPrefix(data, `{"resultType"`), data)
}

func saveAndTestPrometheus(d dataSource) {
	require.JSONEq(d.t, `{"resultType": "scalar", "result": [4, "2"]}`, d.dataOf(d.ask("query", "query", "1+1", "time", 4)))
	var build map[string]string
	decode(d.t, d.dataOf(d.ask("status/buildinfo")), &build)
	require.Contains(d.t, build, "version")
	require.NotContains(d.t, build, "features", "Grafana would take the server for Mimir")
	require.Regexp(d.t, `^3\.`, d.JSONData.PrometheusVersion, "Grafana would look labels up by listing series")
}

func loadPrometheus(d dataSource) {
	require.JSONEq(d.t, `{"groups": []}`, d.dataOf(d.ask("rules")))
	// Grafana sends milliseconds here, though the API takes seconds.
	d.lists(d.ask("query_exemplars", "query", "test", "start", 1000*(end-1800), "end", 1000*end), "[]")
}

func rangePanel(d dataSource) {
	panel := func(expr string) servertest.Reply {
		return d.ask("query_range", "query", expr, "start", start, "end", end, "step", 600, "timeout", d.JSONData.QueryTimeout)
	}
	const twoSteps = `[{"metric": {}, "values": [[%d, %[3]q], [%[2]d, %[3]q]]}]`
	// Macros come in Go's form of a duration, and a variable with several values as a regular expression.
	d.results(panel(`round(sum(rate(requests_total{instance=~"(10\\.0\\.0\\.1:80|10\\.0\\.0\\.2:80)"}[1m0s])))`), "matrix", twoSteps, start, end, "3")
	d.results(panel(`count(max_over_time(requests_total[1h0m15s]))`), "matrix", twoSteps, start, end, "2")
	d.results(panel(`round(sum(increase(requests_total{job="api"}[300s])))`), "matrix", twoSteps, start, end, "300")
	// An annotation.
	d.results(panel(`sum(requests_total{job="api"}) > 1000`), "matrix", `[{"metric": {}, "values": [[%d, "1200"]]}]`, end)

	const native = `{"count": "2", "sum": "3", "buckets": [[0, "1", "2", "2"]]}`
	d.results(panel(`sum(latency)`), "matrix", `[{"metric": {}, "histograms": [[%d, %[3]s], [%[2]d, %[3]s]]}]`, start, end, native)
	if d.isFilled {
		panel(`quantile(2, requests_total)`).Is(http.StatusOK, `"warnings":["PromQL warning`)
		panel(`rate(sparse[5m] offset -3m)`).Is(http.StatusOK, `"infos":["PromQL info`)
	}
}

func steps(d dataSource) {
	const expr = `sum(requests_total{job="api"})`
	between := func(from, to, step any) servertest.Reply {
		return d.ask("query_range", "query", expr, "start", from, "end", to, "step", step)
	}
	d.results(between(start, fmt.Sprint(start, ".5"), 0.5), "matrix", `[{"metric": {}, "values": [[%d, "600"], [%[1]d.5, "600"]]}]`, start)
	// Both ends are floored in the dashboard's time zone, so they may meet, and at no multiple of the step.
	d.results(between(start+7, start+7, 86_400), "matrix", `[{"metric": {}, "values": [[%d, "600"]]}]`, start+7)
	// With incremental querying, a refresh asks for the end again.
	d.results(between(start, end, 300), "matrix", `[{"metric": {}, "values": [[%d, "600"], [%d, "900"], [%d, "1200"]]}]`, start, start+300, end)
	d.results(between(start+300, end, 300), "matrix", `[{"metric": {}, "values": [[%d, "900"], [%d, "1200"]]}]`, start+300, end)

	// Grafana's least step is an 11,000th of the range. If it rounds that down, it shows the refusal, as with Prometheus.
	between(start, start+11_001, 1).Is(http.StatusBadRequest, "11,000 points")
	d.headers = append([]string{"Accept-Encoding: gzip"}, d.headers...)
	long := d.ask("query_range", "query", "vector(1)", "start", start, "end", start+11_000, "step", 1).Is(http.StatusOK)
	unzipped, err := gzip.NewReader(strings.NewReader(long.Body))
	require.NoError(d.t, err)
	text, err := io.ReadAll(unzipped)
	require.NoError(d.t, err)
	require.Equal(d.t, 11_001, strings.Count(string(text), `,"1"]`))
}

func instantPanel(d dataSource) {
	at := fmt.Sprint(end, ".123")
	d.results(d.ask("query", "query", `requests_total{job="api"}`, "time", at, "timeout", d.JSONData.QueryTimeout), "vector",
		`[{"metric": {"__name__": "requests_total", "job": "api", "instance": "10.0.0.1:80"}, "value": [%s, "1200"]}]`, at)
	require.JSONEq(d.t, `{"resultType": "string", "result": [4, "a"]}`, d.dataOf(d.ask("query", "query", `"a"`, "time", 4)))
}

func exemplars(d dataSource) {
	d.lists(d.ask("query_exemplars", "query", "sum(rate(requests_total[1m0s]))", "start", start, "end", end), fmt.Sprintf(`[{
		"seriesLabels": {"__name__": "requests_total", "job": "api", "instance": "10.0.0.1:80"},
		"exemplars": [{"labels": {"trace_id": "abc"}, "value": "1", "timestamp": %d}]}]`, start))
}

const allMetrics = `["latency", "requests_total", "sparse", "sys.cpu.user"]`

func prometheusEditor(d dataSource) {
	d.lists(d.lookUp("label/__name__/values"), allMetrics)
	d.lists(d.lookUp("labels"), `["__name__", "disk.io_time", "host", "instance", "job"]`)
	metadata := d.either(`{}`, `{"requests_total": [{"type": "counter", "help": "Requests.", "unit": ""}]}`)
	require.JSONEq(d.t, metadata, d.dataOf(d.ask("metadata", "limit", 40_000)))
	require.JSONEq(d.t, metadata, d.dataOf(d.ask("metadata", "limit", "")))

	d.lists(d.lookUp("labels", "match[]", `{__name__="requests_total"}`), `["__name__", "instance", "job"]`)
	d.lists(d.lookUp("labels", "match[]", "latency", "match[]", "sparse"), `["__name__", "host", "job"]`)
	d.lists(d.lookUp("label/job/values", "match[]", "latency", "match[]", `{job="web"}`), `["api", "web"]`)
	d.lists(d.lookUp("label/missing/values"), `[]`)
	// A limit of 0 is none, and older releases send none.
	d.lists(d.ask("label/__name__/values", "start", start, "end", end, "limit", 0), allMetrics)
	d.lists(d.ask("label/__name__/values", "start", start, "end", end), allMetrics)
	d.lists(d.ask("label/__name__/values", "start", start, "end", end, "limit", 1), `["latency"]`)
}

func prometheusVariables(d dataSource) {
	d.lists(d.lookUp("label/job/values"), `["api", "web"]`)
	d.lists(d.lookUp("label/instance/values", "match[]", `requests_total{job=~"(web|db)"}`), `["10.0.0.2:80"]`)
	d.results(d.ask("query", "query", "topk(1, sum by (job) (requests_total))", "time", end), "vector", `[{"metric": {"job": "web"}, "value": [%d, "2400"]}]`, end)
	d.lists(d.lookUp("series", "match[]", "latency"), `[{"__name__": "latency", "job": "api"}]`)
}

func seriesMode(d dataSource) {
	var series []map[string]string
	data := d.dataOf(d.lookUp("series", "match[]", `{__name__!=""}`))
	decode(d.t, data, &series)
	require.NotNil(d.t, series)
	require.Equal(d.t, d.either("0", "6"), fmt.Sprint(len(series)), data)
}

func unusualNames(d dataSource) {
	for _, name := range []string{"U__disk_2e_io__time", "U__disk_2E_io__time", "U__disk_002e_io__time", "disk.io_time"} {
		d.lists(d.lookUp("label/"+name+"/values", "match[]", `{"sys.cpu.user"}`), `["b", "é"]`)
	}
	d.lists(d.lookUp("label/U___e9_/values"), `[]`)
	d.results(d.ask("query", "query", `sum by ("disk.io_time") ({"sys.cpu.user", "disk.io_time"="é"})`, "time", end), "vector",
		`[{"metric": {"disk.io_time": "é"}, "value": [%d, "10"]}]`, end)
}

// Grafana shows the message of a 400, 422 or 503, and of no other status.
func prometheusErrors(d dataSource) {
	d.ask("query", "query", "sum(", "time", end).Is(http.StatusBadRequest, `"status":"error"`, `"errorType":"bad_data"`, "parse error")
	d.lookUp("labels", "match[]", "{").Is(http.StatusBadRequest, `"errorType":"bad_data"`)
	if d.isFilled {
		d.ask("query", "query", "requests_total + on () requests_total", "time", end).Is(http.StatusUnprocessableEntity, `"errorType":"execution"`)
	}
}
