package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/halitedb/halite/client"
	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/server"
	"github.com/halitedb/halite/server/servertest"
)

func connect(t testing.TB, addresses []string, options ...client.Option) *client.Client {
	c, err := client.New(addresses, options...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	return c
}

func startServer(t testing.TB) []string {
	return []string{strings.TrimPrefix(servertest.Start(t, server.Options{}).URL, "http://")}
}

func second(n int) time.Time { return time.Unix(int64(n), 0).UTC() }

func host(n int) client.Labels { return client.Labels{"__name__": "m", "host": fmt.Sprint(n)} }

func TestCellsComeBack(t *testing.T) {
	c := connect(t, startServer(t))
	histogram := &rowsv1.Histogram{Count: 2, ZeroCount: 2}
	for family, cells := range map[client.Family][]client.Cell{
		client.Samples: {
			client.Float(second(1), 0.1), client.Int(second(2), 1<<53+1),
			{Time: second(3), Start: second(1), Kind: client.KindHistogram, Value: 4, Histogram: histogram},
		},
		client.Exemplars: {{Time: second(1), Kind: client.KindExemplar, Value: 1, Exemplar: client.Labels{"trace": "x"}}},
		client.Notes:     {client.Note(second(1), "deployed")},
	} {
		require.NoError(t, c.Put(t.Context(), client.Series{Labels: host(1), Cells: cells}))
		rows, err := c.Get(t.Context(), client.Get{Labels: host(1), Family: family, All: true})
		require.NoError(t, err)
		require.EqualExportedValues(t, cells, slices.Collect(rows[0].Cells.All()))
		require.Equal(t, host(1).Salt(), rows[0].Key.Salt)
	}
	require.NoError(t, c.Delete(t.Context(), "m", second(3), time.Time{}))
	latest, err := c.Latest(t.Context(), host(1))
	require.NoError(t, err)
	require.EqualValues(t, 1<<53+1, latest.Int)
	_, err = c.Latest(t.Context(), host(2))
	require.ErrorIs(t, err, client.ErrNotFound)
}

func TestPutCutsRequestsAndNamesRefusals(t *testing.T) {
	c := connect(t, startServer(t))
	cells := make([]client.Cell, 300_000)
	for i := range cells {
		cells[i] = client.Float(second(i), 1)
	}
	err := c.Put(t.Context(),
		client.Series{Labels: host(0), Cells: cells[:150_000]},
		client.Series{Labels: host(1), Cells: cells},
		client.Series{Labels: host(2), Cells: cells[:150_000]},
		client.Series{Labels: host(3), Cells: []client.Cell{cells[0], client.Float(time.Now().AddDate(1, 0, 0), 1)}},
		client.Series{Labels: client.Labels{"host": "\xff"}, Cells: cells[:1]},
		client.Series{Labels: host(5), Cells: cells[:1]},
	)
	refused, ok := errors.AsType[*client.RefusedError](err)
	require.True(t, ok, err)
	require.Equal(t, codes.InvalidArgument, status.Code(err))
	var hosts []string
	for _, r := range refused.Refusals {
		hosts = append(hosts, r.Labels["host"])
	}
	require.ElementsMatch(t, []string{"1", "3", "\xff"}, hosts)
	n, err := c.Count(t.Context(), client.Filter{})
	require.NoError(t, err)
	require.Equal(t, client.Counts{Series: 3, Rows: 5, Cells: 300_001}, n)
}

func TestWriter(t *testing.T) {
	c := connect(t, startServer(t))
	w := c.NewWriter(t.Context(), client.WriterOptions{Cells: 7, Interval: time.Millisecond})
	require.NoError(t, w.Add(host(9), client.Float(second(1), 1)))
	require.Eventually(t, func() bool {
		_, err := c.Latest(t.Context(), host(9))
		return err == nil
	}, servertest.Patience, time.Millisecond, "the interval sends a batch that is not full")

	var writers sync.WaitGroup
	for n := range 4 {
		writers.Go(func() {
			for i := range 100 {
				if err := w.Add(host(n), client.Float(second(1), float64(i))); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	require.NoError(t, w.Add(nil, client.Float(second(1), 1)))
	require.ErrorContains(t, w.Flush(), "no labels")
	require.NoError(t, w.Close())
	require.ErrorIs(t, w.Add(host(1), client.Float(second(1), 1)), client.ErrClosed)
	for n := range 4 {
		cell, err := c.Latest(t.Context(), host(n))
		require.NoError(t, err)
		require.Equal(t, 99.0, cell.Value, "batches keep their order")
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	w = c.NewWriter(ctx, client.WriterOptions{})
	require.NoError(t, w.Add(host(1), client.Float(second(1), 1)))
	require.Equal(t, codes.Canceled, status.Code(w.Flush()))
	require.Equal(t, codes.Canceled, status.Code(w.Add(host(1), client.Float(second(1), 1))))
}

func TestTable(t *testing.T) {
	_, err := connect(t, startServer(t), client.WithTable("absent")).Count(t.Context(), client.Filter{})
	require.Equal(t, codes.NotFound, status.Code(err))
	_, err = client.New([]string{"http://127.0.0.1:4242"})
	require.ErrorContains(t, err, "HOST:PORT")
}

func TestLabelsString(t *testing.T) {
	require.Equal(t, `a:b`, client.Labels{"__name__": "a:b"}.String())
	require.Equal(t, `{"sys.cpu", "0a"="x", b="\"", "é"="y"}`, client.Labels{"__name__": "sys.cpu", "0a": "x", "b": `"`, "é": "y"}.String())
}

func TestClientIsLight(t *testing.T) {
	listed, err := exec.Command("go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	for _, path := range strings.Fields(string(listed)) {
		require.NotContains(t, path, "prometheus")
		if own, ok := strings.CutPrefix(path, "github.com/halitedb/halite/"); ok {
			require.Contains(t, []string{"client", "client/rowsv1", "rowkey"}, own)
		}
	}
}

// A scan's compact form shares times and constants across messages; a Get is plain.
func TestScanAgreesWithGet(t *testing.T) {
	c := connect(t, startServer(t))
	var all []client.Series
	for n := range 400 {
		s := client.Series{Labels: host(n)}
		for i := range 500 + n%3 {
			s.Cells = append(s.Cells, client.Float(second(10*i+n%7), float64(n%5+n%2*i)))
		}
		all = append(all, s)
	}
	require.NoError(t, c.Put(t.Context(), all...))
	rows, pages := 0, 0
	for page, err := range c.Pages(t.Context(), client.Scan{OldestFirst: true}) {
		require.NoError(t, err)
		rows, pages = rows+len(page.Rows), pages+1
		for _, row := range page.Rows {
			want, err := c.Get(t.Context(), client.Get{Labels: row.Labels, All: true})
			require.NoError(t, err)
			require.Equal(t, want[0].Cells.Times, row.Cells.Times)
			require.Equal(t, want[0].Cells.Values, row.Cells.Values)
		}
	}
	require.Equal(t, len(all), rows)
	require.Greater(t, pages, 1)
}

func TestWriterCopiesAllOfACell(t *testing.T) {
	c := connect(t, startServer(t))
	w := c.NewWriter(t.Context(), client.WriterOptions{Interval: time.Hour})
	histogram, trace := &rowsv1.Histogram{Count: 1, ZeroCount: 1}, client.Labels{"trace": "first"}
	require.NoError(t, w.Add(host(1), client.Cell{Time: second(1), Kind: client.KindHistogram, Histogram: histogram}))
	require.NoError(t, w.Add(host(1), client.Cell{Time: second(1), Kind: client.KindExemplar, Exemplar: trace}))
	histogram.Count, histogram.ZeroCount, trace["trace"] = 2, 2, "second"
	require.NoError(t, w.Close())

	cell, err := c.Latest(t.Context(), host(1))
	require.NoError(t, err)
	require.EqualValues(t, 1, cell.Histogram.Count)
	rows, err := c.Get(t.Context(), client.Get{Labels: host(1), Family: client.Exemplars})
	require.NoError(t, err)
	require.Equal(t, "first", rows[0].Cells.At(0).Exemplar["trace"])
}

func TestACellWithoutItsKindIsRefused(t *testing.T) {
	c := connect(t, startServer(t))
	for column, cell := range map[string]client.Cell{
		"ints": {Int: 5}, "texts": {Text: "x"}, "exemplars": {Exemplar: client.Labels{"trace": "x"}},
		"histograms": {Histogram: &rowsv1.Histogram{Count: 1, ZeroCount: 1}},
	} {
		cell.Time = second(2)
		err := c.Put(t.Context(), client.Series{Labels: host(1), Cells: []client.Cell{client.Float(second(1), 1), cell}})
		require.ErrorContains(t, err, "cell 1: a cell of kind FLOAT cannot hold what it has in cells."+column)
	}
	_, err := c.Latest(t.Context(), host(1))
	require.ErrorIs(t, err, client.ErrNotFound)
}

func TestMutualTLS(t *testing.T) {
	ca := servertest.NewAuthority(t)
	own := ca.Issue("127.0.0.1")
	s, _ := servertest.Launch(t, server.Options{TLS: server.TLSOptions{CertFile: own.CertFile, KeyFile: own.KeyFile, CAFile: ca.File, RequireClientCert: true}})
	trusted := ca.Config(ca.Issue("writer"))
	s.Over(trusted).AwaitReadiness(http.StatusOK)
	_, address, _ := strings.Cut(s.URL, "//")

	require.NoError(t, put(t, connect(t, []string{address}, client.WithTLS(trusted)), 1))
	require.ErrorContains(t, put(t, connect(t, []string{address}, client.WithTLS(nil), client.WithRetryTime(0)), 1), "unknown authority")
	require.Error(t, put(t, connect(t, []string{address}, client.WithTLS(ca.Config()), client.WithRetryTime(0)), 1))
}
