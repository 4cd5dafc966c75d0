//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/halitedb/halite/cluster"
	"github.com/halitedb/halite/server/auth"
	"github.com/halitedb/halite/server/reply"
	"github.com/halitedb/halite/server/servertest"
)

// startGuardedEtcd starts an etcd that wants a certificate of ca, and the password of
// the user halite. It returns its URL, and a function that kills it and starts it again.
func (c *testCluster) startGuardedEtcd(ca *servertest.Authority, password string) (endpoint string, restart func()) {
	t, own := c.t, ca.Issue("etcd")
	start := func() {
		c.etcd = c.launch("etcd", "env", "ETCD_SCHEME=https", service, "etcd", filepath.Join(c.dir, "etcd"), strconv.Itoa(c.etcdPort),
			"--cert-file", own.CertFile, "--key-file", own.KeyFile, "--trusted-ca-file", ca.File, "--client-cert-auth")
	}
	start()
	endpoint = "https://" + loopback(c.etcdPort)
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{endpoint}, TLS: ca.Config(ca.Issue("root")), Logger: zap.NewNop()})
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
	return endpoint, func() { c.etcd.kill(); start() }
}

// replaceFile gives a file the contents of some others, in one step.
func replaceFile(t *testing.T, path string, from ...string) {
	var all []byte
	for _, source := range from {
		text, err := os.ReadFile(source)
		require.NoError(t, err)
		all = append(all, text...)
	}
	require.NoError(t, os.WriteFile(path+".new", all, 0o600))
	require.NoError(t, os.Rename(path+".new", path))
}

// The servers know each other by certificate. While they run, that gets another name and another authority.
func TestAClusterRenewsItsCertificates(t *testing.T) {
	const password, series = "correct horse", 50
	c := newCluster(t)
	oldCA, newCA, etcdCA := servertest.NewAuthority(t), servertest.NewAuthority(t), servertest.NewAuthority(t)
	endpoint, restartEtcd := c.startGuardedEtcd(etcdCA, password)

	in := func(name string) string { return filepath.Join(c.dir, name) }
	install := func(name string, own servertest.Certificate) {
		replaceFile(t, in(name+".crt"), own.CertFile)
		replaceFile(t, in(name+".key"), own.KeyFile)
	}
	people, tokens := servertest.AuthFile(t, auth.Entry{Name: "ops", Roles: auth.List{"operator"}}, auth.Entry{Name: "team", Admin: auth.List{"team"}})
	trust := func(names string, authorities ...string) {
		replaceFile(t, in("auth.yaml"), people, servertest.WriteFile(t, "  - {name: servers, roles: [peer], certificates: ["+names+"]}\n"))
		replaceFile(t, in("ca.crt"), authorities...)
	}
	trust("old", oldCA.File)
	install("own", oldCA.Issue("old"))
	install("etcd", etcdCA.Issue("nobody"))

	either := oldCA.Config()
	newRoot, err := os.ReadFile(newCA.File)
	require.NoError(t, err)
	require.True(t, either.RootCAs.AppendCertsFromPEM(newRoot))
	var processes []*process
	var servers []servertest.Client
	for i := range 3 {
		name, address := fmt.Sprint("server-", i), loopback(freePorts(1))
		processes = append(processes, c.launch(name, binary, "serve", "--data-dir", in(name), "--listen", address, "--memory", "512MB", "--bucket", c.bucket,
			"--auth-file", in("auth.yaml"), "--tls-cert-file", in("own.crt"), "--tls-key-file", in("own.key"), "--tls-ca-file", in("ca.crt"),
			"--lease", "2m", "--etcd", endpoint, "--etcd-ca-file", etcdCA.File, "--etcd-cert-file", in("etcd.crt"), "--etcd-key-file", in("etcd.key"),
			"--etcd-user", "halite", "--etcd-password-file", servertest.WriteFile(t, password)))
		servers = append(servers, servertest.Client{T: t, URL: "https://" + address}.Over(either.Clone()))
	}
	for _, s := range servers {
		s.AwaitReadiness(200)
	}

	// call repeats a request until its reply mentions a text.
	call := func(s servertest.Client, who, line, body, mention string) (answer servertest.Reply) {
		t.Helper()
		retry(t, func() error {
			if answer = s.Call(line, []byte(body), "Authorization: Bearer "+tokens[who]); answer.Status >= 300 || !strings.Contains(answer.Body, mention) {
				return fmt.Errorf("%s: %d: %s", line, answer.Status, answer.Body)
			}
			return nil
		})
		return answer
	}
	reloadAll := func() {
		for _, s := range servers {
			call(s, "ops", "POST /-/reload", "", "")
		}
	}
	at, rounds := anHourAgo(), 0
	checkAll := func() {
		t.Helper()
		await(t, "each server to hold regions, and to answer the first", func() bool {
			var status reply.Envelope[cluster.Status]
			require.NoError(t, json.Unmarshal([]byte(call(servers[0], "ops", "GET /api/v1/admin/status", "", "").Body), &status))
			return len(status.Data.Servers) == len(servers) && status.Data.UnservedRegions == 0 &&
				!slices.ContainsFunc(status.Data.Servers, func(s cluster.ServerStatus) bool { return s.Regions == 0 })
		})
		for _, s := range servers {
			var lines strings.Builder
			for i := range series {
				fmt.Fprintf(&lines, "m{round=\"%d\",id=\"%d\"} 1 %d\n", rounds, i, at)
			}
			rounds++
			call(s, "team", "POST /t/team/api/v1/import?format=prometheus", lines.String(), "")
			call(s, "team", fmt.Sprint("GET /t/team/api/v1/query?query=sum(m)&nocache=1&time=", at/1000+1), "", fmt.Sprintf(`"%d"`, rounds*series))
			s.Call("GET /t/team/api/v1/labels", nil).Is(401)
			s.Call("GET /api/v1/labels", nil, "Authorization: Bearer "+tokens["team"]).Is(403)
		}
	}
	call(servers[0], "ops", "POST /api/v1/admin/tables/team", `{"preSplit":8}`, "")
	checkAll()

	trust("old, new", oldCA.File, newCA.File)
	reloadAll()
	install("own", newCA.Issue("new"))
	reloadAll()
	trust("new", newCA.File)
	reloadAll()
	checkAll()
	for _, s := range servers {
		s.Over(newCA.Config()).Call("GET /-/ready", nil).Is(200)
	}

	// A restarted etcd has forgotten the tokens that it gave for the password, and a drain needs new ones.
	install("etcd", etcdCA.Issue("nobody"))
	restartEtcd()
	call(servers[2], "ops", "POST /api/v1/admin/drain", "", "")
	processes[2].signal(syscall.SIGTERM)
	processes[2].awaitExit(t, 0)
	servers = servers[:2]
	checkAll()

	for _, p := range processes {
		for _, secret := range []string{"horse", "test-secret", "PRIVATE KEY", tokens["ops"], tokens["team"]} {
			require.NotContains(t, p.logged(), secret)
		}
	}
}
