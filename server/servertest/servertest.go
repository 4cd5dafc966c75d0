// Package servertest runs a real server in the test's process, and calls servers over HTTP.
package servertest

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/golang/snappy"
	"github.com/prometheus/prometheus/prompb"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/server"
)

// Patience is how long a test waits for something that must happen.
const Patience = time.Minute

// A Client calls the server at a URL.
type Client struct {
	T    testing.TB
	URL  string
	HTTP *http.Client // nil for the default one
}

// Launch starts a server on a free loopback port, in memory unless opts name a
// file system. It stops when the test ends, or earlier if stop is called.
func Launch(t testing.TB, opts server.Options) (c Client, stop func()) {
	opts.Listen, opts.Store.Dir = "127.0.0.1:0", "db"
	if opts.Store.FS == nil {
		opts.Store.FS = vfs.NewMem()
	}
	s, err := server.Listen(opts)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error, 1)
	go func() { stopped <- s.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(stop)
	return Client{T: t, URL: s.URL()}, stop
}

// Start is Launch, and returns once the server is ready.
func Start(t testing.TB, opts server.Options) Client {
	c, _ := Launch(t, opts)
	c.AwaitReadiness(http.StatusOK)
	return c
}

// AwaitReadiness waits until /-/ready answers with the given status.
func (c Client) AwaitReadiness(status int) {
	c.T.Helper()
	require.Eventually(c.T, func() bool {
		response, err := cmp.Or(c.HTTP, http.DefaultClient).Get(c.URL + "/-/ready")
		return err == nil && response.Body.Close() == nil && response.StatusCode == status
	}, Patience, 5*time.Millisecond)
}

// Table returns a client of the named table.
func (c Client) Table(name string) Client { return Client{c.T, c.URL + "/t/" + name, c.HTTP} }

// A Reply is a whole response.
type Reply struct {
	Status int
	Header http.Header
	Body   string

	t testing.TB
}

// Call sends a request such as "GET /metrics". Headers are written as "Name: value".
func (c Client) Call(line string, body []byte, headers ...string) Reply {
	c.T.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequest(method, c.URL+path, bytes.NewReader(body))
	require.NoError(c.T, err)
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			request.Host = value
		} else {
			request.Header.Add(name, value)
		}
	}
	response, err := cmp.Or(c.HTTP, http.DefaultClient).Do(request)
	require.NoError(c.T, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(c.T, err)
	return Reply{response.StatusCode, response.Header, string(text), c.T}
}

// Is requires the reply to have the status and to contain each of the texts.
func (r Reply) Is(status int, mentions ...string) Reply {
	r.t.Helper()
	require.Equal(r.t, status, r.Status, r.Body)
	for _, text := range mentions {
		require.Contains(r.t, r.Body, text)
	}
	return r
}

// WriteBody returns a remote write request for a series such as m{a="b"}.
func WriteBody(t testing.TB, series string, samples ...prompb.Sample) []byte {
	ls, err := parser.NewParser(parser.Options{}).ParseMetric(series)
	require.NoError(t, err)
	request := prompb.WriteRequest{Timeseries: []prompb.TimeSeries{{Labels: prompb.FromLabels(ls, nil), Samples: samples}}}
	message, err := request.Marshal()
	require.NoError(t, err)
	return snappy.Encode(nil, message)
}

// At returns a sample at a time in seconds.
func At(seconds int64, value float64) prompb.Sample {
	return prompb.Sample{Timestamp: 1000 * seconds, Value: value}
}

// Write stores samples of one series.
func (c Client) Write(series string, samples ...prompb.Sample) {
	c.T.Helper()
	c.Call("POST /api/v1/write", WriteBody(c.T, series, samples...)).Is(http.StatusNoContent)
}

// Query evaluates an expression at a time in seconds.
func (c Client) Query(expression string, seconds int64) Reply {
	c.T.Helper()
	return c.Call(fmt.Sprintf("GET /api/v1/query?time=%d&query=%s", seconds, url.QueryEscape(expression)), nil)
}
