package remotewrite

import (
	"encoding/binary"
	"errors"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// A field's tag is its number, shifted left by three, plus one of these wire types.
const (
	varint    = uint64(protowire.VarintType)
	fixed64   = uint64(protowire.Fixed64Type)
	delimited = uint64(protowire.BytesType)
	fixed32   = uint64(protowire.Fixed32Type)
)

var (
	errTruncated = errors.New("malformed protobuf: a field runs past the end of its message")
	errBadTag    = errors.New("malformed protobuf: a field has an invalid number or wire type")
)

// fields walks one protobuf message in place. It stops at the first error and remembers it.
type fields struct {
	rest []byte
	err  error

	tag    uint64
	number uint64 // the value of a varint or fixed64 field
	bytes  []byte // the value of a delimited field
}

// next moves to the next field and reports whether there is one.
func (f *fields) next() bool {
	b := f.rest
	if len(b) < 2 {
		return len(b) > 0 && f.fail(errTruncated)
	}
	// Nearly every tag takes one byte, and most lengths and references one or two.
	tag, n := uint64(b[0]), 1
	if tag >= 0x80 {
		if tag, n = binary.Uvarint(b); n <= 0 || n == len(b) {
			return f.fail(errTruncated)
		}
		if tag > math.MaxUint32 {
			return f.fail(errBadTag)
		}
	}
	f.tag, b = tag, b[n:]
	switch tag & 7 {
	case varint, delimited:
		v, n := uint64(b[0]), 1
		if v >= 0x80 {
			if len(b) > 1 && b[1] < 0x80 {
				v, n = v&0x7f|uint64(b[1])<<7, 2
			} else if v, n = binary.Uvarint(b); n <= 0 {
				return f.fail(errTruncated)
			}
		}
		b = b[n:]
		if tag&7 == varint {
			f.number, f.rest = v, b
			return true
		}
		if v > uint64(len(b)) {
			return f.fail(errTruncated)
		}
		f.bytes, f.rest = b[:v], b[v:]
	case fixed64:
		if len(b) < 8 {
			return f.fail(errTruncated)
		}
		f.number, f.rest = binary.LittleEndian.Uint64(b), b[8:]
	case fixed32:
		if len(b) < 4 {
			return f.fail(errTruncated)
		}
		f.rest = b[4:]
	default:
		return f.fail(errBadTag)
	}
	return true
}

func (f *fields) float() float64 { return math.Float64frombits(f.number) }

// skip passes over a field that the caller did not recognise, in a message
// whose fields are numbered 1 to last. One of those with another wire type is
// an error: skipping it would turn its value into zero.
func (f *fields) skip(last uint64) {
	if f.tag>>3 <= last {
		f.fail(errBadTag)
	}
}

// check ends the walk if err is not nil.
func (f *fields) check(err error) {
	if err != nil {
		f.fail(err)
	}
}

func (f *fields) fail(err error) bool {
	f.rest, f.err = nil, err
	return false
}

// cutShortField returns the value of the field that b starts with, if it has the
// given tag and is under 128 bytes, and what follows. Otherwise it leaves b whole.
func cutShortField(b []byte, tag uint64) (value, rest []byte) {
	if len(b) < 2 || uint64(b[0]) != tag || b[1] >= 0x80 || 2+int(b[1]) > len(b) {
		return nil, b
	}
	return b[2 : 2+b[1]], b[2+b[1]:]
}

// shortVarints is the number of values that fit a varint of two bytes.
const shortVarints = 1 << 14

// shortVarint reads the varint at b[i] and returns the index after it. If that
// is longer than two bytes or cut short, the value is shortVarints or more.
func shortVarint(b []byte, i int) (value, next int) {
	switch {
	case i < len(b) && b[i] < 0x80:
		return int(b[i]), i + 1
	case i+1 < len(b):
		return int(b[i]&0x7f) | int(b[i+1])<<7, i + 2
	}
	return shortVarints, len(b)
}

// appendVarints appends the current field, a repeated integer that may be
// packed or not. It stops adding once dst is longer than limit.
func (f *fields) appendVarints(dst []uint64, limit int) []uint64 {
	if len(dst) > limit {
		return dst
	}
	if f.tag&7 == varint {
		return append(dst, f.number)
	}
	for b, i := f.bytes, 0; i < len(b) && len(dst) <= limit; {
		v, n := uint64(b[i]), 1
		if v >= 0x80 {
			if i+1 < len(b) && b[i+1] < 0x80 {
				v, n = v&0x7f|uint64(b[i+1])<<7, 2
			} else if v, n = binary.Uvarint(b[i:]); n <= 0 {
				f.fail(errTruncated)
				break
			}
		}
		dst, i = append(dst, v), i+n
	}
	return dst
}

// appendFloats is appendVarints for a repeated double.
func (f *fields) appendFloats(dst []float64, limit int) []float64 {
	if len(dst) > limit {
		return dst
	}
	if f.tag&7 == fixed64 {
		return append(dst, f.float())
	}
	if len(f.bytes)%8 != 0 {
		f.fail(errTruncated)
		return dst
	}
	for b := f.bytes; len(b) > 0 && len(dst) <= limit; b = b[8:] {
		dst = append(dst, math.Float64frombits(binary.LittleEndian.Uint64(b)))
	}
	return dst
}
