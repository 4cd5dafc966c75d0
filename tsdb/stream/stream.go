// Package stream encodes samples one at a time, in the order in which they
// arrive. It favours speed over size: the MemStore, the WAL and cells of
// overwritten values use it, while tiles hold the bulk of the data.
//
// A stream is a list of operations on a state, which starts as a float 0 at a
// base time. Each begins with a tag byte:
//
//	1rrrrrrr  r+1 samples with the same value, each one step later
//	0Tzzznnn  one sample. If T is set, a varint follows: how far its time is from
//	          one step later. Then n bytes, little-endian, which are shifted left
//	          by z bytes and XORed into the value. Kinds with a blob end with its
//	          length (uvarint) and bytes.
//	0T001000  the same with all 8 bytes
//	00010000  the kind (1) and a varint added to the start time, for what follows
//
// The step is the distance between the last two times, cut to 32 bits. The value
// is the integer for sample.Int, and the float's bits otherwise. All arithmetic wraps.
package stream

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"slices"

	"github.com/halitedb/halite/tsdb/sample"
)

const (
	tagRepeat     = 0x80
	tagTime       = 0x40
	tagWide       = 1 << 3
	tagAttributes = 2 << 3

	maxRepeats   = 128
	longestFloat = 1 + binary.MaxVarintLen64 + 8
)

// An Encoder is the state of a stream. It holds no pointer.
type Encoder struct {
	time    int64
	start   int64
	value   uint64
	step    int32
	kind    sample.Kind
	repeats uint8 // samples not yet written out
}

// NewEncoder starts a stream. A base near the first time saves a few bytes.
func NewEncoder(base int64) Encoder { return Encoder{time: base} }

// Time returns the time of the last sample.
func (e *Encoder) Time() int64 { return e.time }

// Last returns the last sample, unless it had a blob.
func (e *Encoder) Last() (s sample.Sample, ok bool) {
	s = sample.Sample{Time: e.time, Value: math.Float64frombits(e.value), Kind: e.kind}
	if e.kind == sample.Int {
		s = sample.OfInt(e.time, int64(e.value))
	}
	s.Start = e.start
	return s, !e.kind.HasBlob()
}

// Append adds samples from up to to of c. It often appends nothing to dst: the
// stream is complete only after Flush.
func (e *Encoder) Append(dst []byte, c *sample.Column, from, to int) []byte {
	if c.IsPlain() && e.kind == sample.Float && e.start == 0 {
		values := c.Values[from:to]
		for i, t := range c.Times[from:to] {
			if value := math.Float64bits(values[i]); !e.repeat(t, value) {
				dst = e.appendValue(dst, t, value)
			}
		}
		return dst
	}
	for i := from; i < to; i++ {
		dst = e.appendSample(dst, c.At(i))
	}
	return dst
}

// Flush appends the samples that were held back.
func (e *Encoder) Flush(dst []byte) []byte {
	if e.repeats > 0 {
		dst, e.repeats = append(dst, tagRepeat|(e.repeats-1)), 0
	}
	return dst
}

func (e *Encoder) repeat(t int64, value uint64) bool {
	if value != e.value || t-e.time != int64(e.step) || e.repeats == maxRepeats {
		return false
	}
	e.time = t
	e.repeats++
	return true
}

func (e *Encoder) appendSample(dst []byte, s sample.Sample) []byte {
	if s.Kind != e.kind || s.Start != e.start {
		dst = append(e.Flush(dst), tagAttributes, byte(s.Kind))
		dst = binary.AppendVarint(dst, s.Start-e.start)
		e.kind, e.start = s.Kind, s.Start
	}
	value := math.Float64bits(s.Value)
	if s.Kind == sample.Int {
		value = uint64(s.Int)
	}
	if s.Kind.HasBlob() {
		dst = e.appendValue(dst, s.Time, value)
		return append(binary.AppendUvarint(dst, uint64(len(s.Blob))), s.Blob...)
	}
	if e.repeat(s.Time, value) {
		return dst
	}
	return e.appendValue(dst, s.Time, value)
}

func (e *Encoder) appendValue(dst []byte, t int64, value uint64) []byte {
	xor := value ^ e.value
	zeros := bits.TrailingZeros64(xor) / 8 % 8
	xor >>= 8 * zeros
	width := (bits.Len64(xor) + 7) / 8
	tag := byte(zeros<<3 | width) // a width of 8 makes tagWide

	dst = e.Flush(dst)
	step := t - e.time
	if off := step - int64(e.step); off != 0 {
		dst = binary.AppendVarint(append(dst, tag|tagTime), off)
	} else {
		dst = append(dst, tag)
	}
	e.time, e.step, e.value = t, int32(step), value
	return binary.LittleEndian.AppendUint64(dst, xor)[:len(dst)+width]
}

var errMalformed = errors.New("malformed sample stream")

// Decode appends the samples of a flushed stream to dst. Their blobs point into src.
func Decode(dst *sample.Column, src []byte, base int64) error {
	d := NewEncoder(base)
	for len(src) > 0 {
		if len(src) > longestFloat && d.kind == sample.Float && d.start == 0 && dst.IsPlain() {
			src = d.decodeFloats(dst, src)
		}
		tag := src[0]
		src = src[1:]
		var ok bool
		switch {
		case tag >= tagRepeat:
			ok = d.decodeRepeats(dst, int(tag-tagRepeat)+1)
		case tag == tagAttributes:
			src, ok = d.decodeAttributes(src)
		default:
			src, ok = d.decodeSample(dst, src, tag)
		}
		if !ok {
			return errMalformed
		}
	}
	return nil
}

// decodeFloats is the fast path for plain floats. It leaves the last bytes, long
// repeats and anything unusual to the others, and never returns an empty rest.
func (e *Encoder) decodeFloats(dst *sample.Column, src []byte) (rest []byte) {
	t, step, value := e.time, e.step, e.value
	times, values := dst.Times, dst.Values
	at := 0
	for at+longestFloat < len(src) {
		tag, next, distance := src[at], at+1, int64(step)
		if tag > tagRepeat || tag == tagAttributes {
			break
		}
		if tag&tagTime != 0 {
			off, n := binary.Varint(src[next : next+binary.MaxVarintLen64])
			if n <= 0 {
				break
			}
			next, distance = next+n, distance+off
		}
		zeros, width := layoutOf(tag) // a single repeat reads as a change of no bytes
		value ^= binary.LittleEndian.Uint64(src[next:]) & lowBytes[width] << (8 * zeros & 63)
		at, t, step = next+width, t+distance, int32(distance)
		times, values = append(times, t), append(values, math.Float64frombits(value))
	}
	e.time, e.step, e.value, dst.Times, dst.Values = t, step, value, times, values
	return src[at:]
}

var lowBytes = [...]uint64{0, 1<<8 - 1, 1<<16 - 1, 1<<24 - 1, 1<<32 - 1, 1<<40 - 1, 1<<48 - 1, 1<<56 - 1, 1<<64 - 1}

// layoutOf returns by how many bytes the change of a value is shifted, and how many it has.
func layoutOf(tag byte) (zeros byte, width int) {
	if tag&^tagTime == tagWide {
		return 0, 8
	}
	return tag >> 3 & 7, int(tag & 7)
}

func (e *Encoder) decodeRepeats(dst *sample.Column, count int) bool {
	s, ok := e.Last()
	step := int64(e.step)
	e.time += int64(count) * step
	if s.Kind != sample.Float || s.Start != 0 || !dst.IsPlain() {
		for range count {
			s.Time += step
			dst.Append(s)
		}
		return ok
	}
	n := dst.Len()
	dst.Times, dst.Values = slices.Grow(dst.Times, count)[:n+count], slices.Grow(dst.Values, count)[:n+count]
	times, values := dst.Times[n:], dst.Values[n:]
	for i := range times {
		s.Time += step
		times[i], values[i] = s.Time, s.Value
	}
	return true
}

func (e *Encoder) decodeAttributes(src []byte) (rest []byte, ok bool) {
	if len(src) == 0 || sample.Kind(src[0]) > sample.Bytes {
		return nil, false
	}
	change, n := binary.Varint(src[1:])
	if n <= 0 {
		return nil, false
	}
	e.kind, e.start = sample.Kind(src[0]), e.start+change
	return src[1+n:], true
}

func (e *Encoder) decodeSample(dst *sample.Column, src []byte, tag byte) (rest []byte, ok bool) {
	step := int64(e.step)
	if tag&tagTime != 0 {
		off, n := binary.Varint(src)
		if n <= 0 {
			return nil, false
		}
		step, src = step+off, src[n:]
	}
	zeros, width := layoutOf(tag)
	if width > len(src) {
		return nil, false
	}
	var xor uint64
	if len(src) >= 8 {
		xor = binary.LittleEndian.Uint64(src) & lowBytes[width]
	} else {
		for i, b := range src[:width] {
			xor |= uint64(b) << (8 * i)
		}
	}
	src = src[width:]
	e.time, e.step, e.value = e.time+step, int32(step), e.value^xor<<(8*zeros)

	if e.kind == sample.Float && e.start == 0 && dst.IsPlain() {
		dst.Times, dst.Values = append(dst.Times, e.time), append(dst.Values, math.Float64frombits(e.value))
		return src, true
	}
	s, complete := e.Last()
	if !complete {
		size, n := binary.Uvarint(src)
		if n <= 0 || size > uint64(len(src)-n) {
			return nil, false
		}
		s.Blob, src = src[n:][:size:size], src[n:][size:]
	}
	dst.Append(s)
	return src, true
}
