//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/client"
	"github.com/halitedb/halite/client/rowsv1"
)

func at(seconds int64) time.Time { return time.Unix(1_700_006_400+seconds, 0) }

// halite prepares a command that runs in a folder, and sees none of the developer's own settings.
func halite(t *testing.T, dir string, args ...string) *exec.Cmd {
	binary, err := filepath.Abs("../../../halite")
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), binary, args...)
	cmd.Dir, cmd.Env = dir, []string{}
	return cmd
}

func output(t *testing.T, cmd *exec.Cmd) string {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	text, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	return string(text)
}

func freeAddress(t *testing.T) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, l.Close())
	return l.Addr().String()
}

// serve starts a server, and returns its address and a client once the default table answers.
func serve(t *testing.T, dir string, flags []string, options ...client.Option) (string, *client.Client) {
	address := freeAddress(t)
	server := halite(t, dir, append([]string{"serve", "--listen", address, "--log-level", "error"}, flags...)...)
	server.Stderr = os.Stderr
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // the end of the test's context has killed it

	rows, err := client.New([]string{address}, append(options, client.WithRetryTime(time.Minute))...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, rows.Close()) })
	_, err = rows.Regions(t.Context())
	require.NoError(t, err)
	return address, rows
}

func put(t *testing.T, rows *client.Client, labels client.Labels, cells ...client.Cell) {
	w := rows.NewWriter(t.Context(), client.WriterOptions{})
	for _, cell := range cells {
		require.NoError(t, w.Add(labels, cell))
	}
	require.NoError(t, w.Close())
}

func fill(t *testing.T, address string, rows *client.Client) {
	series := func(metric, job string) client.Labels { return client.Labels{client.MetricLabel: metric, "job": job} }
	for second := int64(-120); second <= 60; second += 15 {
		put(t, rows, series("requests_total", "api"), client.Float(at(second), float64(120+second)))
		put(t, rows, series("requests_total", "web"), client.Float(at(second), float64(2*(120+second))))
	}
	for i, v := range []float64{1, 1, 0, 1, 1} {
		put(t, rows, series("failing", "api"), client.Float(at(15*int64(i)), v))
	}
	for _, v := range []float64{1, 2, 3} {
		put(t, rows, series("revised", "api"), client.Float(at(10), v), client.Float(at(30), 10*v))
	}
	put(t, rows, series("revised", "api"), client.Float(at(20), 7))
	put(t, rows, client.Labels{client.MetricLabel: "sys.mixed", "../a/b": "x"},
		client.Int(at(1), 1<<62+1), client.Cell{Time: at(2), Kind: client.KindStale})
	put(t, rows, series("latency", "api"), client.Cell{Time: at(60), Kind: client.KindHistogram, Value: 7, Histogram: &rowsv1.Histogram{
		Count: 3, PositiveSpans: []*rowsv1.Histogram_Span{{Offset: 1, Length: 2}}, PositiveCounts: []uint64{2, 1},
	}})
	put(t, rows, series("requests_total", "api"), client.Cell{Time: at(5), Kind: client.KindExemplar, Value: 1, Exemplar: client.Labels{"trace_id": "abc"}})
	put(t, rows, series("deploy", "a,b"), client.Note(at(40), "<b>v2</b>"), client.Note(at(5), "v1"), client.Note(at(61), "v3"))

	annotation := fmt.Sprintf(`{"startTime": %d, "endTime": %d, "description": "outage", "custom": {"team": "db"}}`, at(10).Unix(), at(20).Unix())
	reply, err := http.Post("http://"+address+"/api/annotation", "application/json", strings.NewReader(annotation))
	require.NoError(t, err)
	require.NoError(t, reply.Body.Close())
	require.Equal(t, http.StatusOK, reply.StatusCode)
}
