//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/server/servertest"
)

// One shard for each version keeps the samples in order, so that a late `up` proves that all before it has come.
const prometheusConfig = `
global: {scrape_interval: 1s, scrape_native_histograms: true}
scrape_configs:
  - {job_name: prometheus, static_configs: [{targets: ["%[1]s"]}]}
  - {job_name: halite, static_configs: [{targets: ["%[2]s"]}]}
  - {job_name: app, static_configs: [{targets: ["%[3]s"]}]}
remote_write:
  - url: http://%[2]s/t/v1/api/v1/write
    protobuf_message: prometheus.WriteRequest
    send_native_histograms: true
    send_exemplars: true
    metadata_config: {send_interval: 2s}
    queue_config: &queue {max_shards: 1, batch_send_deadline: 200ms, max_backoff: 200ms}
  - url: http://%[2]s/api/v1/write
    headers: {X-Scope-OrgID: v2}
    protobuf_message: io.prometheus.write.v2.Request
    send_native_histograms: true
    send_exemplars: true
    queue_config: *queue
`

var tables = []string{"v1", "v2"}

func startPrometheus(t *testing.T, halite *daemon) *daemon {
	d := newDaemon(t)
	d.argv = []string{
		"prometheus", "--web.listen-address", d.address, "--storage.tsdb.path", d.dir, "--scrape.discovery-reload-interval=100ms",
		"--config.file", writeFile(t, fmt.Sprintf(prometheusConfig, d.address, halite.address, startApp(t))),
		"--enable-feature=exemplar-storage,metadata-wal-records",
	}
	d.start()
	return d
}

// awaitScrapes waits until both tables hold every scrape up to some seconds from now, and returns that time.
func awaitScrapes(t *testing.T, halite *daemon, seconds int64) int64 {
	until := time.Now().Unix() + seconds
	for _, table := range tables {
		require.Eventually(t, func() bool {
			reply := halite.Table(table).Query(fmt.Sprintf("count(timestamp(up) > %d) == 3", until), time.Now().Unix()+1)
			return strings.Contains(reply.Is(200).Body, `"3"`)
		}, servertest.Patience, 100*time.Millisecond)
	}
	return until
}

func TestPrometheusWritesAndGetsTheSameAnswers(t *testing.T) {
	halite := startHalite(t)
	for _, table := range tables {
		halite.halite("table", "create", table)
	}
	prometheus := startPrometheus(t, halite)
	start := awaitScrapes(t, halite, 0)
	awaitScrapes(t, halite, 3)
	halite.halite("flush")
	awaitScrapes(t, halite, 1)
	halite.restart(syscall.SIGKILL) // in mid-stream
	end := awaitScrapes(t, halite, 4)

	// Raw samples must be equal; what is computed from them, to a relative 1e-9.
	type question struct {
		args      []string // of promtool query, with "" for the server
		tolerance float64
	}
	// No window reaches before start, as Prometheus does not send what it scraped before its sender began.
	from, to := fmt.Sprint("--start=", start+4), fmt.Sprint("--end=", end)
	questions := []question{
		{[]string{"instant", fmt.Sprint("--time=", end), "", fmt.Sprintf(`{job=~".+"}[%ds]`, end-start)}, 0},
		{[]string{"instant", fmt.Sprint("--time=", end), "", `{job=~".+"}`}, 0},
		{[]string{"series", from, to, `--match=up`, `--match={__name__=~"go_.*"}`, ""}, 0},
		{[]string{"labels", from, to, "", "job"}, 0},
	}
	for _, expression := range []string{
		`up`,
		`sum by (job) (rate(process_cpu_seconds_total[4s]))`,
		`max without (instance) (increase(go_memstats_alloc_bytes_total[3s]))`,
		`avg_over_time(go_goroutines[4s]) / on (job) group_left count by (job) ({__name__=~"go_.+"})`,
		`histogram_quantile(0.9, sum by (le) (rate(halite_http_request_duration_seconds_bucket[4s])))`,
		`sum(rate(prometheus_http_request_duration_seconds[4s]))`,
		`histogram_quantile(0.5, prometheus_http_request_duration_seconds)`,
	} {
		questions = append(questions, question{[]string{"range", from, to, "--step=1s", "", expression}, 1e-9})
	}

	wanted := make([][]any, len(questions))
	for i, q := range questions {
		wanted[i] = promtool(t, prometheus.URL, q.args)
		require.NotEmpty(t, wanted[i], q.args)
	}
	require.Contains(t, fmt.Sprint(wanted[0]), "buckets:", "the scrapes hold native histograms")
	exemplars := exemplarsOf(t, prometheus.URL, start, end)
	require.Len(t, exemplars, 2)
	metadata := metadataOf(t, prometheus.URL)
	require.Contains(t, metadata, "app_latency_seconds")
	compare := func(when string) {
		for _, table := range tables {
			require.Equal(t, exemplars, exemplarsOf(t, halite.Table(table).URL, start, end), "%s, table %s", when, table)
			require.Equal(t, metadata, metadataOf(t, halite.Table(table).URL), "%s, table %s", when, table)
			for i, q := range questions {
				requireClose(t, wanted[i], promtool(t, halite.Table(table).URL, q.args), q.tolerance, fmt.Sprintf("%s, table %s, %q", when, table, q.args))
			}
		}
	}
	compare("while writing")
	t.Run("client_golang", func(t *testing.T) { testAPIClient(t, halite.Table("v2"), end) })
	t.Run("syntax", func(t *testing.T) { testSameSyntax(t, prometheus.URL, halite.URL) })
	t.Run("remote read", func(t *testing.T) {
		reader := startReadingPrometheus(t, halite.Table("v2"))
		for i, q := range questions {
			if q.args[0] != "labels" { // remote read has no call for them
				requireClose(t, wanted[i], promtool(t, reader.URL, q.args), q.tolerance, fmt.Sprint(q.args))
			}
		}
	})
	prometheus.Query("sum(prometheus_remote_storage_samples_failed_total + prometheus_remote_storage_histograms_failed_total)", end).Is(200, `,"0"]`)
	prometheus.stop(syscall.SIGTERM)
	halite.restart(syscall.SIGTERM)
	compare("after a restart")
	halite.halite("compact")
	compare("after a compaction")
}

func requireClose(t *testing.T, want, got []any, tolerance float64, what string) {
	t.Helper()
	require.Equal(t, names(want), names(got), what)
	for i := range want {
		require.True(t, isClose(want[i], got[i], tolerance), "%s:\nwant %v\ngot  %v", what, want[i], got[i])
	}
}

// promtool returns the elements of a query's result, in order of their labels.
func promtool(t *testing.T, url string, args []string) (result []any) {
	args = append([]string{"query", "--format=json"}, args...)
	args[slices.Index(args, "")] = url
	stdout, _ := run(t, 0, "promtool", args...)
	require.NoError(t, json.Unmarshal([]byte(stdout), &result))
	slices.SortFunc(result, func(a, b any) int { return strings.Compare(name(a), name(b)) })
	return result
}

func name(element any) string {
	if series, ok := element.(map[string]any); ok && series["metric"] != nil {
		element = series["metric"]
	}
	return fmt.Sprint(element)
}

func names(result []any) (list []string) {
	for _, element := range result {
		list = append(list, name(element))
	}
	return list
}

// isClose compares decoded JSON, in which sample values are strings.
func isClose(want, got any, tolerance float64) bool {
	isCloseInside := func(w, g any) bool { return isClose(w, g, tolerance) }
	switch want := want.(type) {
	case map[string]any:
		got, ok := got.(map[string]any)
		return ok && maps.EqualFunc(want, got, isCloseInside)
	case []any:
		got, ok := got.([]any)
		return ok && slices.EqualFunc(want, got, isCloseInside)
	case string:
		w, wantErr := strconv.ParseFloat(want, 64)
		g, gotErr := strconv.ParseFloat(fmt.Sprint(got), 64)
		return want == got || wantErr == nil && gotErr == nil && math.Abs(w-g) < tolerance*math.Abs(w)
	}
	return want == got
}
