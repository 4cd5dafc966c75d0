package main

import (
	"slices"

	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

func parseOTLP(message []byte) *metricspb.MetricsData {
	data := new(metricspb.MetricsData)
	must(proto.Unmarshal(message, data))
	return data
}

func postOTLPJSON(message []byte) request {
	text, err := protojson.MarshalOptions{UseEnumNumbers: true}.Marshal(parseOTLP(message))
	must(err)
	return postOTLPAs("application/json", "", text)
}

// otlpDeltas is otlp with sums and histograms as their rise since the scrape before.
func otlpDeltas(fleet []*target) encoder {
	const delta = metricspb.AggregationTemporality_AGGREGATION_TEMPORALITY_DELTA
	metricsOf := func(d *metricspb.MetricsData) []*metricspb.Metric {
		return d.GetResourceMetrics()[0].GetScopeMetrics()[0].GetMetrics()
	}
	var earlier [][]byte // a queue of each target's last message
	return otlp(func(message []byte) request {
		data := parseOTLP(message)
		if earlier = append(earlier, slices.Clone(message)); len(earlier) <= len(fleet) {
			return postOTLP("")(message) // the first scrape gives the totals to start from
		}
		before := metricsOf(parseOTLP(earlier[0]))
		earlier = earlier[1:]
		for i, m := range metricsOf(data) {
			if sum := m.GetSum(); sum != nil {
				sum.AggregationTemporality = delta
				for j, p := range sum.GetDataPoints() {
					was := before[i].GetSum().GetDataPoints()[j]
					p.StartTimeUnixNano = was.GetTimeUnixNano()
					p.Value = &metricspb.NumberDataPoint_AsDouble{AsDouble: rise(was.GetAsDouble(), p.GetAsDouble())}
				}
			} else if histogram := m.GetHistogram(); histogram != nil {
				histogram.AggregationTemporality = delta
				for j, p := range histogram.GetDataPoints() {
					subtractHistogram(p, before[i].GetHistogram().GetDataPoints()[j])
				}
			}
		}
		message, err := proto.Marshal(data)
		must(err)
		return postOTLP("")(message)
	})(fleet)
}

func subtractHistogram(p, was *metricspb.HistogramDataPoint) {
	p.StartTimeUnixNano, p.Sum, p.Count = was.GetTimeUnixNano(), new(rise(was.GetSum(), p.GetSum())), 0
	for k, count := range p.GetBucketCounts() {
		p.BucketCounts[k] = rise(was.GetBucketCounts()[k], count)
		p.Count += p.GetBucketCounts()[k]
	}
}

// rise is zero after a reset, and for NaN.
func rise[T uint64 | float64](from, to T) T {
	if to > from {
		return to - from
	}
	return 0
}
