package remoteread

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/prometheus/prometheus/prompb"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// frameBytes is the size from which a series goes on in another frame. Prometheus
// takes each frame for a series of its own, so that is put off, but it stays well
// under the 50 MB that clients accept.
const frameBytes = 16 << 20

// An encoder makes the protobuf messages of series. They stay valid until reset.
type encoder struct {
	chunked bool

	out      []byte
	messages [][]byte
	labels   labelset.Set // of the series being encoded
	from     int          // where its current message starts in out

	xor        xorEncoder
	histograms histogramEncoder
}

func (e *encoder) reset() { e.out, e.messages = e.out[:0], e.messages[:0] }

// bytes returns the memory that e holds.
func (e *encoder) bytes() int { return 2*cap(e.out) + e.xor.bytes() }

func (e *encoder) usualSampleBytes() int {
	if e.chunked {
		return 2
	}
	return 18
}

func (e *encoder) encode(labels labelset.Set, s *tsdb.Series) (_ encoded, err error) {
	first := len(e.messages)
	e.out = append(e.out, labels...)
	e.labels = e.out[len(e.out)-len(labels):]
	e.beginMessage()
	for from := 0; from < s.Len() && err == nil; {
		to := endOfKind(&s.Column, from)
		part := s.Slice(from, to)
		isFloat := len(part.Kinds) == 0 || !part.Kinds[0].IsHistogram()
		switch from = to; {
		case isFloat && e.chunked:
			e.xor.encode(part.Times, part.Values, s.Constant, e.addChunk)
		case isFloat:
			e.out = appendSamples(e.out, part.Times, part.Values)
		case e.chunked:
			err = e.histograms.encodeChunks(&part, e.addChunk)
		default:
			e.out, err = e.histograms.appendMessages(e.out, &part)
		}
	}
	e.messages = append(e.messages, e.out[e.from:])
	return encoded{e.labels, e.messages[first:]}, err
}

// endOfKind returns where the floats, or the histograms of one kind, that start at from end.
func endOfKind(c *sample.Column, from int) int {
	for i := from + 1; i < len(c.Kinds); i++ {
		if c.Kinds[i] != c.Kinds[from] && (c.Kinds[i].IsHistogram() || c.Kinds[from].IsHistogram()) {
			return i
		}
	}
	return c.Len()
}

func (e *encoder) beginMessage() {
	e.from = len(e.out)
	for name, value := range e.labels.All() {
		e.out = appendFieldHeader(e.out, 1, 2+protowire.SizeBytes(len(name))+protowire.SizeBytes(len(value)))
		e.out = appendBytesField(appendBytesField(e.out, 1, name), 2, value)
	}
}

// An addChunk takes a chunk, whose data it does not keep.
type addChunk func(within sample.Range, encoding prompb.Chunk_Encoding, data []byte)

func (e *encoder) addChunk(within sample.Range, encoding prompb.Chunk_Encoding, data []byte) {
	if len(e.out)-e.from >= frameBytes {
		e.messages = append(e.messages, e.out[e.from:])
		e.beginMessage()
	}
	size := 5 + protowire.SizeVarint(uint64(within.Min)) + protowire.SizeVarint(uint64(within.Max)) + protowire.SizeBytes(len(data))
	out := appendFieldHeader(e.out, 2, size)
	out = appendVarintField(appendVarintField(out, 1, within.Min), 2, within.Max)
	e.out = appendBytesField(appendVarintField(out, 3, int64(encoding)), 4, data)
}

// appendSamples appends the Sample fields of a TimeSeries.
func appendSamples(dst []byte, times []int64, values []float64) []byte {
	const longest = 12 + binary.MaxVarintLen64
	at := len(dst)
	dst = slices.Grow(dst, longest*len(times))[:at+longest*len(times)]
	for i, t := range times {
		b := (*[longest]byte)(dst[at:])
		n := 6
		if x := uint64(t); x >= 1<<35 && x < 1<<42 { // from 1971 to 2109
			x = x&0x3fff | x&(0x3fff<<14)<<2 | x&(0x3fff<<28)<<4
			binary.LittleEndian.PutUint64(b[12:], x&0x007f_007f_007f|x&0x3f80_3f80_3f80<<1|0x0080_8080_8080)
		} else {
			n = binary.PutUvarint(b[12:], x)
		}
		b[0], b[1], b[2], b[11] = 2<<3|byte(protowire.BytesType), byte(10+n), 1<<3|byte(protowire.Fixed64Type), 2<<3
		binary.LittleEndian.PutUint64(b[3:], math.Float64bits(values[i]))
		at += 12 + n
	}
	return dst[:at]
}

func appendFieldHeader(dst []byte, field byte, size int) []byte {
	return binary.AppendUvarint(append(dst, field<<3|byte(protowire.BytesType)), uint64(size))
}

func appendBytesField(dst []byte, field byte, value []byte) []byte {
	return append(appendFieldHeader(dst, field, len(value)), value...)
}

func appendVarintField(dst []byte, field byte, value int64) []byte {
	return binary.AppendUvarint(append(dst, field<<3), uint64(value))
}
