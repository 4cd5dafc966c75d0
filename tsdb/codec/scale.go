package codec

import (
	"math"

	"github.com/halitedb/halite/tsdb/codec/bitstream"
)

// A form is the arithmetic that turns an integer x into a float. Each imitates
// a way in which programs compute what they export.
type form int

const (
	divided    form = iota // x / unit
	summed                 // the value before, plus the change in x / unit
	raw                    // x is the float's bits
	multiplied             // x × (1 / unit)
	single                 // x / unit, rounded to a float32
)

// maxExponent is that of the largest power of ten that a float64 holds exactly.
const maxExponent = 22

// A scale maps integers to floats. Every product and quotient that feeds a sum
// is wrapped in float64(), which forbids fusing the two, so that all platforms agree.
type scale struct {
	form     form
	exponent int    // the unit is 10^exponent,
	divisor  uint64 // unless this is set
}

func (s scale) unit() float64 {
	if s.divisor != 0 {
		return float64(s.divisor)
	}
	return math.Pow10(s.exponent)
}

func (s scale) write(w *bitstream.Writer) {
	if w.Small(int(s.form)); s.form == raw {
		return
	}
	if s.divisor == 0 {
		w.Small(s.exponent)
		return
	}
	w.Small(maxExponent + 1)
	w.Uint(s.divisor - 1)
}

func readScale(r *bitstream.Reader) (s scale) {
	if s.form = form(r.Small(int(single))); s.form == raw {
		return s
	}
	if s.exponent = r.Small(maxExponent + 1); s.exponent > maxExponent {
		s.exponent, s.divisor = 0, r.Uint()+1
	}
	return s
}

// toFloats fills dst with the floats of ints, for every form but summed.
func (s scale) toFloats(dst []float64, ints []int64) {
	dst = dst[:len(ints)]
	switch unit := s.unit(); {
	case s.form == raw:
		for i, x := range ints {
			dst[i] = fromBits(x)
		}
	case s.form == single:
		for i, x := range ints {
			dst[i] = float64(float32(float64(x) / unit))
		}
	case s.form == multiplied || unit == 1:
		factor := 1 / unit
		for i, x := range ints {
			dst[i] = float64(x) * factor
		}
	default:
		for i, x := range ints {
			dst[i] = float64(x) / unit
		}
	}
}

// toInts fills ints with the integers nearest to values, and corrections with
// what must be added to the bits of their floats. guesses is working memory.
func (s scale) toInts(ints, corrections []int64, guesses, values []float64) {
	unit := s.unit()
	switch s.form {
	case raw:
		for i, v := range values {
			ints[i], corrections[i] = toBits(v), 0
		}
		return
	case summed:
		x, total := int64(0), 0.0
		for i, v := range values {
			change := nearest((v-total)*unit, 0)
			x += change
			guess := sumGuess(i, x, change, total, unit)
			ints[i], corrections[i], total = x, toBits(v)-toBits(guess), finiteOr(v, guess)
		}
		return
	}
	x := int64(0)
	for i, v := range values {
		x = nearest(v*unit, x)
		ints[i] = x
	}
	s.toFloats(guesses, ints[:len(values)])
	for i, v := range values {
		corrections[i] = toBits(v) - toBits(guesses[i])
	}
}

// sumGuess returns value i of the summed form before its correction. It starts afresh at each restart point.
func sumGuess(i int, x, change int64, total, unit float64) float64 {
	if uint(i)%blockLen == 0 {
		return float64(x) / unit
	}
	return total + float64(float64(change)/unit)
}

// sumUp fills dst with the last of the summed values of ints, which begin at a restart point.
func (s scale) sumUp(dst []float64, ints, corrections []int64) {
	unit, previous, total := s.unit(), int64(0), 0.0
	for i, x := range ints {
		v := sumGuess(i, x, x-previous, total, unit)
		total, previous = v, x
		if i < len(corrections) {
			v = fromBits(toBits(v) + corrections[i])
			total = finiteOr(v, total)
		}
		if at := i - len(ints) + len(dst); at >= 0 {
			dst[at] = v
		}
	}
}

// finiteOr keeps NaNs out of a running total, since arithmetic on them differs between platforms.
func finiteOr(v, fallback float64) float64 {
	if isFinite(v) {
		return v
	}
	return fallback
}

// nearest rounds v to an integer, or returns fallback if no int64 is near.
func nearest(v float64, fallback int64) int64 {
	if !(math.Abs(v) < 1<<63) {
		return fallback
	}
	return int64(math.RoundToEven(v))
}

func isFinite(v float64) bool  { return math.Abs(v) <= math.MaxFloat64 }
func toBits(v float64) int64   { return int64(math.Float64bits(v)) }
func fromBits(x int64) float64 { return math.Float64frombits(uint64(x)) }
