package bitstream

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// MaxFieldBits is the width of the widest Field.
const MaxFieldBits = 56

// A Field is a number and its width, packed for Writer.Fields.
type Field uint64

// NewField packs v, which must fit in width bits.
func NewField(v uint64, width uint) Field { return Field(v<<8 | uint64(width)) }

// A Writer collects bits in memory. The zero value is empty.
type Writer struct {
	buf     []byte
	pending uint64 // the bits that follow buf
	used    uint   // of pending; under 64
}

// Reset empties w and keeps its memory.
func (w *Writer) Reset() { w.buf, w.pending, w.used = w.buf[:0], 0, 0 }

// Len returns the number of bits written.
func (w *Writer) Len() int { return len(w.buf)*8 + int(w.used) }

// AppendTo appends the bits written to dst, padded to a whole byte.
func (w *Writer) AppendTo(dst []byte) []byte {
	var tail [8]byte
	binary.LittleEndian.PutUint64(tail[:], w.pending)
	return append(append(dst, w.buf...), tail[:(w.used+7)/8]...)
}

// Bits writes v, which must fit in width ≤ 64 bits.
func (w *Writer) Bits(v uint64, width uint) {
	w.pending |= v << (w.used & 63)
	w.used += width
	if w.used >= 64 {
		w.buf = binary.LittleEndian.AppendUint64(w.buf, w.pending)
		w.used -= 64
		w.pending = v >> (width - w.used)
	}
}

// Bit writes one bit.
func (w *Writer) Bit(set bool) {
	var v uint64
	if set {
		v = 1
	}
	w.Bits(v, 1)
}

// Small writes a number from 0 to 2^28-2 that is usually tiny.
func (w *Writer) Small(v int) {
	n := uint(bits.Len64(uint64(v+1))-1) & 31
	w.Bits((uint64(v+1)^1<<n)<<(n+1)|1<<n, 2*n+1)
}

// Uint writes any unsigned number.
func (w *Writer) Uint(v uint64) {
	n := bits.Len64(v)
	w.Small(n)
	if n > 1 {
		w.Bits(v^1<<(n-1), uint(n-1))
	}
}

// Int writes any signed number.
func (w *Writer) Int(v int64) { w.Uint(Zigzag(v)) }

// Fields writes each field in turn, without a branch that depends on its width.
func (w *Writer) Fields(fields []Field) {
	at := len(w.buf)
	buf := slices.Grow(w.buf, 7*len(fields)+16)
	buf = buf[:cap(buf)]
	binary.LittleEndian.PutUint64(buf[at:], w.pending)
	at += int(w.used / 8)
	pending, used := w.pending>>(w.used&56), w.used&7
	for _, f := range fields {
		pending |= uint64(f>>8) << (used & 63)
		used += uint(uint8(f))
		binary.LittleEndian.PutUint64(buf[at:at+8], pending)
		at += int(used / 8)
		pending >>= used & 56
		used &= 7
	}
	w.buf, w.pending, w.used = buf[:at], pending, used
}

// Append writes all the bits of src.
func (w *Writer) Append(src *Writer) {
	b := src.buf
	for ; len(b) >= 8; b = b[8:] {
		w.Bits(binary.LittleEndian.Uint64(b), 64)
	}
	for _, c := range b {
		w.Bits(uint64(c), 8)
	}
	w.Bits(src.pending, src.used)
}

// Section writes the bits of src so that a reader can step over them.
func (w *Writer) Section(src *Writer) {
	w.Uint(uint64(src.Len()))
	w.Append(src)
}

// Zigzag maps 0, -1, 1, -2, ... to 0, 1, 2, 3, ...
func Zigzag(v int64) uint64 { return uint64(v<<1 ^ v>>63) }

// Unzigzag undoes Zigzag.
func Unzigzag(v uint64) int64 { return int64(v>>1) ^ -int64(v&1) }
