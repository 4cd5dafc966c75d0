package otlp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pmetric"
	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/halitedb/halite/ingest"
	"github.com/halitedb/halite/ingest/ingesttest"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/regions/metadata"
	"github.com/halitedb/halite/tsdb/sample"
)

type rig struct {
	*ingesttest.Node
	t        testing.TB
	receiver *Receiver
}

func newRig(t testing.TB) rig {
	sink, err := ingest.NewSink(ingest.NewBudget(256<<20), ingest.Options{})
	require.NoError(t, err)
	receiver, err := NewReceiver(sink, Options{}, slog.New(slog.DiscardHandler), nil)
	require.NoError(t, err)
	return rig{ingesttest.Start(t, regions.Options{}), t, receiver}
}

func (r rig) post(contentType string, body []byte) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Content-Type", contentType)
	r.receiver.Serve(reply, request, r.Table)
	return reply
}

// request wraps metrics in JSON. In them, @N is the time N seconds on.
func request(metrics ...string) []byte {
	text := `{"resourceMetrics": [{"resource": {"attributes": [{"key": "service.name", "value": {"stringValue": "s"}}, {"key": "os", "value": {"intValue": 1}}]},
		"scopeMetrics": [{"metrics": [` + strings.Join(metrics, ",") + `]}]}]}`
	for i := range int64(10) {
		text = strings.ReplaceAll(text, fmt.Sprint("@", i), fmt.Sprint(nowNanos+i*1e9))
	}
	return []byte(text)
}

func (r rig) export(rejected int, mention string, metrics ...string) {
	r.t.Helper()
	reply := r.post("application/json; charset=utf-8", request(metrics...))
	require.Equal(r.t, http.StatusOK, reply.Code, reply.Body)
	var response struct {
		PartialSuccess struct {
			RejectedDataPoints int `json:",string"`
			ErrorMessage       string
		}
	}
	require.NoError(r.t, json.Unmarshal(reply.Body.Bytes(), &response))
	got := response.PartialSuccess
	require.Equal(r.t, rejected, got.RejectedDataPoints, got.ErrorMessage)
	require.Equal(r.t, mention == "", got.ErrorMessage == "", got.ErrorMessage)
	require.Contains(r.t, got.ErrorMessage, mention)
}

func (r rig) values(series string) (values []float64) {
	for _, s := range ingesttest.Read(r.t, r.Table, sample.Samples)[ingesttest.Set(r.t, series).String()] {
		values = append(values, s.Value)
	}
	return values
}

func TestPartialSuccess(t *testing.T) {
	r := newRig(t)
	const good = `{"name": "ok", "gauge": {"dataPoints": [{"timeUnixNano": @1, "asInt": "9007199254740993"}]}}`
	check := func(rejected int, mention, metric string) {
		t.Helper()
		r.export(rejected, mention, metric, good)
	}
	check(2, `rejected 2 of 3 points and stored the rest; the first fault: metric "m": its aggregation temporality`,
		`{"name": "m", "sum": {"dataPoints": [{"timeUnixNano": @1, "asInt": 1}, {"timeUnixNano": @2, "asInt": 1}]}}`)
	check(1, "no time", `{"name": "m", "gauge": {"dataPoints": [{"asInt": 1}]}}`)
	check(1, "no value", `{"name": "m", "gauge": {"dataPoints": [{"timeUnixNano": @1}]}}`)
	check(1, "no name", `{"gauge": {"dataPoints": [{"timeUnixNano": @1, "asInt": 1}]}}`)
	check(1, "label name is empty", `{"name": "m", "summary": {"dataPoints": [{"timeUnixNano": @1, "attributes": [{"key": ""}]}]}}`)
	check(1, "scale is -5", `{"name": "m", "exponentialHistogram": {"aggregationTemporality": 2, "dataPoints": [{"timeUnixNano": @1, "scale": -5}]}}`)
	check(1, "invalid histogram", `{"name": "m", "exponentialHistogram": {"aggregationTemporality": 2, "dataPoints": [{"timeUnixNano": @1, "zeroCount": 1}]}}`)
	check(1, "NaN or infinite", `{"name": "m", "sum": {"aggregationTemporality": 1, "dataPoints": [{"timeUnixNano": @1, "asDouble": "NaN"}]}}`)
	check(1, "negative", `{"name": "m", "sum": {"aggregationTemporality": 1, "isMonotonic": true, "dataPoints": [{"timeUnixNano": @1, "asInt": -1}]}}`)
	for _, temporality := range []string{"1", `"AGGREGATION_TEMPORALITY_CUMULATIVE"`} {
		check(1, "ahead", `{"name": "m", "histogram": {"aggregationTemporality": `+temporality+`,
			"dataPoints": [{"timeUnixNano": 9e18, "count": 3, "explicitBounds": [1], "bucketCounts": [1, 2]}]}}`)
	}
	check(0, "an exemplar was left out", `{"name": "ok", "gauge": {"dataPoints": [{"timeUnixNano": @2, "asInt": 2, "exemplars": [{"asInt": 1, "traceId": "ab"}]}]}}`)

	require.Equal(t, map[string][]sample.Sample{
		`{__name__="ok", job="s"}`:                  {sample.OfInt(nowNanos/1e6+1000, 1<<53+1), {Time: nowNanos/1e6 + 2000, Value: 2}},
		`{__name__="target_info", job="s", os="1"}`: {{Time: nowNanos/1e6 + 1000, Value: 1}, {Time: nowNanos/1e6 + 2000, Value: 1}},
	}, ingesttest.Read(t, r.Table, sample.Samples))
}

func TestDeltasAndTheirMetadata(t *testing.T) {
	r := newRig(t)
	metrics := func(start, end int) []string {
		times := fmt.Sprintf(`"startTimeUnixNano": @%d, "timeUnixNano": @%d`, start, end)
		return []string{
			`{"name": "sent", "unit": "By", "description": "Help.", "sum": {"aggregationTemporality": 1, "isMonotonic": true, "dataPoints": [{` + times + `, "asInt": 5}]}}`,
			`{"name": "h", "histogram": {"aggregationTemporality": 1, "dataPoints": [{` + times + `, "count": 3, "sum": 0.5, "explicitBounds": [1], "bucketCounts": [1, 2]}]}}`,
			`{"name": "e", "exponentialHistogram": {"aggregationTemporality": 1, "dataPoints": [{` + times + `, "count": 2, "sum": 4, "positive": {"bucketCounts": [2]}}]}}`,
		}
	}
	r.export(0, "", metrics(0, 1)...)
	r.Crash()
	r.export(0, "", slices.Concat(metrics(0, 1), metrics(1, 2), metrics(1, 2))...)
	require.Equal(t, []float64{0, 5, 10}, r.values(`sent_bytes_total{job="s"}`))
	require.Equal(t, []float64{0, 1, 2}, r.values(`h_bucket{job="s",le="1"}`))
	require.Equal(t, []float64{0, 0.5, 1}, r.values(`h_sum{job="s"}`))
	require.Equal(t, []float64{0, 4, 8}, r.values(`e{job="s"}`))

	var late []string
	for _, m := range metrics(0, 1) {
		late = append(late, strings.ReplaceAll(m, "@1", fmt.Sprint(nowNanos-int64(time.Hour))))
	}
	r.export(3, "too late to count", late...)

	entries, err := metadata.Read(t.Context(), r.Table, "")
	require.NoError(t, err)
	require.Equal(t, "[{e histogram  } {h histogram  } {sent_bytes_total counter Help. bytes} {target_info gauge Target metadata }]", fmt.Sprint(entries))
}

func TestEqualDeltasOfTwoScopesBothCount(t *testing.T) {
	r := newRig(t)
	scope := func(name string) string {
		return fmt.Sprintf(`{"scope": {"name": %q}, "metrics": [{"name": "calls", "sum": {"aggregationTemporality": 1,
			"dataPoints": [{"timeUnixNano": %d, "asInt": 1}]}}]}`, name, nowNanos)
	}
	body := `{"resourceMetrics": [{"scopeMetrics": [` + scope("a") + "," + scope("b") + "," + scope("a") + `]}]}`
	for range 2 {
		require.JSONEq(t, "{}", r.post(jsonType, []byte(body)).Body.String())
		require.Equal(t, []float64{0, 2}, r.values("calls"))
	}
}

func TestFailures(t *testing.T) {
	r := newRig(t)
	check := func(status int, mention, contentType string, body []byte) {
		t.Helper()
		reply := r.post(contentType, body)
		require.Equal(t, status, reply.Code, reply.Body)
		var s statuspb.Status
		if contentType == protobufType {
			require.NoError(t, proto.Unmarshal(reply.Body.Bytes(), &s))
		} else {
			require.NoError(t, json.Unmarshal(reply.Body.Bytes(), &s))
		}
		require.Contains(t, s.GetMessage(), mention)
	}
	message := marshal(t, new(pmetric.ProtoMarshaler), service(0, nowNanos, pmetric.AggregationTemporalityCumulative))
	check(415, "use application/x-protobuf or application/json", "text/plain", message)
	check(400, "malformed protobuf", protobufType, append(slices.Clone(message), message[:100]...))
	check(400, "more samples or metrics than its size allows", protobufType, bytes.Repeat(protowire.AppendBytes([]byte{0x0a}, nil), 1<<20))
	check(413, "limit of 32 MiB", protobufType, make([]byte, ingest.MaxBodyBytes+1))

	text := request(`{"name": "m", "gauge": {"dataPoints": [{"timeUnixNano": @1, "asDouble": 1.5, "new": [true, null]}]}}`)
	for cut := range text {
		check(400, "not OTLP in JSON", jsonType, text[:cut])
	}
	check(400, "expected an object", jsonType, append(slices.Clone(text), 'x'))
	check(400, `metrics: gauge: dataPoints: asInt: "1.5" is not a valid sfixed64`, jsonType, bytes.Replace(text, []byte("asDouble"), []byte("asInt"), 1))
	check(400, "resourceMetrics: invalid JSON: expected an array", jsonType, []byte(`{"resourceMetrics": {}}`))
	check(400, "levels deep", jsonType, []byte(`{"resourceMetrics": [{"resource": {"attributes": [{"value": `+strings.Repeat(`{"arrayValue": {"values": [`, 1e5)))
	require.Empty(t, ingesttest.Read(t, r.Table, sample.Samples))

	r.SyncFails.Store(true)
	check(503, "send the request again", protobufType, message)
	r.SyncFails.Store(false)
}

func TestJSONAsPeopleSaveIt(t *testing.T) {
	clean := string(request(`{"name": "m", "gauge": {"dataPoints": [{"timeUnixNano": "@0", "asDouble": 1.5}]}}`))
	want, err := transcode(nil, []byte(clean))
	require.NoError(t, err)
	for _, text := range []string{
		"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n") + "\r\n",
		strings.NewReplacer("resourceMetrics", "resource_metrics", "asDouble", "as_double", `"name"`, `"unit": null, "n\u0061me"`).Replace(clean),
		strings.NewReplacer(fmt.Sprintf(`"%d"`, nowNanos), "1.7e+18", "1.5", `"1.5"`).Replace(clean),
		"{}\n" + clean + "\n{}",
	} {
		got, err := transcode(nil, []byte(text))
		require.NoError(t, err, text)
		require.Equal(t, want, got, text)
	}
}

func TestAStrayTimestampDoesNotFillTargetInfo(t *testing.T) {
	r := newRig(t)
	r.export(0, "", `{"name": "m", "gauge": {"dataPoints": [{"timeUnixNano": 1e9, "asInt": 1}, {"timeUnixNano": @1, "asInt": 1}]}}`)
	require.Equal(t, []float64{1, 1}, r.values(`target_info{job="s",os="1"}`))
	require.Len(t, ingesttest.Read(t, r.Table, sample.Samples), 2)
}

func BenchmarkExport(b *testing.B) {
	run := func(name string, m pmetric.Marshaler, temporality pmetric.AggregationTemporality) {
		b.Run(name, func(b *testing.B) {
			const services = 100
			r := newRig(b)
			export := func(i int) {
				b.StopTimer()
				message := marshal(b, m, service(i%services, nowNanos+int64(i/services)*10e9, temporality))
				b.StartTimer()
				response, err := r.receiver.export(b.Context(), r.Table, message, name == "json")
				require.NoError(b, err)
				require.Nil(b, response.GetPartialSuccess())
			}
			for i := range services {
				export(i)
			}
			b.ReportAllocs()
			for i := services; b.Loop(); i++ {
				export(i)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*1000), "ns/sample")
		})
	}
	run("protobuf", new(pmetric.ProtoMarshaler), pmetric.AggregationTemporalityCumulative)
	run("json", new(pmetric.JSONMarshaler), pmetric.AggregationTemporalityCumulative)
	run("deltas", new(pmetric.ProtoMarshaler), pmetric.AggregationTemporalityDelta)
}
