package delta

import (
	"math"

	"github.com/prometheus/prometheus/model/histogram"

	"github.com/halitedb/halite/tsdb/sample"
)

// usualBuckets is the limit of OpenTelemetry's SDKs. A total covers an ever wider
// range, so it gives up resolution to stay within this, or the size of its deltas.
const usualBuckets = 160

// An arithmetic adds and compares samples, in memory that it reuses.
type arithmetic struct {
	total, delta histogram.FloatHistogram
	result       histogram.Histogram
}

// fits reports whether a delta can be added to a total. If not, the series starts
// again from zero, which PromQL takes for a counter reset.
func (a *arithmetic) fits(total, delta sample.Sample) bool {
	if math.IsNaN(total.Value) || math.IsInf(total.Value, 0) {
		return false
	}
	if !delta.Kind.IsHistogram() {
		return !total.Kind.HasBlob()
	}
	return total.Kind == sample.Histogram && a.decode(total, delta) &&
		a.total.UsesCustomBuckets() == a.delta.UsesCustomBuckets() &&
		histogram.CustomBucketBoundsMatch(a.total.CustomValues, a.delta.CustomValues)
}

func (a *arithmetic) decode(total, delta sample.Sample) bool {
	return total.FloatHistogram(&a.total) == nil && delta.FloatHistogram(&a.delta) == nil
}

// zeroLike returns the empty total that a delta fits.
func (a *arithmetic) zeroLike(delta sample.Sample) (zero sample.Sample) {
	if delta.FloatHistogram(&a.delta) == nil {
		zero, _ = sample.OfHistogram(nil, 0, 0, &histogram.Histogram{Schema: a.delta.Schema, ZeroThreshold: a.delta.ZeroThreshold, CustomValues: a.delta.CustomValues})
	}
	return zero
}

// add returns a total, at its own time, with a delta that fits it.
func (a *arithmetic) add(total, delta sample.Sample) sample.Sample {
	if !delta.Kind.IsHistogram() {
		return sample.Sample{Time: total.Time, Start: total.Start, Value: total.Value + delta.Value}
	}
	a.decode(total, delta)
	h := &a.total
	limit := max(usualBuckets, bucketsOf(h), bucketsOf(&a.delta))
	_, _, _, _ = h.Add(&a.delta) // fails only for a delta that does not fit
	for h.Compact(2); bucketsOf(h) > limit && !h.UsesCustomBuckets() && h.Schema > histogram.ExponentialSchemaMin; h.Compact(2) {
		if h.ReduceResolution(h.Schema-1) != nil {
			break
		}
	}
	a.result = histogram.Histogram{
		Schema: h.Schema, ZeroThreshold: h.ZeroThreshold, CustomValues: h.CustomValues,
		Sum: h.Sum, Count: uint64(h.Count), ZeroCount: uint64(h.ZeroCount),
		PositiveSpans: h.PositiveSpans, PositiveBuckets: appendDifferences(a.result.PositiveBuckets[:0], h.PositiveBuckets),
		NegativeSpans: h.NegativeSpans, NegativeBuckets: appendDifferences(a.result.NegativeBuckets[:0], h.NegativeBuckets),
	}
	sum, _ := sample.OfHistogram(make([]byte, 0, len(total.Blob)+16), total.Time, total.Start, &a.result)
	return sum
}

func bucketsOf(h *histogram.FloatHistogram) int {
	return max(len(h.PositiveBuckets), len(h.NegativeBuckets))
}

func appendDifferences(dst []int64, counts []float64) []int64 {
	before := int64(0)
	for _, count := range counts {
		dst, before = append(dst, int64(count)-before), int64(count)
	}
	return dst
}

// isStep reports whether a delta is what lies between two totals. Both may have
// been rounded since, by each late delta that was added to them.
func (a *arithmetic) isStep(before, after, delta sample.Sample) bool {
	const tolerance = MaxLaterTotals * 0x1p-53
	if a.isFlat(before, after) {
		return false
	}
	return a.count(after)-a.count(before) == a.count(delta) &&
		math.Abs(after.Value-before.Value-delta.Value) <= tolerance*max(math.Abs(before.Value), math.Abs(after.Value))
}

func (a *arithmetic) isFlat(before, after sample.Sample) bool {
	return before.Value == after.Value && a.count(before) == a.count(after)
}

// count returns the observations in a histogram, and 0 for a number.
func (a *arithmetic) count(s sample.Sample) float64 {
	if s.FloatHistogram(&a.total) != nil {
		return 0
	}
	return a.total.Count
}
