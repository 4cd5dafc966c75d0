package kernel

import (
	"math"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/value"
)

// A Grid is the times at which an expression is evaluated, in milliseconds.
type Grid struct {
	Start, Step int64 // Step is positive, even for a single step
	Steps       int
}

// Time returns the time of a step.
func (g Grid) Time(step int) int64 { return g.Start + int64(step)*g.Step }

// End returns the time of the last step.
func (g Grid) End() int64 { return g.Time(g.Steps - 1) }

// Absent returns the value that marks a step without a result. It is the stale
// marker, a signalling NaN, which no arithmetic produces.
func Absent() float64 { return math.Float64frombits(value.StaleNaN) }

// IsAbsent reports whether v is [Absent].
func IsAbsent(v float64) bool { return math.Float64bits(v) == value.StaleNaN }

// A Row is one series' results on a Grid. It spans only the steps from its first
// result to its last, so that short-lived series are cheap in long queries.
type Row struct {
	First  int // the step of Values[0]
	Values []float64
	// Histograms is nil or as long as Values. Where it holds a histogram, which
	// is never modified, the value is 0.
	Histograms []*histogram.FloatHistogram
	// Flat promises that all values are the same float and none is Absent.
	Flat bool
}

// End returns the step after the last one of r.
func (r Row) End() int { return r.First + len(r.Values) }

// IsEmpty reports whether r spans no step.
func (r Row) IsEmpty() bool { return len(r.Values) == 0 }

// Between returns the part of r from step from up to step to, sharing r's memory.
func (r Row) Between(from, to int) Row {
	i, j := max(from-r.First, 0), min(to-r.First, len(r.Values))
	if i >= j {
		return Row{}
	}
	r.First, r.Values = r.First+i, r.Values[i:j]
	if r.Histograms != nil {
		r.Histograms = r.Histograms[i:j]
	}
	return r
}

// Trimmed returns r without the Absent values at its ends.
func (r Row) Trimmed() Row {
	i, j := 0, len(r.Values)
	for i < j && IsAbsent(r.Values[i]) {
		i++
	}
	for i < j && IsAbsent(r.Values[j-1]) {
		j--
	}
	return r.Between(r.First+i, r.First+j)
}

// HistogramAt returns the histogram that stands for Values[i], or nil.
func (r Row) HistogramAt(i int) *histogram.FloatHistogram {
	if r.Histograms == nil {
		return nil
	}
	return r.Histograms[i]
}

// HistogramBytes returns the memory of r's histograms, as if no step shared another's.
func (r Row) HistogramBytes() int {
	bytes := 8 * len(r.Histograms)
	for _, h := range r.Histograms {
		if h != nil {
			bytes += h.Size()
		}
	}
	return bytes
}

// HasFloats reports whether any result in r is a float.
func (r Row) HasFloats() bool {
	for i, v := range r.Values {
		if !IsAbsent(v) && r.HistogramAt(i) == nil {
			return true
		}
	}
	return false
}

// setHistogram makes h the result at Values[i].
func (r *Row) setHistogram(i int, h *histogram.FloatHistogram) {
	if r.Histograms == nil {
		r.Histograms = make([]*histogram.FloatHistogram, len(r.Values))
	}
	r.Values[i], r.Histograms[i] = 0, h
}

// Fill sets every element of dst to v.
func Fill(dst []float64, v float64) {
	const seed = 16 // from here on, doubling with copy beats a loop
	for i := range min(seed, len(dst)) {
		dst[i] = v
	}
	for n := seed; n < len(dst); n *= 2 {
		copy(dst[n:], dst[:n])
	}
}

func isFlat(values []float64) bool {
	for _, v := range values {
		if math.Float64bits(v) != math.Float64bits(values[0]) {
			return false
		}
	}
	return len(values) > 0 && !IsAbsent(values[0])
}

// resized returns a slice of n elements with any content, in s's memory if it fits.
func resized[T any](s []T, n int) []T {
	if n <= cap(s) {
		return s[:n]
	}
	return make([]T, n, n+n/8)
}
