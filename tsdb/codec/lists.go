package codec

import (
	"fmt"
	"slices"
	"sync"

	"github.com/halitedb/halite/tsdb/codec/bitstream"
)

// MaxSamples is the length of the longest column.
const MaxSamples = 1 << 16

type listWriter struct {
	Encoder
	bits bitstream.Writer

	// For times.
	other                 bitstream.Writer
	steps, slots, offsets []int64
}

var (
	listWriters = sync.Pool{New: func() any { return new(listWriter) }}
	decoders    = sync.Pool{New: func() any { return new(Decoder) }}
)

// AppendInts appends any list of integers to dst, in a form that delimits itself.
func AppendInts(dst []byte, values []int64) []byte {
	w := listWriters.Get().(*listWriter)
	defer listWriters.Put(w)
	w.bits.Reset()
	w.bits.Uint(uint64(len(values)))
	w.WriteInts(&w.bits, values)
	return w.bits.AppendTo(dst)
}

// DecodeInts appends the list at the start of src to dst, and returns the bytes
// after it. A list of more than limit values is an error.
func DecodeInts(dst []int64, src []byte, limit int) (values []int64, rest []byte, err error) {
	d := decoders.Get().(*Decoder)
	defer decoders.Put(d)
	r := bitstream.NewReader(src, 0, len(src))
	n := r.Count(limit)
	values = slices.Grow(dst, n)[:len(dst)+n]
	if err := d.ReadInts(&r, values[len(dst):], Whole(n)); err != nil {
		return dst, nil, fmt.Errorf("list of at most %d integers: %w", limit, err)
	}
	return values, r.Rest(), nil
}
