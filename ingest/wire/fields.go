// Package wire walks protobuf messages in place, without allocating.
package wire

import (
	"encoding/binary"
	"errors"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// A field's tag is its number, shifted left by three, plus one of these wire types.
const (
	Varint    = uint64(protowire.VarintType)
	Fixed64   = uint64(protowire.Fixed64Type)
	Delimited = uint64(protowire.BytesType)
	Fixed32   = uint64(protowire.Fixed32Type)
)

// The ways in which a message can be malformed.
var (
	ErrTruncated = errors.New("malformed protobuf: a field runs past the end of its message")
	ErrBadTag    = errors.New("malformed protobuf: a field has an invalid number or wire type")
)

// Fields walks one protobuf message in place. It stops at the first error and remembers it.
type Fields struct {
	Rest []byte
	Err  error

	Tag    uint64
	Number uint64 // the value of a varint or fixed field
	Bytes  []byte // the value of a delimited field
}

// Next moves to the next field and reports whether there is one.
func (f *Fields) Next() bool {
	b := f.Rest
	if len(b) < 2 {
		return len(b) > 0 && f.Fail(ErrTruncated)
	}
	// Nearly every tag takes one byte, and most lengths and references one or two.
	tag, n := uint64(b[0]), 1
	if tag >= 0x80 {
		if tag, n = binary.Uvarint(b); n <= 0 || n == len(b) {
			return f.Fail(ErrTruncated)
		}
		if tag > math.MaxUint32 {
			return f.Fail(ErrBadTag)
		}
	}
	f.Tag, b = tag, b[n:]
	switch tag & 7 {
	case Varint, Delimited:
		v, n := uint64(b[0]), 1
		if v >= 0x80 {
			if len(b) > 1 && b[1] < 0x80 {
				v, n = v&0x7f|uint64(b[1])<<7, 2
			} else if v, n = binary.Uvarint(b); n <= 0 {
				return f.Fail(ErrTruncated)
			}
		}
		b = b[n:]
		if tag&7 == Varint {
			f.Number, f.Rest = v, b
			return true
		}
		if v > uint64(len(b)) {
			return f.Fail(ErrTruncated)
		}
		f.Bytes, f.Rest = b[:v], b[v:]
	case Fixed64:
		if len(b) < 8 {
			return f.Fail(ErrTruncated)
		}
		f.Number, f.Rest = binary.LittleEndian.Uint64(b), b[8:]
	case Fixed32:
		if len(b) < 4 {
			return f.Fail(ErrTruncated)
		}
		f.Number, f.Rest = uint64(binary.LittleEndian.Uint32(b)), b[4:]
	default:
		return f.Fail(ErrBadTag)
	}
	return true
}

// Float returns the value of a double field.
func (f *Fields) Float() float64 { return math.Float64frombits(f.Number) }

// Sint32 returns the value of a sint32 field.
func (f *Fields) Sint32() int32 { return int32(protowire.DecodeZigZag(uint64(uint32(f.Number)))) }

// Skip passes over a field that the caller did not recognise, in a message
// whose fields are numbered 1 to last. One of those with another wire type is
// an error: skipping it would turn its value into zero.
func (f *Fields) Skip(last uint64) {
	if f.Tag>>3 <= last {
		f.Fail(ErrBadTag)
	}
}

// Check ends the walk if err is not nil.
func (f *Fields) Check(err error) {
	if err != nil {
		f.Fail(err)
	}
}

// Fail ends the walk, and returns false.
func (f *Fields) Fail(err error) bool {
	f.Rest, f.Err = nil, err
	return false
}

// CutShortField returns the value of the field that b starts with, if it has the
// given tag and is under 128 bytes, and what follows. Otherwise it leaves b whole.
func CutShortField(b []byte, tag uint64) (value, rest []byte) {
	if len(b) < 2 || uint64(b[0]) != tag || b[1] >= 0x80 || 2+int(b[1]) > len(b) {
		return nil, b
	}
	return b[2 : 2+b[1]], b[2+b[1]:]
}

// Pair reads a message of two strings, such as a label or an entry of a map.
func Pair(b []byte) (name, value []byte, _ error) {
	const nameTag, valueTag = 1<<3 | Delimited, 2<<3 | Delimited
	// The usual form: a short name, then a short value.
	if len(b) >= 4 && len(b) < 0x80 && uint64(b[0]) == nameTag {
		if n := 2 + int(b[1]); n+2 <= len(b) && uint64(b[n]) == valueTag && n+2+int(b[n+1]) == len(b) {
			return b[2:n], b[n+2:], nil
		}
	}
	f := Fields{Rest: b}
	for f.Next() {
		switch f.Tag {
		case nameTag:
			name = f.Bytes
		case valueTag:
			value = f.Bytes
		default:
			f.Skip(2)
		}
	}
	return name, value, f.Err
}

// ShortVarints is the number of values that fit a varint of two bytes.
const ShortVarints = 1 << 14

// ShortVarint reads the varint at b[i] and returns the index after it. If that
// is longer than two bytes or cut short, the value is ShortVarints or more.
func ShortVarint(b []byte, i int) (value, next int) {
	switch {
	case i < len(b) && b[i] < 0x80:
		return int(b[i]), i + 1
	case i+1 < len(b):
		return int(b[i]&0x7f) | int(b[i+1])<<7, i + 2
	}
	return ShortVarints, len(b)
}

// AppendVarints appends the current field, a repeated integer that may be
// packed or not. It stops adding once dst is longer than limit.
func (f *Fields) AppendVarints(dst []uint64, limit int) []uint64 {
	if len(dst) > limit {
		return dst
	}
	if f.Tag&7 == Varint {
		return append(dst, f.Number)
	}
	for b, i := f.Bytes, 0; i < len(b) && len(dst) <= limit; {
		v, n := uint64(b[i]), 1
		if v >= 0x80 {
			if i+1 < len(b) && b[i+1] < 0x80 {
				v, n = v&0x7f|uint64(b[i+1])<<7, 2
			} else if v, n = binary.Uvarint(b[i:]); n <= 0 {
				f.Fail(ErrTruncated)
				break
			}
		}
		dst, i = append(dst, v), i+n
	}
	return dst
}

// AppendFloats is AppendVarints for a repeated double.
func (f *Fields) AppendFloats(dst []float64, limit int) []float64 {
	if len(dst) > limit {
		return dst
	}
	if f.Tag&7 == Fixed64 {
		return append(dst, f.Float())
	}
	if len(f.Bytes)%8 != 0 {
		f.Fail(ErrTruncated)
		return dst
	}
	for b := f.Bytes; len(b) > 0 && len(dst) <= limit; b = b[8:] {
		dst = append(dst, math.Float64frombits(binary.LittleEndian.Uint64(b)))
	}
	return dst
}
