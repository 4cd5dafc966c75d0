//go:build e2e

package e2e

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/halitedb/halite/server/servertest"
)

// No test runs Docker. This is the part of compose.yaml that needs none.
func TestComposeCredentials(t *testing.T) {
	dir := t.TempDir()
	for _, service := range []string{"halite", "prometheus", "grafana"} {
		require.NoError(t, os.Mkdir(filepath.Join(dir, service), 0o755))
	}
	provisioned, err := filepath.Abs("../grafana/provisioning/datasources/halite.yaml")
	require.NoError(t, err)
	start := func() (authFile string) {
		run(t, 0, "env", "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"), "sh", "../packaging/compose/credentials.sh", dir, provisioned)
		return readText(t, dir, "halite/auth.yaml")
	}
	first := start()
	require.Equal(t, first, start(), "a second start keeps the tokens")

	d := startHalite(t, "--auth-file", filepath.Join(dir, "halite/auth.yaml"))
	write, prometheus := servertest.WriteBody(t, "m", at(1, 7)), "Bearer "+strings.TrimSpace(readText(t, dir, "prometheus/token"))
	d.Call("POST /api/v1/write", write, "Authorization: "+prometheus).Is(204)
	d.Call("GET /metrics", nil, "Authorization: "+prometheus).Is(200)
	d.halite("status", "--token-file", filepath.Join(dir, "halite/ops.token"))

	var grafana struct {
		Datasources []struct {
			URL     string
			User    string            `yaml:"basicAuthUser"`
			Secrets map[string]string `yaml:"secureJsonData"`
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(readText(t, dir, "grafana/halite.yaml")), &grafana))
	require.Len(t, grafana.Datasources, 2)
	for _, source := range grafana.Datasources {
		require.Equal(t, "http://halite:4242", source.URL)
		basic := "Basic " + base64.StdEncoding.EncodeToString([]byte(source.User+":"+source.Secrets["basicAuthPassword"]))
		d.Call("GET /api/v1/query?query=m&time=1", nil, "Authorization: "+basic).Is(200, `"7"`)
		d.Call("POST /api/v1/write", write, "Authorization: "+basic).Is(403)
	}
}
