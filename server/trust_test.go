package server_test

import (
	"crypto/tls"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"

	"github.com/halitedb/halite/server"
	"github.com/halitedb/halite/server/auth"
	"github.com/halitedb/halite/server/servertest"
)

// renewable returns the configuration of a client that shows its latest certificate at each handshake.
func renewable(ca *servertest.Authority, first servertest.Certificate) (_ *tls.Config, renew func(servertest.Certificate)) {
	var latest atomic.Pointer[tls.Certificate]
	latest.Store(&first.Certificate)
	config := ca.Config()
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return latest.Load(), nil }
	return config, func(c servertest.Certificate) { latest.Store(&c.Certificate) }
}

func startForCertificate(t *testing.T, ca *servertest.Authority, name string) (servertest.Client, server.Options) {
	authFile, _ := servertest.AuthFile(t, auth.Entry{Name: "ops", Certificates: auth.List{"ops", name}, Roles: auth.List{"operator"}})
	opts := server.Options{AuthFile: authFile, TLS: tlsOptions(ca)}
	opts.TLS.CAFile = servertest.WriteFile(t, readFile(t, ca.File))
	return startWithTLS(t, opts, ca.Config(ca.Issue("ops"))), opts
}

func readFile(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func awaitCode(t *testing.T, conn *grpc.ClientConn, want codes.Code) {
	t.Helper()
	require.Eventually(t, func() bool { return invoke(t, conn, regionsRPC) == want }, servertest.Patience, 20*time.Millisecond)
}

func TestAConnectionEndsWithItsCertificate(t *testing.T) {
	t.Parallel()
	ca := servertest.NewAuthority(t)
	c, _ := startForCertificate(t, ca, "client")
	var brief servertest.Certificate
	var conn *grpc.ClientConn
	var renew func(servertest.Certificate)
	var lines func(string) string
	for life := 4 * time.Second; ; life *= 2 { // a busy machine may need longer to connect
		require.Less(t, life, servertest.Patience)
		var config *tls.Config
		brief = ca.IssueFor("client", life)
		config, renew = renewable(ca, brief)
		conn, lines = dial(t, c.URL, grpc.WithTransportCredentials(credentials.NewTLS(config))), dialLines(t, c, ca.Config(brief))
		if strings.HasPrefix(lines("status\n"), "ok") && invoke(t, conn, regionsRPC) == codes.OK {
			break
		}
	}
	renew(ca.Issue("client"))
	<-time.After(time.Until(brief.Leaf.NotAfter))
	awaitCode(t, conn, codes.OK)
	require.Empty(t, lines(""))
}

func TestRemovingAnAuthorityEndsItsConnections(t *testing.T) {
	t.Parallel()
	kept, removed := servertest.NewAuthority(t), servertest.NewAuthority(t)
	c, opts := startForCertificate(t, kept, "client")
	trust := func(files ...string) {
		var text string
		for _, file := range files {
			text += readFile(t, file)
		}
		require.NoError(t, os.Rename(servertest.WriteFile(t, text), opts.TLS.CAFile))
		c.Call("POST /-/reload", nil).Is(204)
	}
	trust(kept.File, removed.File)
	config, _ := renewable(kept, removed.Issue("client"))
	web, conn := c.Over(config.Clone()), dial(t, c.URL, grpc.WithTransportCredentials(credentials.NewTLS(config)))
	lines, others := dialLines(t, c, config), dialLines(t, c, kept.Config(kept.Issue("client")))
	web.Call("GET /api/v1/labels", nil).Is(200)
	require.Equal(t, codes.OK, invoke(t, conn, regionsRPC))
	require.Equal(t, "ok\n", lines("status\n"))
	require.Equal(t, "ok\n", others("status\n"))

	trust(kept.File)
	_, err := web.HTTP.Get(c.URL + "/api/v1/labels") //nolint:bodyclose // there is none
	require.Error(t, err)
	require.Equal(t, codes.Unavailable, invoke(t, conn, regionsRPC))
	require.Empty(t, lines(""))
	require.Equal(t, "ok\n", others("status\n"))
}

func TestAClientCanRenewUnderAnotherName(t *testing.T) {
	t.Parallel()
	ca := servertest.NewAuthority(t)
	c, opts := startForCertificate(t, ca, "before")
	config, renew := renewable(ca, ca.Issue("before"))
	web, conn := c.Over(config.Clone()), dial(t, c.URL, grpc.WithTransportCredentials(credentials.NewTLS(config)))
	web.Call("GET /api/v1/labels", nil).Is(http.StatusOK)
	require.Equal(t, codes.OK, invoke(t, conn, regionsRPC))

	renew(ca.Issue("after"))
	renamed := strings.Replace(readFile(t, opts.AuthFile), "before", "after", 1)
	require.NoError(t, os.Rename(servertest.WriteFile(t, renamed), opts.AuthFile))
	c.Call("POST /-/reload", nil).Is(204)
	web.Call("GET /api/v1/labels", nil).Is(http.StatusUnauthorized)
	web.Call("GET /api/v1/labels", nil).Is(http.StatusOK)
	awaitCode(t, conn, codes.OK)
}

func TestASecretGivenForItsFileIsNotQuoted(t *testing.T) {
	const secret = "0123456789abcdef"
	own := tlsOptions(servertest.NewAuthority(t))
	own.KeyFile = secret
	for flag, opts := range map[string]server.Options{"--peer-token-file": {PeerTokenFile: secret}, "--tls-key-file": {TLS: own}} {
		opts.Listen = "127.0.0.1:0"
		_, err := server.Listen(opts)
		require.ErrorContains(t, err, flag)
		require.NotContains(t, err.Error(), secret)
	}
}
