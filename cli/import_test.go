package cli

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/golang/snappy"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/prompb"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/server"
	"github.com/halitedb/halite/server/servertest"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// before returns the URL of a proxy for s, which passes on the requests that intercept does not answer.
func (s shell) before(intercept func(http.ResponseWriter, *http.Request) (answered bool)) string {
	target, err := url.Parse(s.URL)
	require.NoError(s.T, err)
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !intercept(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))
	s.T.Cleanup(front.Close)
	return front.URL
}

func TestImportReportsBadLines(t *testing.T) {
	s := newTransferShell(t)
	good, bad := saved(t, "good.csv", "time,m\n1700000000,1\n"), saved(t, "bad.prom", "m 2 1700000001000\nm two 1700000002000\nm 3 1700000000000\n")
	out, stderr := s.run(exitFailure, "import", good, saved(t, "vague.csv", "time,m\n01/02/2024,1\n"), bad, "--label", "from=file")
	require.Contains(t, out, "Imported 3 samples")
	require.Contains(t, stderr, bad+`:2: the value "two" is not a number`)
	require.Regexp(t, "vague.csv: line 2: .*--date-order", stderr)
	require.Contains(t, stderr, "2 errors in the input")
	s.Query(`m{from="file"}[1m]`, 1700000002).Is(200, `[[1700000000,"3"],[1700000001,"2"]]`)

	require.Contains(t, s.ok("export", "m", "--file", "-"), `"from":"file"`)

	s.ok("table", "create", "short", "--retention", "1d")
	_, stderr = s.run(exitFailure, "import", good, "--table", "short")
	require.Contains(t, stderr, "good.csv: lines 1 to 2: 1 sample refused, first a sample at 2023")

	s.Call("POST /api/v1/import?metric=p&label=a=b", []byte("time,value\n1700000000,1\n1700000001,x\n")).Is(400, `"samples":1`, `"line":3`)
	s.Query(`p{a="b"}`, 1700000002).Is(200, `"1"`)
	s.Call("POST /api/v1/import?time_unit=days", nil).Is(400, "not one of")
	s.Call("POST /api/v1/import?timezone=Europe/Berlin", []byte("time,m\n2023-11-14,1\n")).Is(400, "timezone", "time_zone")
	s.fails(exitFailure, "halite table create", "import", good, "--table", "absent")
	s.fails(exitFailure, "no such file", "import", good, "absent.csv")
	s.fails(exitFailure, "starts with http://", "import", strings.TrimPrefix(s.URL, "http://"))
	s.fails(exitUsage, "imported whole", "import", good, "--since", "1h")
}

func TestImportGoesOnWhereItStopped(t *testing.T) {
	s := newTransferShell(t)
	const lines = 700_000
	text := []byte("bad\n")
	for i := range lines {
		text = fmt.Appendf(text, "m %d %d\n", i, 1700000000000+i)
	}
	path := saved(t, "m.prom", string(text))
	var requests, failFrom atomic.Int64
	front := s.before(func(w http.ResponseWriter, _ *http.Request) bool {
		n := requests.Add(1)
		if n != 2 && n < failFrom.Load() {
			return false
		}
		w.WriteHeader(http.StatusServiceUnavailable) // once for a moment, and later for good
		return true
	})
	failFrom.Store(12)
	_, stderr := s.run(exitFailure, "import", path, "--url", front, "--patience", "3s")
	require.Contains(t, stderr, "Run the command again")

	failFrom.Store(1000)
	out, stderr := s.run(exitFailure, "import", path, "--url", front)
	require.Regexp(t, `going on after line \d{6}`, stderr)
	require.Contains(t, stderr, "1 error in the input", "the first run's error still counts")
	require.Contains(t, out, "Imported 700,000 samples")
	s.Query("count_over_time(m[1h])", 1700001000).Is(200, `"700000"`)
}

func TestImportFromADatabase(t *testing.T) {
	s := newTransferShell(t)
	source := shell{servertest.Start(t, server.Options{})}
	want := randomHistory(rand.New(rand.NewPCG(1, 0)), sample.Float)
	for _, samples := range want {
		for i := range samples {
			samples[i].Time, samples[i].Start = 1700000000000+int64(i)*600_000, 0
		}
	}
	want[historyKey{set: string(labelset.FromLabels(labels.FromStrings("__name__", "stray")))}] = []sample.Sample{{Time: 1e9, Value: 1}}
	source.store(want)

	var mode atomic.Value
	var reads atomic.Int64
	front := source.before(func(w http.ResponseWriter, r *http.Request) bool {
		if user, password, _ := r.BasicAuth(); user+password+r.Header.Get("X-Scope-OrgID") != "mesecretdefault" {
			http.Error(w, "who is there?", http.StatusUnauthorized)
			return true
		}
		switch isRead := r.URL.Path == "/api/v1/read"; {
		case r.URL.Path == "/api/v1/export" && mode.Load() != "export":
			http.NotFound(w, r)
			return true
		case isRead && mode.Load() == "failing" && reads.Add(1) > 2:
			http.Error(w, "too many samples", http.StatusBadRequest)
			return true
		case isRead && mode.Load() == "sampled":
			askForSamples(t, r)
		}
		return false
	})
	command := func(table string) []string {
		return []string{
			"import", front, "--table", table, "--end", "2023-11-16", "--parallel", "2",
			"--source-user", "me", "--source-password", "secret", "--source-tenant", "default",
		}
	}
	for _, name := range []string{"export", "streamed", "sampled", "failing"} {
		mode.Store(name)
		if s.ok("table", "create", name); name == "failing" {
			s.fails(exitFailure, "too many samples", command(name)...)
			mode.Store("mended")
		}
		_, stderr := s.run(0, command(name)...)
		require.Equal(t, name == "failing", strings.Contains(stderr, "Going on"))
		require.Equal(t, name == "export", strings.Contains(stderr, "/api/v1/export"))
		s.requireHolds(name, want)
	}
	_, stderr := s.run(exitFailure, "import", strings.Replace(front, "://", "://me:wrong@", 1))
	require.Contains(t, stderr, "401")
	require.NotContains(t, stderr, "wrong")
}

// askForSamples makes a remote read one for a source that cannot stream.
func askForSamples(t *testing.T, r *http.Request) {
	var request prompb.ReadRequest
	body, err := io.ReadAll(r.Body)
	require.NoError(t, err)
	body, err = snappy.Decode(nil, body)
	require.NoError(t, err)
	require.NoError(t, request.Unmarshal(body))
	request.AcceptedResponseTypes = nil
	body, err = request.Marshal()
	require.NoError(t, err)
	body = snappy.Encode(nil, body)
	r.Body, r.ContentLength = io.NopCloser(strings.NewReader(string(body))), int64(len(body))
}
