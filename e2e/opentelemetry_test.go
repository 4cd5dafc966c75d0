//go:build e2e

package e2e

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/trace"

	"github.com/halitedb/halite/server/servertest"
)

// otlpExporter returns one of the SDK's two exporters, which writes to a table in gzip.
func otlpExporter(t *testing.T, d *daemon, protocol, table string, temporality metricdata.Temporality) (exporter sdkmetric.Exporter) {
	selector := func(sdkmetric.InstrumentKind) metricdata.Temporality { return temporality }
	headers := map[string]string{"X-Scope-OrgID": table}
	var err error
	if protocol == "grpc" {
		exporter, err = otlpmetricgrpc.New(t.Context(), otlpmetricgrpc.WithEndpointURL(d.URL), otlpmetricgrpc.WithHeaders(headers),
			otlpmetricgrpc.WithCompressor("gzip"), otlpmetricgrpc.WithTemporalitySelector(selector), otlpmetricgrpc.WithTimeout(servertest.Patience),
			otlpmetricgrpc.WithRetry(otlpmetricgrpc.RetryConfig{Enabled: true, InitialInterval: 50 * time.Millisecond, MaxInterval: time.Second, MaxElapsedTime: servertest.Patience}))
	} else {
		exporter, err = otlpmetrichttp.New(t.Context(), otlpmetrichttp.WithEndpointURL(d.URL+"/v1/metrics"), otlpmetrichttp.WithHeaders(headers),
			otlpmetrichttp.WithCompression(otlpmetrichttp.GzipCompression), otlpmetrichttp.WithTemporalitySelector(selector), otlpmetrichttp.WithTimeout(servertest.Patience))
	}
	require.NoError(t, err)
	return exporter
}

func TestOpenTelemetrySDK(t *testing.T) {
	for _, protocol := range []string{"http", "grpc"} {
		for _, temporality := range []metricdata.Temporality{metricdata.CumulativeTemporality, metricdata.DeltaTemporality} {
			t.Run(protocol+"/"+temporality.String(), func(t *testing.T) { testOpenTelemetrySDK(t, protocol, temporality) })
		}
	}
}

func testOpenTelemetrySDK(t *testing.T, protocol string, temporality metricdata.Temporality) {
	d := startHalite(t, "--otlp-promote", "deployment.environment.name")
	d.halite("table", "create", "team")
	provider := sdkmetric.NewMeterProvider(
		sdkmetric.WithReader(sdkmetric.NewPeriodicReader(otlpExporter(t, d, protocol, "team", temporality), sdkmetric.WithInterval(time.Hour))),
		sdkmetric.WithResource(resource.NewSchemaless(
			attribute.String("service.name", "shop"), attribute.String("service.instance.id", "1"),
			attribute.String("deployment.environment.name", "prod"), attribute.String("host.name", "h"))),
		sdkmetric.WithView(sdkmetric.NewView(sdkmetric.Instrument{Name: "size"},
			sdkmetric.Stream{Aggregation: sdkmetric.AggregationBase2ExponentialHistogram{MaxSize: 160, MaxScale: 20}})))
	meter := provider.Meter("test")
	orders, err := meter.Int64Counter("orders", metric.WithDescription("Orders taken."))
	require.NoError(t, err)
	waiting, err := meter.Int64UpDownCounter("waiting")
	require.NoError(t, err)
	duration, err := meter.Float64Histogram("http.duration", metric.WithUnit("s"), metric.WithExplicitBucketBoundaries(1, 2))
	require.NoError(t, err)
	size, err := meter.Float64Histogram("size", metric.WithUnit("By"))
	require.NoError(t, err)

	traced := trace.ContextWithSpanContext(t.Context(), trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: trace.TraceID{0xab}, SpanID: trace.SpanID{0xcd}, TraceFlags: trace.FlagsSampled,
	}))
	for i := range 4 {
		orders.Add(traced, 5, metric.WithAttributes(attribute.Int("http.status", 200)))
		waiting.Add(traced, int64(1-i))
		duration.Record(traced, float64(i)+0.5)
		size.Record(traced, float64(int(3)<<(4*i)))
		require.NoError(t, provider.ForceFlush(t.Context()))
		if i == 1 {
			d.restart(syscall.SIGKILL)
		}
		sent := time.Now().UnixMilli() // the next export must not share its millisecond
		require.Eventually(t, func() bool { return time.Now().UnixMilli() > sent }, servertest.Patience, time.Millisecond)
	}
	require.NoError(t, provider.Shutdown(t.Context()))

	team, now := d.Table("team"), time.Now().Unix()+1
	for expression, want := range map[string]string{
		`orders_total{job="shop", instance="1", http_status="200", deployment_environment_name="prod"}`: "20",
		`resets(orders_total[5m])`:             "0",
		`waiting`:                              "-2",
		`http_duration_seconds_bucket{le="2"}`: "2",
		`http_duration_seconds_sum / http_duration_seconds_count`: "2",
		`histogram_sum(size_bytes)`:                               "13107",
		`histogram_fraction(0, 100, size_bytes)`:                  "0.5",
		`waiting * on (job, instance) target_info{host_name="h"}`: "-2",
	} {
		team.Query(expression, now).Is(200, fmt.Sprintf(`[%d,"%s"]`, now, want))
	}
	team.Call("GET /api/v1/metadata?metric=orders_total", nil).Is(200, `"counter"`, "Orders taken.")
	team.Call("GET /api/v1/query_exemplars?query=orders_total", nil).Is(200, `"trace_id":"ab000000000000000000000000000000"`)
	d.Query("count(orders_total) or vector(-1)", now).Is(200, `"-1"`)
}

func TestOpenTelemetrySDKHearsOfRejections(t *testing.T) {
	d := startHalite(t)
	request := &metricdata.ResourceMetrics{Resource: resource.Empty(), ScopeMetrics: []metricdata.ScopeMetrics{{Metrics: []metricdata.Metrics{{
		Name: "m", Data: metricdata.Gauge[int64]{DataPoints: []metricdata.DataPoint[int64]{{Time: time.Now().AddDate(1, 0, 0)}, {Time: time.Now()}}},
	}}}}}
	for _, protocol := range []string{"http", "grpc"} {
		for table, mention := range map[string]string{"default": "rejected 1 of 2 points", "absent": "halite table create"} {
			exporter := otlpExporter(t, d, protocol, table, metricdata.CumulativeTemporality)
			require.ErrorContains(t, exporter.Export(t.Context(), request), mention)
			require.NoError(t, exporter.Shutdown(t.Context()))
		}
	}
}
