package codec

import (
	"math/bits"
	"slices"
)

// An order is how many times a sequence is differenced before it is coded.
type order int

const maxOrder order = 2

// seeded returns how many values at the start of a block have no residual.
func (o order) seeded() int { return min(int(o), 1) }

// residuals fills dst with the differences of order o. Those of a higher order
// than exist at the start are zero.
func (o order) residuals(dst, values []int64) {
	dst = dst[:len(values)]
	switch o {
	case 0:
		copy(dst, values)
	case 1:
		previous := values[0]
		for i, v := range values {
			dst[i], previous = v-previous, v
		}
	default:
		clear(dst[:min(2, len(dst))])
		for i := 2; i < len(values); i++ {
			dst[i] = values[i] - 2*values[i-1] + values[i-2]
		}
	}
}

// A predictor turns residuals back into values. It holds the last value, and
// how far that lay above the one before.
type predictor struct {
	order        order
	value, slope int64
}

// integrate replaces the next residuals by their values.
func (p *predictor) integrate(residuals []int64) {
	value, slope := p.value, p.slope
	switch p.order {
	case 1:
		for i, r := range residuals {
			value += r
			residuals[i] = value
		}
	case 2:
		for i, r := range residuals {
			slope += r
			value += slope
			residuals[i] = value
		}
	}
	p.value, p.slope = value, slope
}

// skip steps over n residuals that all equal r.
func (p *predictor) skip(n int, r int64) {
	steps := int64(n)
	if p.order < 2 {
		p.value += steps * r
		return
	}
	p.value += steps*p.slope + steps*(steps+1)/2*r
	p.slope += steps * r
}

// chooseOrder returns the order that makes values cheapest and, if asked to
// price it or if there was a choice to make, its estimated bits per value.
func (e *Encoder) chooseOrder(values []int64, price bool) (best order, cost float32) {
	n := len(values)
	if n < 4 {
		return 1, 0
	}
	rising := slices.IsSorted(values)
	if rising && n <= shortColumn && !price {
		return 1, 0
	}
	best, cost = 1, e.estimate(values, 1)
	if cost < 1 {
		// Probes say little about values that seldom change.
		if !rising && mostlyReturns(values) {
			return 0, cost
		}
		return 1, cost
	}
	if !rising {
		if c := e.estimate(values, 0); c < cost {
			return 0, c
		}
	}
	if n > shortColumn {
		if c := e.estimate(values, 2); c < cost {
			return 2, c
		}
	}
	return best, cost
}

// mostlyReturns reports whether values leave their usual level less often than they change.
func mostlyReturns(values []int64) bool {
	_, usual, _ := quartiles(values)
	balance, previous := 0, values[0]
	for _, v := range values {
		balance += int(min(uint64(v-previous), 1)) - int(min(uint64(v-usual), 1))
		previous = v
	}
	return balance > 0
}

// estimate returns about how many bits a residual of order o takes, from evenly
// spaced probes: the entropy of sign and bit length, plus the bits below the
// leading one that are not zero in all.
func (e *Encoder) estimate(values []int64, o order) float32 {
	probes := e.probe(values, o)
	centre := chooseCentre(probes)
	var counts [128]int16
	var union int64
	raw, nonzero, longest := 0, 0, 0
	for _, r := range probes {
		r -= centre
		length := bits.Len64(magnitude(r)) & 63
		counts[(2*length+int(uint64(r)>>63))&127]++
		raw += length
		nonzero += min(length, 1)
		longest = max(longest, length)
		union |= r
	}
	total := timesLog2(len(probes)) + float32(raw-nonzero*(1+bits.TrailingZeros64(uint64(union))))
	for _, count := range counts[:2*longest+2] {
		total -= timesLog2(int(count))
	}
	return total / float32(len(probes))
}

// probe returns some residuals of order o, valid until the next call.
func (e *Encoder) probe(values []int64, o order) []int64 {
	const fewest, most = 24, 384
	n := len(values)
	stride := 1
	if want := min(max(n/4, fewest), most); n > 2*want {
		stride = (n/want - 1) | 1 // odd, so as not to fall in step with the commonest cycles
	}
	probes := e.probes[:0]
	for i := int(o); i < n; i += stride {
		r := values[i]
		switch o {
		case 1:
			r -= values[i-1]
		case 2:
			r += values[i-2] - 2*values[i-1]
		}
		probes = append(probes, r)
	}
	e.probes = probes
	return probes
}

// chooseCentre returns a typical number of list if most lie close to it, and otherwise 0.
func chooseCentre(list []int64) int64 {
	low, median, high := quartiles(list)
	if uint64(high-low) <= magnitude(median)/2 {
		return median
	}
	return 0
}

// quartiles estimates them from a few evenly spaced numbers of list, which is not empty.
func quartiles(list []int64) (low, median, high int64) {
	if len(list) <= shortColumn {
		n := len(list)
		a, b, c, d, e := list[n/10], list[3*n/10], list[n/2], list[7*n/10], list[9*n/10]
		// A sorting network has no branch to mispredict.
		a, b, d, e = min(a, b), max(a, b), min(d, e), max(d, e)
		a, d, b, e = min(a, d), max(a, d), min(b, e), max(b, e)
		b, d = min(b, d), max(b, d)
		return min(b, max(a, c)), max(b, min(c, d)), max(d, min(c, e))
	}
	var probes [31]int64
	for i := range probes {
		probes[i] = list[(2*i+1)*len(list)/(2*len(probes))]
	}
	slices.Sort(probes[:])
	return probes[7], probes[15], probes[23]
}
