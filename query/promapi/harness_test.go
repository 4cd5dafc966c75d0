package promapi

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const tableHeader = "X-Scope-OrgID"

// A harness is the API on a real store, behind a real HTTP server.
type harness struct {
	testing.TB
	storeOpts regions.Options
	store     *regions.Store
	api       *API
	server    *httptest.Server
}

func newHarness(t testing.TB, opts Options) *harness {
	return newHarnessOn(t, regions.Options{}, opts)
}

func newHarnessOn(t testing.TB, storeOpts regions.Options, opts Options) *harness {
	storeOpts.Dir, storeOpts.FS, storeOpts.Manual = "db", vfs.NewMem(), true
	h := &harness{TB: t, storeOpts: storeOpts}
	h.open(opts)
	t.Cleanup(h.close)
	return h
}

func (h *harness) open(opts Options) {
	store, err := regions.Open(h.storeOpts)
	require.NoError(h, err)
	h.store, h.api = store, New(opts)
	mux := http.NewServeMux()
	for _, route := range h.api.Routes() {
		mux.HandleFunc(route.Pattern, func(w http.ResponseWriter, r *http.Request) {
			name := r.Header.Get(tableHeader)
			if name == "" {
				name = "default"
			}
			table, err := store.Table(name)
			if err != nil {
				panic(err)
			}
			route.Handle(w, r, table)
		})
	}
	h.server = httptest.NewServer(mux)
}

func (h *harness) close() {
	h.server.Close()
	h.api.Close()
	require.NoError(h, h.store.Close())
}

// everywhere runs check with the data in memory, flushed, compacted, and after a restart.
func (h *harness) everywhere(check func()) {
	check()
	require.NoError(h, h.store.Flush(h.Context()))
	check()
	require.NoError(h, h.store.Compact(h.Context()))
	check()
	h.close()
	h.open(h.api.opts)
	check()
}

func (h *harness) table(name string) *regions.Table {
	table, err := h.store.Table(name)
	require.NoError(h, err)
	return table
}

func (h *harness) set(text string) labelset.Set {
	ls, err := parser.NewParser(parser.Options{}).ParseMetric(text)
	require.NoError(h, err)
	return labelset.FromLabels(ls)
}

func (h *harness) commit(table string, b *regions.Batch) {
	written, err := h.table(table).Write(h.Context(), b)
	require.NoError(h, err)
	require.NoError(h, written.Cause)
}

func (h *harness) write(series string, samples ...sample.Sample) {
	var b regions.Batch
	b.Add(sample.Samples, h.set(series), samples...)
	h.commit("default", &b)
}

// writeFleet writes the counters m_total{host="0"} and so on.
func (h *harness) writeFleet(hosts int, samples []sample.Sample) {
	var b regions.Batch
	for host := range hosts {
		b.Add(sample.Samples, h.set(`m_total{host="`+strconv.Itoa(host)+`"}`), samples...)
	}
	h.commit("default", &b)
}

func at(seconds int64, v float64) sample.Sample { return sample.Sample{Time: seconds * 1000, Value: v} }

// rising returns n samples, 10 seconds apart from time 0.
func rising(n int) (samples []sample.Sample) {
	for i := range int64(n) {
		samples = append(samples, at(10*i, float64(i*i)/7))
	}
	return samples
}

// target escapes a path such as `query?query=1 + 1&time=4`.
func target(path string) string {
	path, query, _ := strings.Cut(path, "?")
	form := url.Values{}
	for pair := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		form.Add(name, value)
	}
	return "/api/v1/" + path + "?" + form.Encode()
}

// request takes a path as target does, and then header names and values.
func (h *harness) request(method, path string, header ...string) *http.Request {
	address, body := h.server.URL+target(path), ""
	if method == http.MethodPost {
		address, body, _ = strings.Cut(address, "?")
		header = append(header, "Content-Type", "application/x-www-form-urlencoded")
	}
	req, err := http.NewRequestWithContext(h.Context(), method, address, strings.NewReader(body))
	require.NoError(h, err)
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	return req
}

type answer struct {
	status int
	header http.Header
	body   string
	err    error // of the transport

	Data             json.RawMessage
	ErrorType, Error string
	Warnings, Infos  []string
}

func (h *harness) do(req *http.Request) answer {
	resp, err := h.server.Client().Do(req)
	if err != nil {
		return answer{err: err}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	a := answer{status: resp.StatusCode, header: resp.Header, body: string(body), err: err}
	if err == nil && len(body) > 0 && resp.Header.Get("Content-Encoding") == "" {
		a.err = json.Unmarshal(body, &a)
	}
	return a
}

func (h *harness) get(path string, header ...string) answer {
	h.Helper()
	a := h.do(h.request(http.MethodGet, path, header...))
	require.NoError(h, a.err)
	return a
}

// data returns the data of a reply that must be a success.
func (h *harness) data(path string, header ...string) string {
	h.Helper()
	a := h.get(path, header...)
	require.Equal(h, http.StatusOK, a.status, a.body)
	return string(a.Data)
}

func (h *harness) explain(path string) Explanation {
	h.Helper()
	var data struct{ Stats struct{ Halite Explanation } }
	require.NoError(h, json.Unmarshal([]byte(h.data(path+"&stats=all")), &data))
	return data.Stats.Halite
}

// awaitQueries waits until the unfinished queries are in the given states.
func (h *harness) awaitQueries(states ...string) (list QueryList) {
	h.Helper()
	require.Eventually(h, func() bool {
		list = QueryList{}
		a := h.do(h.request(http.MethodGet, "status/queries"))
		if json.Unmarshal(a.Data, &list) != nil || len(list.Running) != len(states) {
			return false
		}
		for i, q := range list.Running {
			if q.State != states[i] {
				return false
			}
		}
		return true
	}, time.Minute, time.Millisecond)
	return list
}
