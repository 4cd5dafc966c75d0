package server_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/server"
	"github.com/halitedb/halite/server/servertest"
)

// startShared starts a server with the callers of access_test.go and their tables.
func startShared(t *testing.T, opts server.Options) (c servertest.Client, as func(caller string) string) {
	var tokens map[string]string
	opts.AuthFile, tokens = servertest.AuthFile(t, callers...)
	c, as = servertest.Start(t, opts), func(caller string) string { return "Authorization: Bearer " + tokens[caller] }
	for _, table := range []string{"a", "b"} {
		c.Call("POST /api/v1/admin/tables/"+table, nil, as("operator")).Is(http.StatusNoContent)
	}
	return c, as
}

func TestOnlyAnOperatorChangesLimits(t *testing.T) {
	c, as := startShared(t, server.Options{})
	alter := func(caller, patch string) servertest.Reply {
		return c.Call("PATCH /api/v1/admin/tables/a", []byte(patch), as(caller))
	}
	alter("operator", `{"limits":{"activeSeries":5,"queryConcurrency":2}}`).Is(http.StatusNoContent)
	for _, patch := range []string{`{"limits":{"activeSeries":6}}`, `{"LIMITS":{"ActiveSeries":0}}`, `{"limits":{"samplesPerSecond":1},"limits":null}`} {
		alter("admin", patch).Is(http.StatusForbidden, "only an operator")
	}
	for _, patch := range []string{`{"retention":"30d"}`, `{"limits":null}`, `{"limits":{"activeSeries":5}}`} {
		alter("admin", patch).Is(http.StatusNoContent)
	}
	alter("operator", `{"limits":{"queryConcurrency":0}}`).Is(http.StatusNoContent)
	c.Call("GET /api/v1/admin/tables/a", nil, as("admin")).Is(http.StatusOK, `"limits":{"activeSeries":5}`, `"usage":{"activeSeries":0,`)
}

func TestSendersAtATablesLimits(t *testing.T) {
	c, now := servertest.Start(t, server.Options{}), time.Now().Unix()
	c.Call("PATCH /api/v1/admin/tables/default", []byte(`{"limits":{"activeSeries":2,"samplesPerSecond":1}}`)).Is(http.StatusNoContent)
	const culprit = `most values is `
	senders := []struct {
		line, contentType string
		body              func(user int) []byte
		stored, refused   int
	}{
		{"POST /api/v1/write", "application/x-protobuf", func(user int) []byte {
			return servertest.WriteBody(t, fmt.Sprintf(`m{user="%d"}`, user), servertest.At(now, 1))
		}, http.StatusNoContent, http.StatusBadRequest},
		{"POST /v1/metrics", "application/json", func(user int) []byte {
			return fmt.Appendf(nil, `{"resourceMetrics":[{"scopeMetrics":[{"metrics":[{"name":"m","gauge":{"dataPoints":[
				{"timeUnixNano":"%d000000000","asInt":1,"attributes":[{"key":"user","value":{"stringValue":"%d"}}]}]}}]}]}]}`, now, user)
		}, http.StatusOK, http.StatusOK},
		{"POST /api/put", "application/json", func(user int) []byte {
			return fmt.Appendf(nil, `{"metric":"m","timestamp":%d,"value":1,"tags":{"user":"%d"}}`, now, user)
		}, http.StatusNoContent, http.StatusBadRequest},
		{"POST /api/v1/rows/put", "application/json", func(user int) []byte {
			return fmt.Appendf(nil, `{"series":[{"labels":{"__name__":"m","user":"%d"},"cells":{"times":[%d000],"values":[1]}}]}`, user, now)
		}, http.StatusOK, http.StatusBadRequest},
		{"POST /api/v1/import", "text/plain", func(user int) []byte {
			return fmt.Appendf(nil, "m{user=\"%d\"} 1 %d000\n", user, now)
		}, http.StatusOK, http.StatusBadRequest},
	}
	for _, s := range senders {
		for user := range 2 {
			require.NotContains(t, c.Call(s.line, s.body(user), "Content-Type: "+s.contentType).Is(s.stored).Body, "limit")
		}
		c.Call(s.line, s.body(2), "Content-Type: "+s.contentType).Is(s.refused, "limit of 2 active series", culprit)
	}
	c.Call("GET /api/v1/admin/tables", nil).Is(http.StatusOK, `"usage":{"activeSeries":2,"newSeriesPerMinute":2,"samplesPerSecond":1,`)

	var flood []byte
	for i := range int64(5000) {
		flood = fmt.Appendf(flood, "m{user=\"0\"} 1 %d000\n", now-i)
	}
	c.Call("POST /api/v1/import", flood).Is(http.StatusOK)
	for _, s := range senders[:4] { // an import waits
		reply := c.Call(s.line, s.body(0), "Content-Type: "+s.contentType).Is(http.StatusServiceUnavailable, "limit of 1 samples a second")
		require.NotEmpty(t, reply.Header.Get("Retry-After"))
	}
	c.Call("GET /metrics", nil).Is(http.StatusOK, `halite_table_writes_throttled_total{table="default"} 4`,
		`halite_table_samples_refused_total{table="default"} 5`, `halite_table_limit{limit="active_series",table="default"} 2`)
}

func TestSelfMonitorKeepsOtherTablesPrivate(t *testing.T) {
	c, as := startShared(t, server.Options{SelfMonitor: true})
	c.Call("GET /metrics", nil, as("monitor")).Is(http.StatusOK, `halite_table_active_series{table="a"} 0`, `halite_table_active_series{table="default"}`)
	require.Eventually(t, func() bool {
		return strings.Contains(c.Call("GET /api/v1/query?query=halite_tables==3", nil, as("operator")).Body, "halite_tables")
	}, servertest.Patience, 50*time.Millisecond)
	c.Call("GET /api/v1/label/table/values", nil, as("operator")).Is(http.StatusOK, `"data":["default"]`)
}

func TestOnePrincipalCannotTakeAllConnections(t *testing.T) {
	c, as := startShared(t, server.Options{MaxConnections: 45})
	connect := func(caller string) int {
		conn, err := net.Dial("tcp", strings.TrimPrefix(c.URL, "http://"))
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		fmt.Fprintf(conn, "GET /api/v1/whoami HTTP/1.1\r\nHost: halite\r\n%s\r\n\r\n", as(caller))
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		require.NoError(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	held := 0
	for connect("reader") == http.StatusOK {
		held++
	}
	require.InDelta(t, 39, held, 1)
	require.Equal(t, http.StatusOK, connect("neighbour"))
}

func TestOneTableCannotTakeTheWriteBudget(t *testing.T) {
	c, as := startShared(t, server.Options{RequestMemory: 1 << 20})
	body := servertest.WriteBody(t, "m", servertest.At(1, 1))
	stall := func() (status string) {
		conn, err := net.Dial("tcp", strings.TrimPrefix(c.URL, "http://"))
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		fmt.Fprintf(conn, "POST /t/a/api/v1/write HTTP/1.1\r\nHost: halite\r\n%s\r\nContent-Length: 99999\r\nExpect: 100-continue\r\n\r\n", as("writer"))
		status, err = bufio.NewReader(conn).ReadString('\n')
		require.NoError(t, err)
		return status
	}
	for strings.Contains(stall(), "100 Continue") {
	}
	c.Table("a").Call("POST /api/v1/write", body, as("writer")).Is(http.StatusServiceUnavailable, "all the memory for requests")
	c.Table("b").Call("POST /api/v1/write", body, as("neighbour")).Is(http.StatusNoContent)
}
