//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golang/snappy"
	"github.com/prometheus/prometheus/prompb"
	"github.com/stretchr/testify/require"
)

// twins are a cluster and a single node that are sent the same requests.
type twins struct {
	*testCluster
	alone string
	turn  int
}

// write sends to the node, and to the cluster's servers in turn.
func (tw *twins) write(path string, body []byte, headers ...string) {
	tw.t.Helper()
	tw.turn++
	for _, server := range []string{tw.alone, tw.servers()[tw.turn%3].url} {
		_, err := send(tw.t.Context(), http.MethodPost, server+path, body, headers...)
		require.NoError(tw.t, err)
	}
}

func (tw *twins) writeJSON(path, format string, args ...any) {
	tw.t.Helper()
	tw.write(path, fmt.Appendf(nil, format, args...), "Content-Type", "application/json")
}

func compressed(t *testing.T, m interface{ Marshal() ([]byte, error) }) []byte {
	message, err := m.Marshal()
	require.NoError(t, err)
	return snappy.Encode(nil, message)
}

// A question is a POST if it has a body. Its answer must match a pattern at first, so that no comparison is of nothing.
type question struct{ path, body, pattern string }

// ask requires each server of the cluster to answer as the node does.
func (tw *twins) ask(q question) string {
	tw.t.Helper()
	answerOf := func(server string) string {
		method, headers := http.MethodGet, []string{"Content-Type", "application/json"}
		if q.body != "" {
			method = http.MethodPost
		}
		if q.path == "/api/v1/read" {
			headers = nil
		}
		text, err := send(tw.t.Context(), method, server+q.path, []byte(q.body), headers...)
		require.NoError(tw.t, err, q.path)
		switch {
		case q.path == "/api/v1/read":
			var reply prompb.ReadResponse
			text, err = snappy.Decode(nil, text)
			require.NoError(tw.t, err)
			require.NoError(tw.t, reply.Unmarshal(text))
			return reply.String()
		// These promise no order.
		case strings.HasPrefix(q.path, "/api/v1/series"):
			return strings.Join(slices.Sorted(slices.Values(regexp.MustCompile(`\{[^{}]*\}`).FindAllString(string(text), -1))), "")
		case strings.HasPrefix(q.path, "/api/v1/export"):
			return strings.Join(slices.Sorted(strings.Lines(string(text))), "")
		// Servers that start together each reserve numbers for the first regions.
		case strings.HasPrefix(q.path, "/api/v1/rows/"):
			return regexp.MustCompile(`"region":\d+`).ReplaceAllString(string(text), `"region":N`)
		}
		return string(text)
	}
	want := answerOf(tw.alone)
	for _, s := range tw.servers() {
		require.Equal(tw.t, want, answerOf(s.url), "%s through %s", q.path, s.name)
	}
	return want
}

func TestEveryAPIAnswersAsOnOneNode(t *testing.T) {
	flags := []string{"--replica-label", "replica", "--replica-timeout", "1h", "--pre-split", "16"}
	tw := &twins{testCluster: startCluster(t, append(flags, steady...)...)}
	_, tw.alone = tw.startAlone("alone", flags...)
	now := time.Now().Truncate(time.Second).Add(-time.Minute).UnixMilli()
	const hosts, hour = 24, 3_600_000

	deltas := func(step int64) {
		var points []string
		for host := range hosts {
			points = append(points, fmt.Sprintf(`{"attributes":[{"key":"id","value":{"stringValue":"%d"}}],"startTimeUnixNano":"%d000000","timeUnixNano":"%d000000","asInt":"5"}`,
				host, now-10_000+1000*step, now-9000+1000*step))
		}
		tw.writeJSON("/v1/metrics", `{"resourceMetrics":[{"scopeMetrics":[{"metrics":[{"name":"orders","description":"Orders taken.",
			"sum":{"aggregationTemporality":1,"isMonotonic":true,"dataPoints":[%s]}}]}]}]}`, strings.Join(points, ","))
	}
	pair := func(at int64) {
		for value, replica := range []string{"a", "b", "b"} {
			var request prompb.WriteRequest
			for host := range hosts {
				series := timeSeries("paired", fmt.Sprint(host), at, value+1)
				series.Labels = append(series.Labels, prompb.Label{Name: "cluster", Value: "prod"}, prompb.Label{Name: "replica", Value: replica})
				request.Timeseries = append(request.Timeseries, series)
			}
			tw.write("/api/v1/write", compressed(t, &request))
		}
	}
	for _, step := range []int64{0, 1, 1, 2} { // one is a resend, to another server
		deltas(step)
	}
	pair(now - 1000)
	plain := prompb.WriteRequest{Metadata: []prompb.MetricMetadata{{MetricFamilyName: "load", Type: prompb.MetricMetadata_GAUGE, Help: "The load."}}}
	for host := range hosts {
		series := timeSeries("load", fmt.Sprint(host), now, host)
		series.Exemplars = []prompb.Exemplar{{Labels: []prompb.Label{{Name: "trace_id", Value: "t"}}, Timestamp: now, Value: 1}}
		plain.Timeseries = append(plain.Timeseries, series, timeSeries("load", fmt.Sprint(host), now-3*hour, -1))
		tw.writeJSON("/api/put", `{"metric":"sys.cpu","timestamp":%d,"value":%d,"tags":{"host":"h%d"}}`, now, host, host)
	}
	tw.write("/api/v1/write", compressed(t, &plain))
	tw.writeJSON("/api/v1/rows/put", `{"series":[{"labels":{"__name__":"row","id":"1"},"cells":{"times":[%d],"values":[7]}}]}`, now)
	tw.write("/api/v1/import?format=prometheus", fmt.Appendf(nil, "imported{id=\"1\"} 1 %d\nimported{id=\"2\"} 2 %d\n", now, now))

	promQL := func(expression, pattern string) question {
		return question{path: fmt.Sprintf("/api/v1/query?time=%d&query=%s", now/1000, url.QueryEscape(expression)), pattern: pattern}
	}
	read := &prompb.ReadRequest{Queries: []*prompb.Query{{EndTimestampMs: now, Matchers: []*prompb.LabelMatcher{{Name: "__name__", Value: "load"}}}}}
	questions := []question{
		promQL("sum(orders_total)", `"360"`),
		promQL("sum(sum_over_time(paired[1h]))", `"24"`),
		promQL("sum(count_over_time(load[4h]))", `"48"`),
		promQL("sum(imported) + sum(row)", `"10"`),
		{"/api/v1/labels", "", `"cluster"`},
		{"/api/v1/label/id/values", "", `"23"`},
		{"/api/v1/series?match[]=load", "", `"23"`},
		{"/api/v1/metadata", "", `The load.*Orders taken`},
		{"/api/v1/query_exemplars?query=load", "", `trace_id`},
		{"/api/v1/read", string(compressed(t, read)), `value:"23"`},
		{"/api/v1/export?match[]=load&format=csv", "", `load,23`},
		{"/api/query?start=1d-ago&m=sum:sys.cpu", "", `:276}`},
		{"/api/suggest?type=tagv&q=h2", "", `"h23"`},
		{"/api/v1/rows/get", `{"labels":{"__name__":"row","id":"1"}}`, `\[7\]`},
		{"/api/v1/rows/scan", `{"filter":{"selector":"load"}}`, `"23"`},
		{"/api/v1/rows/count", `{"filter":{"selector":"load"}}`, `24`},
	}
	askAll := func() {
		t.Helper()
		for _, q := range questions {
			tw.ask(q)
		}
	}
	expect := func(q question) {
		t.Helper()
		require.Regexp(t, regexp.MustCompile(q.pattern), tw.ask(q), q.path)
	}
	for _, q := range questions {
		expect(q)
	}

	// Totals and the election must follow their regions, there and back.
	for step, s := range tw.servers() {
		tw.run(s, "drain")
		deltas(int64(3 + step))
		pair(now - 500 + int64(step))
		tw.run(s, "drain", "--undo")
	}
	expect(promQL("sum(orders_total)", `"720"`))
	expect(promQL("sum(sum_over_time(paired[1h]))", `"96"`))
	askAll()

	tw.write("/api/v1/admin/tsdb/delete_series?match[]="+url.QueryEscape(`load{id=~"1.+"}`), nil)
	expect(promQL("sum(count_over_time(load[4h]))", `"28"`))
	for _, server := range []string{tw.alone, tw.servers()[1].url} {
		_, err := halite("table", "alter", "default", "--retention", "2h", "--url", server)
		require.NoError(t, err)
	}
	expect(promQL("sum(count_over_time(load[4h]))", `"14"`))
	for _, s := range tw.servers() {
		require.ErrorContains(t, remoteWrite(t.Context(), s.url, oneSample("load", "5", now-3*hour, 1)), "400")
	}
	askAll()
}
