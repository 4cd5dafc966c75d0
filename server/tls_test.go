package server_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/halitedb/halite/server"
	"github.com/halitedb/halite/server/auth"
	"github.com/halitedb/halite/server/servertest"
)

const regionsRPC = "/halite.rows.v1.Rows/Regions"

func tlsOptions(ca *servertest.Authority) server.TLSOptions {
	own := ca.Issue("halite")
	return server.TLSOptions{CertFile: own.CertFile, KeyFile: own.KeyFile, CAFile: ca.File}
}

func startWithTLS(t *testing.T, opts server.Options, client *tls.Config) servertest.Client {
	c, _ := servertest.Launch(t, opts)
	c = c.Over(client)
	c.AwaitReadiness(http.StatusOK)
	return c
}

func invoke(t *testing.T, conn *grpc.ClientConn, method string, headers ...string) codes.Code {
	return status.Code(conn.Invoke(metadata.AppendToOutgoingContext(t.Context(), headers...), method, new(emptypb.Empty), new(emptypb.Empty)))
}

// dialLines opens a connection of lines, over TLS unless config is nil. Its function sends text and returns one line of reply.
func dialLines(t *testing.T, c servertest.Client, config *tls.Config) func(string) string {
	_, address, _ := strings.Cut(c.URL, "://")
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	if config != nil {
		config.ServerName = "127.0.0.1"
		conn = tls.Client(conn, config)
	}
	replies := bufio.NewReader(conn)
	return func(text string) string {
		_, err := io.WriteString(conn, text)
		require.NoError(t, err)
		line, _ := replies.ReadString('\n')
		return line
	}
}

func awaitSample(c servertest.Client, metric string) {
	c.T.Helper()
	require.Eventually(c.T, func() bool { return strings.Contains(c.Query(metric, sampled).Body, `"7"`) }, servertest.Patience, 5*time.Millisecond)
}

func put(metric string) string { return fmt.Sprintf("put %s %d 7 a=b\nversion\n", metric, sampled) }

func TestCertificatesInEveryProtocol(t *testing.T) {
	ca := servertest.NewAuthority(t)
	entries := []auth.Entry{
		{Name: "ops", Certificates: auth.List{"ops"}, Roles: auth.List{"operator"}},
		{Name: "reader", Certificates: auth.List{"reader"}, Read: auth.List{"*"}},
		{Name: "collector", Certificates: auth.List{"collector"}, Write: auth.List{"a"}},
	}
	authFile, tokens := servertest.AuthFile(t, entries...)
	as := func(name string) *tls.Config { return ca.Config(ca.Issue(name)) }
	c := startWithTLS(t, server.Options{AuthFile: authFile, TLS: tlsOptions(ca)}, as("ops"))
	c.Call("POST /api/v1/admin/tables/a", nil).Is(204)

	c.Over(as("reader")).Call("GET /api/v1/labels", nil).Is(200)
	c.Over(as("collector")).Call("GET /api/v1/labels", nil).Is(403, `\"collector\" may not read`)
	c.Over(as("unlisted")).Call("GET /api/v1/labels", nil).Is(401, "unlisted")
	c.Over(ca.Config()).Call("GET /api/v1/labels", nil, "Authorization: Bearer "+tokens["reader"]).Is(200)
	c.Call("POST /api/v1/admin/flush", nil, "Origin: https://site.example").Is(403, "another origin")
	servertest.Client{T: t, URL: strings.Replace(c.URL, "https", "http", 1)}.Call("GET /-/healthy", nil).Is(400, "only TLS")

	forged := servertest.NewAuthority(t).Issue("ops")
	_, err := c.Over(ca.Config(forged)).HTTP.Get(c.URL + "/api/v1/labels") //nolint:bodyclose // there is none
	require.Error(t, err)

	for want, config := range map[codes.Code]*tls.Config{codes.OK: as("reader"), codes.PermissionDenied: as("collector"), codes.Unauthenticated: ca.Config()} {
		require.Equal(t, want, invoke(t, dial(t, c.URL, grpc.WithTransportCredentials(credentials.NewTLS(config))), regionsRPC))
	}

	require.Contains(t, dialLines(t, c, ca.Config())(put("refused")), "need a client certificate")
	require.Contains(t, dialLines(t, c, as("reader"))(put("refused")), "may not write")
	collector := dialLines(t, c, as("collector"))
	require.NotContains(t, collector(put("m")), "error")
	awaitSample(c.Table("a"), "m")

	fewer, _ := servertest.AuthFile(t, entries[:2]...)
	require.NoError(t, os.Rename(fewer, authFile))
	c.Call("POST /-/reload", nil).Is(204)
	for reply := collector(put("refused")); !strings.Contains(reply, "not accepted"); reply = collector("") {
		require.NotEmpty(t, reply)
	}
	c.Table("a").Query("refused", sampled).Is(200, `"result":[]`)
	c.Query(`{a="b"}`, sampled).Is(200, `"result":[]`)
}

func TestLinesTable(t *testing.T) {
	authFile, _ := servertest.AuthFile(t, auth.Entry{Name: auth.Anonymous, Read: auth.List{"default"}})
	c := servertest.Start(t, server.Options{AuthFile: authFile, LinesTable: "default"})
	dialLines(t, c, nil)(put("m"))
	awaitSample(c, "m")
	c.Call("POST /api/v1/write", servertest.WriteBody(t, "m", at(1, 1))).Is(401)
	c.Table("other").Query("m", 1).Is(401)

	c = servertest.Start(t, server.Options{LinesTable: "absent"})
	require.Contains(t, dialLines(t, c, nil)(put("m")), "halite table create")
}

func TestLoopbackDefaultsHoldInEveryProtocol(t *testing.T) {
	c := servertest.Start(t, server.Options{})
	require.Contains(t, dialLines(t, c, nil)("patch / HTTP/1.1\r\nHost: rebound.example\r\n\r\n"+put("m")), "HTTP/1.1 404")

	const deleteRPC = "/halite.rows.v1.Rows/Delete"
	plain := grpc.WithTransportCredentials(insecure.NewCredentials())
	conn := dial(t, c.URL, plain)
	require.Equal(t, codes.InvalidArgument, invoke(t, conn, deleteRPC))
	require.Equal(t, codes.PermissionDenied, invoke(t, conn, deleteRPC, "x-forwarded-for", "192.0.2.1"))
	require.Equal(t, codes.OK, invoke(t, conn, regionsRPC, "x-forwarded-for", "192.0.2.1"))
	require.Equal(t, codes.PermissionDenied, invoke(t, conn, regionsRPC, "origin", "https://site.example"))
	require.Equal(t, codes.PermissionDenied, invoke(t, dial(t, c.URL, plain, grpc.WithAuthority("rebound.example")), regionsRPC))
	c.Call("GET /metrics", nil).Is(200, `halite_grpc_request_duration_seconds_count{code="OK",method="`+regionsRPC+`"} 1`, `halite_calls_refused_total{code="403"} 3`)
}

func TestChangedFilesAreLoadedUnasked(t *testing.T) {
	before, after := servertest.NewAuthority(t), servertest.NewAuthority(t)
	old, next := tlsOptions(before), tlsOptions(after)
	old.RequireClientCert = true
	c := startWithTLS(t, server.Options{TLS: old}, before.Config(before.Issue("a")))
	connects := func(config *tls.Config) bool {
		response, err := c.Over(config).HTTP.Get(c.URL + "/-/healthy")
		return err == nil && response.Body.Close() == nil
	}
	require.False(t, connects(before.Config()))

	require.NoError(t, os.Rename(next.CertFile, old.CertFile))
	c.Call("POST /-/reload", nil).Is(500, "does not match")
	c.Call("GET /metrics", nil).Is(200, "halite_last_reload_successful 0")
	c.Call("GET /api/v1/status/runtimeinfo", nil).Is(200, `"reloadConfigSuccess":false`)
	require.True(t, connects(before.Config(before.Issue("a"))))

	require.NoError(t, os.Rename(next.KeyFile, old.KeyFile))
	require.NoError(t, os.Rename(next.CAFile, old.CAFile))
	renewed := after.Issue("a")
	require.Eventually(t, func() bool { return connects(after.Config(renewed)) }, servertest.Patience, 50*time.Millisecond)
	require.False(t, connects(after.Config(before.Issue("a"))))
}

func TestCallsBetweenServers(t *testing.T) {
	ca := servertest.NewAuthority(t)
	shared := servertest.WriteFile(t, "0123456789abcdef\n")
	withPeer, _ := servertest.AuthFile(t, auth.Entry{Name: "servers", Certificates: auth.List{"halite"}, Roles: auth.List{"peer"}})
	withOperator, tokens := servertest.AuthFile(t, auth.Entry{Name: "ops", Roles: auth.List{"operator"}})
	const method = "/test/Peer"
	for _, opts := range []server.Options{
		{},
		{PeerTokenFile: shared},
		{PeerTokenFile: shared, AllowAnonymous: true},
		{PeerTokenFile: shared, AuthFile: withOperator},
		{PeerTokenFile: shared, AuthFile: withOperator, TLS: tlsOptions(ca)},
		{AuthFile: withPeer, TLS: tlsOptions(ca)},
	} {
		address, options, err := server.ServeAsPeer(t, opts)
		require.NoError(t, err)
		require.Equal(t, codes.OK, invoke(t, dial(t, address, options...), method))

		security := insecure.NewCredentials()
		if opts.TLS.CertFile != "" {
			security = credentials.NewTLS(ca.Config(ca.Issue("tenant")))
		}
		other := dial(t, address, grpc.WithTransportCredentials(security))
		refusals := []codes.Code{codes.Unauthenticated, codes.PermissionDenied}
		require.Contains(t, refusals, invoke(t, other, method, "via", "1.1 proxy"))
		if opts.AuthFile+opts.PeerTokenFile != "" {
			require.Contains(t, refusals, invoke(t, other, method))
			require.Contains(t, refusals, invoke(t, other, method, "authorization", "Bearer "+tokens["ops"]))
		}
	}
	_, _, err := server.ServeAsPeer(t, server.Options{AuthFile: withOperator})
	require.ErrorContains(t, err, "--peer-token-file")
}

func TestAuditLinesAndNoSecrets(t *testing.T) {
	log, err := os.Create(servertest.WriteFile(t, ""))
	require.NoError(t, err)
	defer log.Close()
	authFile, tokens := servertest.AuthFile(t, auth.Entry{Name: "ana", Admin: auth.List{"default"}})
	c, stop := servertest.Launch(t, server.Options{AuthFile: authFile, Logger: slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn}))})
	c.AwaitReadiness(http.StatusOK)
	token := tokens["ana"]
	c.Call("POST /api/v1/admin/tsdb/delete_series", []byte("match[]=up"), "Authorization: Bearer "+token, "Content-Type: application/x-www-form-urlencoded").Is(204)
	c.Call("GET /api/v1/admin/regions?token="+token, nil, "Authorization: Bearer "+token).Is(200)
	invoke(t, dial(t, c.URL, grpc.WithTransportCredentials(insecure.NewCredentials())), "/halite.rows.v1.Rows/Delete", "authorization", "Bearer "+token)

	refusal := c.Call("GET /api/v1/labels?token="+token, nil, "Authorization: "+token).Is(401)
	require.Contains(t, fmt.Sprint(refusal.Header["Www-Authenticate"]), "Basic")
	require.NotContains(t, fmt.Sprint(c.Call("GET /api/v1/labels", nil, "User-Agent: Mozilla/5.0").Is(401).Header), "Basic")
	stop()

	logged, err := os.ReadFile(log.Name())
	require.NoError(t, err)
	require.Regexp(t, `"admin call" principal=ana address=\S+ call="POST \S+" table=default target="\S+ match\[\]=up" status=204`, string(logged))
	require.Contains(t, string(logged), "Rows/Delete table=default body={} status=InvalidArgument")
	require.Contains(t, string(logged), "refused a call")
	require.NotContains(t, string(logged)+refusal.Body, token)
}
