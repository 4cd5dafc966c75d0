//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/server/servertest"
)

func TestEtcdWithTLSAndAPassword(t *testing.T) {
	const password = "correct horse"
	c, ca := newCluster(t), servertest.NewAuthority(t)
	endpoint, restartEtcd := c.startGuardedEtcd(ca, password)
	own := ca.Issue("nobody")

	flags := []string{"--bucket", c.bucket, "--lease", "2m", "--etcd", endpoint, "--etcd-ca-file", ca.File, "--etcd-cert-file", own.CertFile, "--etcd-key-file", own.KeyFile}
	as := func(password string) []string {
		return slices.Concat(flags, []string{"--etcd-user", "halite", "--etcd-password-file", servertest.WriteFile(t, password+"\r\n")})
	}
	refused := func(mention string, flags []string) {
		out, err := halite(append([]string{"serve", "--data-dir", t.TempDir(), "--listen", "127.0.0.1:0"}, flags...)...)
		require.ErrorContains(t, err, mention)
		require.NotContains(t, out, "horse")
	}
	refused("permission denied", flags)
	refused("--etcd-password-file", slices.Concat(flags, []string{"--etcd-user", "halite", "--etcd-password-file", password}))
	refused("authentication failed", as("wrong horse"))

	at, token := anHourAgo(), []string{"--peer-token-file", servertest.WriteFile(t, "0123456789abcdef0123456789abcdef\n")}
	first, one := c.startAlone("first", append(as(password), token...)...)
	_, other := c.startAlone("second", append(as(password), token...)...)
	writeBallast(t, one, at)
	require.EqualValues(t, ballastSeries, sumOfBallast(t, other, at))
	require.NotContains(t, first.logged(), "horse")

	// A server that cannot log in yet waits for etcd.
	c.etcd.kill()
	address := loopback(freePorts(1))
	late := c.launch("late", slices.Concat([]string{binary, "serve", "--data-dir", t.TempDir(), "--listen", address}, as(password), token)...)
	await(t, "a warning", func() bool { return late.hasEnded() || strings.Contains(late.logged(), "etcd has failed") })
	restartEtcd()
	awaitReady(t, late, "http://"+address)
}
