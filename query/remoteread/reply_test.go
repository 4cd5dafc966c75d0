package remoteread

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/golang/snappy"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/prompb"
	"github.com/prometheus/prometheus/tsdb/chunkenc"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/halitedb/halite/cluster/relay/relaytest"
	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A series is what a client gets of one.
type series struct {
	labels labels.Labels
	points []point
}

type point struct {
	time      int64
	bits      uint64
	histogram string
}

func floatPoint(t int64, v float64) point { return point{time: t, bits: math.Float64bits(v)} }

// histogramPoint leaves out empty buckets, which a chunk adds, and all of a stale marker but its sum.
func histogramPoint(t int64, h *histogram.FloatHistogram) point {
	p := floatPoint(t, h.Sum)
	if p.histogram = "stale"; !value.IsStaleNaN(h.Sum) {
		p.histogram = fmt.Sprint(h.CounterResetHint == histogram.GaugeType, h.Schema, h.Copy().Compact(0))
	}
	return p
}

func labelsOf(list []prompb.Label) labels.Labels {
	var b labels.ScratchBuilder
	for _, l := range list {
		b.Add(l.Name, l.Value)
	}
	return b.Labels()
}

func readSampled(t *testing.T, table *regions.Table, reads []tsdb.Request) (results [][]series) {
	pieces, err := Sample(t.Context(), table, reads)
	require.NoError(t, err)
	message, err := snappy.Decode(nil, slices.Concat(pieces...))
	require.NoError(t, err)
	var response prompb.ReadResponse
	require.NoError(t, response.Unmarshal(message))
	for _, result := range response.Results {
		var list []series
		for _, ts := range result.Timeseries {
			s := series{labels: labelsOf(ts.Labels)}
			for _, f := range ts.Samples {
				s.points = append(s.points, floatPoint(f.Timestamp, f.Value))
			}
			for _, h := range ts.Histograms {
				s.points = append(s.points, histogramPoint(h.Timestamp, h.ToFloatHistogram()))
			}
			slices.SortFunc(s.points, func(a, b point) int { return int(a.time - b.time) })
			list = append(list, s)
		}
		results = append(results, list)
	}
	return results
}

// readStreamed gives a series for each frame.
func readStreamed(t *testing.T, table *regions.Table, reads []tsdb.Request) [][]series {
	var body bytes.Buffer
	require.NoError(t, Stream(t.Context(), table, reads, &body))
	results := make([][]series, len(reads))
	for body.Len() > 0 {
		size, err := binary.ReadUvarint(&body)
		require.NoError(t, err)
		sum, message := binary.BigEndian.Uint32(body.Next(4)), body.Next(int(size))
		require.Equal(t, crc32.Checksum(message, castagnoli), sum)
		var frame prompb.ChunkedReadResponse
		require.NoError(t, frame.Unmarshal(message))
		require.Len(t, frame.ChunkedSeries, 1)
		s := series{labels: labelsOf(frame.ChunkedSeries[0].Labels)}
		for _, c := range frame.ChunkedSeries[0].Chunks {
			chunk, err := chunkenc.FromData(chunkenc.Encoding(c.Type), c.Data)
			require.NoError(t, err)
			first, it := len(s.points), chunk.Iterator(nil)
			for kind := it.Next(); kind != chunkenc.ValNone; kind = it.Next() {
				if kind == chunkenc.ValFloat {
					s.points = append(s.points, floatPoint(it.At()))
				} else {
					s.points = append(s.points, histogramPoint(it.AtFloatHistogram(nil)))
				}
			}
			require.NoError(t, it.Err())
			require.Equal(t, []int64{s.points[first].time, s.points[len(s.points)-1].time}, []int64{c.MinTimeMs, c.MaxTimeMs})
		}
		results[frame.QueryIndex] = append(results[frame.QueryIndex], s)
	}
	return results
}

func newTable(t *testing.T) (*regions.Store, *regions.Table) {
	store, err := regions.Open(regions.Options{Dir: "db", FS: vfs.NewMem(), Manual: true})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	table, err := store.Table(regions.DefaultTable)
	require.NoError(t, err)
	return store, table
}

func write(t *testing.T, table *regions.Table, b *regions.Batch) {
	written, err := table.Write(t.Context(), b)
	require.NoError(t, err)
	require.NoError(t, written.Cause)
}

func randomSample(r *rand.Rand, at int64, kind sample.Kind) (s sample.Sample, _ point) {
	switch kind {
	case sample.Float:
		v := []float64{1, r.NormFloat64(), math.Copysign(0, -1), math.Float64frombits(value.StaleNaN)}[r.IntN(4)]
		return sample.Sample{Time: at, Value: v, Start: r.Int64N(2)}, floatPoint(at, v)
	case sample.Int:
		s = sample.OfInt(at, r.Int64())
		return s, floatPoint(at, s.Value)
	}
	count := at>>10&1023 + 1 // rises, and now and then resets
	h := &histogram.Histogram{
		Schema: int32(r.IntN(20) / 19), Count: uint64(count), Sum: r.Float64(), CounterResetHint: histogram.CounterResetHint(r.IntN(50) / 16),
		PositiveSpans: []histogram.Span{{Offset: -r.Int32N(2), Length: 2}}, PositiveBuckets: []int64{0, count},
	}
	if h.PositiveSpans[0].Offset == 0 {
		h.PositiveBuckets = []int64{count, -count}
	}
	if r.IntN(30) == 0 {
		h = &histogram.Histogram{Sum: math.Float64frombits(value.StaleNaN)}
	}
	if s, _ = sample.OfHistogram(nil, at, 0, h); kind == sample.FloatHistogram {
		s, _ = sample.OfFloatHistogram(nil, at, 0, h.ToFloat(nil))
	}
	return s, histogramPoint(at, h.ToFloat(nil))
}

// fill writes series of every kind, and returns them in order.
func fill(t *testing.T, table *regions.Table) (all []series) {
	r := rand.New(rand.NewPCG(1, 0))
	var b regions.Batch
	for i := range windowSeries + 400 {
		s := series{labels: labels.FromStrings("__name__", "wide", "i", fmt.Sprint(i))}
		length, kind := 1, sample.Float
		if i < 300 {
			s.labels = labels.FromStrings("__name__", fmt.Sprint("m", i%7), []string{"Az", "a", "az", "é"}[i%4], fmt.Sprint(i))
			length = 1 + r.IntN(1<<r.IntN(10))
		}
		var samples []sample.Sample
		for at := []int64{-5000, 1_700_000_000_000}[i%2]; len(samples) < length; at += 1 + r.Int64N(9000) {
			if r.IntN(50) == 0 {
				kind = sample.Kind(r.IntN(4))
			}
			stored, p := randomSample(r, at, kind)
			samples, s.points = append(samples, stored), append(s.points, p)
		}
		b.Add(sample.Samples, labelset.FromLabels(s.labels), samples...)
		all = append(all, s)
	}
	write(t, table, &b)
	slices.SortFunc(all, func(a, b series) int { return labels.Compare(a.labels, b.labels) })
	return all
}

func requireWholeAndSorted(t *testing.T, table *regions.Table, all []series) {
	name := func(kind labels.MatchType, text string) tsdb.Matchers {
		return tsdb.Matchers{labels.MustNewMatcher(kind, "__name__", text)}
	}
	reads := []tsdb.Request{
		{Matchers: name(labels.MatchRegexp, ".+"), Range: sample.AllTime()},
		{Matchers: name(labels.MatchEqual, "none"), Range: sample.AllTime()},
		{Matchers: name(labels.MatchRegexp, "m[12]"), Range: sample.Range{Min: 0, Max: 1_700_000_100_000}},
		{Matchers: name(labels.MatchEqual, "m1"), Range: sample.NoTime()},
	}
	want := make([][]series, len(reads))
	for i, read := range reads {
		for _, s := range all {
			s.points = slices.DeleteFunc(slices.Clone(s.points), func(p point) bool { return !read.Range.Contains(p.time) })
			if len(s.points) > 0 && read.Matchers[0].Matches(s.labels.Get("__name__")) {
				want[i] = append(want[i], s)
			}
		}
	}
	for _, got := range [][][]series{readSampled(t, table, reads), readStreamed(t, table, reads)} {
		require.Equal(t, len(want), len(got))
		for i := range want {
			require.Equal(t, len(want[i]), len(got[i]))
			for j := range want[i] {
				require.Equal(t, want[i][j], got[i][j])
			}
		}
	}
}

func TestRepliesAreWholeAndSorted(t *testing.T) {
	store, table := newTable(t)
	all := fill(t, table)
	requireWholeAndSorted(t, table, all)
	require.NoError(t, store.Flush(t.Context()))
	requireWholeAndSorted(t, table, all)
}

func TestALongSeriesGoesOnInAnotherFrame(t *testing.T) {
	s := new(tsdb.Series)
	for i := range int64(frameBytes / 7) {
		s.AppendFloat(i, math.Float64frombits(uint64(i)*0x9e3779b97f4a7c15))
	}
	e := encoder{chunked: true}
	got, err := e.encode(labelset.AppendLabel(nil, "__name__", "m"), s)
	require.NoError(t, err)
	require.Len(t, got.Messages, 2)
	next := int64(0)
	for _, message := range got.Messages {
		var part prompb.ChunkedSeries
		require.NoError(t, part.Unmarshal(message))
		require.Equal(t, `{__name__="m"}`, labelsOf(part.Labels).String())
		require.Equal(t, next, part.Chunks[0].MinTimeMs)
		next = part.Chunks[len(part.Chunks)-1].MaxTimeMs + 1
	}
	require.EqualValues(t, s.Len(), next)
}

func TestOnlyAStreamMayBeLargerThanTheMemoryLimit(t *testing.T) {
	const limit = 6 << 20
	_, table := newTable(t)
	var b regions.Batch
	samples := make([]sample.Sample, 1000)
	for i := range 1000 {
		for j := range samples {
			samples[j] = sample.Sample{Time: int64(j), Value: rand.NormFloat64()}
		}
		b.Add(sample.Samples, labelset.AppendLabel(nil, "__name__", fmt.Sprint("m", i)), samples...)
	}
	write(t, table, &b)
	controller := control.New(control.Options{QueryMemory: limit})
	defer controller.Close()
	ctx, query, err := controller.Start(t.Context(), control.Request{})
	require.NoError(t, err)
	defer query.Finish(nil)

	reads := []tsdb.Request{{Range: sample.AllTime()}}
	var body bytes.Buffer
	require.NoError(t, Stream(ctx, table, reads, &body))
	require.Greater(t, body.Len(), limit)
	_, err = Sample(ctx, table, reads)
	require.ErrorAs(t, err, new(*control.MemoryError))
}

func FuzzParse(f *testing.F) {
	message, err := (&prompb.ReadRequest{Queries: []*prompb.Query{{Matchers: []*prompb.LabelMatcher{{Type: prompb.LabelMatcher_RE, Name: "a.b", Value: "x|y"}}}}}).Marshal()
	require.NoError(f, err)
	f.Add(message)
	f.Fuzz(func(t *testing.T, message []byte) {
		if request, err := Parse(snappy.Encode(nil, message)); err == nil {
			if reads, err := request.Reads(); err == nil {
				require.Len(t, request.Selectors(), len(reads))
			}
		}
	})
}

func TestServersStreamsAreMerged(t *testing.T) {
	cluster := relaytest.New(t, 3)
	requireWholeAndSorted(t, cluster.Servers[1].Table(), fill(t, cluster.Servers[0].Table()))
}
