package promjson

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
)

// A number is room for the text of any value or time, and for the bytes past
// its end that writing whole words may overwrite.
type number = [32]byte

const (
	mantissaBits = 52
	exponentBias = 1023 + mantissaBits // a float is mantissa × 2^(exponent − exponentBias)

	// Prometheus writes values outside this range with an exponent.
	minPlain, maxPlain = 1e-6, 1e21

	zeroDigits = 0x3030303030303030 // "00000000"
)

// putFloat writes the shortest decimal that parses back to v, and returns its length.
func putFloat(dst *number, v float64) int {
	abs := math.Abs(v)
	if inRange := abs >= minPlain && abs < 1<<(mantissaBits+1); !inRange && abs != 0 {
		return putRareFloat(dst, v)
	}
	dst[0] = '-'
	sign := int(math.Float64bits(v) >> 63)
	unsigned := (*[31]byte)(dst[sign:])
	if whole := int64(abs); float64(whole) == abs {
		return sign + putWhole(unsigned, uint64(whole))
	}
	return sign + putFraction(unsigned, abs)
}

func putRareFloat(dst *number, v float64) int {
	format := byte('f')
	if abs := math.Abs(v); abs != 0 && (abs < minPlain || abs >= maxPlain) {
		format = 'e'
	}
	return len(strconv.AppendFloat(dst[:0], v, format, -1, 64))
}

// putWhole writes n, which is below 10^16.
func putWhole(dst *[31]byte, n uint64) int {
	first, last := n, uint64(0)
	if n >= 1e8 {
		first, last = n/1e8, n%1e8
	}
	digits := eightDigits(first)
	zeros := bits.TrailingZeros64(digits|1<<56) / 8 // the last digit stays even if it is 0
	binary.LittleEndian.PutUint64(dst[:], (digits|zeroDigits)>>(8*zeros))
	if n < 1e8 {
		return 8 - zeros
	}
	binary.LittleEndian.PutUint64(dst[8-zeros:], eightDigits(last)|zeroDigits)
	return 16 - zeros
}

// putFraction writes v, which is at least minPlain and not whole.
func putFraction(dst *[31]byte, v float64) int {
	digits, decimals := shortest(v)
	if digits < 1e16 {
		digits, decimals = digits*10, decimals+1
	}
	// There are now 17 digits: the first, and two words of eight.
	upper := digits / 1e8
	first := byte(upper/1e8) + '0'
	middle, last := eightDigits(upper%1e8), eightDigits(digits%1e8)
	significant := 17 - bits.LeadingZeros64(last)/8
	if last == 0 {
		significant -= bits.LeadingZeros64(middle) / 8
	}
	middle, last = middle|zeroDigits, last|zeroDigits

	point := 17 - decimals // digits before the point
	if point <= 0 {
		*(*[8]byte)(dst[:]) = [8]byte{'0', '.', '0', '0', '0', '0', '0', '0'}
		at := (2 - point) & 7
		dst[at] = first
		binary.LittleEndian.PutUint64(dst[at+1:], middle)
		binary.LittleEndian.PutUint64(dst[at+9:], last)
		return at + significant
	}
	// Write all the digits, then those after the point again, one place to the right.
	dst[0] = first
	binary.LittleEndian.PutUint64(dst[1:], middle)
	if before := (point - 1) & 15; before < 8 {
		binary.LittleEndian.PutUint64(dst[before+2:], middle>>(8*before))
		binary.LittleEndian.PutUint64(dst[10:], last)
	} else {
		binary.LittleEndian.PutUint64(dst[9:], last)
		binary.LittleEndian.PutUint64(dst[before+2:], last>>(8*(before-8)))
	}
	dst[point] = '.'
	return significant + 1
}

// shortest returns the 16 or 17 digits, trailing zeros included, of the shortest
// decimal that rounds to v, and how many of them follow the point.
//
// The numbers that round to v form an interval, one gap between floats wide.
// Scaled by the power of ten that puts that gap between 1 and 10, the interval
// holds at least one integer and at most one multiple of ten. The multiple of
// ten is the shortest if there is one; if not, the integer nearest to v is. The
// ends of the interval are odd multiples of half a gap, never integers, so
// whether they belong to it does not matter. (Below a power of two the interval
// is narrower, but such a v is short and so is that multiple of ten itself.)
//
// General algorithms approximate the scale in 128 bits. From minPlain up it is
// exact in 64, so one multiplication does.
func shortest(v float64) (digits uint64, decimals int) {
	b := math.Float64bits(v)
	scale := &scales[(exponentBias-b>>mantissaBits)%uint64(len(scales))]
	mantissa := b&(1<<mantissaBits-1) | 1<<mantissaBits

	whole, fraction := bits.Mul64(mantissa<<(64-gapPoint), scale.gap)
	halfWhole, halfFraction := scale.gap>>(gapPoint+1), scale.gap<<(63-gapPoint)
	_, carry := bits.Add64(fraction, halfFraction, 0)
	high, _ := bits.Add64(whole, halfWhole, carry)
	_, borrow := bits.Sub64(fraction, halfFraction, 0)
	low, _ := bits.Sub64(whole, halfWhole, borrow)

	_, roundUp := bits.Add64(fraction, 1<<63-1+whole&1, 0) // half goes to even
	digits = whole + roundUp
	if ten := high / 10 * 10; ten > low {
		digits = ten
	}
	return digits, scale.decimals
}

// gapPoint is the number of fractional bits in a scaled gap.
const gapPoint = 60

// scales[n] is for floats that lie 2^-n apart: gap is 2^-n × 10^decimals, from 1 up to 10.
var scales = func() (table [128]struct {
	gap      uint64
	decimals int
},
) {
	const finest = 72 // the floats around minPlain
	gap, decimals := uint64(1)<<gapPoint, 0
	for n := 1; n <= finest; n++ {
		if gap /= 2; gap < 1<<gapPoint {
			gap, decimals = gap*10, decimals+1
		}
		table[n].gap, table[n].decimals = gap, decimals
	}
	return table
}()

// eightDigits returns the decimal digits of n < 10^8, one in each byte, the first in the lowest.
func eightDigits(n uint64) uint64 {
	high := n * 109951163 >> 40 // n / 10000
	return uint64(fourDigits[high]) | uint64(fourDigits[n-high*10000])<<32
}

var fourDigits = func() (table [10000]uint32) {
	for n := range uint32(len(table)) {
		table[n] = n/1000 | n/100%10<<8 | n/10%10<<16 | n%10<<24
	}
	return table
}()

// putTime writes milliseconds as seconds, with three decimals or none.
func putTime(dst *number, t int64) int {
	dst[0] = '-'
	n, abs := 0, uint64(t)
	if t < 0 {
		n, abs = 1, -abs
	}
	n += putWhole((*[31]byte)(dst[n:]), abs/1000)
	if ms := abs % 1000; ms != 0 {
		dst[n], dst[n+1], dst[n+2], dst[n+3] = '.', byte('0'+ms/100), byte('0'+ms/10%10), byte('0'+ms%10)
		n += 4
	}
	return n
}
