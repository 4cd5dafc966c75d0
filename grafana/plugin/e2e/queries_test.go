//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/grafana/grafana-plugin-sdk-go/backend"
	"github.com/grafana/grafana-plugin-sdk-go/data"
	"github.com/grafana/grafana-plugin-sdk-go/genproto/pluginv2"
	"github.com/stretchr/testify/require"
)

func TestQueries(t *testing.T) {
	grafana := launch(t)
	address, rows := serve(t, t.TempDir(), nil)
	run := func(name string, test func(dataSource)) {
		t.Run(name, func(t *testing.T) { test(grafana.add(t, "http://"+address, nil, nil)) })
	}
	run("an empty server", emptyServer)
	fill(t, address, rows)
	run("cardinality", cardinality) // first, while no metric has been read
	run("range", rangeQueries)
	run("instant", instantQueries)
	run("rows", rowScans)
	run("regions", regions)
	run("annotations", annotations)
	run("variables", variables)
	run("resources", resources)
	run("errors", badQueries)
}

func emptyServer(d dataSource) {
	d.health(pluginv2.CheckHealthResponse_OK, `"default". Regions: 4`)
	for _, query := range []string{
		`{"expr": "up", "format": "table"}`, `{"queryType": "rows"}`, `{"queryType": "cardinality"}`, `{"queryType": "variable", "label": "job"}`,
		`{"queryType": "annotations"}`, `{"queryType": "annotations", "events": "opentsdb"}`, `{"queryType": "annotations", "events": "promql", "expr": "up"}`,
	} {
		d.shows(query, "")
	}
	// This is what an alert takes for "no data".
	none := d.shows(`{"expr": "up", "instant": true}`, "")
	require.Empty(d.t, none.Fields)
	require.Equal(d.t, data.FrameTypeNumericMulti, none.Meta.Type)
	_, body := d.resource("metrics?from=0&to=1")
	require.Equal(d.t, "[]", body)
}

func rangeQueries(d dataSource) {
	frames := d.frames(`{"expr": "irate(requests_total[$__rate_interval])", "legendFormat": "{{ job }} {{none}}!"}`)
	require.Len(d.t, frames, 2)
	require.Equal(d.t, "irate(requests_total[60s])\n# step 15s", frames[0].Meta.ExecutedQueryString)
	for _, frame := range frames {
		value := frame.Fields[1]
		job, rate := value.Labels["job"], map[string]string{"api": "1", "web": "2"}[value.Labels["job"]]
		require.Equal(d.t, []string{"0|" + rate, "15|" + rate, "30|" + rate, "45|" + rate, "60|" + rate}, rowsOf(d.t, frame, "Time|Value"))
		require.Equal(d.t, job+" !", value.Config.DisplayNameFromDS)
		require.Equal(d.t, 15_000.0, frame.Fields[0].Config.Interval)
		require.Equal(d.t, data.FrameTypeTimeSeriesMulti, frame.Meta.Type)
		require.Equal(d.t, data.FrameTypeVersion{0, 1}, frame.Meta.TypeVersion)
	}
	odd := d.shows(`{"expr": "1 / (failing * 3 - 3) * failing * -1 + 0 / failing", "interval": "30s", "legendFormat": "__auto"}`, "Value", "-Inf", "NaN", "-Inf")
	require.Equal(d.t, `{job="api"}`, odd.Fields[1].Config.DisplayNameFromDS)
	d.shows(`{"expr": "sum(latency)"}`, "xMax|yMin|yMax|count|yLayout", "60|1|2|2|0", "60|2|4|1|0")

	warned := d.frames(`{"expr": "quantile(2, failing)"}`)[0]
	require.Contains(d.t, warned.Meta.Notices[0].Text, "between 0 and 1")

	d.within.To = at(3)
	d.shows(`{"expr": "0.1 + 0.2", "interval": "1500ms"}`, "Time|Value", "0|0.30000000000000004", "1.5|0.30000000000000004", "3|0.30000000000000004")
	d.within.To = at(5 * 365 * 86_400)
	require.InDelta(d.t, 10_950, d.frames(`{"expr": "1"}`)[0].Rows(), 51)
}

func instantQueries(d dataSource) {
	one := d.shows(`{"expr": "sum by (job) (increase(requests_total{job='api'}[$__range]))", "instant": true}`, "Value", "60")
	require.Equal(d.t, data.FrameTypeNumericMulti, one.Meta.Type)
	require.Equal(d.t, data.Labels{"job": "api"}, one.Fields[1].Labels)
	d.shows(`{"expr": "$__range_s + ${__interval_ms}", "instant": true}`, "Time|Value", "60|15060")
	d.shows(`{"expr": "'text'", "instant": true}`, "Value", "text")
	d.shows(`{"expr": "revised[45s]", "instant": true}`, "Time|Value", "20|7", "30|30")
	d.shows(`{"expr": "latency", "instant": true}`, "count", "2", "1")
	d.shows(`{"expr": "sort(requests_total or vector(0))", "instant": true, "format": "table"}`, "Time|__name__|job|Value",
		"60|||0", "60|requests_total|api|180", "60|requests_total|web|360")
}

func rowScans(d dataSource) {
	const fields = "Time|Version|Value"
	d.shows(`{"queryType": "rows", "selector": "revised"}`, fields, "30|0|30", "20|0|7", "10|0|3")
	d.shows(`{"queryType": "rows", "selector": "revised", "versions": 3}`, fields, "30|0|30", "30|-1|20", "30|-2|10", "20|0|7", "10|0|3", "10|-1|2", "10|-2|1")
	d.shows(`{"queryType": "rows", "selector": "revised", "versions": 3, "oldestFirst": true}`, fields, "10|0|3", "10|-1|2", "10|-2|1", "20|0|7", "30|0|30", "30|-1|20", "30|-2|10")
	d.shows(`{"queryType": "rows", "selector": "revised", "valueFilter": ">3, <= 7", "salts": "0000-ffff"}`, "Series|Value", `revised{job="api"}|7`)

	require.Empty(d.t, d.shows(`{"queryType": "rows", "selector": "revised", "limit": 3}`, "Time", "30", "20", "10").Meta.Notices)
	cut := d.shows(`{"queryType": "rows", "selector": "revised", "limit": 2}`, "Time", "30", "20")
	require.Contains(d.t, cut.Meta.Notices[0].Text, "first 2 cells")
	require.Regexp(d.t, `^\d+\|[0-9a-f]{18}$`, rowsOf(d.t, cut, "Region|Row key")[0])

	d.shows(`{"queryType": "rows", "selector": "{'sys.mixed'}"}`, "Kind|Value|Detail", "stale|null|", "int|4.611686018427388e+18|4611686018427387905")
	d.shows(`{"queryType": "rows", "selector": "latency"}`, "Kind|Detail", "histogram|count 3, sum 7, schema 0")
	d.shows(`{"queryType": "rows", "family": "exemplars"}`, "Value|Detail", `1|{trace_id="abc"}`)
	d.shows(`{"queryType": "rows", "family": "notes"}`, "Value|Detail", "null|<b>v2</b>", "null|v1")
}

func regions(d dataSource) {
	frame := d.shows(`{"queryType": "regions"}`, "Salts|State", "0000-3fff|serving", "4000-7fff|serving", "8000-bfff|serving", "c000-ffff|serving")
	var series, cells int64
	for i, salts := range rowsOf(d.t, frame, "Salts") {
		column, _ := frame.FieldByName("Series")
		series += *column.At(i).(*int64)
		cells += int64(d.frames(fmt.Sprintf(`{"queryType": "rows", "selector": "requests_total", "salts": %q}`, salts))[0].Rows())
	}
	require.GreaterOrEqual(d.t, series, int64(6))
	require.EqualValues(d.t, 10, cells)
}

func cardinality(d dataSource) {
	d.shows(`{"queryType": "cardinality", "limit": 1}`, "Metric|Series", "requests_total|2")
	d.shows(`{"queryType": "cardinality", "report": "labels", "selector": "requests_total"}`, "Label|Values", "job|2", "__name__|1")
	d.shows(`{"queryType": "cardinality", "report": "pairs", "limit": 1}`, "Label and value|Series", "job=api|4")
	d.shows(`{"queryType": "cardinality", "report": "labelBytes", "limit": 1}`, "Label", "__name__")
	d.shows(`{"queryType": "cardinality", "report": "growth", "limit": 1}`, "Metric|Series added in a day", "requests_total|2")
	d.frames(`{"expr": "failing"}`)
	d.shows(`{"queryType": "cardinality", "report": "unused", "selector": "{__name__=~'failing|revised'}"}`, "Metric|Series", "revised|1")
}

func annotations(d dataSource) {
	const fields = "time|timeEnd|text|tags"
	d.shows(`{"queryType": "annotations", "selector": "deploy"}`, fields, `5|5|v1|["deploy","job=a,b"]`, `40|40|&lt;b&gt;v2&lt;/b&gt;|["deploy","job=a,b"]`)
	d.shows(`{"queryType": "annotations", "events": "promql", "expr": "failing", "legendFormat": "{{job}} fails"}`, fields,
		`0|15|api fails|["failing","job=api"]`, `45|60|api fails|["failing","job=api"]`)
	require.NotEmpty(d.t, d.shows(`{"queryType": "annotations", "events": "promql", "expr": "failing", "limit": 1}`, "time", "0").Meta.Notices)
	d.shows(`{"queryType": "annotations", "events": "opentsdb"}`, fields, `10|20|outage|["team=db"]`)
}

func variables(d dataSource) {
	d.shows(`{"queryType": "variable", "label": "job", "selector": "requests_total"}`, "text", "api", "web")
	d.shows(`{"queryType": "variable", "label": "../a/b"}`, "text", "x")
	d.shows(`{"queryType": "variable", "list": "labels", "selector": "latency"}`, "text", "__name__", "job")
	d.shows(`{"queryType": "variable", "list": "metrics", "selector": "{job='web'}"}`, "text", "requests_total")
	d.shows(`{"queryType": "variable", "list": "result", "label": "job", "expr": "sort_desc({__name__=~'requests_total|revised'})"}`, "text", "web", "api")
	d.shows(`{"queryType": "variable", "list": "result", "expr": "failing"}`, "text", `failing{job="api"}`)
}

func resources(d dataSource) {
	check := func(target string, status int, mention string) {
		d.t.Helper()
		got, body := d.resource(fmt.Sprintf("%s&from=%d&to=%d", target, at(0).UnixMilli(), at(60).UnixMilli()))
		require.Equal(d.t, status, got, body)
		require.Contains(d.t, body, mention)
	}
	check("metrics?search=RE", http.StatusOK, `["requests_total","revised"]`)
	check("labels?selector=latency", http.StatusOK, `["__name__","job"]`)
	check("labels?selector=%7B", http.StatusBadGateway, "parse error")
	check("labels?from=yesterday", http.StatusBadGateway, "milliseconds")
	check("api/v1/admin/tables?a=b", http.StatusNotFound, "")
}

func badQueries(d dataSource) {
	for query, mention := range map[string]string{
		`{"expr": "sum("}`:                               "parse error",
		`{"expr": 1}`:                                    "malformed query",
		`{"expr": "up", "interval": "soon"}`:             `"soon" is not a duration`,
		`{"queryType": "sql"}`:                           `unknown query type "sql"`,
		`{"queryType": "rows", "selector": "{"}`:         "parse error",
		`{"queryType": "rows", "limit": 100001}`:         "from 1 to 100000",
		`{"queryType": "rows", "valueFilter": "5"}`:      "must be like",
		`{"queryType": "rows", "valueFilter": "> five"}`: "not a number",
		`{"queryType": "rows", "salts": "all"}`:          "all",
		`{"queryType": "variable"}`:                      "choose the label",
	} {
		d.refuses(query, backend.StatusBadRequest, mention)
	}
	both := d.ask(`{"expr": "sum("}`, `{"expr": "1"}`)
	require.Error(d.t, both[0].Error)
	require.Len(d.t, both[1].Frames, 1)
}
