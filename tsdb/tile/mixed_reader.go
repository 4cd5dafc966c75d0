package tile

import (
	"slices"

	"github.com/halitedb/halite/tsdb/codec"
	"github.com/halitedb/halite/tsdb/codec/bitstream"
	"github.com/halitedb/halite/tsdb/sample"
)

// A mixedReader reads what a mixedWriter wrote.
type mixedReader struct {
	kinds, ints []int64
	opaque      []byte // the end of the payload
	arena       blobArena
	histograms  histogramReader
}

// A blobArena holds blobs end to end.
type blobArena struct {
	bytes []byte
	ends  []int
}

// read fills the empty column dst, leaving out the slices that would hold only zeros.
func (m *mixedReader) read(r *bitstream.Reader, d *codec.Decoder, dst *sample.Column, times []int64, w codec.Window) error {
	dst.Values, m.ints = resized(dst.Values, w.Size()), resized(m.ints, w.Size())
	readFloats(r, d, dst.Values, m.ints, w)

	chained := r.Bit()
	dst.Starts = readInts(r, d, dst.Starts, w)
	for i := 0; chained && i < len(dst.Starts); i++ {
		dst.Starts[i] += times[max(w.From+i-1, 0)]
	}
	if allEqual(dst.Starts, 0) {
		dst.Starts = dst.Starts[:0]
	}

	atKinds := *r
	if m.kinds = readInts(r, d, m.kinds, w); !allEqual(m.kinds, int64(sample.Float)) {
		// Where a blob lies depends on the kinds of all other samples.
		*r = atKinds
		m.kinds = readInts(r, d, m.kinds, codec.Whole(w.Len))
		m.readKinds(r, d, dst, w)
	}
	if r.Failed() {
		return codec.ErrCorrupt
	}
	return nil
}

// readKinds fills in the kinds of dst and the fields that they call for.
func (m *mixedReader) readKinds(r *bitstream.Reader, d *codec.Decoder, dst *sample.Column, w codec.Window) {
	for _, kind := range m.kinds[w.From:w.To] {
		if uint64(kind) > uint64(sample.Bytes) {
			r.Fail()
			return
		}
		dst.Kinds = append(dst.Kinds, sample.Kind(kind))
	}
	m.readExactInts(r, d, dst, w)
	sections := [...]bitstream.Reader{r.Section(), r.Section(), r.Section()}
	m.opaque = r.Rest()
	for i := range sections {
		kind := sample.Histogram + sample.Kind(i)
		if slices.Contains(dst.Kinds, kind) && !m.readBlobs(&sections[i], d, dst, kind, w) {
			r.Fail()
		}
	}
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
	if from < 0 || !slices.IsSorted(m.ints) || to > int64(len(m.opaque)) {
		r.Fail()
		return
	}
	m.arena.bytes = append(m.arena.bytes, m.opaque[from:to]...)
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
