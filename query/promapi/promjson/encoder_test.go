package promjson

import (
	"bytes"
	"encoding/json"
	"io"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	jsoniter "github.com/json-iterator/go"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/util/jsonutil"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/tsdb/labelset"
)

func encode(write func(*Encoder)) string {
	var out bytes.Buffer
	e := NewEncoder(&out)
	defer e.Release()
	write(e)
	return out.String() + string(e.Rest())
}

func TestValues(t *testing.T) {
	up := labels.FromStrings("__name__", "up", "a.b", "x\"\\\n\x01é")
	const upText = `{"__name__":"up","a.b":"x\"\\\n\u0001é"}`
	empty := &histogram.FloatHistogram{}
	check := func(want string, write func(*Encoder)) {
		t.Helper()
		require.Equal(t, want, encode(write))
	}
	check(`[]`, func(e *Encoder) { e.Value(promql.Matrix(nil)) })
	check(`[]`, func(e *Encoder) { e.Value(promql.Vector(nil)) })
	check(`[]`, func(e *Encoder) { e.Strings(nil) })
	check(`["a",""]`, func(e *Encoder) { e.Strings([]string{"a", ""}) })
	check(upText, func(e *Encoder) { e.LabelSet(labelset.FromLabels(up)) })
	check(`[{"metric":`+upText+`,"value":[1,"NaN"]},{"metric":{},"histogram":[1,{"count":"0","sum":"0"}]}]`, func(e *Encoder) {
		e.Value(promql.Vector{{Metric: up, T: 1000, F: math.NaN()}, {T: 1000, H: empty}})
	})
	check(`[{"metric":{},"values":[[-0.001,"1"],[0,"1"]],"histograms":[[3,{"count":"0","sum":"0"}]]}]`, func(e *Encoder) {
		e.Value(promql.Matrix{{Floats: []promql.FPoint{{T: -1, F: 1}, {T: 0, F: 1}}, Histograms: []promql.HPoint{{T: 3000, H: empty}}}})
	})
}

func TestHistogramsMatchPrometheus(t *testing.T) {
	spans := []histogram.Span{{Offset: -1, Length: 2}, {Offset: 3, Length: 1}}
	for _, h := range []*histogram.FloatHistogram{
		{
			Schema: 3, Count: 12.5, Sum: -3e-9, ZeroThreshold: 1e-3, ZeroCount: 2,
			PositiveSpans: spans, PositiveBuckets: []float64{1, 0, 2.5}, NegativeSpans: spans, NegativeBuckets: []float64{3, 4, 0},
		},
		{
			Schema: histogram.CustomBucketsSchema, Count: 6, CustomValues: []float64{0.1, 5},
			PositiveSpans: []histogram.Span{{Length: 3}}, PositiveBuckets: []float64{1, 2, 3},
		},
	} {
		want := jsoniter.NewStream(jsoniter.ConfigDefault, nil, 0)
		jsonutil.MarshalHistogram(h, want)
		require.Equal(t, "[1,"+string(want.Buffer())+"]", encode(func(e *Encoder) { e.histogram(1000, h) }))
	}
}

// Series of every length, with gaps and runs, cross chunks and wrap around the stamps.
func TestPointsMatchPrometheus(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	values := []float64{0, math.Copysign(0, -1), 7, 1.0 / 3, -1.2345678901234567e-300, math.Inf(1), math.NaN()}
	var matrix promql.Matrix
	want := jsoniter.NewStream(jsoniter.ConfigDefault, nil, 0)
	for i, length := range []int{1, 2, batchSize, batchSize + 1, batchSize + 2, 1000, 1000, 1000, 2*maxStamps + 5, 3, 500} {
		var s promql.Series
		p := promql.FPoint{T: []int64{1_700_000_000_000, math.MinInt64 + 1}[i/9]}
		before := `,{"metric":{},"values":[[`
		for range length {
			if rng.IntN(3) == 0 {
				p.F = values[rng.IntN(len(values))]
			}
			p.T += 1500 * int64(1+rng.IntN(400)/399)
			s.Floats = append(s.Floats, p)
			want.WriteRaw(before)
			jsonutil.MarshalTimestamp(p.T, want)
			want.WriteRaw(",")
			jsonutil.MarshalFloat(p.F, want)
			before = "],["
		}
		want.WriteRaw("]]}")
		matrix = append(matrix, s)
	}
	require.Equal(t, "["+string(want.Buffer()[1:])+"]", encode(func(e *Encoder) { e.Value(matrix) }))
}

func FuzzString(f *testing.F) {
	f.Add("plain")
	f.Add("\"\\\x00\x1f\x7f\t\r\n\u2028é\xff\xc3")
	f.Fuzz(func(t *testing.T, s string) {
		var got string
		require.NoError(t, json.Unmarshal(appendString(nil, s), &got))
		require.Equal(t, string([]rune(s)), got)
	})
}

func TestStopsAtFirstFailedWrite(t *testing.T) {
	r, w := io.Pipe()
	require.NoError(t, r.Close())
	e := NewEncoder(w)
	defer e.Release()
	e.Strings(strings.Split(strings.Repeat("x", ChunkSize), ""))
	require.ErrorIs(t, e.Err(), io.ErrClosedPipe)
	require.Less(t, len(e.Rest()), 10)
}

var benchmarkValues = map[string]func(*rand.Rand) float64{
	"constant": func(*rand.Rand) float64 { return 0.25 },
	"whole":    func(r *rand.Rand) float64 { return float64(1e9 + r.IntN(1e9)) },
	"short":    func(r *rand.Rand) float64 { return float64(r.IntN(1e7)) / 100 },
	"long":     func(r *rand.Rand) float64 { return r.ExpFloat64() * 10 },
}

func BenchmarkMatrix(b *testing.B) {
	const series, steps = 100, 720
	for name, next := range benchmarkValues {
		rng := rand.New(rand.NewPCG(7, 8))
		matrix := make(promql.Matrix, series)
		for i := range matrix {
			matrix[i].Metric = labels.FromStrings("host", "host-"+strconv.Itoa(i), "job", "node")
			for step := range int64(steps) {
				matrix[i].Floats = append(matrix[i].Floats, promql.FPoint{T: 1_700_000_000_000 + 30_000*step, F: next(rng)})
			}
		}
		run := func(name string, write func()) {
			b.Run(name, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					write()
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*series*steps), "ns/point")
			})
		}
		run(name, func() {
			e := NewEncoder(io.Discard)
			e.Value(matrix)
			e.Release()
		})
		stream := jsoniter.NewStream(jsoniter.ConfigDefault, nil, 0)
		run(name+"/prometheus", func() {
			for _, s := range matrix {
				stream.Reset(nil)
				for _, p := range s.Floats {
					jsonutil.MarshalTimestamp(p.T, stream)
					jsonutil.MarshalFloat(p.F, stream)
				}
			}
		})
	}
}
