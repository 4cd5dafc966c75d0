package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/textparse"
	"github.com/prometheus/prometheus/model/value"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/ingest/bulk"
	"github.com/halitedb/halite/query/export"
	"github.com/halitedb/halite/server"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/parcel"
	"github.com/halitedb/halite/tsdb/sample"
)

func newTransferShell(t *testing.T) shell {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	return newShell(t, server.Options{})
}

func saved(t testing.TB, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// A history is the cells of some series, in order of time. It is also an export.Destination.
type history map[historyKey][]sample.Sample

type historyKey struct {
	family sample.Family
	set    string
}

func (history) Begin(export.Header) error { return nil }
func (history) End(cause error) error     { return cause }

func (h history) Write(packed []byte) error {
	return new(parcel.Entry).Each(slices.Clone(packed), func(e *parcel.Entry) error {
		key := historyKey{e.Family, string(e.Set)}
		for i := range e.Len() {
			h[key] = append(h[key], e.At(i))
		}
		return nil
	})
}

func (s shell) store(h history) {
	loader := bulk.NewLoader(bulk.Options{Send: func(_ context.Context, packed []byte) (bulk.Receipt, error) {
		s.Call("POST /api/v1/import/parcel", packed).Is(200, `"refused":0`)
		return bulk.Receipt{}, nil
	}})
	for key, samples := range h {
		series, err := loader.Define(nil, bulk.AppendLabels(nil, labelset.Set(key.set)))
		require.NoError(s.T, err)
		for _, one := range samples {
			loader.Add(series, one)
		}
	}
	require.NoError(s.T, loader.Flush(s.T.Context(), func(bulk.Receipt) error { return nil }))
	require.NoError(s.T, loader.Wait())
}

func (s shell) requireHolds(table string, want history) {
	s.T.Helper()
	got := history{}
	frames := s.Table(table).Call("GET /api/v1/export?frames=1&match[]="+url.QueryEscape(everySeries), nil).Is(200).Body
	require.NoError(s.T, export.ReadFrames(strings.NewReader(frames), got))
	require.ElementsMatch(s.T, slices.Collect(maps.Keys(want)), slices.Collect(maps.Keys(got)))
	for key, samples := range want {
		require.Len(s.T, got[key], len(samples), labelset.Set(key.set).String())
		for i, one := range samples {
			if !one.Equal(got[key][i]) {
				require.Failf(s.T, "a sample differs", "%s: want %+v, got %+v", labelset.Set(key.set), one, got[key][i])
			}
		}
	}
}

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func randomLabels(rng *rand.Rand, pairs ...string) labelset.Set {
	awkward := []string{"a", "time", "value", "=1+1", " x ", "'q", `"\`, "}],", "é\r\n\x00\u2028", "a;@b", "#", "m.n"}
	b := labels.NewBuilder(labels.FromStrings(pairs...))
	for range rng.IntN(3) {
		b.Set(pick(rng, awkward...), pick(rng, awkward...))
	}
	return labelset.FromLabels(b.Labels())
}

func randomFloat(rng *rand.Rand) float64 {
	return pick(rng, 0, math.Copysign(0, -1), math.Inf(1), math.Inf(-1), math.NaN(), math.Float64frombits(value.StaleNaN),
		math.Float64frombits(rng.Uint64()|0x7ff<<52|1), math.Float64frombits(rng.Uint64()), float64(rng.IntN(1e6))/100, rng.Float64())
}

func randomSample(rng *rand.Rand, kind sample.Kind, t int64) (s sample.Sample) {
	n := rng.Int64N(1 << rng.IntN(60))
	h := &histogram.Histogram{
		CounterResetHint: histogram.CounterResetHint(rng.IntN(4)), Count: uint64(n) + 3, Sum: randomFloat(rng),
		PositiveSpans: []histogram.Span{{Length: 1}, {Offset: 1, Length: 1}}, PositiveBuckets: []int64{n, 2 - n},
	}
	if rng.IntN(2) == 0 {
		h.Schema, h.CustomValues, h.Count = histogram.CustomBucketsSchema, []float64{-1, rng.Float64()}, h.Count-1
	} else {
		h.Schema, h.ZeroThreshold, h.NegativeSpans, h.NegativeBuckets = rng.Int32N(13)-4, rng.Float64(), []histogram.Span{{Offset: -5, Length: 1}}, []int64{1}
	}
	switch kind {
	case sample.Float:
		s = sample.Sample{Time: t, Value: randomFloat(rng)}
	case sample.Int:
		s = sample.OfInt(t, pick(rng, n, -n, math.MinInt64, math.MaxInt64))
	case sample.Histogram:
		s, _ = sample.OfHistogram(nil, t, 0, h)
	case sample.FloatHistogram:
		s, _ = sample.OfFloatHistogram(nil, t, 0, h.ToFloat(nil).Mul(rng.Float64()))
	case sample.Bytes:
		return sample.Sample{Time: t, Kind: kind, Value: randomFloat(rng), Blob: randomLabels(rng)}
	}
	s.Start = pick(rng, 0, 0, t-n)
	return s
}

func randomHistory(rng *rand.Rand, kinds ...sample.Kind) history {
	h := history{}
	for i := range 40 {
		key := historyKey{sample.Samples, string(randomLabels(rng, "__name__", pick(rng, "m", "m_total", "m.n", "=m"), "i", fmt.Sprint(i)))}
		kind := pick(rng, kinds...)
		if kind == sample.Bytes {
			key.family = sample.Exemplars
		}
		t := pick[int64](rng, -1e12, 0, 1.7e12)
		for range 1 + rng.IntN(60) {
			if other := pick(rng, kinds...); rng.IntN(8) == 0 && kind != sample.Bytes && other != sample.Bytes {
				kind = other
			}
			t += 1 + rng.Int64N(1e5)
			h[key] = append(h[key], randomSample(rng, kind, t))
		}
	}
	return h
}

func TestJSONLinesGiveBackEveryBit(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := newTransferShell(t)
			want := randomHistory(rand.New(rand.NewPCG(seed, 0)), sample.Float, sample.Float, sample.Int, sample.Histogram, sample.FloatHistogram, sample.Bytes)
			if s.store(want); seed%2 == 1 {
				s.ok("flush")
			}
			path := filepath.Join(t.TempDir(), "all.jsonl.gz")
			s.ok("export", "--file", path)
			s.ok("table", "create", "copy")
			s.ok("import", path, "--table", "copy")
			s.requireHolds("copy", want)

			text := s.Call("GET /api/v1/export?match[]="+url.QueryEscape(everySeries), nil).Is(200).Body
			for line := range strings.Lines(text) {
				require.True(t, json.Valid([]byte(line)), line)
			}
			s.ok("table", "create", "posted")
			s.Table("posted").Call("POST /api/v1/import", []byte(text)).Is(200)
			s.requireHolds("posted", want)
		})
	}
}

func TestCSVAndOpenMetricsGiveBackLabelsAndNumbers(t *testing.T) {
	s := newTransferShell(t)
	want := randomHistory(rand.New(rand.NewPCG(1, 0)), sample.Float)
	for _, samples := range want {
		for i, one := range samples {
			if samples[i].Start = 0; math.IsNaN(one.Value) || math.Abs(one.Value) >= 1<<53 && math.Abs(one.Value) < 1e21 {
				samples[i].Value = math.NaN()
			}
		}
	}
	s.store(want)
	for _, name := range []string{"csv", "om"} {
		path := filepath.Join(t.TempDir(), "all."+name)
		s.ok("export", "--file", path)
		s.ok("table", "create", name)
		s.ok("import", path, "--table", name)
		s.requireHolds(name, want)
	}
}

func TestExportedText(t *testing.T) {
	s := newTransferShell(t)
	s.ok("import", saved(t, "a.om", "# TYPE c counter\n# HELP c Calls.\nc_total{a=\"=1\"} 2 1700000000.5\n# EOF\n"),
		saved(t, "b.txt", "sys.cpu 1700000000 9007199254740993 host=a\nsys.cpu 1700000001500 2.0 host=a\n"))
	om := s.ok("export", "-o", "openmetrics")
	require.Equal(t, `# TYPE c counter
# HELP c Calls.
c_total{a="=1"} 2 1700000000.500
{"sys.cpu",host="a"} 9007199254740993 1700000000
{"sys.cpu",host="a"} 2 1700000001.500
# EOF
`, om)
	var err error
	for parser := textparse.NewOpenMetricsParser([]byte(om), labels.NewSymbolTable()); err == nil; {
		_, err = parser.Next()
	}
	require.ErrorIs(t, err, io.EOF)

	require.Equal(t, "__name__,a,time,value\nc_total,'=1,2023-11-14T22:13:20.500Z,2\n", s.ok("export", "c_total", `{a="=1"}`, "-o", "csv"))
	require.Equal(t, `{"metric":{"__name__":"c_total","a":"=1"},"values":[2],"timestamps":[1700000000500],`+
		`"metadata":[{"metric":"c","type":"counter","help":"Calls."}],"begin":1,"end":true}`+"\n", s.ok("export", "c_total"))
	require.Equal(t, "sys.cpu 1700000001500 2.0 host=a\n", s.ok("export", "-o", "opentsdb", "--start", "1700000001"))
	require.Empty(t, s.ok("export", "absent"))

	s.fails(exitFailure, "--skip-unsupported", "export", "-o", "opentsdb")
	out, stderr := s.run(0, "export", "-o", "opentsdb", "--skip-unsupported")
	require.Equal(t, "sys.cpu 1700000000 9007199254740993 host=a\nsys.cpu 1700000001500 2.0 host=a\n", out)
	require.Contains(t, stderr, "Left out 1 sample")
	s.Call("GET /api/v1/export?match[]=c_total&format=opentsdb", nil).Is(422, "skip_unsupported")
	s.Call("GET /api/v1/export?match[]=c_total&format=xml", nil).Is(400, "not one of")
	s.fails(exitFailure, "parse error", "export", "m{")
}

func TestAnExportCutShortNeverPasses(t *testing.T) {
	s := newTransferShell(t)
	var text strings.Builder
	for i := range 60_000 {
		fmt.Fprintf(&text, "m{i=\"%d\"} %d %d\n", i%20, i, 1700000000000+i)
	}
	s.ok("import", saved(t, "m", text.String()))
	s.ok("table", "create", "copy")
	// This server's replies lose their end, but in good form.
	cutter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm()
		whole := s.Call("GET /api/v1/export?"+r.Form.Encode(), nil).Body
		_, _ = io.WriteString(w, whole[:len(whole)-1])
	}))
	defer cutter.Close()
	for _, format := range []string{"jsonl", "openmetrics", "csv", "opentsdb"} {
		part, stderr := s.run(exitFailure, "export", "-o", format, "--url", cutter.URL)
		require.Contains(t, stderr, "the export is incomplete")
		_, stderr = s.run(exitFailure, "import", saved(t, "part", part), "--table", "copy")
		require.Regexp(t, `part:\d+: `, stderr, format)

		old := saved(t, "old", "yesterday's")
		s.run(exitFailure, "export", "-o", format, "--url", cutter.URL, "--file", old)
		kept, err := os.ReadFile(old)
		left, globErr := filepath.Glob(old + "*")
		require.NoError(t, errors.Join(err, globErr))
		require.Equal(t, []any{"yesterday's", 1}, []any{string(kept), len(left)})
	}
	lines := slices.Collect(strings.Lines(s.ok("export")))
	_, stderr := s.run(exitFailure, "import", saved(t, "part", strings.Join(lines[:len(lines)-1], "")), "--table", "copy")
	require.Contains(t, stderr, "cut short")
}
