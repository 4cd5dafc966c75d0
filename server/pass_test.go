package server_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/prometheus/prometheus/prompb"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/server"
	"github.com/halitedb/halite/server/auth"
	"github.com/halitedb/halite/server/servertest"
)

// startRevocable returns the token of a principal who may read and write, beside anonymous callers who may too.
func startRevocable(t *testing.T) (c servertest.Client, token string, revoke func()) {
	all := auth.List{"default"}
	authFile, tokens := servertest.AuthFile(t, auth.Entry{Name: auth.Anonymous, Read: all, Write: all},
		auth.Entry{Name: "ops", Roles: auth.List{"operator"}}, auth.Entry{Name: "leaver", Read: all, Write: all})
	c = servertest.Start(t, server.Options{AuthFile: authFile})
	return c, tokens["leaver"], func() {
		others, _, _ := strings.Cut(readFile(t, authFile), "  - name: leaver")
		require.NoError(t, os.Rename(servertest.WriteFile(t, others), authFile))
		c.Call("POST /-/reload", nil, "Authorization: Bearer "+tokens["ops"]).Is(204)
	}
}

func TestRevokingEndsAnImport(t *testing.T) {
	c, token, revoke := startRevocable(t)
	line := fmt.Sprintf("m 7 %d000\n", sampled)
	u := beginRequest(t, c, "/api/v1/import?format=prometheus", len(line), "Authorization: Bearer "+token).expect(100, "")
	revoke()
	u.send([]byte(line))
	u.expect(503, "credentials are not accepted")
	c.Query("m", sampled).Is(200, `"result":[]`)
}

func TestRevokingEndsAnExport(t *testing.T) {
	c, token, revoke := startRevocable(t)
	const samples, labelBytes = 40_000, 1000 // far more than sockets hold
	long := fmt.Sprintf(`m{a="%s"}`, strings.Repeat("x", labelBytes))
	c.Write(long, everySecond(samples)...)

	conn, err := net.Dial("tcp", strings.TrimPrefix(c.URL, "http://"))
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.(*net.TCPConn).SetReadBuffer(64<<10))
	_, err = fmt.Fprintf(conn, "GET /api/v1/export?match[]=m&format=openmetrics HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer %s\r\n\r\n", token)
	require.NoError(t, err)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, http.StatusOK, response.StatusCode)
	revoke()
	sent, err := io.Copy(io.Discard, response.Body)
	require.Error(t, err)
	require.Less(t, sent, int64(samples*labelBytes))
}

func everySecond(n int64) (samples []prompb.Sample) {
	for i := range n {
		samples = append(samples, at(sampled+i, 7))
	}
	return samples
}
