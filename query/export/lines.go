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
	tail   []byte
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
	var head, tail []byte
	for i, t := range c.Times {
		if i == 0 || len(c.Kinds) > 0 || math.Float64bits(c.Values[i]) != math.Float64bits(c.Values[i-1]) {
			head, tail = l.around(c, i)
		}
		s := &l.stamps[i]
		if s.time != t || s.length == 0 {
			s.time, s.length = t, len(l.appendTime(s.text[:0], t))
		}
		text := append(slices.Grow(w.text, len(head)+len(s.text)+len(tail)), head...)
		*(*[len(s.text)]byte)(text[len(text):cap(text)]) = s.text // a copy of fixed size needs no call
		if w.text = append(text[:len(text)+s.length], tail...); len(w.text) < chunkBytes {
			continue
		}
		if err := w.spill(); err != nil {
			return err
		}
	}
	w.Samples += int64(c.Len())
	return nil
}

// around returns the text before and after the time in the line of sample i. It is valid until the next call.
func (l *lineLayout) around(c *sample.Column, i int) (head, tail []byte) {
	if l.valueFirst {
		head = append(l.appendValue(l.prefix, c, i), l.separator)
		l.prefix = head[:len(l.prefix)]
		return head, l.suffix
	}
	l.tail = append(l.appendValue(append(l.tail[:0], l.separator), c, i), l.suffix...)
	return l.prefix, l.tail
}

func (l *lineLayout) appendValue(dst []byte, c *sample.Column, i int) []byte {
	if len(c.Kinds) > 0 && c.Kinds[i] == sample.Int {
		return promjson.AppendInt(dst, c.Ints[i])
	}
	return l.appendFloat(dst, c.Values[i])
}

// holdsOnlyNumbers reports that c has no histogram, NaN or infinity, so that no sample needs a closer look.
func holdsOnlyNumbers(c *sample.Column) bool {
	return !slices.ContainsFunc(c.Kinds, sample.Kind.IsHistogram) &&
		!slices.ContainsFunc(c.Values, func(v float64) bool { return !(math.Abs(v) <= math.MaxFloat64) })
}
