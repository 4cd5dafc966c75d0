package server_test

import (
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/server"
	"github.com/halitedb/halite/server/servertest"
)

func TestAuditLinesSayWhatWasAsked(t *testing.T) {
	log, err := os.Create(servertest.WriteFile(t, ""))
	require.NoError(t, err)
	defer log.Close()
	c, stop := servertest.Launch(t, server.Options{Logger: slog.New(slog.NewTextHandler(log, nil))})
	c.AwaitReadiness(200)
	c.Write(`by_query{a="b"}`, at(sampled, 1))

	c.Call("POST /api/v1/rows/delete", []byte(`{"selector":"by_json"}`)).Is(200)
	c.Call("POST /api/query", []byte(`{"start":1,"delete":true,"queries":[{"metric":"by_query","aggregator":"sum"}]}`)).Is(200)
	c.Call("PATCH /api/v1/admin/tables/default", []byte(`{"limits":{"activeSeries":12345}}`)).Is(204)
	c.Call("DELETE /api/annotation/bulk?start_time=54321&global", nil).Is(200)
	c.Call("POST /api/v1/rows/delete", []byte(strings.Repeat(" ", 1<<16)+`{"selector":"padded"}`)).Is(200)
	rows := rowsv1.NewRowsClient(dial(t, c.URL, grpc.WithTransportCredentials(insecure.NewCredentials())))
	_, err = rows.Delete(t.Context(), &rowsv1.DeleteRequest{Selector: "by_grpc"})
	require.NoError(t, err)
	stop()

	logged := readFile(t, log.Name())
	for _, mention := range []string{"by_json", "by_query", "12345", "start_time=54321 global", `\(cut short\)`, "selector.*by_grpc"} {
		require.Regexp(t, `"admin call" .*`+mention, logged)
	}
	require.Equal(t, 6, strings.Count(logged, `"admin call"`), logged)
	for _, mention := range []string{"by_json", "12345", "selector.*by_grpc"} {
		require.Regexp(t, `"admin call begins" .*`+mention, logged)
	}
}

func TestAnAdminCallHasALineBeforeItEnds(t *testing.T) {
	c, logged := launchLogged(t)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, c.URL+"/api/v1/admin/snapshots", nil)
	require.NoError(t, err)
	held, err := http.DefaultTransport.RoundTrip(request) // a snapshot lasts until its client leaves
	require.NoError(t, err)
	defer held.Body.Close()
	require.Regexp(t, `"admin call begins" .*admin/snapshots`, logged())
	require.NotContains(t, logged(), `"admin call"`)

	c.Call("POST /api/v1/admin/tsdb/delete_series", []byte("match[]=by_form&token=secret"), "Content-Type: application/x-www-form-urlencoded").Is(400)
	require.Regexp(t, `"admin call begins" .*match\[\]=by_form`, logged())
	require.NotContains(t, logged(), "secret")
}

func TestATruncatedDeleteIsNotCarriedOut(t *testing.T) {
	c := servertest.Start(t, server.Options{})
	c.Write("m", at(sampled, 7))
	conn, err := net.Dial("tcp", strings.TrimPrefix(c.URL, "http://"))
	require.NoError(t, err)
	defer conn.Close()
	fmt.Fprint(conn, "POST /api/v1/admin/tsdb/delete_series HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n"+
		"Content-Type: application/x-www-form-urlencoded\r\n\r\nmatch[]=m")
	require.NoError(t, conn.(*net.TCPConn).CloseWrite())
	answer, err := io.ReadAll(conn)
	require.NoError(t, err)
	require.Contains(t, string(answer), "400 Bad Request")
	c.Query("m", sampled).Is(200, `"7"`)
}

func launchLogged(t *testing.T) (c servertest.Client, logged func() string) {
	log, err := os.Create(servertest.WriteFile(t, ""))
	require.NoError(t, err)
	t.Cleanup(func() { _ = log.Close() })
	c = servertest.Start(t, server.Options{Logger: slog.New(slog.NewTextHandler(log, nil))})
	return c, func() string { return readFile(t, log.Name()) }
}

func TestPollingLeavesOneAuditLine(t *testing.T) {
	c, logged := launchLogged(t)
	for range 5 {
		c.Call("GET /api/v1/admin/status", nil).Is(200)
		c.Call("GET /api/v1/admin/tables/default", nil).Is(200)
		c.Call("GET /api/v1/admin/tables/missing", nil).Is(404)
	}
	require.Equal(t, 3, strings.Count(logged(), "admin call"), logged())
}
