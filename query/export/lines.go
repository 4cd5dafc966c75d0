package export

import (
	"math"
	"slices"

	"github.com/halitedb/halite/query/promapi/promjson"
	"github.com/halitedb/halite/tsdb/sample"
)

// A lineLayout is a format that has a line for each sample:
//
//	prefix, time, separator, value, suffix    or, if valueFirst, those two swapped
type lineLayout struct {
	prefix, suffix []byte
	separator      byte
	valueFirst     bool
	appendTime     func([]byte, int64) []byte
	appendFloat    func([]byte, float64) []byte

	stamps []stamp
}

// A stamp is the text of a time. The series of a target have the same times, so
// a time is formatted only if it differs from the last at its position in a series.
type stamp struct {
	time   int64
	length int // 0 until first use
	text   [32]byte
}

// addLines adds a line for each sample, which are floats and integers.
func (w *Writer) addLines(l *lineLayout, c *sample.Column) error {
	if missing := c.Len() - len(l.stamps); missing > 0 {
		l.stamps = append(l.stamps, make([]stamp, missing)...)
	}
	var number []byte
	var bits uint64
	room := len(l.prefix) + len(l.suffix) + 3*len(stamp{}.text)
	for i, t := range c.Times {
		s := &l.stamps[i]
		if s.time != t || s.length == 0 {
			s.time, s.length = t, len(l.appendTime(s.text[:0], t))
		}
		switch v := c.Values[i]; {
		case len(c.Kinds) > 0 && c.Kinds[i] == sample.Int:
			number = promjson.AppendInt(number[:0], c.Ints[i])
		case math.Float64bits(v) != bits || i == 0 || len(c.Kinds) > 0:
			number, bits = l.appendFloat(number[:0], v), math.Float64bits(v)
		}
		first, second := s.text[:s.length], number
		if l.valueFirst {
			first, second = second, first
		}
		text := append(append(slices.Grow(w.text, room), l.prefix...), first...)
		w.text = append(append(append(text, l.separator), second...), l.suffix...)
		if len(w.text) >= chunkBytes {
			if err := w.spill(); err != nil {
				return err
			}
		}
	}
	w.Samples += int64(c.Len())
	return nil
}

// holdsOnlyNumbers reports that c has no histogram, NaN or infinity, so that no sample needs a closer look.
func holdsOnlyNumbers(c *sample.Column) bool {
	return !slices.ContainsFunc(c.Kinds, sample.Kind.IsHistogram) &&
		!slices.ContainsFunc(c.Values, func(v float64) bool { return !(math.Abs(v) <= math.MaxFloat64) })
}
