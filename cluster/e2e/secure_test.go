//go:build e2e

package e2e

import (
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/halitedb/halite/server/servertest"
)

func TestEtcdWithTLSAndAPassword(t *testing.T) {
	const password = "correct horse"
	c, ca := newCluster(t), servertest.NewAuthority(t)
	server, root, own := ca.Issue("etcd"), ca.Issue("root"), ca.Issue("nobody")
	endpoint := "https://" + loopback(c.etcdPort)
	c.launch("etcd", "env", "ETCD_SCHEME=https", service, "etcd", filepath.Join(c.dir, "etcd"), strconv.Itoa(c.etcdPort),
		"--cert-file", server.CertFile, "--key-file", server.KeyFile, "--trusted-ca-file", ca.File, "--client-cert-auth")

	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{endpoint}, TLS: ca.Config(root), Logger: zap.NewNop()})
	require.NoError(t, err)
	defer etcd.Close()
	ctx := t.Context()
	retry(t, func() error { _, err := etcd.Get(ctx, "any"); return err })
	must := func(_ any, err error) { require.NoError(t, err) }
	for _, name := range []string{"root", "halite"} {
		must(etcd.RoleAdd(ctx, name))
		must(etcd.UserAdd(ctx, name, password))
		must(etcd.UserGrantRole(ctx, name, name))
	}
	must(etcd.RoleGrantPermission(ctx, "halite", "/halite/", clientv3.GetPrefixRangeEnd("/halite/"), clientv3.PermissionType(clientv3.PermReadWrite)))
	must(etcd.AuthEnable(ctx))

	flags := []string{"--bucket", c.bucket, "--lease", "2m", "--etcd", endpoint, "--etcd-ca", ca.File, "--etcd-cert", own.CertFile, "--etcd-key", own.KeyFile}
	as := func(password string) []string {
		return slices.Concat(flags, []string{"--etcd-user", "halite", "--etcd-password-file", servertest.WriteFile(t, password+"\r\n")})
	}
	refused := func(mention string, flags []string) {
		out, err := halite(append([]string{"serve", "--data-dir", t.TempDir(), "--listen", "127.0.0.1:0"}, flags...)...)
		require.ErrorContains(t, err, mention)
		require.NotContains(t, out, "horse")
	}
	refused("permission denied", flags)
	refused("authentication failed", as("wrong horse"))

	at, token := anHourAgo(), []string{"--peer-token-file", servertest.WriteFile(t, "0123456789abcdef0123456789abcdef\n")}
	first, one := c.startAlone("first", append(as(password), token...)...)
	_, other := c.startAlone("second", append(as(password), token...)...)
	writeBallast(t, one, at)
	require.EqualValues(t, ballastSeries, sumOfBallast(t, other, at))
	require.NotContains(t, first.logged(), "horse")
}
