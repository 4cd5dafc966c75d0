package cli

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/server"
	"github.com/halitedb/halite/server/auth"
	"github.com/halitedb/halite/server/servertest"
)

func TestCredentials(t *testing.T) {
	s, authFile := shell{servertest.Client{T: t}}, filepath.Join(t.TempDir(), "auth.yaml")
	s.fails(exitFailure, "allowed nothing", "token", "ops", "--auth-file", authFile)
	require.NoFileExists(t, authFile)
	token := strings.TrimSpace(s.ok("token", "ops", "--auth-file", authFile, "--role", "operator"))

	hash, err := hashPasswordFrom(strings.NewReader("hunter2\r\n"))
	require.NoError(t, err)
	require.NoError(t, editFile(authFile, func(text []byte) ([]byte, error) {
		require.NotContains(t, string(text), token)
		return auth.Add(text, auth.Entry{Name: "ana", Password: hash, Certificates: auth.List{"ana"}, Read: auth.List{"default"}})
	}))
	info, err := os.Stat(authFile)
	require.NoError(t, err)
	require.Zero(t, info.Mode().Perm()&0o077)

	ca := servertest.NewAuthority(t)
	own, ana := ca.Issue("halite"), ca.Issue("ana")
	c, _ := servertest.Launch(t, server.Options{AuthFile: authFile, TLS: server.TLSOptions{CertFile: own.CertFile, KeyFile: own.KeyFile, CAFile: ca.File}})
	c.Over(ca.Config()).AwaitReadiness(http.StatusOK)
	t.Setenv("HALITE_URL", c.URL)
	s.fails(exitFailure, "--ca-file", "whoami")
	t.Setenv("HALITE_CA_FILE", ca.File)
	s.fails(exitFailure, "--token-file", "whoami")
	s.fails(exitFailure, "credentials are needed", "count")

	for _, flags := range [][]string{
		{"--token", token},
		{"--token-file", servertest.WriteFile(t, "\ufeff"+token+"\r\n")},
		{"--user", "ana", "--password", "hunter2"},
		{"--url", strings.Replace(c.URL, "https://", "ana:hunter2@", 1)},
		{"--cert-file", ana.CertFile, "--key-file", ana.KeyFile},
	} {
		require.Contains(t, cells(s.ok(append([]string{"whoami"}, flags...)...)), "default|yes")
		s.ok(append([]string{"count"}, flags...)...) // by gRPC
	}

	t.Setenv("HALITE_TOKEN", token)
	for _, args := range [][]string{
		{"--help"},
		{"--user", "ana", "--password", "hunter2"},
		{"--token=", "--token-file", token},
		{"--token", token + " x"},
		{"--url", "https://ana:hunter2%@127.0.0.1"},
		{"--url", "https://ana:/hunter2@127.0.0.1"},
		{"--token=", "--url", strings.Replace(c.URL, "://", "://ana:hunter2@", 1) + "/elsewhere"},
	} {
		var shown strings.Builder
		status := Run(t.Context(), append([]string{"whoami"}, args...), &shown, &shown)
		require.Equal(t, args[0] == "--help", status == 0, shown.String())
		require.NotContains(t, shown.String(), token)
		require.NotContains(t, shown.String(), "hunter2")
	}
}
