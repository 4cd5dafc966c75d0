package tile

import (
	"github.com/halitedb/halite/tsdb/codec"
	"github.com/halitedb/halite/tsdb/codec/bitstream"
	"github.com/halitedb/halite/tsdb/sample"
)

// A mixedWriter writes any column, each field of its samples as a sequence of its own.
type mixedWriter struct {
	sections   sectionWriter
	ints       []int64
	blobs      [][]byte
	opaque     []byte
	bits       bitstream.Writer
	histograms histogramWriter
}

// write writes the bits of c's payload, and returns the bytes that must follow them.
func (m *mixedWriter) write(w *bitstream.Writer, e *codec.Encoder, c *sample.Column) (opaque []byte) {
	m.opaque = m.opaque[:0]
	m.sections.floats(w, e, c.Values)
	m.writeStarts(w, e, c)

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
	return m.opaque
}

// writeStarts takes the times out of the starts of deltas, each of which begins where the last ended.
func (m *mixedWriter) writeStarts(w *bitstream.Writer, e *codec.Encoder, c *sample.Column) {
	middle := len(c.Starts) / 2
	chained := middle > 0 && c.Starts[middle] == c.Times[middle-1]
	m.ints = append(m.ints[:0], c.Starts...)
	for i := 0; chained && i < len(m.ints); i++ {
		m.ints[i] -= c.Times[max(i-1, 0)]
	}
	w.Bit(chained)
	m.sections.ints(w, e, m.ints)
}

func (m *mixedWriter) writeBlobs(w *bitstream.Writer, e *codec.Encoder, kind sample.Kind) {
	w.Bit(true)
	if kind.IsHistogram() && m.histograms.write(w, e, kind, m.blobs) {
		return
	}
	w.Reset()
	w.Bit(false)
	m.ints = append(m.ints[:0], int64(len(m.opaque)))
	for _, blob := range m.blobs {
		m.opaque = append(m.opaque, blob...)
		m.ints = append(m.ints, int64(len(m.opaque)))
	}
	m.sections.ints(w, e, m.ints)
}
