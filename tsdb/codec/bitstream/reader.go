package bitstream

import (
	"encoding/binary"
	"math/bits"
)

// A Reader reads what a Writer wrote. It never panics: past the end or after
// Fail it yields arbitrary numbers, so callers parse straight down and then
// check Failed. A copy of a Reader reads on independently.
type Reader struct {
	buf      []byte // may go on past end, which lets most loads take a whole word
	pos, end uint64 // in bits; pos > end means failure
}

// NewReader returns a reader of b[from:to].
func NewReader(b []byte, from, to int) Reader {
	return Reader{buf: b, pos: uint64(from) * 8, end: uint64(to) * 8}
}

// Failed reports whether r was read past its end, or Fail was called.
func (r *Reader) Failed() bool { return r.pos > r.end }

// Fail marks the input as damaged.
func (r *Reader) Fail() { r.pos = r.end + 1 }

// Left returns the number of unread bits.
func (r *Reader) Left() uint64 { return r.end - min(r.pos, r.end) }

// Buffer returns the underlying bytes and the position of the next bit in them.
func (r *Reader) Buffer() (buf []byte, pos uint64) { return r.buf, r.pos }

// Skip steps over n bits.
func (r *Reader) Skip(n uint64) {
	if n > r.Left() {
		r.Fail()
		return
	}
	r.pos += n
}

// Peek returns at least the next 57 bits without consuming them.
func (r *Reader) Peek() uint64 {
	if at := r.pos / 8; at+8 <= uint64(len(r.buf)) {
		return binary.LittleEndian.Uint64(r.buf[at:]) >> (r.pos & 7)
	}
	return r.peekNearEnd()
}

func (r *Reader) peekNearEnd() uint64 {
	size := uint64(len(r.buf))
	if size >= 8 {
		return binary.LittleEndian.Uint64(r.buf[size-8:]) >> (r.pos - (size-8)*8)
	}
	var word uint64
	for i, b := range r.buf {
		word |= uint64(b) << (8 * i)
	}
	return word >> r.pos
}

// Bits reads a number of width ≤ 64 bits.
func (r *Reader) Bits(width uint) uint64 {
	if width > MaxFieldBits {
		low := r.Bits(32)
		return low | r.Bits(width-32)<<32
	}
	v := r.Peek() & (1<<width - 1)
	r.pos += uint64(width)
	return v
}

// Bit reads one bit.
func (r *Reader) Bit() bool {
	at, bit := r.pos/8, r.pos&7
	r.pos++
	return at < uint64(len(r.buf)) && r.buf[at]>>bit&1 != 0
}

// Small reads what Writer.Small wrote. A number above limit fails r and reads as 0.
func (r *Reader) Small(limit int) int {
	const maxZeros = 27
	word := r.Peek()
	n := uint(bits.TrailingZeros64(word|1<<(maxZeros+1))) & 31
	v := int(word>>(n+1)&(1<<n-1)|1<<n) - 1
	if n > maxZeros || v > limit {
		r.Fail()
		return 0
	}
	r.pos += uint64(2*n + 1)
	return v
}

// Uint reads what Writer.Uint wrote.
func (r *Reader) Uint() uint64 {
	n := uint(r.Small(64))
	if n <= 1 {
		return uint64(n)
	}
	return r.Bits(n-1) | 1<<((n-1)&63)
}

// Int reads what Writer.Int wrote.
func (r *Reader) Int() int64 { return Unzigzag(r.Uint()) }

// Count reads a uint. A number above limit fails r and reads as 0.
func (r *Reader) Count(limit int) int {
	v := r.Uint()
	if limit < 0 || v > uint64(limit) {
		r.Fail()
		return 0
	}
	return int(v)
}

// Rest returns the whole bytes that are left. r must not be a section.
func (r *Reader) Rest() []byte { return r.buf[r.end/8-r.Left()/8 : r.end/8] }

// Section steps over a section and returns a reader of it, which has failed if r has.
func (r *Reader) Section() Reader {
	n := r.Uint()
	section := *r
	if r.Skip(n); r.Failed() {
		return *r
	}
	section.end = r.pos
	return section
}
