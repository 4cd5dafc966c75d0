package kernel

import "math"

// compensated is a rounded sum and what the rounding has lost, which is NaN once
// the sum is not finite. Its results have the same bits as Prometheus' Kahan
// sums, but it has no branch and so is inlined.
type compensated struct{ sum, lost float64 }

// plus is Knuth's two-sum.
func (c compensated) plus(v float64) compensated {
	v = float64(v) // forbids fusing a caller's multiplication into the additions
	sum := c.sum + v
	added := sum - c.sum
	return compensated{sum, c.lost + ((c.sum - (sum - added)) + (v - added))}
}

func (c compensated) total() float64 {
	if math.IsNaN(c.lost) {
		return c.sum
	}
	return c.sum + c.lost
}

func (c compensated) mean(n float64) float64 { return compensated{c.sum / n, c.lost / n}.total() }
