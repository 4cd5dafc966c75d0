//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/server/servertest"
)

// pastDay is a day of counters that ended yesterday, as OpenMetrics.
func pastDay() (text string, start, end int64) {
	end = time.Now().Add(-24 * time.Hour).Unix()
	start = end - 24*3600
	var b strings.Builder
	for host := range int64(5) {
		for t := start; t <= end; t += 60 {
			fmt.Fprintf(&b, "work_total{host=\"h%d\"} %d.25 %d.%03d\n", host, (t-start)%(7200*(host+1)), t, host)
		}
	}
	return b.String() + "# EOF\n", start, end
}

func requireSameAnswers(t *testing.T, want, got string, questions ...[]string) {
	t.Helper()
	for _, args := range questions {
		wanted := promtool(t, want, args)
		require.NotEmpty(t, wanted, args)
		requireClose(t, wanted, promtool(t, got, args), 1e-12, fmt.Sprint(args))
	}
}

func TestImportFromPrometheus(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	// Its blocks come by way of Halite's OpenMetrics export, and its head from scraping itself.
	text, start, end := pastDay()
	halite, prometheus, exported := startHalite(t), newDaemon(t), filepath.Join(t.TempDir(), "past.om")
	halite.halite("table", "create", "first")
	halite.halite("import", writeFile(t, text), "--table", "first", "--format", "openmetrics")
	halite.halite("export", "--table", "first", "--file", exported)
	run(t, 0, "promtool", "tsdb", "create-blocks-from", "openmetrics", exported, prometheus.dir)
	prometheus.argv = []string{
		"prometheus", "--web.listen-address", prometheus.address, "--storage.tsdb.path", prometheus.dir, "--scrape.discovery-reload-interval=100ms",
		"--config.file", writeFile(t, fmt.Sprintf(`
global: {scrape_interval: 1s, scrape_native_histograms: true, external_labels: {replica: a}}
scrape_configs: [{job_name: prometheus, static_configs: [{targets: ["%s"]}]}]`, prometheus.address)),
	}
	prometheus.start()
	awaitValue(t, prometheus.Client, "count(count_over_time(up[1m]) > 4)", `"1"`)
	now := time.Now().Unix() - 2 // a scrape is committed after its time

	for range 2 {
		require.Contains(t, halite.halite("import", prometheus.URL, "--label", "replica="), "Imported")
		requireSameAnswers(t, prometheus.URL, halite.URL,
			[]string{"instant", fmt.Sprint("--time=", now), "", `{__name__=~".+"}[3d]`},
			[]string{"instant", fmt.Sprint("--time=", now), "", `sum(rate(prometheus_http_request_duration_seconds[1m]))`},
			[]string{"range", fmt.Sprint("--start=", start), fmt.Sprint("--end=", end), "--step=5m", "", `sum(rate(work_total[10m]))`},
		)
	}
	halite.Query("prometheus_http_request_duration_seconds", now).Is(200, `"buckets"`)
	halite.Call("GET /api/v1/metadata?metric=go_goroutines", nil).Is(200, `"gauge"`)
}

func TestImportFromVictoriaMetrics(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	text, _, end := pastDay()
	halite, victoria := startHalite(t), newDaemon(t)
	victoria.argv = []string{"victoria-metrics", "-httpListenAddr", victoria.address, "-storageDataPath", victoria.dir}
	victoria.start()
	halite.halite("table", "create", "first")
	halite.Table("first").Call("POST /api/v1/import", []byte(text)).Is(http.StatusOK)
	victoria.Call("POST /api/v1/import", []byte(halite.halite("export", "--table", "first"))).Is(http.StatusNoContent)
	require.Eventually(t, func() bool {
		victoria.Call("GET /internal/force_flush", nil)
		reply := victoria.Call("GET /api/v1/export?format=prometheus&match[]="+url.QueryEscape("work_total"), nil)
		return strings.Count(reply.Body, "\n") == 5*1441
	}, servertest.Patience, 100*time.Millisecond)

	require.Contains(t, halite.halite("import", victoria.URL), "Imported 7,205 samples")
	requireSameAnswers(t, halite.Table("first").URL, halite.URL, []string{"instant", fmt.Sprint("--time=", end+1), "", "work_total[2d]"})
	victoria.stop(syscall.SIGKILL)
}

func TestExportPipesIntoImport(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	halite := startHalite(t)
	halite.halite("table", "create", "copy")
	halite.Write("m", at(1, 0.1))
	input, err := os.Open(writeFile(t, halite.halite("export")))
	require.NoError(t, err)
	defer input.Close()
	cmd := command(t.Context(), binary, "import", "-", "--table", "copy", "--url", halite.URL)
	cmd.Stdin = input
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	halite.Table("copy").Query("m", 1).Is(200, `"0.1"`)
}
