package compute

import (
	"math"
	"slices"

	"github.com/halitedb/halite/tsdb/sample"
)

// A Rate is the change per second from each point to the next.
type Rate struct {
	// Counter takes a fall for a wrap past CounterMax. The other options need it.
	Counter    bool  `json:"counter"`
	CounterMax int64 `json:"counterMax"`
	// ResetValue, if positive, is the rate above which a wrap is a reset and gives 0.
	ResetValue int64 `json:"resetValue"`
	// DropResets leaves out the point of any fall.
	DropResets bool `json:"dropResets"`
}

// apply returns the rates of c in the memory of dst.
func (r *Rate) apply(dst, c *sample.Column) sample.Column {
	const exactBelow = 1 << 53 // floats hold such integers as they are
	times, values := c.Times, c.Values[:len(c.Times)]
	dst.Times, dst.Values = slices.Grow(dst.Times[:0], len(times))[:len(times)], slices.Grow(dst.Values[:0], len(times))[:len(times)]
	n, hasInts := 0, len(c.Kinds) > 0
	if !hasInts {
		n = leadingRises(dst.Values, times, values)
		copy(dst.Times, times[min(1, len(times)):][:n])
	}
	for i := n + 1; i < len(times); i++ {
		change, seconds := values[i]-values[i-1], float64(times[i]-times[i-1])/second
		areInts := hasInts && (change < 0 || math.Abs(values[i])+math.Abs(values[i-1]) >= exactBelow) &&
			c.Kinds[i] == sample.Int && c.Kinds[i-1] == sample.Int
		if areInts {
			change = difference(c.Ints[i], c.Ints[i-1])
		}
		rate := change / seconds
		if change < 0 && r.Counter {
			if r.DropResets {
				continue
			}
			if change = float64(r.CounterMax) - values[i-1] + values[i]; areInts {
				change = distance(uint64(r.CounterMax), uint64(c.Ints[i-1]-c.Ints[i]))
			}
			if rate = change / seconds; r.ResetValue > 0 && rate > float64(r.ResetValue) {
				rate = 0
			}
		}
		dst.Times[n], dst.Values[n] = times[i], rate
		n++
	}
	return dst.Slice(0, n)
}

// leadingRises writes the rates up to the first fall, to which no option applies, and counts them.
func leadingRises(rates []float64, times []int64, values []float64) (n int) {
	var gap int64
	var seconds float64
	for ; n+1 < len(times) && values[n+1] >= values[n]; n++ {
		if times[n+1]-times[n] != gap {
			gap = times[n+1] - times[n]
			seconds = float64(gap) / second
		}
		rates[n] = (values[n+1] - values[n]) / seconds
	}
	return n
}

// difference returns a-b, rounded only once.
func difference(a, b int64) float64 { return distance(uint64(a)^1<<63, uint64(b)^1<<63) }

func distance(to, from uint64) float64 {
	if to < from {
		return -float64(from - to)
	}
	return float64(to - from)
}
