//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/server/servertest"
)

const collectdConfig = `Hostname "web01"
Interval 1
BaseDir %[1]q
PIDFile "%[1]s/pid"
LoadPlugin load
LoadPlugin memory
LoadPlugin cpu
LoadPlugin write_tsdb
<Plugin write_tsdb>
	<Node "tagged">
		Host %[2]q
		Port %[3]q
		HostTags "dc=lab"
	</Node>
	<Node "plain">
		Host "localhost"
		Port %[3]q
	</Node>
</Plugin>
`

func TestCollectdWrites(t *testing.T) {
	d := startHalite(t)
	host, port, err := net.SplitHostPort(d.address)
	require.NoError(t, err)
	var said bytes.Buffer
	collectd := command(t.Context(), "/usr/sbin/collectd", "-f", "-C", writeFile(t, fmt.Sprintf(collectdConfig, t.TempDir(), host, port)))
	collectd.Stdout, collectd.Stderr = &said, &said
	require.NoError(t, collectd.Start())
	t.Cleanup(func() {
		_ = collectd.Wait() // the end of the test's context has killed it
		if t.Failed() {
			t.Log(said.String())
		}
	})

	type result struct {
		Tags map[string]string
		Dps  map[string]float64
	}
	var results []result
	require.Eventually(t, func() bool {
		results = nil
		err := json.Unmarshal([]byte(d.Call("GET /api/query?start=5m-ago&m=none:memory.used.memory", nil).Body), &results)
		return err == nil && len(results) == 2 && len(results[0].Dps) > 1 && len(results[1].Dps) > 1
	}, servertest.Patience, 100*time.Millisecond)
	require.Equal(t, map[string]string{"fqdn": "web01", "dc": "lab"}, results[0].Tags)
	require.Equal(t, map[string]string{"fqdn": "web01"}, results[1].Tags)
	for _, used := range results[0].Dps {
		require.Greater(t, used, 1e6)
	}
	d.Call("GET /api/suggest?type=metrics&q=load", nil).Is(200, `"load.load.shortterm"`)
	require.Contains(t, d.halite("query", `rate({"cpu.0.cpu.idle",dc="lab"}[1m]) >= 0 or {"memory.used.memory",dc="lab"}`), `fqdn="web01"`)
	d.Call("GET /metrics", nil).Is(200, `halite_opentsdb_points_total{outcome="refused"} 0`)
}

func TestLinesAndUIDsSurviveSIGKILLAndBackup(t *testing.T) {
	d := startHalite(t)
	conn, err := net.Dial("tcp", d.address)
	require.NoError(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, "put sys.cpu 1700006400 9007199254740993 host=a\nexit\n")
	require.NoError(t, err)
	replies, err := io.ReadAll(conn)
	require.NoError(t, err)
	require.Empty(t, replies)
	d.restart(syscall.SIGKILL)

	d.Call("GET /api/uid/assign?metric=first,sys.cpu&tagk=host&tagv=a", nil).Is(200)
	d.Call("POST /api/annotation?tsuid=000002000001000001&start_time=1700006400&description=deploy", nil).Is(200)
	d.restart(syscall.SIGKILL)

	archive := filepath.Join(t.TempDir(), "backup")
	d.halite("backup", archive)
	restored := newDaemon(t)
	run(t, 0, binary, "restore", archive, "--data-dir", restored.dir)
	restored.argv = []string{binary, "serve", "--data-dir", restored.dir, "--listen", restored.address}
	restored.start()
	restored.Call("GET /api/query?start=0&tsuid=sum:000002000001000001", nil).Is(200, `"description":"deploy"`, `{"1700006400":9007199254740993}`)
}
