package promapi

import (
	"bytes"
	"encoding/json"
	"io"
	"math"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/prometheus/prometheus/model/value"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/tsdb/sample"
)

func TestReplies(t *testing.T) {
	h := newHarness(t, Options{Now: func() time.Time { return time.Unix(25, 0) }})
	h.write(`m{a="1"}`, at(10, 1), at(20, 0.25))
	h.write(`m{a="2"}`, at(10, math.Inf(-1)))
	const one, two = `{"metric":{"__name__":"m","a":"1"},`, `{"metric":{"__name__":"m","a":"2"},`
	for path, want := range map[string]string{
		`query?query=1+1&time=4&unknown=x`:                 `{"resultType":"scalar","result":[4,"2"]}}`,
		`query?query="a\xff"&time=-1.5`:                    `{"resultType":"string","result":[-1.500,"a` + "\ufffd" + `"]}}`,
		`query?query=none`:                                 `{"resultType":"vector","result":[]}}`,
		`query?query=m{a="1"}`:                             `{"resultType":"vector","result":[` + one + `"value":[25,"0.25"]}]}}`,
		`query?query=m&lookback_delta=10s`:                 `{"resultType":"vector","result":[` + one + `"value":[25,"0.25"]}]}}`,
		`query?query=m>0&time=1970-01-01T01:00:10.5+01:00`: `{"resultType":"vector","result":[` + one + `"value":[10.500,"1"]}]}}`,
		`query_range?query=none&start=0&end=9&step=1`:      `{"resultType":"matrix","result":[]}}`,
		`query_range?query=2&start=1&end=2.2&step=0.5`:     `{"resultType":"matrix","result":[{"metric":{},"values":[[1,"2"],[1.500,"2"],[2,"2"]]}]}}`,
		`query_range?query=m&start=0&end=25&step=10s&limit=2`: `{"resultType":"matrix","result":[` +
			one + `"values":[[10,"1"],[20,"0.25"]]},` + two + `"values":[[10,"-Inf"],[20,"-Inf"]]}]}}`,
		`query_range?query=m&start=10&end=10&step=1&limit=1`: `{"resultType":"matrix","result":[` +
			one + `"values":[[10,"1"]]}]},"warnings":["results truncated due to limit"]}`,
		`query?query=quantile(2, rate(m[1m]))`: `{"resultType":"vector","result":[{"metric":{},"value":[25,"+Inf"]}]},` +
			`"warnings":["PromQL warning: quantile value should be between 0 and 1, got 2 (1:10)"],` +
			`"infos":["PromQL info: metric might not be a counter, name does not end in _total/_sum/_count/_bucket: \"m\" (1:18)"]}`,
	} {
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			a := h.do(h.request(method, path))
			require.Equal(t, `{"status":"success","data":`+want, a.body, path)
			require.Equal(t, "application/json", a.header.Get("Content-Type"))
			require.Equal(t, strconv.Itoa(len(a.body)), a.header.Get("Content-Length"))
		}
	}
}

func TestBadRequests(t *testing.T) {
	h := newHarness(t, Options{})
	for path, want := range map[string]string{
		`query`:                            `invalid parameter "query": unknown position: parse error: no expression found in input`,
		`query?query=sum(`:                 `invalid parameter "query": 1:5: parse error: unclosed left parenthesis`,
		`query?query=1&time=noon`:          `invalid parameter "time": invalid time value for 'time': cannot parse "noon" to a valid timestamp`,
		`query?query=1&time=NaN`:           `invalid parameter "time": invalid time value for 'time': cannot parse "NaN" to a valid timestamp`,
		`query?query=1&limit=-1`:           `invalid parameter "limit": limit must be non-negative`,
		`query?query=1&timeout=0`:          `invalid parameter "timeout": timeout must be positive, got 0s`,
		`query?query=1&timeout=1e99`:       `invalid parameter "timeout": cannot parse "1e99" to a valid duration. It overflows int64`,
		`query?query=1&lookback_delta=far`: `error parsing lookback delta duration: cannot parse "far" to a valid duration`,

		`query_range?query=1&end=1&step=1`:                    `invalid parameter "start": cannot parse "" to a valid timestamp`,
		`query_range?query=1&start=2&end=1&step=1`:            `invalid parameter "end": end timestamp must not be before start time`,
		`query_range?query=1&start=1&end=2`:                   `invalid parameter "step": cannot parse "" to a valid duration`,
		`query_range?query=1&start=1&end=2&step=0`:            `invalid parameter "step": zero or negative query resolution step widths are not accepted. Try a positive integer`,
		`query_range?query=1&start=1&end=2&step=0.0005`:       `invalid parameter "step": 500µs is below the limit of 1ms`,
		`query_range?query=1&start=0&end=11001&step=1`:        `exceeded maximum resolution of 11,000 points per timeseries. Try decreasing the query resolution (?step=XX)`,
		`query_range?query=1&start=-Inf&end=1e300&step=200y`:  `exceeded maximum resolution of 11,000 points per timeseries. Try decreasing the query resolution (?step=XX)`,
		`query_range?query=m[1m]&start=1&end=2&step=1`:        `invalid parameter "query": invalid expression type "range vector" for range query, must be Scalar or instant Vector`,
		`query_range?query=1&start=1&end=2&step=1&nocache=ja`: `invalid parameter "nocache": strconv.ParseBool: parsing "ja": invalid syntax`,

		`series`:                                `no match[] parameter provided`,
		`series?match[]={a=""}`:                 `invalid parameter "match[]": match[] must contain at least one non-empty matcher`,
		`labels?match[]={a=~".*"}`:              `match[] must contain at least one non-empty matcher`,
		`labels?start=x`:                        `invalid parameter "start": invalid time value for 'start': cannot parse "x" to a valid timestamp`,
		`label/%ff/values`:                      `invalid label name: "\xff"`,
		`query_exemplars?query=m&start=2&end=1`: `end timestamp must not be before start timestamp`,
	} {
		a := h.get(path)
		require.Equal(t, []any{http.StatusBadRequest, "bad_data", want}, []any{a.status, a.ErrorType, a.Error}, path)
	}
	h.data(`query_range?query=1&start=0&end=11000&step=1`)

	h.write(`a`, at(1, 1))
	h.write(`b`, at(1, 1))
	a := h.get(`query?query=-{__name__=~"a|b"}&time=1`)
	require.Equal(t, http.StatusUnprocessableEntity, a.status)
	require.JSONEq(t, `{"status":"error","errorType":"execution","error":"vector cannot contain metrics with the same labelset"}`, a.body)
}

func TestLimitsOnQueryText(t *testing.T) {
	h := newHarness(t, Options{})
	nested := func(n int) string { return strings.Repeat("abs(", n) + "m" + strings.Repeat(")", n) }
	for path, want := range map[string]string{
		"query?query=" + nested(maxNesting):                              "",
		"query?query=1" + strings.Repeat("+1", maxOperators):             "",
		`query?query=m{a="` + strings.Repeat("(-", 10_000) + `"}`:        "",
		"query?query=" + nested(maxNesting+1):                            "deeper than the limit of 256",
		"query_exemplars?query=" + nested(maxNesting+1):                  "deeper than the limit of 256",
		"query?query=m" + strings.Repeat(" or m", maxOperators+1):        "the limit of 2000",
		"query?query=" + strings.Repeat("-", 100_000) + "1":              "the limit of 2000",
		"query?query=m" + strings.Repeat("[1m:]", 100_000):               "the limit of 2000",
		"query?query=" + strings.Repeat("m", maxQueryBytes+1):            "over the limit of 1048576",
		"series?match[]=m&match[]=" + strings.Repeat("m", maxQueryBytes): "over the limit of 1048576",
		"query?query=1&padding=" + strings.Repeat("x", maxBodyBytes):     "body is over the limit of 4194304 bytes",
	} {
		a := h.do(h.request(http.MethodPost, path))
		require.NoError(t, a.err)
		require.Equal(t, want == "", a.status == http.StatusOK, "%.50s: %s", path, a.Error)
		require.Contains(t, a.Error, want)
	}
}

func TestMultipartForm(t *testing.T) {
	h := newHarness(t, Options{})
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	require.NoError(t, form.WriteField("query", "6*7"))
	require.NoError(t, form.Close())
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, h.server.URL+"/api/v1/query?time=1", &body)
	require.NoError(t, err)
	req.Header.Set("Content-Type", form.FormDataContentType())
	require.JSONEq(t, `{"resultType":"scalar","result":[1,"42"]}`, string(h.do(req).Data))
}

func TestStaleMarkerIsHiddenInRangesAndEndsLookups(t *testing.T) {
	h := newHarness(t, Options{})
	h.write(`m`, at(10, 1), at(20, math.Float64frombits(value.StaleNaN)), at(30, 2))
	h.everywhere(func() {
		require.Contains(t, h.data(`query?query=m[5m]&time=40`), `"values":[[10,"1"],[30,"2"]]`)
		require.Contains(t, h.data(`query_range?query=m&start=15&end=35&step=10`), `"values":[[15,"1"],[35,"2"]]`)
	})
}

func TestStartTimestampsHeader(t *testing.T) {
	h := newHarness(t, Options{})
	// The counter restarts between its samples, which only the start times show.
	h.write(`m_total`, sample.Sample{Time: 10_000, Start: 1000, Value: 5}, sample.Sample{Time: 20_000, Start: 15_000, Value: 7})
	for _, path := range []string{`query?query=resets(m_total[1m])&time=20`, `query_range?query=resets(m_total[1m])&start=20&end=30&step=1`} {
		require.Contains(t, h.data(path), `[20,"0"]`)
		require.Contains(t, h.data(path, startTimesHeader, "true"), `[20,"1"]`)
		require.Contains(t, h.get(path, startTimesHeader, "maybe").Error, "error parsing "+startTimesHeader+" header")
	}
}

func TestAtMostTenNotesOfAKind(t *testing.T) {
	h := newHarness(t, Options{})
	for i := range 12 {
		h.write("gauge"+strconv.Itoa(i)+`{i="`+strconv.Itoa(i)+`"}`, rising(3)...)
	}
	infos := h.get(`query?query=rate({i!=""}[1m])&time=20`).Infos
	require.Len(t, infos, 11)
	require.Equal(t, "2 more info annotations omitted", infos[10])
}

func TestLargeReplyIsStreamedAndCompressed(t *testing.T) {
	h := newHarness(t, Options{})
	h.writeFleet(50, rising(500))
	const path = `query_range?query=m_total&start=0&end=5000&step=10`
	plain := h.get(path, "Accept-Encoding", "identity")
	require.Empty(t, plain.header.Get("Content-Length"))
	require.Equal(t, 50*501, strings.Count(plain.body, `"]`))

	for encoding, open := range map[string]func(io.Reader) (io.Reader, error){
		"gzip": func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
		"zstd": func(r io.Reader) (io.Reader, error) { return zstd.NewReader(r, zstd.WithDecoderConcurrency(1)) },
	} {
		a := h.get(path, "Accept-Encoding", encoding)
		require.Equal(t, encoding, a.header.Get("Content-Encoding"))
		r, err := open(strings.NewReader(a.body))
		require.NoError(t, err)
		body, err := io.ReadAll(r)
		require.NoError(t, err)
		require.Equal(t, plain.body, string(body))
	}
}

func TestStats(t *testing.T) {
	h := newHarness(t, Options{})
	h.writeFleet(20, rising(100))
	require.NoError(t, h.store.Flush(t.Context()))
	const path = `query_range?query=sum(rate(m_total[1m]))&start=0&end=990&step=10`

	e := h.explain(path)
	require.Contains(t, strings.Join(e.Plan, "\n"), "rate")
	require.Equal(t, len(h.table("default").Regions()), e.Regions)
	require.EqualValues(t, 20, e.Scan.Series)
	require.Positive(t, e.Scan.TilesRead)
	require.NotEmpty(t, e.Stages)
	require.Equal(t, []int{100, 0}, []int{e.Steps, e.CachedSteps})

	e = h.explain(path)
	require.Equal(t, []string{"step cache: reused 100 of 100 steps"}, e.Plan)
	require.Zero(t, e.Scan)

	require.NotContains(t, h.data(path), "stats")
	require.Regexp(t, `"stats":\{"timings":\{.*\},"samples":\{[^}]*\}\}\}$`, h.data(path+"&stats=true"))
	require.Contains(t, h.get(path + "&stats=1").Warnings[0], "deprecated")
}

// Whatever the parameters, the reply is JSON and the fault is not the server's.
func FuzzParameters(f *testing.F) {
	h := newHarness(f, Options{Memory: 32 << 20, Timeout: time.Second})
	h.writeFleet(2, rising(10))
	routes, table := h.api.Routes(), h.table("default")
	for i := range uint8(len(routes)) {
		f.Add(i, "query=rate(m_total[1m])&start=0&end=100&step=10&time=50&match[]=m_total&limit=1&stats=all")
		f.Add(i, "query=m_total offset -200y&start=-1e300&end=-1e300&step=290y&time=Inf&match[]=m&lookback_delta=290y")
	}
	f.Fuzz(func(t *testing.T, route uint8, query string) {
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
		r.URL.RawQuery = query
		r.SetPathValue("name", "host")
		routes[int(route)%len(routes)].Handle(w, r, table)
		require.NotEqual(t, http.StatusInternalServerError, w.Code, w.Body)
		isExposition := strings.HasPrefix(w.Header().Get("Content-Type"), "text/plain")
		require.True(t, w.Code == http.StatusNoContent || isExposition || json.Valid(w.Body.Bytes()), w.Body)
	})
}
