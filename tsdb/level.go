package tsdb

import (
	"math"

	"github.com/halitedb/halite/tsdb/codec"
)

// A level stands for the first values of a series, for as long as they are all the
// same float. Most series never change, and many are equal to the last that did not,
// so their values need not be written at all.
type level struct {
	value float64
	count int
	// copies are of one value, which may be that of an earlier series.
	copies []float64
}

// extend adds n values, unless they differ from the others.
func (l *level) extend(value float64, n int) bool {
	if l.count > 0 && math.Float64bits(value) != math.Float64bits(l.value) {
		return false
	}
	l.value, l.count = value, l.count+n
	return true
}

// values returns the values, which stay valid until the next call.
func (l *level) values() []float64 {
	if len(l.copies) > 0 && math.Float64bits(l.copies[0]) != math.Float64bits(l.value) {
		l.copies = l.copies[:0]
	}
	l.copies = codec.AppendRepeat(l.copies, l.value, max(0, l.count-len(l.copies)))
	return l.copies[:l.count]
}
