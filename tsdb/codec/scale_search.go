package codec

import (
	"math"
	"slices"
)

const (
	// exactLimit bounds the integers of a decimal that is taken at face value.
	// With more digits, almost any float passes for a decimal.
	exactLimit = 1 << 47
	// tolerance is the error, relative to a value, that a few roundings explain.
	tolerance = 0x1p-49
	// stretchLen is how many consecutive values a scale is tried on.
	stretchLen = 16
)

// decimal returns the least exponent ≥ from at which v is exactly x / 10^exponent.
func decimal(v float64, from int) (x int64, exponent int, ok bool) {
	for exponent = from; exponent <= maxExponent; exponent++ {
		unit := math.Pow10(exponent)
		if !(math.Abs(v*unit) < exactLimit) {
			break
		}
		if x = int64(math.RoundToEven(v * unit)); toBits(float64(x)/unit) == toBits(v) {
			return x, exponent, true
		}
	}
	return 0, 0, false
}

// whole returns v as an integer, if that gives back the same bits.
func whole(v float64) (x int64, ok bool) {
	x = int64(v)
	return x, toBits(float64(x)) == toBits(v) && v < 1<<63
}

// asDecimals fills ints if all values are whole or short decimals, as most are.
func asDecimals(ints []int64, values []float64) (exponent int, ok bool) {
	ints = ints[:len(values)]
	misfit := -1
	for i, v := range values {
		if ints[i], ok = whole(v); !ok {
			misfit = i
			break
		}
	}
	for misfit >= 0 {
		if _, exponent, ok = decimal(values[misfit], exponent+1); !ok {
			return 0, false
		}
		misfit = -1
		unit := math.Pow10(exponent)
		for i, v := range values {
			// Adding this rounds small numbers to whole ones and leaves them in the low bits.
			const shifter = 3 << 51
			x := toBits(float64(v*unit)+shifter) - toBits(shifter)
			if toBits(float64(x)/unit) != toBits(v) {
				misfit = i
				break
			}
			ints[i] = x
		}
	}
	return exponent, true
}

// seldomNeedsLastDigit reports whether a few precise values have set the
// exponent of a column, which is then better off correcting those.
func seldomNeedsLastDigit(ints []int64) bool {
	const rare = 16
	changes, precise := 0, 0
	for i := 1; i < len(ints) && rare*precise < len(ints); i++ {
		if ints[i] != ints[i-1] {
			changes++
			if ints[i]%10 != 0 {
				precise++
			}
		}
	}
	return rare*precise < changes
}

// searchScale returns the cheapest scale for values that are not all short decimals.
func (e *Encoder) searchScale(values []float64) scale {
	changes, others := e.finiteChanges(values)
	best := scale{form: raw}
	if len(changes) < 4 {
		// Too few to measure: any scale will do that keeps their integers small.
		if exponent, ok := asDecimals(e.floats.ints, changes); ok {
			return scale{exponent: exponent}
		}
		return best
	}
	typical, largest := stepExponents(changes)
	trial := excerpt(changes, len(values))
	// The raw form pays twice for a NaN: on the way there and on the way back.
	bestCost := e.price(best, trial) + 64*float32(others)/float32(len(changes))
	try := func(s scale) {
		if cost := e.price(s, trial); cost < bestCost {
			best, bestCost = s, cost
		}
	}
	for _, exponent := range slices.Compact([]int{typical, largest}) {
		try(scale{form: divided, exponent: exponent})
		if exponent > 0 {
			try(scale{form: summed, exponent: exponent})
			try(scale{form: multiplied, exponent: exponent})
		}
	}
	if exponent, ok := singleExponent(trial); ok {
		try(scale{form: single, exponent: exponent})
	}
	if divisor, ok := commonDenominator(trial); ok {
		try(scale{form: divided, divisor: divisor})
	}
	return best
}

// finiteChanges returns the finite values that differ from the one before, and
// the number of other values that do.
func (e *Encoder) finiteChanges(values []float64) (changes []float64, others int) {
	changes = e.floats.changes[:0]
	for i, v := range values {
		switch {
		case i > 0 && toBits(v) == toBits(values[i-1]):
		case isFinite(v):
			changes = append(changes, v)
		default:
			others++
		}
	}
	e.floats.changes = changes
	return changes, others
}

// excerpt moves a few evenly spaced stretches of changes to its front and returns
// them. It takes more from a longer column, where a good choice is worth more.
func excerpt(changes []float64, columnLen int) []float64 {
	const mostStretches = 8
	stretches := min(1+columnLen/shortColumn, mostStretches)
	if len(changes) <= stretches*stretchLen {
		return changes
	}
	spacing := len(changes) / stretches
	for i := range stretches {
		copy(changes[i*stretchLen:], changes[i*spacing+(spacing-stretchLen)/2:][:stretchLen])
	}
	return changes[:stretches*stretchLen]
}

// price estimates the bits that each of values takes at scale s.
func (e *Encoder) price(s scale, values []float64) float32 {
	f := &e.floats
	ints, corrections := f.ints[:len(values)], f.corrections[:len(values)]
	s.toInts(ints, corrections, f.guesses, values)
	_, cost := e.chooseOrder(ints, true)
	for i := stretchLen; i < len(corrections); i += stretchLen {
		corrections[i] = corrections[i-1] // the column itself has no jump here
	}
	if corrections = corrections[1:]; slices.ContainsFunc(corrections, isNonzero) {
		_, more := e.chooseOrder(corrections, true)
		cost += more + 0.1
	}
	return cost
}

func isNonzero(v int64) bool { return v != 0 }

// stepExponents returns the number of decimal places that most steps between
// values have, give or take rounding errors, and the number that all probed ones have.
func stepExponents(values []float64) (typical, largest int) {
	const probes = 16
	found := make([]int, 0, probes)
	for i := 1; i < len(values) && len(found) < probes; i += max(1, len(values)/probes) {
		step := values[i] - values[i-1]
		slack := tolerance * max(math.Abs(values[i]), math.Abs(values[i-1]))
		exponent := 0
		for ; exponent < maxExponent; exponent++ {
			unit := math.Pow10(exponent)
			if math.Abs(step*unit-math.RoundToEven(step*unit)) <= slack*unit {
				break
			}
		}
		found = append(found, exponent)
	}
	slices.Sort(found)
	return found[len(found)*3/4], found[len(found)-1]
}

// singleExponent returns the decimal places of values that went through a float32.
func singleExponent(values []float64) (exponent int, ok bool) {
	for _, v := range values {
		for {
			unit := math.Pow10(exponent)
			if float64(float32(v)) != v || math.Abs(v*unit) > 1<<24 || exponent > maxExponent {
				return 0, false
			}
			if float64(float32(math.RoundToEven(v*unit)/unit)) == v {
				break
			}
			exponent++
		}
	}
	return exponent, true
}

// commonDenominator returns d if the values are fractions x/d, as are a share of
// a fixed total, bytes in mebibytes and seconds in hours.
func commonDenominator(values []float64) (d uint64, ok bool) {
	d = 1
	for _, v := range values {
		more, ok := denominator(math.Abs(v) * float64(d))
		if !ok || float64(d)*float64(more) >= exactLimit {
			return 0, false
		}
		d *= more
	}
	return d, d > 1
}

// denominator finds the small q that makes q×v whole, by continued fractions.
func denominator(v float64) (q uint64, ok bool) {
	slack := v * tolerance
	// Any number is this close to some fraction with q² × slack near 1: only a much smaller q means anything.
	for rest, last, q := v, 0.0, 1.0; q*q*slack < 1.0/16; {
		if math.Abs(v*q-math.RoundToEven(v*q)) <= slack*q {
			return uint64(q), q < exactLimit
		}
		rest = 1 / (rest - math.Floor(rest))
		last, q = q, math.Floor(rest)*q+last
	}
	return 0, false
}
