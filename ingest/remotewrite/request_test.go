package remotewrite

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/prompb"
	writev2 "github.com/prometheus/prometheus/prompb/io/prometheus/write/v2"
	"github.com/stretchr/testify/require"
)

// A series is what a test sends, in either version. Labels are names and values in turn.
type series struct {
	labels     []string
	floats     []float
	histograms []timedHistogram
	exemplars  []testExemplar
}

type float struct {
	t     int64
	v     float64
	start int64
}

type timedHistogram struct {
	t, start int64
	ints     *histogram.Histogram
	floats   *histogram.FloatHistogram
}

type testExemplar struct {
	t      int64
	v      float64
	labels []string
}

func named(name string, labels ...string) []string {
	return append([]string{"__name__", name}, labels...)
}

func one(labels []string, t int64, v float64) series {
	return series{labels: labels, floats: []float{{t: t, v: v}}}
}

func eachVersion(t *testing.T, test func(*testing.T, version)) {
	t.Run("1.0", func(t *testing.T) { test(t, v1) })
	t.Run("2.0", func(t *testing.T) { test(t, v2) })
}

// encode marshals with Prometheus' own types.
func encode(t testing.TB, v version, all ...series) []byte {
	if v == v1 {
		return marshal(t, messageV1(all))
	}
	return marshal(t, messageV2(all))
}

func marshal(t testing.TB, m interface{ Marshal() ([]byte, error) }) []byte {
	b, err := m.Marshal()
	require.NoError(t, err)
	return b
}

func messageV1(all []series) *prompb.WriteRequest {
	pairs := func(list []string) (labels []prompb.Label) {
		for i := 0; i < len(list); i += 2 {
			labels = append(labels, prompb.Label{Name: list[i], Value: list[i+1]})
		}
		return labels
	}
	request := new(prompb.WriteRequest)
	for _, s := range all {
		ts := prompb.TimeSeries{Labels: pairs(s.labels)}
		for _, f := range s.floats {
			ts.Samples = append(ts.Samples, prompb.Sample{Timestamp: f.t, Value: f.v})
		}
		for _, h := range s.histograms {
			if h.ints != nil {
				ts.Histograms = append(ts.Histograms, prompb.FromIntHistogram(h.t, h.ints))
			} else {
				ts.Histograms = append(ts.Histograms, prompb.FromFloatHistogram(h.t, h.floats))
			}
		}
		for _, e := range s.exemplars {
			ts.Exemplars = append(ts.Exemplars, prompb.Exemplar{Labels: pairs(e.labels), Timestamp: e.t, Value: e.v})
		}
		request.Timeseries = append(request.Timeseries, ts)
	}
	return request
}

func messageV2(all []series) *writev2.Request {
	symbols := writev2.NewSymbolTable()
	refs := func(list []string) (refs []uint32) {
		for _, s := range list {
			refs = append(refs, symbols.Symbolize(s))
		}
		return refs
	}
	request := new(writev2.Request)
	for _, s := range all {
		ts := writev2.TimeSeries{
			LabelsRefs: refs(s.labels),
			Metadata:   writev2.Metadata{Type: writev2.Metadata_METRIC_TYPE_COUNTER, HelpRef: symbols.Symbolize("Some help.")},
		}
		for _, f := range s.floats {
			ts.Samples = append(ts.Samples, writev2.Sample{Timestamp: f.t, Value: f.v, StartTimestamp: f.start})
		}
		for _, h := range s.histograms {
			if h.ints != nil {
				ts.Histograms = append(ts.Histograms, writev2.FromIntHistogram(h.start, h.t, h.ints))
			} else {
				ts.Histograms = append(ts.Histograms, writev2.FromFloatHistogram(h.start, h.t, h.floats))
			}
		}
		for _, e := range s.exemplars {
			ts.Exemplars = append(ts.Exemplars, writev2.Exemplar{LabelsRefs: refs(e.labels), Timestamp: e.t, Value: e.v})
		}
		request.Timeseries = append(request.Timeseries, ts)
	}
	request.Symbols = symbols.Symbols()
	return request
}

func exponential(schema int32, deltas ...int64) *histogram.Histogram {
	spans := []histogram.Span{{Offset: -3, Length: 1}, {Offset: 5, Length: uint32(len(deltas) - 1)}}
	h := &histogram.Histogram{
		Schema: schema, Sum: 1.5, ZeroThreshold: 1e-9, ZeroCount: 2, Count: 2,
		PositiveSpans: spans, PositiveBuckets: deltas, NegativeSpans: slices.Clone(spans), NegativeBuckets: slices.Clone(deltas),
	}
	var bucket int64
	for _, d := range deltas {
		bucket += d
		h.Count += uint64(2 * bucket)
	}
	return h
}

func customBuckets() *histogram.Histogram {
	return &histogram.Histogram{
		Schema: histogram.CustomBucketsSchema, Sum: 7, Count: 5, CustomValues: []float64{0.1, 2.5},
		PositiveSpans: []histogram.Span{{Length: 3}}, PositiveBuckets: []int64{1, 2, -2},
	}
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// randomSeries is mostly valid, and visits each length of varint that the decoder treats apart.
func randomSeries(r *rand.Rand) (s series) {
	text := func() string {
		return pick(r, "a", "b", "", "é\n", "x.y", fmt.Sprint(r.IntN(1000)), strings.Repeat("l", pick(r, 1, 110+r.IntN(30), 16370+r.IntN(30))))
	}
	time := func() int64 {
		return pick(r, 1_800_000_000_000+r.Int64N(1e9), 1<<35-1+r.Int64N(2), 1<<42-1+r.Int64N(2), 0, -r.Int64(), r.Int64()>>r.IntN(64))
	}
	value := func() float64 { return pick(r, 0, 1, math.Inf(-1), math.Float64frombits(r.Uint64())) }
	for _, i := range r.Perm(r.IntN(6)) {
		name := []string{"__name__", "a", "b", "job", "z"}[i]
		if r.IntN(20) == 0 {
			name = pick(r, text(), "\xff")
		}
		s.labels = append(s.labels, name, text())
	}
	for range r.IntN(3) {
		s.floats = append(s.floats, float{time(), value(), pick(r, 0, 0, time())})
	}
	for range pick(r, 0, 0, 1, 2) {
		h := timedHistogram{t: time(), start: pick(r, 0, time())}
		h.ints = pick(r, customBuckets(), &histogram.Histogram{Sum: value()},
			exponential(pick[int32](r, -5, -4, 0, 8, 9, 52, 53), r.Int64N(1e6), r.Int64N(300)-10, -r.Int64N(9)))
		h.ints.CounterResetHint = histogram.CounterResetHint(r.IntN(4))
		h.ints.Count += pick[uint64](r, 0, 0, 0, 1)
		if r.IntN(2) == 0 {
			h.ints, h.floats = nil, h.ints.ToFloat(nil)
		}
		s.histograms = append(s.histograms, h)
	}
	for range pick(r, 0, 0, 1, 2) {
		s.exemplars = append(s.exemplars, testExemplar{time(), value(), pick(r, nil, []string{"trace_id", text()})})
	}
	return s
}

func randomRequest(r *rand.Rand) (all []series) {
	for range r.IntN(8) {
		all = append(all, randomSeries(r))
	}
	return all
}
