// Package field reads and writes what most of Halite's formats are made of:
// varints, and bytes that follow their length.
package field

import "encoding/binary"

// AppendSized appends the length of b, and then b.
func AppendSized[T ~string | ~[]byte](dst []byte, b T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(b))), b...)
}

// CutSized undoes AppendSized. Both results point into b, and are nil only if it is malformed.
func CutSized(b []byte) (field, rest []byte) {
	n, width := binary.Uvarint(b)
	if width <= 0 || n > uint64(len(b)-width) {
		return nil, nil
	}
	return b[width:][:n:n], b[width:][n:]
}

// Unzigzag returns the number whose varint has the same bytes as the uvarint v.
func Unzigzag(v uint64) int64 { return int64(v>>1) ^ -int64(v&1) }

// A Reader takes untrusted bytes apart. From its first failure on it is empty and
// returns zeros, so that parsing reads straight down and is checked once.
type Reader struct {
	Rest   []byte
	Failed bool
}

// Fail marks the input as malformed.
func (r *Reader) Fail() { r.Rest, r.Failed = nil, true }

// More reports whether there are bytes left.
func (r *Reader) More() bool { return len(r.Rest) > 0 }

// Finished reports whether all was read, without a failure.
func (r *Reader) Finished() bool { return !r.Failed && !r.More() }

// Bytes returns the next n bytes, which point into the input.
func (r *Reader) Bytes(n uint64) (b []byte) {
	if n > uint64(len(r.Rest)) {
		r.Fail()
		return nil
	}
	b, r.Rest = r.Rest[:n:n], r.Rest[n:]
	return b
}

// Sized reads what AppendSized wrote. It points into the input.
func (r *Reader) Sized() []byte { return r.Bytes(r.Uvarint()) }

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if b := r.Bytes(1); b != nil {
		return b[0]
	}
	return 0
}

// Uvarint reads an unsigned number.
func (r *Reader) Uvarint() uint64 {
	v, n := binary.Uvarint(r.Rest)
	if n <= 0 {
		r.Fail()
		return 0
	}
	r.Rest = r.Rest[n:]
	return v
}

// Varint reads a signed number.
func (r *Reader) Varint() int64 { return Unzigzag(r.Uvarint()) }

// Below reads a uvarint that must be below a bound, which is not negative.
func (r *Reader) Below(bound int64) int64 {
	v := r.Uvarint()
	if v >= uint64(bound) {
		r.Fail()
		return 0
	}
	return int64(v)
}

// Count reads the length of a list whose elements take at least size bytes each.
func (r *Reader) Count(size int) int {
	n := r.Uvarint()
	if n > uint64(len(r.Rest)/size) {
		r.Fail()
		return 0
	}
	return int(n)
}
