//go:build e2e

package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/server/servertest"
)

// The test runs the manual's own text, on a free loopback port.
func TestTheManualsTLSSetUpWithPrometheus(t *testing.T) {
	page, err := os.ReadFile("../docs/security.md")
	require.NoError(t, err)
	halite, prometheus, dir := newDaemon(t), newDaemon(t), t.TempDir()
	text := strings.NewReplacer("0.0.0.0:4242", halite.address, "127.0.0.1:4242", halite.address).Replace(string(page))
	blocks := regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(text, 4)
	prepare, serve, operate, config := blocks[0][1], blocks[1][1], blocks[2][1], blocks[3][1]
	script := func(lines string) []string {
		return []string{"-ec", `cd "$0"; PATH=$1:$PATH` + "\n" + lines, dir, filepath.Dir(binary)}
	}
	shell := func(status int, lines string) string {
		t.Helper()
		stdout, stderr := run(t, status, "sh", script(lines)...)
		return stdout + stderr
	}
	read := func(name string) string { return strings.TrimSpace(readText(t, dir, name)) }

	shell(0, prepare)
	trust := servertest.NewAuthority(t).Config()
	require.True(t, trust.RootCAs.AppendCertsFromPEM([]byte(read("halite.crt"))))
	halite.URL = "https://" + halite.address
	halite.Client, halite.argv = halite.Over(trust), append([]string{"sh"}, script("exec "+serve)...)
	halite.start()
	require.Regexp(t, `team-a +yes`, shell(0, operate))

	configFile := filepath.Join(dir, "prometheus.yml")
	config = "global: {scrape_interval: 1s}\n" + strings.Replace(config, "\nscrape_configs", "\n    queue_config: {batch_send_deadline: 200ms}\nscrape_configs", 1)
	require.NoError(t, os.WriteFile(configFile, []byte(config), 0o600))
	prometheus.argv = []string{
		"prometheus", "--web.listen-address", prometheus.address, "--storage.tsdb.path", prometheus.dir,
		"--scrape.discovery-reload-interval=100ms", "--config.file", configFile,
	}
	prometheus.start()

	query := func(principal string) servertest.Reply {
		return halite.Call("GET /t/team-a/api/v1/query?query=up%3D%3D1", nil, "Authorization: Bearer "+read(principal+".token"))
	}
	require.Eventually(t, func() bool { return strings.Contains(query("grafana").Body, `"job":"halite"`) }, servertest.Patience, 100*time.Millisecond)
	query("prometheus").Is(http.StatusForbidden)

	shell(0, "halite token late --auth-file auth.yaml --read team-a > late.token")
	require.Eventually(t, func() bool { return query("late").Status == http.StatusOK }, servertest.Patience, 100*time.Millisecond)
	shell(0, "echo 'a password' | halite token ana --auth-file auth.yaml --admin team-a --password-stdin")
	require.NoError(t, halite.cmd.Process.Signal(syscall.SIGHUP))
	require.Eventually(t, func() bool { return strings.Contains(halite.logged(), "what=rules") }, servertest.Patience, 10*time.Millisecond)
	asAna := "HALITE_PASSWORD='a password' halite %s --user ana --ca-file halite.crt --url " + halite.URL
	shell(0, strings.Replace(asAna, "%s", "delete up --table team-a", 1))
	require.Contains(t, shell(1, strings.Replace(asAna, "%s", "flush", 1)), "needs the role operator")

	halite.stop(syscall.SIGTERM)
	require.Contains(t, halite.logged(), `msg="admin call" principal=ana`)
	for _, secret := range []string{read("ops.token"), read("prometheus.token"), "a password"} {
		require.NotContains(t, halite.logged()+read("auth.yaml"), secret)
	}
}
