package promapi

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/storage"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/failure"
	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/fragment"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/sample"
)

// occupy takes the only slot for small queries of an API with a Concurrency of 1, and the spare one.
func (h *harness) occupy() (release func()) {
	_, q, err := h.api.control.Start(h.Context(), control.Request{Table: "other"})
	require.NoError(h, err)
	_, spare, err := h.api.control.Start(h.Context(), control.Request{Table: "third"})
	require.NoError(h, err)
	return func() { q.Finish(nil); spare.Finish(nil) }
}

func (h *harness) background(req *http.Request) <-chan answer {
	done := make(chan answer, 1)
	go func() { done <- h.do(req) }()
	return done
}

// endless takes minutes and little memory: a median of deviations cannot slide, so each step sorts its window.
const endless = `query_range?query=mad_over_time(sin(vector(time()))[2d:1s])&start=0&end=11000&step=1`

var experimental = parser.Options{EnableExperimentalFunctions: true}

func TestTimeout(t *testing.T) {
	h := newHarness(t, Options{Parser: experimental, SlowQuery: time.Millisecond})
	a := h.get(endless + "&timeout=20ms")
	require.Equal(t, []any{http.StatusServiceUnavailable, "timeout"}, []any{a.status, a.ErrorType})
	require.Contains(t, a.Error, "timed out at the limit of 20ms; select fewer series")
	slow := h.awaitQueries().Slow
	require.Len(t, slow, 1)
	require.Equal(t, []string{"query_range", "timeout", "1970-01-01T03:03:20Z"}, []string{slow[0].Kind, slow[0].State, slow[0].End})
}

func TestKill(t *testing.T) {
	h := newHarness(t, Options{Parser: experimental})
	require.NoError(t, h.store.CreateTable("other", h.table("default").Schema()))
	done := h.background(h.request(http.MethodGet, endless))
	running := h.awaitQueries("running").Running[0]
	require.Contains(t, endless, running.Query)
	require.JSONEq(t, `{"running":[],"slow":[]}`, h.data("status/queries", tableHeader, "other"))

	kill := fmt.Sprintf("admin/queries/%d/kill", running.ID)
	require.Equal(t, http.StatusNotFound, h.do(h.request(http.MethodPost, kill, tableHeader, "other")).status)
	require.Equal(t, http.StatusNoContent, h.do(h.request(http.MethodPost, kill)).status)
	a := <-done
	require.Equal(t, []any{http.StatusUnprocessableEntity, "query was killed by an administrator"}, []any{a.status, a.Error})
	require.Equal(t, http.StatusNotFound, h.do(h.request(http.MethodPost, kill)).status)
}

func TestQueryEndsWhenItsClientLeaves(t *testing.T) {
	h := newHarness(t, Options{Parser: experimental, Concurrency: 1})
	leave := func(method, state string) {
		ctx, cancel := context.WithCancel(t.Context())
		done := h.background(h.request(method, endless).WithContext(ctx))
		h.awaitQueries(state)
		cancel()
		require.ErrorIs(t, (<-done).err, context.Canceled)
		h.awaitQueries()
	}
	leave(http.MethodGet, "running")
	leave(http.MethodPost, "running")
	defer h.occupy()()
	leave(http.MethodGet, "queued")
}

// stall asks for far more than the sockets hold, and reads only the header.
func (h *harness) stall() io.ReadCloser {
	h.writeFleet(100, []sample.Sample{at(0, 1.0/3)})
	req := h.request(http.MethodGet, `query_range?query=m_total&start=0&end=200&step=0.02`, "Accept-Encoding", "identity")
	resp, err := h.server.Client().Do(req)
	require.NoError(h, err)
	require.Equal(h, http.StatusOK, resp.StatusCode)
	return resp.Body
}

func TestStalledReaderIsCutOff(t *testing.T) {
	h := newHarness(t, Options{StallTimeout: 2 * time.Second})
	body := h.stall()
	defer body.Close()
	h.awaitQueries()
	_, err := io.Copy(io.Discard, body)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func TestStalledReaderHoldsNoSlotAndCanBeKilled(t *testing.T) {
	h := newHarness(t, Options{Concurrency: 1, StallTimeout: time.Hour})
	body := h.stall()
	defer body.Close()
	stalled := h.awaitQueries("sending").Running[0]
	require.Greater(t, stalled.Bytes, int64(100*10_000*8), "the result counts until it is sent")
	h.data(`query_range?query=count(m_total)&start=0&end=200&step=0.02`)

	require.True(t, h.api.control.Kill("default", stalled.ID))
	h.awaitQueries()
	_, err := io.Copy(io.Discard, body)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func TestMemoryLimitOnEveryEndpoint(t *testing.T) {
	h := newHarness(t, Options{QueryMemory: 32 << 10})
	h.writeFleet(3000, rising(2))
	for _, path := range []string{
		`query?query={__name__=~".+"}&time=10`,
		`query?query=m_total[1h]&time=10`,
		`query_range?query=m_total&start=0&end=100&step=1`,
		`query_range?query=stddev(m_total)&start=0&end=100&step=1`,
		`series?match[]=m_total&match[]=other`,
		`label/host/values`,
	} {
		a := h.get(path)
		require.Equal(t, http.StatusUnprocessableEntity, a.status, path)
		require.Contains(t, a.Error, "memory limit of 32 KiB for one query; select fewer series", path)
	}
	h.data(`label/host/values?limit=10`)
	h.data(`series?match[]=m_total`) // streamed from the index
}

func TestParsingCountsAgainstTheMemoryLimit(t *testing.T) {
	h := newHarness(t, Options{QueryMemory: 4 << 20})
	repeats := strings.Repeat("[a-z]{1000}", 100)
	for _, path := range []string{
		`query?query={a=~"` + repeats + `"}`,
		"query?query=m{a!~ # why\n'" + repeats + "'}",
		`query?query=label_replace(m, "a", "", "b", ("` + repeats + `"))`,
		`query?query={` + strings.Repeat(`a=~"x.+",`, 2000) + `}`,
		`query?query=sum by (` + strings.Repeat("a,", 50_000) + `) (m)`,
		`query_range?start=0&end=9&step=1&query={a=~"` + repeats + `"}`,
		`query_exemplars?query={a=~"` + repeats + `"}`,
		"series?match[]=m # why&match[]={a=~`" + strings.Repeat(`\pL`, 200) + "`}",
		`labels?match[]={a=~"` + repeats + `"}`,
	} {
		a := h.get(path)
		require.Equal(t, http.StatusUnprocessableEntity, a.status, "%.60s", path)
		require.Contains(t, a.Error, "regular expressions: query needs more than the memory limit of 4.0 MiB")
	}
	h.data(`query?query={a="` + repeats + `"}`)
	h.data(`query?query={a=~"` + strings.Repeat("host-1|", 5000) + `x"}`)
	h.data(`query?query={a=~"[0-9a-f]{64}", b=~"\\pL+"}`)
}

func TestQueuedRequestsCountAgainstTheMemoryLimit(t *testing.T) {
	h := newHarness(t, Options{Memory: 1 << 20, Concurrency: 1})
	release := h.occupy()
	path := "query?query=1&padding=" + strings.Repeat("x", 300<<10)
	first := h.background(h.request(http.MethodPost, path))
	h.awaitQueries("queued")
	a := h.do(h.request(http.MethodPost, path+"&timeout=30s"))
	release()
	require.Contains(t, a.Error, "for all queries together")
	require.Equal(t, http.StatusOK, (<-first).status)
}

func TestArrivingBodiesAreBounded(t *testing.T) {
	h := newHarness(t, Options{Memory: 64 << 20})
	large := "query?query=1&padding=" + strings.Repeat("x", 3<<20)
	slow := h.request(http.MethodPost, large)
	rest, finish := io.Pipe()
	defer finish.Close()
	slow.Body, slow.ContentLength = io.NopCloser(io.MultiReader(slow.Body, rest)), -1
	done := h.background(slow)

	// Not over a socket, where a refusal may reset the connection before the client has read it.
	post := func(body io.Reader) *httptest.ResponseRecorder {
		w, r := httptest.NewRecorder(), h.request(http.MethodPost, "query?")
		r.Body = io.NopCloser(body)
		h.server.Config.Handler.ServeHTTP(w, r)
		return w
	}
	require.Eventually(t, func() bool { return h.api.arriving.Load() > 3<<20 }, time.Minute, time.Millisecond)
	refused := post(h.request(http.MethodPost, large).Body)
	require.Equal(t, http.StatusServiceUnavailable, refused.Code)
	require.Contains(t, refused.Body.String(), "too many large requests")
	require.Equal(t, http.StatusOK, post(strings.NewReader("query=1")).Code)
	require.Equal(t, http.StatusServiceUnavailable, post(iotest.ErrReader(os.ErrDeadlineExceeded)).Code)

	require.NoError(t, finish.Close())
	require.Equal(t, http.StatusOK, (<-done).status)
	require.Zero(t, h.api.arriving.Load())
}

func TestTimesThatTheEngineWouldMistakeAreRefused(t *testing.T) {
	h := newHarness(t, Options{})
	for _, path := range []string{
		`query?query=time()&time=1798878661301`,
		`query?query=time()&time=-1e300`,
		`query_range?query=time()&start=-1798878661301&end=-1798878661300&step=1`,
		`query_range?query=time()&start=0&end=1e10&step=1y`,
	} {
		a := h.get(path)
		require.Equal(t, http.StatusBadRequest, a.status, path)
		require.Contains(t, a.Error, "seconds, not milliseconds")
	}
	require.Contains(t, h.data(`query?query=time()&time=2261-12-31T00:00:00Z`), `"9214560000"`)
}

func TestHugeSubqueryIsRefusedBeforeItsStepsAreAllocated(t *testing.T) {
	h := newHarness(t, Options{})
	h.write(`m`, at(0, 1))
	for _, query := range []string{`max_over_time(m[1y:1ms])`, `max_over_time(vector(1)[1y:1ms])`, `m[1y:1ms]`} {
		a := h.get(`query?time=100&query=` + query)
		require.Equal(t, http.StatusUnprocessableEntity, a.status, query)
		require.Contains(t, a.Error, "limit", query)
	}
}

func TestCrowdOfLargeQueriesBesideWrites(t *testing.T) {
	// One result is 500 series × 500 steps × 16 bytes: 4 MB.
	h := newHarness(t, Options{Memory: 16 << 20, Concurrency: 64})
	h.writeFleet(500, rising(50))
	answers := make([]answer, 20)
	var wg sync.WaitGroup
	for i := range answers {
		req := h.request(http.MethodGet, `query_range?query={__name__=~".+"}&start=1&end=500&step=1&nocache=1&limit=1`)
		wg.Go(func() { answers[i] = h.do(req) })
	}
	for i := range int64(20) {
		h.write(`live`, at(1000+i, 1))
	}
	wg.Wait()
	answered := 0
	for _, a := range answers {
		require.NoError(t, a.err)
		if a.status == http.StatusOK {
			answered++
		} else {
			require.Equal(t, http.StatusServiceUnavailable, a.status)
			require.Contains(t, a.Error, "memory limit of 16 MiB for all queries together")
		}
	}
	require.Positive(t, answered)
	require.Contains(t, h.data(`query?query=count_over_time(live[1h])&time=2000`), `"20"`)
}

type panickyEngine struct{ promql.QueryEngine }

func (panickyEngine) NewInstantQuery(context.Context, storage.Queryable, promql.QueryOpts, string, time.Time) (promql.Query, error) {
	panic("broken invariant")
}

func TestPanicBecomesInternalError(t *testing.T) {
	h := newHarness(t, Options{Concurrency: 1})
	h.api.engine = panickyEngine{}
	for range 2 { // the first gave its slot back
		a := h.get(`query?query=1`)
		require.Equal(t, []any{http.StatusInternalServerError, "internal", "unexpected error: broken invariant"}, []any{a.status, a.ErrorType, a.Error})
	}
}

func TestStorageErrorClasses(t *testing.T) {
	stored := func(err error) error { return fmt.Errorf("expanding series: %w", fragment.StorageError(err)) }
	require.Equal(t, failure.Internal, classOf(stored(io.ErrUnexpectedEOF)))
	require.Equal(t, failure.Unavailable, classOf(stored(regions.ErrUnavailable)))
	require.Equal(t, failure.NotFound, classOf(stored(regions.ErrNoTable)))
	require.Equal(t, failure.OverLimit, classOf(stored(&control.MemoryError{})))
	require.Equal(t, failure.Unavailable, classOf(stored(&control.MemoryError{Shared: true})))
	require.Equal(t, failure.Canceled, classOf(promql.ErrQueryCanceled("")))
}
