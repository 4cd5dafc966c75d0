//go:build e2e

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/grafana/grafana-plugin-sdk-go/backend"
	"github.com/grafana/grafana-plugin-sdk-go/genproto/pluginv2"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/client"
)

const (
	healthy = pluginv2.CheckHealthResponse_OK
	failing = pluginv2.CheckHealthResponse_ERROR
)

func TestTokensAndTLS(t *testing.T) {
	grafana, dir := launch(t), t.TempDir()
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		return string(text)
	}
	openssl := exec.Command("openssl", strings.Fields(`req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=halite
		-addext subjectAltName=IP:127.0.0.1 -keyout key -out cert`)...)
	openssl.Dir = dir
	output(t, openssl)
	operator := strings.TrimSpace(output(t, halite(t, dir, "token", "ops", "--auth-file", "auth", "--role", "operator")))
	reader := output(t, halite(t, dir, "token", "grafana", "--auth-file", "auth", "--read", "team")) // with its line feed, as if pasted

	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	require.True(t, trust.RootCAs.AppendCertsFromPEM([]byte(read("cert"))))
	address, _ := serve(t, dir, strings.Fields("--auth-file auth --tls-cert-file cert --tls-key-file key"), client.WithToken(operator), client.WithTLS(trust))
	output(t, halite(t, dir, "table", "create", "team", "--pre-split", "2", "--url", "https://"+address, "--ca-file", "cert", "--token", operator))
	team, err := client.New([]string{address}, client.WithToken(operator), client.WithTLS(trust), client.WithTable("team"))
	require.NoError(t, err)
	defer team.Close()
	put(t, team, client.Labels{client.MetricLabel: "m"}, client.Float(at(60), 7))

	with := func(path, table, token string) dataSource {
		return grafana.add(t, "https://"+address+path, options{"table": table, "tlsAuthWithCACert": true}, secrets{"token": token, "tlsCACert": read("cert")})
	}
	for _, d := range []dataSource{with("", "team", reader), with("/t/team/", "", reader)} {
		d.health(healthy, `"team". Regions: 2`)
		d.shows(`{"expr": "m"}`, "Value", "7")
		d.shows(`{"queryType": "rows"}`, "Value", "7")
		regions := d.shows(`{"queryType": "regions"}`, "Salts", "0000-7fff", "8000-ffff")
		require.Contains(t, regions.Meta.Notices[0].Text, "admin grant")
	}
	with("", "team", operator).shows(`{"queryType": "regions"}`, "State", "serving", "serving")

	refused := func(d dataSource, status backend.Status, mention string) {
		t.Helper()
		d.health(failing, mention)
		for _, query := range []string{`{"expr": "m"}`, `{"queryType": "rows"}`, `{"queryType": "regions"}`, `{"queryType": "annotations", "events": "opentsdb"}`} {
			d.refuses(query, status, mention)
		}
	}
	refused(with("", "team", ""), backend.StatusUnauthorized, "credentials")
	refused(with("", "default", reader), backend.StatusForbidden, "default")
	refused(with("", "missing", operator), backend.StatusNotFound, "halite table create")
	refused(grafana.add(t, "https://"+address, nil, secrets{"token": reader}), backend.StatusBadGateway, "certificate")
}

func TestWrongAddressesAndOddReplies(t *testing.T) {
	grafana := launch(t)
	nobody := freeAddress(t)
	for given, mention := range map[string]string{
		"":                             "must be like",
		nobody:                         "must be like",
		"http://" + nobody:             "connection refused",
		"http://a:b@" + nobody:         "must not hold credentials",
		"http://" + nobody + "/t/team": `names the table "team"`,
	} {
		d := grafana.add(t, given, nil, nil)
		d.health(failing, mention)
		require.ErrorContains(t, d.ask(`{"queryType": "rows"}`)[0].Error, mention)
	}

	other := func(handle http.HandlerFunc) string {
		server := httptest.NewServer(handle)
		t.Cleanup(server.Close)
		return server.URL
	}
	saying := func(text string) string {
		return other(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) })
	}
	grafana.add(t, saying("<html>Sign in</html>"), nil, nil).health(failing, "not Halite's")
	midFailover := saying(`{"data": [{"id": 1, "state": "serving", "series": 0}, {"id": 2, "state": "opening", "series": 0}]}`)
	grafana.add(t, midFailover, nil, nil).shows(`{"queryType": "regions"}`, "State|Series", "serving|0", "opening|null")
	grafana.add(t, other(http.NotFound), nil, nil).health(failing, "404 Not Found")

	elsewhere := other(func(http.ResponseWriter, *http.Request) { t.Error("the token has followed a redirect") })
	grafana.add(t, other(http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect).ServeHTTP), nil, secrets{"token": "t"}).health(failing, "redirects")

	silent := other(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	grafana.add(t, silent, options{"timeout": 1}, nil).refuses(`{"expr": "1"}`, backend.StatusTimeout, "in time")
}

func TestBehindAProxy(t *testing.T) {
	grafana := launch(t)
	address, _ := serve(t, t.TempDir(), nil)
	proxy := httptest.NewServer(http.StripPrefix("/metrics", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})))
	defer proxy.Close()
	grafana.add(t, proxy.URL+"/metrics", nil, nil).health(failing, "row scans need gRPC")
	grafana.add(t, proxy.URL+"/metrics", options{"grpcAddress": address}, nil).health(healthy, "Regions: 4")
}
