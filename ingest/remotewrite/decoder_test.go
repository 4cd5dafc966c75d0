package remotewrite

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/prompb"
	writev2 "github.com/prometheus/prometheus/prompb/io/prometheus/write/v2"
	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/halitedb/halite/ingest/wire"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// An outcome is the samples that a message would store, each as a line of text, and the number refused.
type outcome struct {
	stored  []string
	refused int
}

func (o *outcome) add(set labelset.Set, family sample.Family, s sample.Sample) {
	o.stored = append(o.stored, fmt.Sprintf("%q %s kind=%d t=%d start=%d bits=%x %x",
		[]byte(set), family, s.Kind, s.Time, s.Start, math.Float64bits(s.Value), s.Blob))
}

// A checkedDecoder is reused, as in the pool, and fails if one key ever stands for two label sets.
type checkedDecoder struct {
	decoder
	sets map[xxh3.Uint128]string
}

func newCheckedDecoder() *checkedDecoder {
	return &checkedDecoder{decoder{seeds: seeds{1, 2}}, map[xxh3.Uint128]string{}}
}

func (d *checkedDecoder) outcome(t testing.TB, v version, message []byte) (o outcome, _ error) {
	d.reset()
	if err := d.decode(message, v); err != nil {
		return o, err
	}
	o.refused = d.refused
	require.Equal(t, d.refused > 0, d.cause != nil)
	next := int32(0)
	for i, s := range d.batch.Series {
		require.Equal(t, next, s.From)
		next = s.To
		set, err := d.AppendSet(nil, i)
		if seen, ok := d.sets[s.Key]; ok {
			require.Equal(t, seen, string(set))
		}
		d.sets[s.Key] = string(set)
		if err != nil {
			o.refused += int(s.To - s.From)
			continue
		}
		for j := s.From; j < s.To; j++ {
			o.add(set, s.Family, d.batch.Samples.At(int(j)))
		}
	}
	require.EqualValues(t, d.batch.Samples.Len(), next)
	slices.Sort(o.stored)
	return o, nil
}

// unmarshal reads a message with Prometheus' own decoders. Labels that cannot be resolved become invalid ones.
func unmarshal(v version, message []byte) (all []series, _ error) {
	if v == v2 {
		return unmarshalV2(message)
	}
	var request prompb.WriteRequest
	flat := func(labels []prompb.Label) (list []string) {
		for _, l := range labels {
			list = append(list, l.Name, l.Value)
		}
		return list
	}
	err := request.Unmarshal(message)
	for _, ts := range request.Timeseries {
		s := series{labels: flat(ts.Labels)}
		for _, f := range ts.Samples {
			s.floats = append(s.floats, float{t: f.Timestamp, v: f.Value})
		}
		for _, h := range ts.Histograms {
			s.histograms = append(s.histograms, timedHistogram{h.Timestamp, 0, h.ToIntHistogram(), h.ToFloatHistogram()})
		}
		for _, e := range ts.Exemplars {
			s.exemplars = append(s.exemplars, testExemplar{e.Timestamp, e.Value, flat(e.Labels)})
		}
		all = append(all, s)
	}
	return all, err
}

func unmarshalV2(message []byte) (all []series, _ error) {
	var request writev2.Request
	flat := func(refs []uint32) (list []string) {
		for _, ref := range refs {
			if int(ref) >= len(request.Symbols) || len(refs)%2 != 0 {
				return []string{"", ""}
			}
			list = append(list, request.Symbols[ref])
		}
		return list
	}
	err := request.Unmarshal(message)
	for _, ts := range request.Timeseries {
		s := series{labels: flat(ts.LabelsRefs)}
		for _, f := range ts.Samples {
			s.floats = append(s.floats, float{f.Timestamp, f.Value, f.StartTimestamp})
		}
		for _, h := range ts.Histograms {
			s.histograms = append(s.histograms, timedHistogram{h.Timestamp, h.StartTimestamp, h.ToIntHistogram(), h.ToFloatHistogram()})
		}
		for _, e := range ts.Exemplars {
			s.exemplars = append(s.exemplars, testExemplar{e.Timestamp, e.Value, flat(e.LabelsRefs)})
		}
		all = append(all, s)
	}
	return all, err
}

func plainLabels(list []string) (_ labels.Labels, ok bool) {
	m := map[string]string{}
	for i := 0; i < len(list); i += 2 {
		if _, seen := m[list[i]]; seen || list[i] == "" || !utf8.ValidString(list[i]) || !utf8.ValidString(list[i+1]) {
			return labels.EmptyLabels(), false
		}
		m[list[i]] = list[i+1]
	}
	return labels.FromMap(m), true
}

func plainHistogram(h timedHistogram) (s sample.Sample, ok bool) {
	isValid := func(h anyHistogram, sent *histogram.FloatHistogram) bool {
		if sent.Schema > 8 && sent.Schema <= 52 && (hasNegativeBucket(sent) || h.ReduceResolution(8) != nil) {
			return false
		}
		return h.Validate() == nil
	}
	if h.ints != nil {
		if ok = isValid(h.ints, h.ints.ToFloat(nil)); ok {
			s, _ = sample.OfHistogram(nil, h.t, h.start, h.ints)
		}
	} else if ok = isValid(h.floats, h.floats); ok {
		s, _ = sample.OfFloatHistogram(nil, h.t, h.start, h.floats)
	}
	return s, ok
}

func hasNegativeBucket(h *histogram.FloatHistogram) bool {
	return slices.ContainsFunc(slices.Concat(h.PositiveBuckets, h.NegativeBuckets), func(n float64) bool { return n < 0 })
}

// plainOutcome is the reference: the protocol's rules, applied one sample at a time.
func plainOutcome(all []series) (o outcome) {
	for _, s := range all {
		ls, isValid := plainLabels(s.labels)
		add := func(family sample.Family, s sample.Sample, ok bool) {
			if ok && isValid && ls.Get("__name__") != "" {
				o.add(labelset.FromLabels(ls), family, s)
			} else {
				o.refused++
			}
		}
		for _, f := range s.floats {
			add(sample.Samples, sample.Sample{Time: f.t, Start: f.start, Value: f.v}, true)
		}
		for _, h := range s.histograms {
			converted, ok := plainHistogram(h)
			add(sample.Samples, converted, ok)
		}
		for _, e := range s.exemplars {
			own, ok := plainLabels(e.labels)
			ok = ok && utf8.RuneCountInString(strings.Join(e.labels, "")) <= 128
			add(sample.Exemplars, sample.Sample{Kind: sample.Bytes, Time: e.t, Value: e.v, Blob: labelset.FromLabels(own)}, ok)
		}
	}
	slices.Sort(o.stored)
	return o
}

// reshape rewrites a request as another encoder might: the fields of each series
// interleaved, unknown ones added, references unpacked, and symbols last.
func reshape(r *rand.Rand, v version, message []byte) []byte {
	var front, back []byte
	for f := (wire.Fields{Rest: message}); f.Next(); {
		if v == v2 && f.Tag == v2Symbol {
			back = protowire.AppendBytes(append(back, byte(f.Tag)), f.Bytes)
			continue
		}
		queues := map[uint64][][]byte{99: {protowire.AppendFixed32(protowire.AppendTag(nil, 99, protowire.Fixed32Type), 7)}}
		turns := []uint64{99}
		push := func(number uint64, field []byte) {
			queues[number], turns = append(queues[number], field), append(turns, number)
		}
		for g := (wire.Fields{Rest: f.Bytes}); g.Next(); {
			if v == v1 || g.Tag != v2Refs {
				push(g.Tag>>3, protowire.AppendBytes([]byte{byte(g.Tag)}, g.Bytes))
				continue
			}
			for _, ref := range g.AppendVarints(nil, maxRefs) {
				push(1, protowire.AppendVarint([]byte{byte(v2Ref)}, ref))
			}
		}
		r.Shuffle(len(turns), func(i, j int) { turns[i], turns[j] = turns[j], turns[i] })
		var mixed []byte
		for _, number := range turns {
			mixed, queues[number] = append(mixed, queues[number][0]...), queues[number][1:]
		}
		front = protowire.AppendBytes(append(front, byte(f.Tag)), mixed)
	}
	return append(front, back...)
}

func TestDecoderAgreesWithPrometheus(t *testing.T) {
	d := newCheckedDecoder()
	for seed := range uint64(1500) {
		r := rand.New(rand.NewPCG(seed, 0))
		v := version(seed % 2)
		all := randomRequest(r)
		if seed < 2 {
			all = append(scrapes(17_000), all...)
			for i := range all {
				all[i].labels = append(all[i].labels, "id", fmt.Sprint(i)) // so references take up to three bytes
			}
		}
		message := encode(t, v, all...)
		for _, message := range [][]byte{message, reshape(r, v, message)} {
			all, err := unmarshal(v, message)
			require.NoError(t, err, "seed %d", seed)
			got, err := d.outcome(t, v, message)
			require.NoError(t, err, "seed %d", seed)
			require.Equal(t, plainOutcome(all), got, "seed %d", seed)
		}
	}
}

// The decoder is stricter than Prometheus' in places, so on arbitrary bytes it
// may refuse more. Whatever it does store must be what Prometheus reads.
func FuzzDecoder(f *testing.F) {
	f.Add(true, encode(f, v2, scrapes(3)...))
	r := rand.New(rand.NewPCG(1, 0))
	for added := 0; added < 40; {
		v := version(added % 2)
		if message := encode(f, v, randomRequest(r)...); len(message) < 1000 {
			f.Add(v == v2, message)
			added++
		}
	}
	f.Fuzz(func(t *testing.T, isV2 bool, message []byte) {
		v := v1
		if isV2 {
			v = v2
		}
		got, err := newCheckedDecoder().outcome(t, v, message)
		all, theirErr := unmarshal(v, message)
		if err == nil && theirErr == nil {
			want := plainOutcome(all)
			require.Subset(t, want.stored, got.stored)
			require.Equal(t, len(want.stored)+want.refused, len(got.stored)+got.refused)
		}
	})
}

func TestEveryTruncationIsRefusedOrWhole(t *testing.T) {
	eachVersion(t, func(t *testing.T, v version) {
		s := one(named("m", "a", "b"), now, 1)
		s.histograms = []timedHistogram{{t: now + 1, ints: exponential(3, 1, 2)}}
		message := encode(t, v, s, s)
		for n := range message {
			_, theirErr := unmarshal(v, message[:n])
			_, err := newCheckedDecoder().outcome(t, v, message[:n:n])
			require.Equal(t, theirErr != nil, err != nil, "%d bytes: %v", n, err)
		}
	})
}

func TestKeysFollowLabelsAcrossRequests(t *testing.T) {
	eachVersion(t, func(t *testing.T, v version) {
		keyOfLast := func(message []byte) xxh3.Uint128 {
			d := decoder{seeds: seeds{1, 2}}
			require.NoError(t, d.decode(message, v))
			return d.batch.Series[len(d.batch.Series)-1].Key
		}
		other, message := one(named("other", "b", "c"), now, 1), encode(t, v, one(named("m", "a", "b"), now, 1))
		key := keyOfLast(message)
		require.Equal(t, key, keyOfLast(encode(t, v, other, one(named("m", "a", "b"), now+1, 2))))
		require.Equal(t, key, keyOfLast(reshape(rand.New(rand.NewPCG(1, 0)), v, message)))
		require.NotEqual(t, key, keyOfLast(encode(t, v, one(named("m", "b", "a"), now, 1))))
		require.NotEqual(t, key, keyOfLast(encode(t, v, one(named("b", "a", "m"), now, 1))))
		require.NotEqual(t, key, keyOfLast(encode(t, v, one(named("m", "a", "b", "a", "b"), now, 1))))
	})
}

// scrapes is a request as Prometheus sends them: many series with one sample each.
func scrapes(count int) (all []series) {
	for i := range count {
		all = append(all, one(named(fmt.Sprintf("node_network_metric_%d_bytes_total", i%300),
			"cluster", "eu-west-1", "device", fmt.Sprint("eth", i%7), "env", "production",
			"instance", fmt.Sprintf("host-%04d.example.com:9100", i/300), "job", "node"), now+int64(i/300), float64(i%3*i)))
	}
	return all
}

func TestDecodingAllocatesNothing(t *testing.T) {
	eachVersion(t, func(t *testing.T, v version) {
		all := scrapes(100)
		all[1].histograms = []timedHistogram{{t: now, ints: exponential(3, 1, 2)}, {t: now, floats: customBuckets().ToFloat(nil)}}
		all[2].exemplars = []testExemplar{{now, 1, []string{"trace_id", "abc"}}}
		message, d := encode(t, v, all...), decoder{}
		var set []byte
		require.Zero(t, testing.AllocsPerRun(10, func() {
			d.reset()
			require.NoError(t, d.decode(message, v))
			set, _ = d.AppendSet(set[:0], 5)
		}))
	})
}

func BenchmarkDecode(b *testing.B) {
	const samples = 2000
	backfill, histograms := scrapes(samples/100), scrapes(samples)
	for i := range backfill {
		for k := range int64(99) {
			backfill[i].floats = append(backfill[i].floats, float{t: now + 15000*k, v: float64(k)})
		}
	}
	for i := range histograms {
		histograms[i].floats = nil
		histograms[i].histograms = []timedHistogram{{t: now, ints: exponential(3, slices.Repeat([]int64{90, -40}, 10)...)}}
	}
	for v, versionName := range []string{"1.0", "2.0"} {
		run := func(name string, all []series, withLabels bool) {
			b.Run(versionName+"/"+name, func(b *testing.B) {
				message, d := encode(b, version(v), all...), decoder{seeds: newSeeds()}
				var set []byte
				b.ReportAllocs()
				for b.Loop() {
					d.reset()
					require.NoError(b, d.decode(message, version(v)))
					for i := 0; withLabels && i < len(all); i++ {
						set, _ = d.AppendSet(set[:0], i)
					}
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*samples), "ns/sample")
			})
		}
		run("scrapes", scrapes(samples), false)
		run("new series", scrapes(samples), true)
		run("backfill", backfill, false)
		run("histograms", histograms, false)
	}
}
