package parcel

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/halitedb/halite/tsdb/field"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

const (
	version = 1

	// An entry ends with the sample that reaches either limit.
	entrySamples   = 1 << 14
	entryBlobBytes = 256 << 10

	valueBytes = 8
)

var errMalformed = errors.New("the parcel is malformed or cut short")

// Pieces cuts a column into parts that each suit one entry. They share its memory.
func Pieces(c *sample.Column) iter.Seq[sample.Column] {
	return func(yield func(sample.Column) bool) {
		var to int
		for from := 0; from < c.Len(); from = to {
			to = min(c.Len(), from+entrySamples)
			for i, bytes := from, 0; i < to && len(c.Blobs) > 0; i++ {
				if bytes += len(c.Blobs[i]); bytes >= entryBlobBytes {
					to = i + 1
				}
			}
			if !yield(c.Slice(from, to)) {
				return
			}
		}
	}
}

// Append adds an entry to a parcel, which may be empty.
func Append(dst []byte, family sample.Family, set labelset.Set, c *sample.Column) []byte {
	if len(dst) == 0 {
		dst = append(dst, version)
	}
	dst = appendBytes(append(dst, byte(family)), set)
	dst = binary.AppendUvarint(dst, uint64(c.Len()))
	var last, step int64
	for _, t := range c.Times {
		dst = binary.AppendVarint(dst, t-last-step)
		last, step = t, t-last
	}
	values := c.Values
	for len(values) > 1 && math.Float64bits(values[len(values)-1]) == math.Float64bits(values[len(values)-2]) {
		values = values[:len(values)-1]
	}
	dst = binary.AppendUvarint(dst, uint64(len(values)))
	from := len(dst)
	dst = slices.Grow(dst, valueBytes*len(values))[:from+valueBytes*len(values)]
	for i, v := range values {
		binary.LittleEndian.PutUint64(dst[from+valueBytes*i:], math.Float64bits(v))
	}
	if c.IsPlain() {
		return append(dst, 1)
	}
	dst = append(dst, 0)
	for i := range c.Len() {
		s := c.At(i)
		dst = binary.AppendVarint(append(dst, byte(s.Kind)), s.Start)
		if s.Kind == sample.Int {
			dst = binary.AppendVarint(dst, s.Int)
		} else if s.Kind.HasBlob() {
			dst = appendBytes(dst, s.Blob)
		}
	}
	return dst
}

func appendBytes(dst, b []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(b))), b...)
}

// An Entry is some samples of one series. Its Set and Blobs point into the parcel, and are not validated.
type Entry struct {
	Family sample.Family
	Set    labelset.Set
	sample.Column
}

// Each calls visit with each entry of a parcel, which it decodes into e.
func (e *Entry) Each(parcel []byte, visit func(*Entry) error) error {
	if len(parcel) == 0 {
		return nil
	}
	if parcel[0] != version {
		return fmt.Errorf("the parcel has version %d, not %d: use the same release of halite at both ends", parcel[0], version)
	}
	for r := (reader{field.Reader{Rest: parcel[1:]}}); r.More(); {
		if r.entry(e); r.Failed {
			return errMalformed
		}
		if err := visit(e); err != nil {
			return err
		}
	}
	return nil
}

type reader struct{ field.Reader }

func (r *reader) entry(e *Entry) {
	e.Reset()
	e.Family, e.Set = sample.Family(r.Byte()), r.Sized()
	count := r.Uvarint()
	if e.Family >= sample.NumFamilies || count > entrySamples {
		r.Fail()
		return
	}
	n := int(count)
	e.Times, e.Values = slices.Grow(e.Times, n)[:n], slices.Grow(e.Values, n)[:n]
	r.times(e.Times)
	r.values(e.Values)
	if r.Byte() == 0 {
		r.extras(&e.Column)
	}
}

func (r *reader) times(times []int64) {
	var last, step int64
	rest := r.Rest
	for i := range times {
		if len(rest) > 0 && rest[0] < 0x80 {
			step, rest = step+field.Unzigzag(uint64(rest[0])), rest[1:]
		} else {
			r.Rest = rest
			step += r.Varint()
			rest = r.Rest
		}
		last += step
		times[i] = last
	}
	r.Rest = rest
}

func (r *reader) values(values []float64) {
	given := r.Uvarint()
	if given > uint64(len(values)) || given == 0 && len(values) > 0 {
		r.Fail()
	}
	packed := r.Bytes(valueBytes * given)
	var v float64
	for i := range values {
		if len(packed) >= valueBytes {
			v, packed = math.Float64frombits(binary.LittleEndian.Uint64(packed)), packed[valueBytes:]
		}
		values[i] = v
	}
}

// extras writes the samples of c again, in place, with their other fields.
func (r *reader) extras(c *sample.Column) {
	times, values := c.Times, c.Values
	c.Reset()
	for i := range times {
		s := sample.Sample{Time: times[i], Value: values[i], Kind: sample.Kind(r.Byte()), Start: r.Varint()}
		switch {
		case s.Kind > sample.Bytes:
			r.Fail()
		case s.Kind == sample.Int:
			s.Int = r.Varint()
			s.Value = float64(s.Int)
		case s.Kind.HasBlob():
			s.Blob = r.Sized()
		}
		c.Append(s)
	}
}
