// Package decimal reads the numbers of text formats. It gives strconv's results
// bit for bit, several times faster for the short decimals that metrics mostly are.
//
// Only decimal notation is taken: no hexadecimal, underscores, NaN or infinity.
package decimal

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
)

// maxDigits is how many digits always fit a uint64.
const maxDigits = 19

var powersOfTen = [maxDigits + 1]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

// Float reads all of b as a finite number.
func Float(b []byte) (float64, bool) {
	v, n := FloatPrefix(b)
	return v, n > 0 && n == len(b)
}

// Int reads all of b as a whole number.
func Int(b []byte) (int64, bool) {
	v, n := IntPrefix(b)
	return v, n > 0 && n == len(b)
}

// IntPrefix reads the whole number that b starts with, and returns its length.
// That is 0 if there is none, or if it does not fit.
func IntPrefix(b []byte) (v int64, length int) {
	from := signLength(b)
	magnitude, end := digits(b, from, 0)
	switch {
	case end == from:
		return 0, 0
	case end-from > maxDigits || magnitude > math.MaxInt64:
		v, err := strconv.ParseInt(string(b[:end]), 10, 64)
		if err != nil {
			return 0, 0
		}
		return v, end
	case b[0] == '-':
		return -int64(magnitude), end
	}
	return int64(magnitude), end
}

// FloatPrefix reads the finite number that b starts with, and returns its length.
// That is 0 if there is none, or if it does not fit.
func FloatPrefix(b []byte) (v float64, length int) {
	from := signLength(b)
	mantissa, end := digits(b, from, 0)
	count, decimals := end-from, 0
	if end < len(b) && b[end] == '.' {
		point := end
		mantissa, end = digits(b, point+1, mantissa)
		decimals = end - point - 1
		count += decimals
	}
	if count == 0 {
		return 0, 0
	}
	exponent := 0
	if end < len(b) && b[end]|0x20 == 'e' {
		e, n := IntPrefix(b[end+1:])
		if n == 0 {
			return 0, 0
		}
		exponent, end = int(max(min(e, math.MaxInt16), math.MinInt16)), end+1+n
	}
	// With both operands exact, the one operation rounds correctly.
	switch exponent -= decimals; {
	case count <= maxDigits && exponent == 0:
		v = float64(mantissa)
	case count > maxDigits || mantissa > 1<<53 || exponent < -maxDigits || exponent > maxDigits:
		v, err := strconv.ParseFloat(string(b[:end]), 64)
		if err != nil {
			return 0, 0
		}
		return v, end
	case exponent < 0:
		v = float64(mantissa) / float64(powersOfTen[-exponent])
	default:
		v = float64(mantissa) * float64(powersOfTen[exponent])
	}
	if b[0] == '-' {
		v = -v
	}
	return v, end
}

func signLength(b []byte) int {
	if len(b) > 0 && (b[0] == '-' || b[0] == '+') {
		return 1
	}
	return 0
}

// digits adds the digits from b[i] on to the right of n, which may overflow, and returns where they end.
func digits(b []byte, i int, n uint64) (_ uint64, end int) {
	const each = 0x0101010101010101
	for i+8 <= len(b) {
		word := binary.LittleEndian.Uint64(b[i:]) ^ '0'*each
		count := bits.TrailingZeros64((word+(0x80-10)*each|word)&(0x80*each)) / 8
		if count == 0 {
			return n, i
		}
		// Neighbours are joined into numbers of two digits, then four, then eight.
		word <<= (64 - 8*count) & 63
		word = word * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
		word = word * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
		n, i = n*powersOfTen[count]+word*(10000<<32+1)>>32, i+count
		if count < 8 {
			return n, i
		}
	}
	for ; i < len(b) && b[i]-'0' < 10; i++ {
		n = n*10 + uint64(b[i]-'0')
	}
	return n, i
}
