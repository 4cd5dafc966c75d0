package codec

import (
	"math"
	"math/bits"
)

// divideOut replaces each v of list by (v-centre)/step, for the largest step
// that leaves no remainder, and returns that and the range of the results.
func divideOut(list []int64, centre int64) (step, low, high int64) {
	var d divisor
	for _, v := range list {
		if m := magnitude(v - centre); !d.divides(m) {
			if d = newDivisor(gcd(d.value, m)); d.value == 1 {
				break
			}
		}
	}
	if d.value == 0 {
		d = newDivisor(1)
	}
	low, high = math.MaxInt64, math.MinInt64
	for i, v := range list {
		s := (v - centre) >> (d.zeros & 63) * int64(d.inverse)
		list[i], low, high = s, min(low, s), max(high, s)
	}
	return int64(d.value), low, high
}

// A divisor divides by multiplying with its inverse modulo 2^64, which is exact
// for its multiples and far quicker than a division. The zero value divides only 0.
type divisor struct {
	value   uint64
	zeros   int    // trailing, of value
	inverse uint64 // of value's odd part
	limit   uint64 // the largest quotient
}

func newDivisor(v uint64) divisor {
	if v == 1 {
		return divisor{1, 0, 1, math.MaxUint64}
	}
	zeros := bits.TrailingZeros64(v)
	odd := v >> zeros
	inverse := odd // right in 3 bits; each of Newton's steps doubles that
	for range 5 {
		inverse *= 2 - odd*inverse
	}
	return divisor{v, zeros, inverse, math.MaxUint64 / v}
}

func (d divisor) divides(v uint64) bool {
	return v == 0 || d.value != 0 && bits.RotateLeft64(v*d.inverse, -d.zeros) <= d.limit
}

func gcd(a, b uint64) uint64 {
	for a != 0 {
		a, b = b%a, a
	}
	return b
}

func magnitude(v int64) uint64 { return uint64(max(v, -v)) }
