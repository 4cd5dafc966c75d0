package server_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/server"
	"github.com/halitedb/halite/server/servertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var at = servertest.At

func TestListeningBeyondLoopbackIsRefused(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0", "192.0.2.1:0"} {
		_, err := server.Listen(server.Options{Listen: address})
		require.ErrorContains(t, err, "--allow-anonymous", address)
		require.ErrorContains(t, err, "--auth-file", address)
	}
	_, err := server.Listen(server.Options{Listen: "127.0.0.1:0", AuthFile: "auth.yaml", AllowAnonymous: true})
	require.ErrorContains(t, err, "would open every table")
	_, err = server.Listen(server.Options{Listen: "4242"})
	require.ErrorContains(t, err, "HOST:PORT")
}

func TestOwnPages(t *testing.T) {
	c := servertest.Start(t, server.Options{Version: "v9.9.9"})
	c.Write("m", at(1, 1))
	c.Call("GET /", nil).Is(200, "Halite", "/api/v1/write")
	c.Call("GET /metrics", nil).Is(200, `halite_build_info{version="v9.9.9"} 1`, `halite_remote_write_samples_total{outcome="stored"} 1`,
		`halite_http_request_duration_seconds_count{code="204",route="POST /api/v1/write"} 1`)
	c.Call("GET /debug/pprof/goroutine?debug=1", nil).Is(200, "goroutine profile")
	c.Call("GET /debug/pprof/goroutine", nil, "Via: 1.1 proxy").Is(403, "Via")
	c.Call("GET /api/v1/write", nil).Is(405)
	c.Call("GET /nowhere", nil).Is(404)
}

func TestTables(t *testing.T) {
	c := servertest.Start(t, server.Options{})
	body := servertest.WriteBody(t, "m", at(1, 7))
	c.Table("a").Call("POST /api/v1/write", body).Is(404, "halite table create")
	c.Call("POST /api/v1/admin/tables/a", nil).Is(204)

	c.Call("POST /api/v1/write", body, "X-Scope-OrgID: a").Is(204)
	c.Table("a").Query("m", 1).Is(200, `[1,"7"]`)
	c.Query("m", 1).Is(200, `"result":[]`)

	c.Table("a").Call("POST /api/v1/write", body, "X-Scope-OrgID: a").Is(204)
	c.Table("a").Call("POST /api/v1/write", body, "X-Scope-OrgID: default").Is(400, "two tables")
	c.Call("POST /api/v1/write", body, "X-Scope-OrgID: a", "X-Scope-OrgID: default").Is(400, "two tables")
}

func TestAllowAnonymousOpensOnlyReadsAndWrites(t *testing.T) {
	c := servertest.Start(t, server.Options{AllowAnonymous: true})
	const host = "Host: metrics.example"
	c.Call("POST /api/v1/write", servertest.WriteBody(t, "m", at(1, 1)), host).Is(204)
	c.Call("GET /api/v1/labels", nil, host).Is(200, "__name__")
	c.Call("POST /api/v1/admin/flush", nil, host).Is(403, "localhost")
	c.Call("POST /api/v1/admin/flush", nil).Is(204)
}

func TestUnavailableWhileStarting(t *testing.T) {
	held := make(chan struct{})
	release := sync.OnceFunc(func() { close(held) })
	defer release()
	slowDisk := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(errorfs.Op) error { <-held; return nil }))
	c, _ := servertest.Launch(t, server.Options{Store: regions.Options{FS: slowDisk}})

	c.Call("GET /-/healthy", nil).Is(200)
	c.Call("GET /-/ready", nil).Is(503, "starting")
	reply := c.Call("POST /api/v1/write", servertest.WriteBody(t, "m", at(1, 1))).Is(503, "starting")
	require.Equal(t, "1", reply.Header.Get("Retry-After"))
	release()
	c.AwaitReadiness(200)
}

// An upload is a write whose handler is waiting for the body.
type upload struct {
	t       *testing.T
	conn    *net.TCPConn
	replies *bufio.Reader
}

func beginUpload(t *testing.T, c servertest.Client, length int) upload {
	return beginRequest(t, c, "/api/v1/write", length)
}

func beginRequest(t *testing.T, c servertest.Client, target string, length int, headers ...string) upload {
	conn, err := net.Dial("tcp", strings.TrimPrefix(c.URL, "http://"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	u := upload{t, conn.(*net.TCPConn), bufio.NewReader(conn)}
	headers = append(headers, "Host: localhost", "Expect: 100-continue", fmt.Sprint("Content-Length: ", length))
	u.send(fmt.Appendf(nil, "POST %s HTTP/1.1\r\n%s\r\n\r\n", target, strings.Join(headers, "\r\n")))
	return u
}

func (u upload) send(b []byte) {
	_, err := u.conn.Write(b)
	require.NoError(u.t, err)
}

func (u upload) expect(status int, mention string) upload {
	u.t.Helper()
	response, err := http.ReadResponse(u.replies, nil)
	require.NoError(u.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(u.t, err)
	require.Equal(u.t, status, response.StatusCode, string(body))
	require.Contains(u.t, string(body), mention)
	return u
}

func TestTricklingUploadsDoNotHoldUpOthers(t *testing.T) {
	c := servertest.Start(t, server.Options{RequestMemory: 4 << 20})
	for range 100 {
		beginUpload(t, c, 30<<20).expect(100, "").send([]byte("slow"))
	}
	c.Write("m", at(1, 1))
}

func TestStalledUploadIs503(t *testing.T) {
	c := servertest.Start(t, server.Options{ReadTimeout: 500 * time.Millisecond})
	beginUpload(t, c, 1000).expect(100, "").expect(503, "did not arrive in time")
	beginRequest(t, c, "/api/v1/admin/flush", 1000).expect(100, "").expect(503, "reading the body")
}

func TestLengthsThatLie(t *testing.T) {
	c := servertest.Start(t, server.Options{})
	beginUpload(t, c, 1<<40).expect(400, "limit of 32 MiB")

	u := beginUpload(t, c, 1000).expect(100, "")
	u.send([]byte("short"))
	require.NoError(t, u.conn.CloseWrite())
	u.expect(400, "ends after 5 bytes")
}

func TestShutdownDrains(t *testing.T) {
	opts := server.Options{Store: regions.Options{FS: vfs.NewMem()}}
	c, stop := servertest.Launch(t, opts)
	c.AwaitReadiness(200)
	body := servertest.WriteBody(t, "m", at(1, 7))
	inFlight := beginUpload(t, c, len(body)).expect(100, "")

	go stop()
	c.AwaitReadiness(503)
	require.Eventually(t, func() bool { return c.Query("m", 1).Status == 503 }, servertest.Patience, time.Millisecond)
	c.Call("POST /api/v1/write", body).Is(503, "shutting down")
	inFlight.send(body)
	inFlight.expect(204, "")
	stop()

	c = servertest.Start(t, opts)
	c.Query("m", 1).Is(200, `[1,"7"]`)
	c.Call("GET /api/v1/admin/status", nil).Is(200, `"memStoreBytes":0,`)
}

func TestSelfMonitor(t *testing.T) {
	c := servertest.Start(t, server.Options{SelfMonitor: true, Version: "v9.9.9"})
	const own = `halite_build_info{job="halite",version="v9.9.9"} and on (instance) up == 1`
	require.Eventually(t, func() bool {
		return strings.Contains(c.Query(own, time.Now().Unix()+1).Is(200).Body, strings.TrimPrefix(c.URL, "http://"))
	}, servertest.Patience, 5*time.Millisecond)
	require.Eventually(t, func() bool {
		return strings.Contains(c.Call("GET /api/v1/metadata?metric=halite_build_info", nil).Is(200).Body, `"type":"gauge","help":"Always 1`)
	}, servertest.Patience, 5*time.Millisecond)
}

func TestSelfMonitorNamesTheAdvertisedAddress(t *testing.T) {
	c := servertest.Start(t, server.Options{SelfMonitor: true, Cluster: server.ClusterOptions{Advertise: "halite-1.example:4242"}})
	require.Eventually(t, func() bool { return strings.Contains(c.Query("up", time.Now().Unix()+1).Body, "instance") }, servertest.Patience, 5*time.Millisecond)
	c.Query("up", time.Now().Unix()+1).Is(200, `"instance":"halite-1.example:4242"`)
}
