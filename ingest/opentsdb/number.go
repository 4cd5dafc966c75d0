package opentsdb

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/halitedb/halite/tsdb/sample"
)

const (
	// A timestamp up to MaxSeconds is in seconds, and a larger one in milliseconds.
	MaxSeconds = math.MaxUint32
	maxMillis  = 9_999_999_999_999

	safeDigits = 18 // cannot overflow an int64
)

// ErrValue marks a value or a timestamp that is not a number.
var ErrValue = errors.New("invalid value")

// parseDigits reads from 1 to safeDigits digits.
func parseDigits(text []byte) (n int64, ok bool) {
	for _, c := range text {
		if c -= '0'; c > 9 {
			return 0, false
		}
		n = n*10 + int64(c)
	}
	return n, len(text) > 0 && len(text) <= safeDigits
}

// toMillis tells a timestamp's unit by its size.
func toMillis(timestamp int64) (int64, error) {
	switch {
	case timestamp <= 0 || timestamp > maxMillis:
		return 0, fmt.Errorf("invalid timestamp: %d: it must be positive, and in seconds or milliseconds", timestamp)
	case timestamp <= MaxSeconds:
		return timestamp * 1000, nil
	}
	return timestamp, nil
}

// parseTime reads a line's timestamp: seconds, milliseconds, or seconds with decimals.
func parseTime(text []byte) (int64, error) {
	if n, ok := parseDigits(text); ok {
		return toMillis(n)
	}
	whole, fraction, dotted := bytes.Cut(text, []byte("."))
	n, err := strconv.ParseInt(string(whole), 10, 64)
	millis, isFraction := parseDigits(fraction)
	switch {
	case err != nil, dotted && !isFraction:
		return 0, fmt.Errorf("%w: the timestamp %.40q is not a number", ErrValue, text)
	case !dotted:
		return toMillis(n)
	case n <= 0 || n > MaxSeconds || len(fraction) > 3:
		return 0, fmt.Errorf("invalid timestamp: %.40s: with a dot, it must be seconds and at most three decimals", text)
	}
	return n*1000 + millis*[...]int64{1: 100, 2: 10, 3: 1}[len(fraction)], nil
}

// parseValue sets the value of s, which is an integer or a float by its spelling.
func parseValue(s *sample.Sample, text []byte) error {
	if n, ok := parseDigits(text); ok {
		s.Kind, s.Int, s.Value = sample.Int, n, float64(n)
		return nil
	}
	var isFloat, isForeign bool // Go also reads hexadecimal, NaN and infinities
	for _, c := range text {
		isExponent := c == 'e' || c == 'E'
		isFloat, isForeign = isFloat || c == '.' || isExponent, isForeign || c > '9' && !isExponent
	}
	var err error
	if isFloat {
		s.Kind, s.Int = sample.Float, 0
		s.Value, err = strconv.ParseFloat(string(text), 64)
	} else {
		s.Int, err = strconv.ParseInt(string(text), 10, 64)
		s.Kind, s.Value = sample.Int, float64(s.Int)
	}
	switch {
	case err == nil && !isForeign:
		return nil
	case errors.Is(err, strconv.ErrRange):
		return fmt.Errorf("%w: %.40s does not fit in 64 bits with a sign", ErrValue, text)
	}
	return fmt.Errorf("%w: %.40q is not a finite number", ErrValue, text)
}
