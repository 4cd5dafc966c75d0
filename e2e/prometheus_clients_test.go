//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/golang/snappy"
	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/prompb"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/server/servertest"
)

// startApp returns the address of a target that has new exemplars at each scrape.
func startApp(t *testing.T) string {
	registry := prometheus.NewRegistry()
	with := promauto.With(registry)
	requests := with.NewCounter(prometheus.CounterOpts{Name: "app_requests_total", Help: "Requests, \"all\" of them.\nOn two lines."})
	latency := with.NewHistogram(prometheus.HistogramOpts{Name: "app_latency_seconds", Help: "Latency.", NativeHistogramBucketFactor: 1.1})
	classic := with.NewHistogram(prometheus.HistogramOpts{Name: "app_size_bytes", Help: "Size.", Buckets: []float64{1, 2}})
	summary := with.NewSummary(prometheus.SummaryOpts{Name: "app_wait_seconds", Help: "Wait.", Objectives: map[float64]float64{0.5: 0.1}})
	metrics := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		trace := prometheus.Labels{"trace_id": fmt.Sprintf("%x", rand.Uint64())}
		requests.(prometheus.ExemplarAdder).AddWithExemplar(1, trace)
		latency.(prometheus.ExemplarObserver).ObserveWithExemplar(rand.ExpFloat64(), trace)
		classic.Observe(1)
		summary.Observe(1)
		metrics.ServeHTTP(w, r)
	}))
	t.Cleanup(app.Close)
	return app.Listener.Addr().String()
}

func apiClient(t *testing.T, url string) promv1.API {
	client, err := api.NewClient(api.Config{Address: url, RoundTripper: http.DefaultTransport})
	require.NoError(t, err)
	return promv1.NewAPI(client)
}

func exemplarsOf(t *testing.T, url string, start, end int64) []promv1.ExemplarQueryResult {
	found, err := apiClient(t, url).QueryExemplars(t.Context(), `{job="app"}`, time.Unix(start+1, 0), time.Unix(end-1, 0))
	require.NoError(t, err)
	return found
}

// metadataOf returns that of the app.
func metadataOf(t *testing.T, url string) map[string][]promv1.Metadata {
	all, err := apiClient(t, url).Metadata(t.Context(), "", "")
	require.NoError(t, err)
	maps.DeleteFunc(all, func(metric string, _ []promv1.Metadata) bool { return !strings.HasPrefix(metric, "app_") })
	return all
}

// testAPIClient makes every reading call of client_golang, on a table that has the app's samples at a time.
func testAPIClient(t *testing.T, table servertest.Client, seconds int64) {
	client, ctx, at := apiClient(t, table.URL), t.Context(), time.Unix(seconds, 0)
	var never time.Time
	gives := func(mention string) func(...any) {
		return func(results ...any) {
			t.Helper()
			require.Nil(t, results[len(results)-1])
			require.Contains(t, fmt.Sprintf("%+v", results[0]), mention)
		}
	}
	gives(`job="app"} => 1`)(client.Query(ctx, "up", at))
	gives("Count:")(client.QueryRange(ctx, "app_latency_seconds", promv1.Range{Start: at.Add(-2 * time.Second), End: at, Step: time.Second}))
	gives(`__name__="up"`)(client.Series(ctx, []string{"up"}, never, never))
	gives("__name__, instance, job")(client.LabelNames(ctx, []string{"up"}, never, never))
	gives("[app halite prometheus]")(client.LabelValues(ctx, "job", nil, never, never))
	gives("Name:job=prometheus")(client.TSDB(ctx))
	gives("GoVersion:go1.")(client.Buildinfo(ctx))
	gives("ReloadConfigSuccess:true")(client.Runtimeinfo(ctx))
	gives("query.timeout:2m")(client.Flags(ctx))
	gives("YAML:global")(client.Config(ctx))
	gives("Blocks:[]")(client.TSDBBlocks(ctx))
	gives("sum by (a) (m)")(client.FormatQuery(ctx, "sum(m)by(a)"))
	gives("Max:0")(client.WalReplay(ctx))
	gives("Groups:[]")(client.Rules(ctx, nil))
	gives("Alerts:[]")(client.Alerts(ctx))
	gives("Active:[]")(client.AlertManagers(ctx))
	gives("Active:[]")(client.Targets(ctx))
	gives("[]")(client.TargetsMetadata(ctx, "", "", ""))

	_, _, _, err := client.Query(ctx, "sum(", at)
	var refusal *promv1.Error
	require.ErrorAs(t, err, &refusal)
	require.Equal(t, promv1.ErrBadData, refusal.Type)
}

func testSameSyntax(t *testing.T, prometheus, halite string) {
	for _, expression := range []string{
		`-1e3 + Inf > bool (NaN)`, `"text"`, `{"a.b", c!~"d", e!="f"} @ 1.5 offset -1m`, `rate(m[5m] @ start() offset 1h)`, `time()`,
		`topk by (a) (3, sum without (b, c) (m))`, `a / on (b) group_left (c) d`, `a unless ignoring (b) c`, `m[1h:][2h:1m]`,
		`max_over_time(m[1h:1m] @ end() offset 2m)`, `m[1h:]`, `m[5m * 2 + (step())] offset (-1 - 2s)`, `m[1m+1:2*3]`, `sum(`,
		`label_replace(histogram_quantile(0.99, sum by (le, job) (rate(http_request_duration_seconds_bucket{job=~"a|b"}[5m]))), "a", "$1", "job", "(.*)")`,
	} {
		for _, path := range []string{"format_query", "parse_query"} {
			line := "GET /api/v1/" + path + "?query=" + url.QueryEscape(expression)
			want, got := servertest.Client{T: t, URL: prometheus}.Call(line, nil), servertest.Client{T: t, URL: halite}.Call(line, nil)
			require.JSONEq(t, want.Body, got.Body, expression)
		}
	}
}

func startPrometheusWith(t *testing.T, config string) *daemon {
	d := newDaemon(t)
	d.argv = []string{
		"prometheus", "--web.listen-address", d.address, "--storage.tsdb.path", d.dir, "--scrape.discovery-reload-interval=100ms",
		"--config.file", writeFile(t, config),
	}
	d.start()
	return d
}

// startReadingPrometheus starts one that has no samples of its own.
func startReadingPrometheus(t *testing.T, table servertest.Client) *daemon {
	return startPrometheusWith(t, fmt.Sprintf(`remote_read: [{url: "%s/api/v1/read", read_recent: true}]`, table.URL))
}

// awaitValue waits until an expression has some text in its answer.
func awaitValue(t *testing.T, c servertest.Client, expression, mention string) {
	t.Helper()
	require.Eventually(t, func() bool {
		return strings.Contains(c.Query(expression, time.Now().Unix()+1).Is(200).Body, mention)
	}, servertest.Patience, 100*time.Millisecond, expression)
}

func TestPrometheusFederates(t *testing.T) {
	halite, now := startHalite(t), time.Now().Unix()
	halite.Write(`m{job="a","b.c"="d\n"}`, at(now-2, 1), at(now-1, 0.1))
	request := new(prompb.WriteRequest)
	for name, h := range map[string]*histogram.Histogram{
		"empty": {},
		"exponential": {
			Schema: 2, Count: 6, Sum: 3, ZeroThreshold: 0.01, ZeroCount: 1,
			PositiveSpans: []histogram.Span{{Offset: -2, Length: 2}}, PositiveBuckets: []int64{1, 1},
			NegativeSpans: []histogram.Span{{Offset: 3, Length: 1}}, NegativeBuckets: []int64{2},
		},
	} {
		request.Timeseries = append(request.Timeseries, prompb.TimeSeries{
			Labels:     []prompb.Label{{Name: model.MetricNameLabel, Value: name}, {Name: "job", Value: "a"}},
			Histograms: []prompb.Histogram{prompb.FromIntHistogram(1000*(now-1), h)},
		})
	}
	message, err := request.Marshal()
	require.NoError(t, err)
	halite.Call("POST /api/v1/write", snappy.Encode(nil, message)).Is(204)

	prometheus := startPrometheusWith(t, fmt.Sprintf(`
scrape_configs:
  - {job_name: federation, scrape_interval: 1s, scrape_native_histograms: true, honor_labels: true,
     metrics_path: /federate, params: {"match[]": ['{job="a"}']}, static_configs: [{targets: ["%s"]}]}`, halite.address))
	awaitValue(t, prometheus.Client, "up", `"1"`)
	args := []string{"instant", fmt.Sprint("--time=", now), "", `{job="a"}`}
	want := promtool(t, halite.URL, args)
	require.Len(t, want, 3)
	require.Equal(t, want, promtool(t, prometheus.URL, args))
}

func TestPromtoolPushesAndChecks(t *testing.T) {
	halite := startHalite(t)
	run(t, 0, "promtool", "check", "healthy", "--url", halite.URL)
	run(t, 0, "promtool", "check", "ready", "--url", halite.URL)
	run(t, 0, "promtool", "push", "metrics", halite.URL, writeFile(t, "# HELP pushed Some help.\n# TYPE pushed gauge\npushed 7\n"))
	awaitValue(t, halite.Client, "pushed", `"7"`)
	halite.Call("GET /api/v1/metadata", nil).Is(200, `{"pushed":[{"type":"gauge","help":"Some help.","unit":""}]}`)
}

func TestVmagentWritesAndVmalertRecords(t *testing.T) {
	halite := startHalite(t)
	agent := newDaemon(t)
	agent.argv = []string{
		"vmagent", "-httpListenAddr", agent.address, "-remoteWrite.tmpDataPath", agent.dir, "-remoteWrite.url", halite.URL + "/api/v1/write",
		"-promscrape.config", writeFile(t, fmt.Sprintf(`scrape_configs: [{job_name: app, scrape_interval: 1s, static_configs: [{targets: ["%s"]}]}]`, startApp(t))),
	}
	agent.start()
	alert := newDaemon(t)
	alert.argv = []string{
		"vmalert", "-httpListenAddr", alert.address, "-datasource.url", halite.URL, "-notifier.blackhole",
		"-remoteWrite.url", halite.URL, "-remoteWrite.flushInterval=200ms", "-remoteRead.url", halite.URL, "-rule.evalDelay=0s", "-rule", writeFile(t, `
groups:
  - name: app
    interval: 1s
    rules:
      - {record: "job:up:sum", expr: "40 + sum by (job) (up)"}
      - {alert: Busy, expr: "app_requests_total > 0", for: 1s}`),
	}
	alert.start()

	awaitValue(t, halite.Client, "app_requests_total >= 2", `"app"`)
	halite.restart(syscall.SIGKILL)
	awaitValue(t, halite.Client, fmt.Sprint("timestamp(up) > ", time.Now().Unix()+1), `"app"`)
	// The counter rises by one with each scrape, so none is missing once it equals the number of its samples.
	awaitValue(t, halite.Client, "count_over_time(app_requests_total[1h]) == app_requests_total", `"app"`)
	awaitValue(t, halite.Client, "job:up:sum", `"41"`)
	awaitValue(t, halite.Client, `ALERTS{alertstate="firing"}`, `"Busy"`)
	halite.Call("GET /api/v1/metadata?metric=app_size_bytes", nil).Is(200, `"type":"histogram","help":"Size."`)
	require.NotContains(t, agent.logged(), "Downgrading protocol", "vmagent has given up zstd")
}

func TestRemoteWriteCompliance(t *testing.T) {
	halite := startHalite(t)
	suite := command(t.Context(), "remote-write-compliance", "-test.v")
	suite.Dir = t.TempDir()
	suite.Env = []string{"PROMETHEUS_RW2_COMPLIANCE_CONFIG_FILE=" + writeFile(t, fmt.Sprintf(`remote_write: [{name: halite, url: "%s/api/v1/write"}]`, halite.URL))}
	output, err := suite.CombinedOutput()
	require.NoError(t, err, "%s", output)
	// It also passes when it finds no receiver to test.
	passed := regexp.MustCompile(`--- PASS: \S+/halite `).FindAll(output, -1)
	require.Greater(t, len(passed), 200)
	// And it takes a 400 for an answer to any request, even a valid one.
	answers := regexp.MustCompile(`returns_204\S*/halite rw halite\n.*Response code from "halite": (\d+)`).FindAllSubmatch(output, -1)
	require.Greater(t, len(answers), 50)
	for _, answer := range answers {
		require.Equal(t, "204", string(answer[1]), "%s", answer[0])
	}
}
