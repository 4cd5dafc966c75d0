package remotewrite

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/golang/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/prompb"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/halitedb/halite/ingest"
	"github.com/halitedb/halite/ingest/wire"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

const (
	now  = int64(1_800_000_000_000) // 2027-01-15T08:00:00Z
	day  = 24 * 3600 * 1000
	year = 365 * day
)

// A receiver is a Handler in front of a real store, which keeps 30 days.
type receiver struct {
	t       testing.TB
	handler *Handler
	fs      vfs.FS
	store   *regions.Store
	table   *regions.Table

	syncFails atomic.Bool
}

func newReceiver(t testing.TB) *receiver {
	sink, err := ingest.NewSink(ingest.NewBudget(64<<20), ingest.Options{})
	require.NoError(t, err)
	r := &receiver{t: t, handler: NewHandler(sink, slog.New(slog.DiscardHandler), nil)}
	r.fs = errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if r.syncFails.Load() && (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData) {
			return errorfs.ErrInjected
		}
		return nil
	}))
	r.open()
	t.Cleanup(func() { require.NoError(t, r.store.Close()) })
	return r
}

func (r *receiver) open() {
	var err error
	r.store, err = regions.Open(regions.Options{
		Dir: "db", FS: r.fs, Manual: true, Retention: 30 * 24 * time.Hour, Now: func() time.Time { return time.UnixMilli(now) },
	})
	require.NoError(r.t, err)
	r.table, err = r.store.Table(regions.DefaultTable)
	require.NoError(r.t, err)
}

var contentTypes = [...]string{v1: protobufType, v2: protobufType + ";proto=" + protoV2}

func (r *receiver) post(contentType, encoding string, body []byte) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodPost, "/api/v1/write", bytes.NewReader(body))
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("Content-Encoding", encoding)
	response := httptest.NewRecorder()
	r.handler.Serve(response, request, r.table)
	return response
}

func (r *receiver) postMessage(v version, message []byte) *httptest.ResponseRecorder {
	return r.post(contentTypes[v], "snappy", snappy.Encode(nil, message))
}

func (r *receiver) send(v version, all ...series) *httptest.ResponseRecorder {
	return r.postMessage(v, encode(r.t, v, all...))
}

func (r *receiver) mustSend(v version, all ...series) {
	r.t.Helper()
	requireReply(r.t, r.send(v, all...), http.StatusNoContent)
}

func requireReply(t testing.TB, response *httptest.ResponseRecorder, status int, mentions ...string) {
	t.Helper()
	require.Equal(t, status, response.Code, response.Body.String())
	require.Less(t, response.Body.Len(), 1024, "Prometheus logs no more")
	for _, text := range mentions {
		require.Contains(t, response.Body.String(), text)
	}
}

// counts returns the samples, histograms and exemplars that a reply says were written.
func counts(response *httptest.ResponseRecorder) string {
	get := func(kind string) string {
		return response.Header().Get("X-Prometheus-Remote-Write-" + kind + "-Written")
	}
	return strings.TrimSpace(get("Samples") + " " + get("Histograms") + " " + get("Exemplars"))
}

func (r *receiver) contents() []string {
	var o outcome
	for _, family := range []sample.Family{sample.Samples, sample.Exemplars} {
		selections, err := r.table.Select(r.t.Context(), tsdb.Request{Family: family, Range: sample.AllTime()})
		require.NoError(r.t, err)
		for _, selection := range selections {
			for part := range selection.Parts() {
				require.NoError(r.t, selection.Scan(r.t.Context(), part, func(s *tsdb.Series) error {
					require.True(r.t, slices.IsSorted(s.Times))
					for i := range s.Len() {
						o.add(selection.Index().AppendSet(nil, s.ID), family, s.At(i))
					}
					return nil
				}))
			}
			selection.Close()
		}
	}
	slices.Sort(o.stored)
	return o.stored
}

// requireStored checks that the store holds just these series, wherever it keeps them.
func (r *receiver) requireStored(all ...series) {
	r.t.Helper()
	want := plainOutcome(all)
	require.Zero(r.t, want.refused)
	require.Equal(r.t, want.stored, r.contents(), "in memory")
	require.NoError(r.t, r.store.Flush(r.t.Context()))
	require.Equal(r.t, want.stored, r.contents(), "after a flush")
	require.NoError(r.t, r.store.Compact(r.t.Context()))
	require.Equal(r.t, want.stored, r.contents(), "after a compaction")
	require.NoError(r.t, r.store.Close())
	r.open()
	require.Equal(r.t, want.stored, r.contents(), "after a restart")
}

func TestEveryKindIsStoredAndCounted(t *testing.T) {
	eachVersion(t, func(t *testing.T, v version) {
		var start int64
		if v == v2 {
			start = now - day
		}
		gauge := exponential(0, 4, -1).ToFloat(nil)
		gauge.CounterResetHint = histogram.GaugeType
		all := []series{
			{labels: named("floats", "a.b", "é\n"), floats: []float{{now, 1, start}, {now + 1, 2, 0}}},
			{labels: named("mixed"), floats: []float{{t: now, v: 1}}, histograms: []timedHistogram{
				{t: now + 1, start: start, ints: exponential(3, 1, 2)},
				{t: now + 2, start: start, floats: gauge},
				{t: now + 3, ints: customBuckets()},
				{t: now + 4, floats: customBuckets().ToFloat(nil)},
				{t: now + 5, ints: exponential(12, 1, 2, 3)},
				{t: now + 6, ints: &histogram.Histogram{Sum: math.Float64frombits(value.StaleNaN)}},
			}},
			{labels: named("mixed"), exemplars: []testExemplar{{now, 0.5, []string{"trace_id", strings.Repeat("é", 120)}}}},
			{labels: named("nothing_but_metadata")},
		}
		r := newReceiver(t)
		for range 2 { // a resend changes nothing
			response := r.send(v, all...)
			requireReply(t, response, http.StatusNoContent)
			require.Equal(t, [...]string{v1: "", v2: "3 6 1"}[v], counts(response))
		}
		// Whatever storage kept of the pooled buffers would now be overwritten.
		other := series{labels: named("other"), histograms: []timedHistogram{{t: now, ints: exponential(1, 9, 9, 9)}}}
		r.mustSend(v, other)
		r.requireStored(append(all, other)...)
	})
}

func TestPartialWrites(t *testing.T) {
	tooMany := named("m")
	for i := range 100_000 {
		tooMany = append(tooMany, fmt.Sprint("label", i), "x")
	}
	miscounted := exponential(0, 1, 1)
	miscounted.Count++
	withHistogram := func(h *histogram.Histogram) series {
		return series{labels: named("m"), histograms: []timedHistogram{{t: now, ints: h}}}
	}
	withExemplar := func(labels ...string) series {
		return series{labels: named("m"), exemplars: []testExemplar{{now, 1, labels}}}
	}
	eachVersion(t, func(t *testing.T, v version) {
		r, valid := newReceiver(t), []series{}
		check := func(bad series, mentions ...string) {
			t.Helper()
			good := one(named("valid"), now+int64(len(valid)), 1)
			valid = append(valid, good)
			response := r.send(v, bad, good)
			requireReply(t, response, http.StatusBadRequest, append(mentions, "refused 1 of 2 samples")...)
			require.Equal(t, [...]string{v1: "", v2: "1 0 0"}[v], counts(response))
		}
		check(one(named("m"), now+year, 1), "2027-01-15T09:00:00")
		check(one(named("m"), now-31*day, 1), "2026-12-16T08:00:00")
		check(one(named("m", "a", "1", "a", "2"), now, 1), `"m"`, `label "a" is repeated`)
		check(one(named("m", "", "1"), now, 1), "empty name")
		check(one(named("m", "a", "\xff"), now, 1), "UTF-8")
		check(one(named("m", "a", strings.Repeat("x", labelset.MaxBytes)), now, 1), "limit of 262144 bytes")
		check(one([]string{"job", "j"}, now, 1), `"job"="j"`, "no metric name")
		check(one(named(""), now, 1), "no metric name")
		check(one(nil, now, 1), "no metric name")
		check(one(tooMany, now, 1), `"m"`, "limit of 256")
		check(withHistogram(miscounted), "observations", `"m"`)
		check(withHistogram(exponential(53, 1, 1)), "schema 53")
		check(withHistogram(exponential(20, 5, -6, 9)), "negative")
		check(withHistogram(exponential(0, make([]int64, maxBuckets+1)...)), "limit of 65536")
		check(withExemplar("trace_id", strings.Repeat("x", 121)), "limit of 128 characters")
		check(withExemplar("a", "1", "a", "2"), "exemplar", "repeated")
		r.requireStored(valid...)
	})
}

func TestBadReferences(t *testing.T) {
	r, good := newReceiver(t), one(named("valid"), now, 1)
	bad := series{
		labels: named("m"), floats: []float{{now, 1, 5}},
		histograms: []timedHistogram{{t: now + 1, ints: customBuckets()}}, exemplars: []testExemplar{{t: now}},
	}
	check := func(refs []uint32, helpRef uint32, mention string) {
		t.Helper()
		request := messageV2([]series{bad, good})
		request.Timeseries[0].LabelsRefs, request.Timeseries[0].Metadata.HelpRef = refs, helpRef
		response := r.postMessage(v2, marshal(t, request))
		requireReply(t, response, http.StatusBadRequest, "refused 3 of 4", mention)
		require.Equal(t, "1 0 0", counts(response))
	}
	check([]uint32{1, 2, 1}, 0, "pairs")
	check([]uint32{1, 99}, 0, "symbol 99")
	check([]uint32{1, 2}, 77, "symbol 77")
	for _, refs := range [][]uint32{{1, 2, 1}, {1, 99}, {1, 200}, {1, 2 + wire.ShortVarints}} {
		request := messageV2([]series{good})
		request.Timeseries[0].LabelsRefs = refs
		requireReply(t, r.postMessage(v2, marshal(t, request)), http.StatusBadRequest, "refused 1 of 1")
		request.Timeseries[0].LabelsRefs, request.Timeseries[0].Metadata.UnitRef = []uint32{1, 2}, refs[1]+2
		requireReply(t, r.postMessage(v2, marshal(t, request)), http.StatusBadRequest, "invalid metadata")
	}
	r.requireStored(good)
}

func TestOneSeriesHoweverItIsSpelled(t *testing.T) {
	r := newReceiver(t)
	r.mustSend(v1, one(named("m", "a", "1", "b", "2"), now-10_000, 1))
	r.mustSend(v1, one([]string{"b", "2", "a", "1", "__name__", "m"}, now-30_000, 3))
	r.mustSend(v2, one(named("m", "b", "2", "c", "", "a", "1"), now-20_000, 2))
	require.Equal(t, 1, r.store.Status().Series)
	r.requireStored(series{labels: named("m", "a", "1", "b", "2"), floats: []float{{t: now - 30_000, v: 3}, {t: now - 20_000, v: 2}, {t: now - 10_000, v: 1}}})
}

func TestConflicts(t *testing.T) {
	eachVersion(t, func(t *testing.T, v version) {
		r, stale := newReceiver(t), math.Float64frombits(value.StaleNaN)
		r.mustSend(v, one(named("last"), now, 1), one(named("number_first"), now, 2), one(named("marker_first"), now, stale))
		r.mustSend(v, one(named("last"), now, 2.5), one(named("number_first"), now, stale), one(named("marker_first"), now, 2))
		r.requireStored(one(named("last"), now, 2.5), one(named("number_first"), now, 2), one(named("marker_first"), now, 2))
	})
}

func TestEveryBitSurvives(t *testing.T) {
	eachVersion(t, func(t *testing.T, v version) {
		// Prometheus' encoder drops the sign of zero, so a stand-in is swapped for it on the wire.
		const standIn, negativeZero = 0x4141414141414141, 1 << 63
		s := series{labels: named("m")}
		for i, bits := range []uint64{standIn, 0x7ff0000000000002, 0x7ff8000000000001, 0x7ff0000000000000, 0xfff0000000000000, 0} {
			s.floats = append(s.floats, float{t: now + int64(i), v: math.Float64frombits(bits)})
		}
		message := bytes.Replace(encode(t, v, s), []byte("AAAAAAAA"), binary.LittleEndian.AppendUint64(nil, negativeZero), 1)
		s.floats[0].v = math.Float64frombits(negativeZero)
		r := newReceiver(t)
		requireReply(t, r.postMessage(v, message), http.StatusNoContent)
		r.requireStored(s)
	})
}

func TestOneMetricSpreadsOverRegions(t *testing.T) {
	const total = 100_000
	r := newReceiver(t)
	all := make([]series, total)
	for i := range all {
		all[i] = one(named("m", "id", fmt.Sprint(i)), now, 1)
	}
	r.mustSend(v1, all...)
	regions := r.table.Regions()
	for _, region := range regions {
		require.InEpsilon(t, total/len(regions), region.Series, 0.03)
	}
}

func TestNegotiation(t *testing.T) {
	r := newReceiver(t)
	s := one(named("m"), now, 1)
	check := func(v version, contentType, encoding string, status int, mentions ...string) {
		t.Helper()
		requireReply(t, r.post(contentType, encoding, snappy.Encode(nil, encode(t, v, s))), status, mentions...)
	}
	check(v1, "application/json", "snappy", 415, "application/json")
	check(v2, protobufType+";proto=io.prometheus.write.v3.Request", "snappy", 415, "v3")
	check(v1, protobufType, "gzip", 415, "gzip")
	check(v2, protobufType, "snappy", 400, "is a 2.0 message")
	check(v1, contentTypes[v2], "snappy", 400, "is a 1.0 message")
	require.Empty(t, r.contents())

	check(v1, "", "", 204)
	check(v1, protobufType+";proto="+protoV1, "Snappy", 204)
	check(v2, "Application/X-Protobuf; proto="+protoV2, "", 204)
	metadata := &prompb.WriteRequest{Metadata: []prompb.MetricMetadata{{MetricFamilyName: "m", Help: "Help."}}}
	requireReply(t, r.postMessage(v1, marshal(t, metadata)), 204)
	requireReply(t, r.postMessage(v1, nil), 204)
	r.requireStored(s)
}

// zstdFrame declares its size, as vmagent's do. A zstdStream does not.
func zstdFrame(t testing.TB, message []byte) []byte {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithSingleSegment(true))
	require.NoError(t, err)
	return encoder.EncodeAll(message, nil)
}

func zstdStream(t testing.TB, message []byte) []byte {
	var body bytes.Buffer
	encoder, err := zstd.NewWriter(&body, zstd.WithEncoderLevel(zstd.SpeedFastest))
	require.NoError(t, err)
	_, err = encoder.Write(message)
	require.NoError(t, err)
	require.NoError(t, encoder.Flush())
	require.NoError(t, encoder.Close())
	return body.Bytes()
}

func TestVmagent(t *testing.T) {
	r := newReceiver(t)
	probe := httptest.NewRecorder()
	r.handler.Serve(probe, httptest.NewRequest(http.MethodPost, "/api/v1/write?get_vm_proto_version=1", nil), r.table)
	require.Equal(t, http.StatusOK, probe.Code)
	require.Equal(t, "1", probe.Body.String())

	all := scrapes(6000)
	part := func(i int) []byte { return encode(t, v1, all[i*1000:][:1000]...) }
	requireReply(t, r.post(protobufType, "zstd", zstdFrame(t, part(0))), 204)
	requireReply(t, r.post(protobufType, "zstd", zstdStream(t, part(1))), 204)
	requireReply(t, r.post(protobufType, "zstd", append(zstdFrame(t, part(2)), zstdFrame(t, part(3))...)), 204)
	requireReply(t, r.post(protobufType, "zstd", snappy.Encode(nil, part(4))), 204)
	requireReply(t, r.post(protobufType, "snappy", zstdFrame(t, part(5))), 204)
	requireReply(t, r.post(protobufType, "zstd", zstdFrame(t, encode(t, v1, one(nil, now, 1)))), 409, "no metric name")
	r.requireStored(all...)
}

func TestBadBodies(t *testing.T) {
	r := newReceiver(t)
	message := encode(t, v1, scrapes(50)...)
	block, frame := snappy.Encode(nil, message), zstdFrame(t, message)
	bomb := make([]byte, ingest.MaxBodyBytes+1)
	nested := func(b []byte, tags ...uint64) []byte {
		for _, tag := range tags {
			b = protowire.AppendBytes([]byte{byte(tag)}, b)
		}
		return snappy.Encode(nil, b)
	}
	check := func(body []byte, mention string, mostAllocated uint64) {
		t.Helper()
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		response := r.post(protobufType, "snappy", body)
		runtime.ReadMemStats(&after)
		requireReply(t, response, http.StatusBadRequest, mention)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, mostAllocated)
	}
	const little = 1 << 20
	check(nil, "empty", little)
	check(block[:len(block)/2], "truncated", little)
	check(frame[:len(frame)/2], "truncated", little)
	check(message, "not snappy", little)
	check([]byte("\xff\x06\x00\x00sNaPpY"), "framed", little)
	check(binary.AppendUvarint(nil, 1<<31), "limit of 32 MiB", little)
	check(append(binary.AppendUvarint(nil, 30<<20), 0, 0), "cannot hold", little)
	check(zstdFrame(t, bomb), "limit of 32 MiB", little)
	check(zstdStream(t, bomb), "limit of 32 MiB", 4*ingest.MaxBodyBytes)
	check(bomb, "limit of 32 MiB", little)
	check(snappy.Encode(nil, message[:len(message)-1]), "past the end", little)
	check(nested([]byte{byte(1<<3 | wire.Varint), 7}, v1Sample, v1Series), "wire type", little)
	check(nested(bytes.Repeat([]byte{byte(v1Sample), 0}, 200_000), v1Series), "more samples", 16*little)
	require.Empty(t, r.contents())
}

func TestPassingTroubleIs503(t *testing.T) {
	r := newReceiver(t)
	r.syncFails.Store(true)
	batch := []series{one(named("m"), now, 1), one(nil, now, 1)}
	response := r.send(v2, batch...)
	requireReply(t, response, http.StatusServiceUnavailable, "again")
	require.Equal(t, "1", response.Header().Get("Retry-After"))
	require.Equal(t, "0 0 0", counts(response))

	r.syncFails.Store(false)
	r.send(v2, batch...) // this attempt may be the one that finds the disk working again
	requireReply(t, r.send(v2, batch...), http.StatusBadRequest, "refused 1 of 2")
	r.requireStored(batch[0])
}

func FuzzHandler(f *testing.F) {
	message := encode(f, v2, scrapes(3)...)
	f.Add(snappy.Encode(nil, message))
	f.Add(zstdFrame(f, message))
	f.Add(zstdStream(f, message))
	r := newReceiver(f)
	f.Fuzz(func(t *testing.T, body []byte) {
		require.Contains(t, []int{204, 400}, r.post(contentTypes[v2], "snappy", body).Code)
	})
}

// BenchmarkServe is the whole write path but for the network and the disk.
func BenchmarkServe(b *testing.B) {
	const samples, rounds = 2000, 100
	for v, name := range []string{"1.0", "2.0"} {
		b.Run(name, func(b *testing.B) {
			all := scrapes(samples)
			var bodies [rounds][]byte
			for k := range bodies {
				for i := range all {
					all[i].floats[0].t = now + int64(k-rounds)*15_000
				}
				bodies[k] = snappy.Encode(nil, encode(b, version(v), all...))
			}
			b.ReportAllocs()
			for b.Loop() {
				b.StopTimer()
				r := newReceiver(b)
				requireReply(b, r.post(contentTypes[v], "snappy", bodies[0]), 204)
				b.StartTimer()
				for _, body := range bodies[1:] {
					requireReply(b, r.post(contentTypes[v], "snappy", body), 204)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*samples*(rounds-1)), "ns/sample")
		})
	}
}
