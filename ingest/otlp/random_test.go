package otlp

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
)

const nowNanos = 1_700_000_000_000_000_000

// A generator makes requests that Prometheus takes, from few enough names that they often collide.
type generator struct{ *rand.Rand }

func pick[T any](g generator, options ...T) T { return options[g.IntN(len(options))] }

func (g generator) options() Options {
	return Options{
		Strategy:        pick(g, strategies()...),
		Promote:         pick(g, nil, []string{"a.b", "a_b", serviceName}, []string{AllAttributes}),
		Ignore:          pick(g, nil, []string{"le"}),
		KeepIdentifying: pick(g, false, true), ScopeLabels: pick(g, false, true), CustomBuckets: pick(g, false, true),
	}
}

func (g generator) request() pmetric.Metrics {
	md := pmetric.NewMetrics()
	for range 1 + g.IntN(3) {
		r := md.ResourceMetrics().AppendEmpty()
		for _, name := range []string{serviceName, serviceNamespace, serviceInstance} {
			if g.IntN(3) > 0 {
				g.value(r.Resource().Attributes().PutEmpty(name), 1)
			}
		}
		g.attributes(r.Resource().Attributes())
		for range g.IntN(3) {
			s := r.ScopeMetrics().AppendEmpty()
			s.Scope().SetName(pick(g, "", "lib", "other"))
			s.Scope().SetVersion(pick(g, "", "1.0"))
			s.SetSchemaUrl(pick(g, "", "schema/1"))
			g.attributes(s.Scope().Attributes())
			for range g.IntN(5) {
				g.metric(s.Metrics().AppendEmpty())
			}
		}
	}
	return md
}

func (g generator) attributes(m pcommon.Map) {
	for range g.IntN(5) {
		name := pick(g, "a.b", "a_b", "a-b", "a..b", "9lives", "_x", "__y__", "größe", "le", "quantile", "job", "instance", "__name__", "trace_id", "name", "otel_scope_name")
		g.value(m.PutEmpty(name), 2)
	}
}

func (g generator) value(v pcommon.Value, depth int) {
	switch g.IntN(10 + 2*min(depth, 1)) {
	case 0:
		v.SetInt(pick[int64](g, 0, -7, math.MaxInt64))
	case 1:
		v.SetDouble(pick(g, 0, 1.5, -1e-7, 1e21, 123456789))
		if depth == 2 && g.IntN(3) == 0 {
			v.SetDouble(pick(g, math.NaN(), math.Inf(1), math.Inf(-1)))
		}
	case 2:
		v.SetBool(pick(g, false, true))
	case 3:
		v.SetEmptyBytes().FromRaw([]byte{0xfb, 0xff, 1, 2})
	case 4:
	case 10:
		for list := v.SetEmptySlice(); g.IntN(3) > 0; {
			g.value(list.AppendEmpty(), depth-1)
		}
	case 11:
		for m := v.SetEmptyMap(); g.IntN(3) > 0; {
			g.value(m.PutEmpty(pick(g, "k", "j")), depth-1)
		}
	default:
		v.SetStr(pick(g, "", "x", "y", "<a> \"é\"\n", strings.Repeat("long", 40)))
	}
}

type anyPoint interface {
	Attributes() pcommon.Map
	SetTimestamp(pcommon.Timestamp)
	SetStartTimestamp(pcommon.Timestamp)
	SetFlags(pmetric.DataPointFlags)
}

func (g generator) point(p anyPoint, hasStart bool) {
	g.attributes(p.Attributes())
	p.SetTimestamp(pcommon.Timestamp(nowNanos + g.Int64N(600e9)))
	p.SetFlags(pmetric.DefaultDataPointFlags.WithNoRecordedValue(g.IntN(10) == 0))
	if hasStart && g.IntN(3) > 0 {
		p.SetStartTimestamp(pcommon.Timestamp(nowNanos - g.Int64N(600e9)))
	}
}

func (g generator) metric(m pmetric.Metric) {
	m.SetName(pick(g, "http.server.duration", "jobs_total", "2xx", "disk.io-bytes", "größe", "a:b"))
	m.SetUnit(pick(g, "", "1", "s", "By", "By/s", "{request}", "%"))
	m.SetDescription(pick(g, "", "Some help."))
	const cumulative = pmetric.AggregationTemporalityCumulative
	var add func()
	switch g.IntN(5) {
	case 0:
		points := m.SetEmptyGauge().DataPoints()
		add = func() { g.number(points.AppendEmpty(), false) }
	case 1:
		m.SetEmptySum().SetAggregationTemporality(cumulative)
		m.Sum().SetIsMonotonic(pick(g, false, true))
		add = func() { g.number(m.Sum().DataPoints().AppendEmpty(), true) }
	case 2:
		m.SetEmptyHistogram().SetAggregationTemporality(cumulative)
		add = func() { g.explicit(m.Histogram().DataPoints().AppendEmpty()) }
	case 3:
		m.SetEmptyExponentialHistogram().SetAggregationTemporality(cumulative)
		add = func() { g.exponential(m.ExponentialHistogram().DataPoints().AppendEmpty()) }
	default:
		points := m.SetEmptySummary().DataPoints()
		add = func() { g.summary(points.AppendEmpty()) }
	}
	for range 1 + g.IntN(3) {
		add()
	}
}

func (g generator) number(p pmetric.NumberDataPoint, isSum bool) {
	g.point(p, isSum)
	if p.SetIntValue(pick[int64](g, 0, -3, 1<<60+1)); g.IntN(2) == 0 {
		p.SetDoubleValue(pick(g, 0, g.NormFloat64(), math.Inf(-1)))
	}
	if isSum {
		g.exemplars(p.Exemplars())
	}
}

func (g generator) exemplars(list pmetric.ExemplarSlice) {
	for v := 0.0; g.IntN(3) == 0; {
		e := list.AppendEmpty()
		v += float64(g.IntN(4)) // Prometheus needs them in order
		if e.SetDoubleValue(v); g.IntN(2) == 0 {
			e.SetIntValue(int64(v))
		}
		e.SetTimestamp(pcommon.Timestamp(nowNanos + g.Int64N(600e9)))
		e.SetTraceID(pick(g, pcommon.TraceID{}, pcommon.TraceID{1, 0xab}))
		e.SetSpanID(pick(g, pcommon.SpanID{}, pcommon.SpanID{7: 0xcd}))
		g.attributes(e.FilteredAttributes())
	}
}

func (g generator) counts(dst pcommon.UInt64Slice, n int) (total uint64) {
	for range n {
		count := pick[uint64](g, 0, 0, 0, 1, 300, 1<<40)
		dst.Append(count)
		total += count
	}
	return total
}

func (g generator) explicit(p pmetric.HistogramDataPoint) {
	g.point(p, true)
	bounds := slices.DeleteFunc([]float64{-1, 0, 1e-7, 1, 2.5, 1e21}, func(float64) bool { return g.IntN(3) == 0 })
	p.ExplicitBounds().FromRaw(bounds)
	p.SetCount(g.counts(p.BucketCounts(), len(bounds)+1))
	if p.SetMax(3); g.IntN(5) > 0 {
		p.SetSum(g.Float64())
	}
	g.exemplars(p.Exemplars())
}

func (g generator) exponential(p pmetric.ExponentialHistogramDataPoint) {
	g.point(p, true)
	p.SetScale(g.Int32N(17) - 4)
	p.SetZeroCount(g.Uint64N(3))
	p.SetZeroThreshold(pick(g, 0, 1e-9))
	p.SetCount(p.ZeroCount())
	for _, side := range []pmetric.ExponentialHistogramDataPointBuckets{p.Positive(), p.Negative()} {
		side.SetOffset(g.Int32N(60) - 40)
		p.SetCount(p.Count() + g.counts(side.BucketCounts(), g.IntN(25)))
	}
	p.SetSum(g.NormFloat64())
	g.exemplars(p.Exemplars())
}

func (g generator) summary(p pmetric.SummaryDataPoint) {
	g.point(p, true)
	p.SetCount(g.Uint64N(9))
	p.SetSum(g.Float64())
	for _, quantile := range []float64{0, 0.5, 0.999}[g.IntN(4):] {
		q := p.QuantileValues().AppendEmpty()
		q.SetQuantile(quantile)
		q.SetValue(float64(g.IntN(3)))
	}
}

// service returns the 1,000 samples that one instrumented service sends at a time.
func service(instance int, nanos int64, temporality pmetric.AggregationTemporality) pmetric.Metrics {
	md := pmetric.NewMetrics()
	r := md.ResourceMetrics().AppendEmpty()
	r.Resource().Attributes().PutStr(serviceName, "shop")
	r.Resource().Attributes().PutInt(serviceInstance, int64(instance))
	r.Resource().Attributes().PutStr("host.name", "h")
	metrics := r.ScopeMetrics().AppendEmpty().Metrics()
	fill := func(p anyPoint, i int) {
		p.Attributes().PutStr("http.route", fmt.Sprint("/api/v1/item", i))
		p.Attributes().PutStr("http.request.method", "GET")
		p.Attributes().PutInt("http.response.status_code", 200)
		p.SetStartTimestamp(pcommon.Timestamp(nanos - 10e9))
		p.SetTimestamp(pcommon.Timestamp(nanos))
	}
	for i := range 50 {
		m := metrics.AppendEmpty()
		m.SetName(fmt.Sprint("requests.", i))
		m.SetEmptySum().SetAggregationTemporality(temporality)
		for j := range 10 {
			p := m.Sum().DataPoints().AppendEmpty()
			fill(p, j)
			p.SetIntValue(int64(j))
		}
	}
	m := metrics.AppendEmpty()
	m.SetName("duration")
	m.SetEmptyHistogram().SetAggregationTemporality(temporality)
	for j := range 50 {
		p := m.Histogram().DataPoints().AppendEmpty()
		fill(p, j)
		p.ExplicitBounds().FromRaw([]float64{.01, .05, .1, .25, .5, 1, 5})
		p.BucketCounts().FromRaw([]uint64{1, 2, 3, 4, 0, 0, 0, 0})
		p.SetCount(10)
		p.SetSum(1.25)
	}
	return md
}
