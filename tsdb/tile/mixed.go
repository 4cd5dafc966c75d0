package tile

import (
	"slices"

	"github.com/halitedb/halite/tsdb/codec"
	"github.com/halitedb/halite/tsdb/codec/bitstream"
	"github.com/halitedb/halite/tsdb/sample"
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

// A mixedWriter writes any column, each field of its samples as a sequence of its own.
type mixedWriter struct {
	sections   sectionWriter
	ints       []int64
	blobs      [][]byte
	bits       bitstream.Writer
	histograms histogramWriter
}

func (m *mixedWriter) write(w *bitstream.Writer, e *codec.Encoder, c *sample.Column) {
	m.sections.floats(w, e, c.Values)
	m.sections.ints(w, e, c.Starts)

	m.ints = m.ints[:0]
	for _, kind := range c.Kinds {
		m.ints = append(m.ints, int64(kind))
	}
	m.sections.ints(w, e, m.ints)

	for i, kind := range c.Kinds {
		if m.ints[i] = 0; kind == sample.Int {
			m.ints[i] = c.At(i).Int - truncate(c.Values[i])
		}
	}
	m.sections.ints(w, e, m.ints)

	for kind := sample.Histogram; kind <= sample.Bytes; kind++ {
		m.blobs = m.blobs[:0]
		for i := range c.Kinds {
			if c.Kinds[i] == kind {
				m.blobs = append(m.blobs, c.At(i).Blob)
			}
		}
		m.bits.Reset()
		if len(m.blobs) > 0 {
			m.writeBlobs(&m.bits, e, kind)
		}
		w.Section(&m.bits)
		clear(m.blobs)
	}
}

func (m *mixedWriter) writeBlobs(w *bitstream.Writer, e *codec.Encoder, kind sample.Kind) {
	w.Bit(true)
	if kind.IsHistogram() && m.histograms.write(w, e, kind, m.blobs) {
		return
	}
	w.Reset()
	w.Bit(false)
	m.ints = append(m.ints[:0], 0)
	for i, blob := range m.blobs {
		m.ints = append(m.ints, m.ints[i]+int64(len(blob)))
	}
	m.sections.ints(w, e, m.ints)
	for _, blob := range m.blobs {
		w.Bytes(blob)
	}
}

type mixedReader struct {
	kinds, ints []int64
	arena       blobArena
	histograms  histogramReader
}

// A blobArena holds blobs end to end.
type blobArena struct {
	bytes []byte
	ends  []int
}

// read fills the empty column dst, leaving out the slices that would hold only zeros.
func (m *mixedReader) read(r *bitstream.Reader, d *codec.Decoder, dst *sample.Column, w codec.Window) error {
	dst.Values, m.ints = resized(dst.Values, w.Size()), resized(m.ints, w.Size())
	readFloats(r, d, dst.Values, m.ints, w)
	if dst.Starts = readInts(r, d, dst.Starts, w); allEqual(dst.Starts, 0) {
		dst.Starts = dst.Starts[:0]
	}
	// Where a blob lies depends on the kinds of all other samples.
	m.kinds = readInts(r, d, m.kinds, codec.Whole(w.Len))
	if slices.ContainsFunc(m.kinds, func(k int64) bool { return uint64(k) > uint64(sample.Bytes) }) {
		r.Fail()
	}
	if kinds := m.kinds[w.From:w.To]; !r.Failed() && !allEqual(kinds, int64(sample.Float)) {
		for _, kind := range kinds {
			dst.Kinds = append(dst.Kinds, sample.Kind(kind))
		}
		m.readExactInts(r, d, dst, w)
		for kind := sample.Histogram; kind <= sample.Bytes; kind++ {
			if section := r.Section(); slices.Contains(dst.Kinds, kind) && !m.readBlobs(&section, d, dst, kind, w) {
				r.Fail()
			}
		}
	}
	if r.Failed() {
		return codec.ErrCorrupt
	}
	return nil
}

func (m *mixedReader) readExactInts(r *bitstream.Reader, d *codec.Decoder, dst *sample.Column, w codec.Window) {
	if !slices.Contains(dst.Kinds, sample.Int) {
		r.Section()
		return
	}
	dst.Ints = readInts(r, d, dst.Ints, w)
	for i, kind := range dst.Kinds {
		if kind == sample.Int {
			dst.Ints[i] += truncate(dst.Values[i])
		}
	}
}

// readBlobs fills in the blobs of one kind, and reports whether it could.
func (m *mixedReader) readBlobs(r *bitstream.Reader, d *codec.Decoder, dst *sample.Column, kind sample.Kind, w codec.Window) bool {
	var among codec.Window
	among.From = count(m.kinds[:w.From], int64(kind))
	among.To = among.From + count(m.kinds[w.From:w.To], int64(kind))
	among.Len = among.To + count(m.kinds[w.To:], int64(kind))

	m.arena.bytes, m.arena.ends = m.arena.bytes[:0], m.arena.ends[:0]
	if r.Bit() {
		m.histograms.read(r, d, &m.arena, kind, among)
	} else {
		m.readOpaque(r, d, among)
	}
	if r.Failed() {
		return false
	}
	if len(dst.Blobs) == 0 {
		dst.Blobs = codec.AppendRepeat(dst.Blobs, nil, w.Size())
	}
	blobs, ends, from := slices.Clone(m.arena.bytes), m.arena.ends, 0
	for i := range dst.Kinds {
		if dst.Kinds[i] == kind {
			to := ends[0]
			dst.Blobs[i], from, ends = blobs[from:to:to], to, ends[1:]
		}
	}
	return true
}

func (m *mixedReader) readOpaque(r *bitstream.Reader, d *codec.Decoder, w codec.Window) {
	m.ints = readInts(r, d, m.ints, codec.Window{From: w.From, To: w.To + 1, Len: w.Len + 1})
	from, to := m.ints[0], m.ints[w.Size()]
	if from < 0 || !slices.IsSorted(m.ints) || uint64(to) > r.Left()/8 {
		r.Fail()
		return
	}
	r.Skip(8 * uint64(from))
	m.arena.bytes = resized(m.arena.bytes, int(to-from))
	r.Bytes(m.arena.bytes)
	for _, end := range m.ints[1:] {
		m.arena.ends = append(m.arena.ends, int(end-from))
	}
}

func count(list []int64, want int64) (n int) {
	for _, v := range list {
		if v == want {
			n++
		}
	}
	return n
}
