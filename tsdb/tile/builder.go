package tile

import (
	"bytes"
	"math"
	"math/bits"
	"slices"

	"github.com/prometheus/prometheus/model/value"

	"github.com/halitedb/halite/tsdb/codec"
	"github.com/halitedb/halite/tsdb/codec/bitstream"
	"github.com/halitedb/halite/tsdb/sample"
)

// maxColumns is far more than a tile has, and bounds what a damaged one can claim.
const maxColumns = 1 << 20

// A Builder makes tiles. The zero value is ready for use. It keeps its working
// memory from tile to tile, and serves one goroutine at a time.
type Builder struct {
	entries  []entry
	columns  int32
	payloads []byte

	lastCoded int32   // the most recent coded entry
	lastInts  []int64 // its integers, if they can still serve as a base
	originals originals

	encoder codec.Encoder
	bits    bitstream.Writer
	header  headerWriter
	mixed   mixedWriter
}

// Len returns the number of columns added.
func (b *Builder) Len() int { return int(b.columns) }

// Size returns about how many bytes the tile has so far.
func (b *Builder) Size() int { return len(b.payloads) + 3*len(b.entries) }

// Add appends a column of 1 to codec.MaxSamples samples, and does not retain it.
// Columns must have equal timesIDs only if they have equal times.
func (b *Builder) Add(timesID uint32, c *sample.Column) {
	e := entry{setting: setting{timesID: timesID}, first: b.columns, columns: 1}
	b.columns++
	values, ok := e.numbersOf(c)
	switch {
	case !ok:
		b.addMixed(entry{setting: setting{timesID: timesID}, first: e.first, columns: 1}, c)
	case isConstant(values):
		b.addConstant(e, values[0])
	default:
		b.addVarying(e, values)
	}
}

// numbersOf fills in s and returns the numbers of c, unless the two cannot describe it.
func (s *setting) numbersOf(c *sample.Column) (values []float64, ok bool) {
	n := c.Len()
	if n > 1 && value.IsStaleNaN(c.Values[n-1]) && !value.IsStaleNaN(c.Values[0]) {
		s.endsStale = true
		n--
	}
	if c.IsPlain() {
		return c.Values[:n], true
	}
	first := c.At(0)
	s.start, s.ints = first.Start, first.Kind == sample.Int
	if first.Kind.HasBlob() || !allEqual(c.Starts, s.start) || !allEqual(c.Kinds, first.Kind) {
		return nil, false
	}
	for i := 0; s.ints && i < c.Len(); i++ {
		if c.At(i).Int != truncate(c.Values[i]) {
			return nil, false
		}
	}
	return c.Values[:n], true
}

func (b *Builder) addConstant(e entry, v float64) {
	if last := b.repeatable(&e); last != nil && last.body == constant && toBits(last.constant) == toBits(v) {
		last.columns++
		return
	}
	e.constant = v
	b.entries = append(b.entries, e)
}

func (b *Builder) addVarying(e entry, values []float64) {
	hash, rising := survey(values)
	if source, ok := b.originals.find(hash, values); ok && b.entries[source].sharesTimes(e.setting) {
		if last := b.repeatable(&e); last != nil && (last.body == coded || last.body == copied) && last.source == source {
			last.columns++
			return
		}
		e.body, e.source = copied, source
		b.entries = append(b.entries, e)
		return
	}

	b.bits.Reset()
	ints, needsBase := b.encoder.WriteFloats(&b.bits, values, b.baseFor(&e))
	if needsBase {
		e.depth = b.entries[b.lastCoded].depth + 1
	}
	e.body, e.source, e.shape.Rising = coded, int32(len(b.entries)), rising
	b.lastCoded, b.lastInts = e.source, ints
	b.originals.add(hash, values, e.source)
	b.storePayload(&e, nil)
	b.entries = append(b.entries, e)
}

// baseFor returns the integers that the next entry, e, may be relative to, or nil.
func (b *Builder) baseFor(e *entry) []int64 {
	if b.lastInts == nil || int(b.lastCoded)/groupLen != len(b.entries)/groupLen {
		return nil
	}
	if last := &b.entries[b.lastCoded]; last.depth == maxDepth || !last.sharesTimes(e.setting) {
		return nil
	}
	return b.lastInts
}

func (b *Builder) addMixed(e entry, c *sample.Column) {
	e.body = mixed
	if !slices.ContainsFunc(c.Kinds, sample.Kind.HasBlob) {
		_, rising := survey(c.Values)
		e.shape = Shape{Constant: isConstant(c.Values), Rising: rising}
	}
	b.bits.Reset()
	opaque := b.mixed.write(&b.bits, &b.encoder, c)
	b.lastInts = nil
	b.storePayload(&e, opaque)
	if last := b.repeatable(&e); last != nil && last.body == mixed && bytes.Equal(b.payloads[last.from:last.to], b.payloads[e.from:]) {
		last.columns++
		b.payloads = b.payloads[:e.from]
		return
	}
	b.entries = append(b.entries, e)
}

// storePayload makes what b.bits holds, and then tail, the payload of e.
func (b *Builder) storePayload(e *entry, tail []byte) {
	e.from = int32(len(b.payloads))
	b.payloads = append(b.bits.AppendTo(b.payloads), tail...)
	e.to = int32(len(b.payloads))
}

// repeatable returns the last entry if it has the setting of e.
func (b *Builder) repeatable(e *entry) *entry {
	if n := len(b.entries); n > 0 && b.entries[n-1].setting == e.setting {
		return &b.entries[n-1]
	}
	return nil
}

// sharesTimes reports whether the numbers of both columns belong to the same instants.
func (s setting) sharesTimes(o setting) bool {
	return s.timesID == o.timesID && s.endsStale == o.endsStale
}

// Finish appends the tile to dst and empties b.
func (b *Builder) Finish(dst []byte) []byte {
	b.bits.Reset()
	b.header.write(&b.bits, b.entries, b.columns)
	dst = b.bits.AppendTo(dst)
	for i := len(b.entries) - 1; i >= 0; i-- {
		if e := &b.entries[i]; e.to > e.from {
			dst = append(dst, b.payloads[e.from:e.to]...)
		}
	}
	b.entries, b.payloads, b.columns, b.lastInts = b.entries[:0], b.payloads[:0], 0, nil
	b.originals.reset()
	return dst
}

// survey returns a hash of values, and whether they are rising.
func survey(values []float64) (hash uint64, rising bool) {
	previous, falls := values[0], 0
	for _, v := range values {
		hash = bits.RotateLeft64(hash, 7) + math.Float64bits(v)
		if !(v >= previous) {
			falls++
		}
		previous = v
	}
	return hash, falls == 0
}

func isConstant(values []float64) bool { return sameBits(values[1:], values[:len(values)-1]) }

func allEqual[T comparable](list []T, want T) bool {
	for _, v := range list {
		if v != want {
			return false
		}
	}
	return true
}

// truncate is int64(v) with the same answer, 0, on every platform where v is out of range.
func truncate(v float64) int64 {
	if math.Abs(v) < 1<<63 {
		return int64(v)
	}
	return 0
}
