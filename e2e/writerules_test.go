//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/server/servertest"
)

// Both replicas scrape Halite. The one that took a sample is told by its own label, which Halite leaves.
const replicaConfig = `
global: {scrape_interval: 500ms, external_labels: {cluster: prod, replica: %[1]s}}
scrape_configs:
  - job_name: halite
    static_configs: [{targets: ["%[2]s"]}]
    metric_relabel_configs:
      - {source_labels: [__name__], regex: go_memstats_mallocs_total|halite_build_info, action: keep}
      - {source_labels: [__name__], regex: halite_build_info, target_label: scraped_by, replacement: %[1]s}
remote_write:
  - url: http://%[2]s/api/v1/write
    queue_config: {max_shards: 1, batch_send_deadline: 100ms, max_backoff: 200ms}
`

func TestAPrometheusPair(t *testing.T) {
	halite := startHalite(t, "--replica-label", "replica", "--replica-timeout", "9s")
	startReplica := func(name string) *daemon {
		d := newDaemon(t)
		d.argv = []string{
			"prometheus", "--web.listen-address", d.address, "--storage.tsdb.path", d.dir, "--scrape.discovery-reload-interval=100ms",
			"--config.file", writeFile(t, fmt.Sprintf(replicaConfig, name, halite.address)),
		}
		d.start()
		return d
	}
	holds := func(expression string) bool {
		return strings.Contains(halite.Query(expression, time.Now().Unix()+1).Is(200).Body, `"value"`)
	}
	await := func(condition func() bool) {
		t.Helper()
		require.Eventually(t, condition, servertest.Patience, 100*time.Millisecond)
	}
	standbyIsHeard := func() bool {
		return !strings.Contains(halite.Call("GET /metrics", nil).Body, `dropped_samples_total{reason="replica"} 0`+"\n")
	}
	a := startReplica("a")
	await(func() bool { return holds(`halite_build_info{scraped_by="a"}`) })
	startReplica("b")
	await(standbyIsHeard)
	halite.restart(syscall.SIGKILL)
	restarted := time.Now().Unix()
	await(standbyIsHeard)
	await(func() bool {
		return holds(fmt.Sprintf(`timestamp(halite_build_info{scraped_by="a"}) > %d`, restarted+1))
	})
	require.False(t, holds(`halite_build_info{scraped_by="b"}`))

	a.stop(syscall.SIGKILL)
	await(func() bool { return holds(`count_over_time(halite_build_info{scraped_by="b"}[1m]) > 2`) })
	require.True(t, holds(`count(go_memstats_mallocs_total) == count(go_memstats_mallocs_total{cluster="prod", replica=""}) == 1`))
	require.True(t, holds(`resets(go_memstats_mallocs_total[5m]) <= 1`), "only Halite's restart may reset its counter")
	require.Contains(t, halite.logged(), "switched replicas")
}

func TestRelabellingIsReloaded(t *testing.T) {
	file := writeFile(t, "- {target_label: rules, replacement: first}")
	d := startHalite(t, "--relabel-config", file)
	check := func(second int64, want string) {
		t.Helper()
		d.Write("m", at(second, 1))
		d.Call("POST /v1/metrics", fmt.Appendf(nil, `{"resourceMetrics": [{"scopeMetrics": [{"metrics": [
			{"name": "o", "gauge": {"dataPoints": [{"timeUnixNano": %de9, "asInt": 1}]}}]}]}]}`, second), "Content-Type: application/json").Is(200)
		d.Query(fmt.Sprintf(`count({rules=%q})`, want), second).Is(200, `"2"`)
	}
	reload := func(text, awaited string) {
		t.Helper()
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
		require.NoError(t, d.cmd.Process.Signal(syscall.SIGHUP))
		require.Eventually(t, func() bool { return strings.Contains(d.logged(), awaited) }, servertest.Patience, 10*time.Millisecond)
	}
	check(1000, "first")
	reload("- {target_label: rules, replacement: second}\n- {action: labeldrop, regex: x}", "rules=2")
	check(2000, "second")
	reload("- action: dorp", "line 1: unknown relabel action")
	check(3000, "second")
	d.Call("GET /metrics", nil).Is(200, "halite_write_rules_last_reload_successful 0")

	d.stop(syscall.SIGTERM)
	_, stderr := run(t, 1, d.argv[0], d.argv[1:]...)
	require.Contains(t, stderr, "line 1: unknown relabel action")
}
