package tile

import (
	"github.com/halitedb/halite/tsdb/codec"
	"github.com/halitedb/halite/tsdb/codec/bitstream"
)

// A sectionWriter writes sequences that a reader can step over.
type sectionWriter struct {
	bits bitstream.Writer
}

// ints writes a section that is empty if all values are zero.
func (s *sectionWriter) ints(w *bitstream.Writer, e *codec.Encoder, values []int64) {
	s.bits.Reset()
	if !allEqual(values, 0) {
		e.WriteInts(&s.bits, values)
	}
	w.Section(&s.bits)
}

func (s *sectionWriter) floats(w *bitstream.Writer, e *codec.Encoder, values []float64) {
	s.bits.Reset()
	e.WriteFloats(&s.bits, values, nil)
	w.Section(&s.bits)
}

// readInts reads a window of a section into the memory of buf.
func readInts(r *bitstream.Reader, d *codec.Decoder, buf []int64, w codec.Window) []int64 {
	buf = resized(buf, w.Size())
	section := r.Section()
	if section.Left() == 0 {
		clear(buf)
	} else if d.ReadInts(&section, buf, w) != nil {
		r.Fail()
	}
	return buf
}

// readFloats fills dst with a window of a section. ints is working memory of the same size.
func readFloats(r *bitstream.Reader, d *codec.Decoder, dst []float64, ints []int64, w codec.Window) {
	if section := r.Section(); d.ReadFloats(&section, dst, ints, nil, w) != nil {
		r.Fail()
	}
}
