package opentsdb

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/halitedb/halite/ingest/decimal"
	"github.com/halitedb/halite/tsdb/sample"
)

const (
	// MaxSeconds is the largest timestamp that is in seconds. Those above are in milliseconds.
	MaxSeconds = math.MaxUint32
	maxMillis  = 9_999_999_999_999
)

// ErrValue marks a value or a timestamp that is not a number.
var ErrValue = errors.New("invalid value")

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
	whole, n := decimal.IntPrefix(text)
	if n > 0 && n == len(text) {
		return toMillis(whole)
	}
	fraction, dotted := bytes.CutPrefix(text[n:], []byte("."))
	millis, isNumber := decimal.Int(fraction)
	switch {
	case n == 0 || !dotted || !isNumber || fraction[0] < '0':
		return 0, fmt.Errorf("%w: the timestamp %.40q is not a number", ErrValue, text)
	case text[0] == '-' || whole > MaxSeconds || len(fraction) > 3 || whole+millis == 0:
		return 0, fmt.Errorf("invalid timestamp: %.40s: with a dot, it must be positive seconds and at most three decimals", text)
	}
	return whole*1000 + millis*[...]int64{1: 100, 2: 10, 3: 1}[len(fraction)], nil
}

// parseValue sets the value of s, which is an integer or a float by its spelling.
func parseValue(s *sample.Sample, text []byte) error {
	whole, n := decimal.IntPrefix(text)
	if n > 0 && n == len(text) {
		s.Kind, s.Int, s.Value = sample.Int, whole, float64(whole)
		return nil
	}
	value, ok := decimal.Float(text)
	switch {
	case !ok:
		return fmt.Errorf("%w: %.40q is not a finite number", ErrValue, text)
	case n == 0 && !bytes.ContainsAny(text, ".eE"):
		return fmt.Errorf("%w: %.40s does not fit in 64 bits with a sign", ErrValue, text)
	}
	s.Kind, s.Int, s.Value = sample.Float, 0, value
	return nil
}
