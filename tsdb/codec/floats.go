package codec

import (
	"math"
	"slices"

	"github.com/halitedb/halite/tsdb/codec/bitstream"
)

type floatScratch struct {
	ints, lastInts   []int64
	mapped           []int64
	corrections      []int64
	guesses, changes []float64
	palette          palette
	section          bitstream.Writer
	attempts         [2]bitstream.Writer
}

// WriteFloats writes values, but not their number, as integers at some scale.
//
// It returns those integers, or nil if they cannot serve as a base. They stay
// valid through the next call, which may be given them as base if its values
// are as many. That call stores only its difference from the base if this is
// much cheaper, and then reports that reading needs the base too.
func (e *Encoder) WriteFloats(w *bitstream.Writer, values []float64, base []int64) (ints []int64, needsBase bool) {
	f, n := &e.floats, len(values)
	f.ints, f.lastInts = resized(f.lastInts, n), f.ints
	exponent, exact := asDecimals(f.ints, values)
	s := scale{exponent: exponent}
	if !exact || exponent > 0 && seldomNeedsLastDigit(f.ints) {
		f.corrections, f.guesses = resized(f.corrections, n), resized(f.guesses, n)
		s = e.searchScale(values)
		s.toInts(f.ints, f.corrections, f.guesses, values)
		exact = !slices.ContainsFunc(f.corrections, isNonzero)
	}
	s.write(w)
	if w.Bit(!exact); !exact {
		f.section.Reset()
		e.WriteInts(&f.section, f.corrections)
		w.Section(&f.section)
	}
	if s.form == summed {
		e.writeMapped(w, f.ints, nil, false)
		return nil, false
	}
	return f.ints, e.writeMapped(w, f.ints, base, s.exponent > 0)
}

// ReadFloats fills dst with a window of what WriteFloats wrote, and ints with
// their integers. base is nil unless WriteFloats needed it, and is then the same
// window of it. All three have the window's size.
func (d *Decoder) ReadFloats(r *bitstream.Reader, dst []float64, ints, base []int64, w Window) error {
	s := readScale(r)
	if s.form == summed {
		w.From -= w.From % blockLen
		d.floats.ints = resized(d.floats.ints, w.Size())
		ints, base = d.floats.ints, nil
	}
	var corrections []int64
	if r.Bit() {
		d.floats.corrections = resized(d.floats.corrections, w.Size())
		corrections = d.floats.corrections
		d.readSection(r, corrections, w)
	}
	if d.readMapped(r, ints, w); r.Failed() {
		return ErrCorrupt
	}
	if s.form == summed {
		s.sumUp(dst, ints, corrections)
		return nil
	}
	for i, x := range base {
		ints[i] += x
	}
	s.toFloats(dst, ints)
	for i, c := range corrections {
		dst[i] = fromBits(toBits(dst[i]) + c)
	}
	return nil
}

// The tags of a lone float. Tag t > rawTag is a decimal with exponent t-rawTag.
const (
	wholeTag = 0
	rawTag   = 1
)

// WriteFloat writes a lone float.
func WriteFloat(w *bitstream.Writer, v float64) {
	if x, ok := whole(v); ok {
		w.Small(wholeTag)
		w.Int(x)
	} else if x, exponent, ok := decimal(v, 1); ok {
		w.Small(rawTag + exponent)
		w.Int(x)
	} else {
		w.Small(rawTag)
		w.Bits(math.Float64bits(v), 64)
	}
}

// ReadFloat reads what WriteFloat wrote.
func ReadFloat(r *bitstream.Reader) float64 {
	switch tag := r.Small(rawTag + maxExponent); tag {
	case wholeTag:
		return float64(r.Int())
	case rawTag:
		return math.Float64frombits(r.Bits(64))
	default:
		return float64(r.Int()) / math.Pow10(tag-rawTag)
	}
}
