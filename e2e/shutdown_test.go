//go:build e2e

package e2e

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/prometheus/prompb"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/halitedb/halite/server/servertest"
)

func TestCallsThatOutlastTheDrainAreBrokenOff(t *testing.T) {
	t.Parallel()
	const sampled = 1_700_000_000
	d := startHalite(t, "--read-timeout", "1h", "--reply-timeout", "1h")
	samples := make([]prompb.Sample, 40_000)
	for i := range samples {
		samples[i] = servertest.At(sampled+int64(i), 7)
	}
	d.Write(fmt.Sprintf(`m{a="%s"}`, strings.Repeat("x", 1000)), samples...)

	// Each client has its call under way, and then neither sends nor reads.
	const upload = "Expect: 100-continue\r\nContent-Length: 1000\r\n"
	for _, call := range []struct {
		line, headers string
		status        int
	}{
		{"POST /api/v1/write", upload, http.StatusContinue},
		{"POST /api/v1/import", upload, http.StatusContinue},
		{"POST /api/v1/admin/snapshots", "", http.StatusOK},
		{"GET /api/v1/export?match[]=m&format=openmetrics", "", http.StatusOK},
	} {
		conn, err := net.Dial("tcp", d.address)
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\n%s\r\n", call.line, call.headers)
		require.NoError(t, err)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // that would read it
		require.NoError(t, err)
		require.Equal(t, call.status, response.StatusCode, call.line)
	}
	conn, err := grpc.NewClient(d.address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer conn.Close()
	watch, err := healthv1.NewHealthClient(conn).Watch(t.Context(), new(healthv1.HealthCheckRequest))
	require.NoError(t, err)
	_, err = watch.Recv()
	require.NoError(t, err)
	d.Write("last", servertest.At(sampled, 8))

	d.restart(syscall.SIGTERM)
	require.Regexp(t, `(?s)breaking off the calls.*msg=stopped`, d.logged())
	require.NotContains(t, d.logged(), "panic")
	d.Query("last", sampled).Is(200, `"8"`)
	d.Query("count_over_time(m[1d])", sampled+int64(len(samples))).Is(200, `"40000"`)
	d.Call("GET /api/v1/admin/status", nil).Is(200, `"memStoreBytes":0,`)
}
