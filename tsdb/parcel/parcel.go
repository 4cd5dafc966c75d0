package parcel

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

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
	for r := (reader{rest: parcel[1:]}); len(r.rest) > 0; {
		if r.entry(e); r.failed {
			return errMalformed
		}
		if err := visit(e); err != nil {
			return err
		}
	}
	return nil
}

// A reader yields zeros after its first failure.
type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) entry(e *Entry) {
	e.Reset()
	e.Family, e.Set = sample.Family(r.byte()), r.take(r.uint())
	count := r.uint()
	if e.Family >= sample.NumFamilies || count > entrySamples {
		r.fail()
		return
	}
	n := int(count)
	e.Times, e.Values = slices.Grow(e.Times, n)[:n], slices.Grow(e.Values, n)[:n]
	r.times(e.Times)
	r.values(e.Values)
	if r.byte() == 0 {
		r.extras(&e.Column)
	}
}

func (r *reader) times(times []int64) {
	var last, step int64
	rest := r.rest
	for i := range times {
		if len(rest) > 0 && rest[0] < 0x80 {
			step, rest = step+unzigzag(uint64(rest[0])), rest[1:]
		} else {
			r.rest = rest
			step += r.int()
			rest = r.rest
		}
		last += step
		times[i] = last
	}
	r.rest = rest
}

func (r *reader) values(values []float64) {
	given := r.uint()
	if given > uint64(len(values)) || given == 0 && len(values) > 0 {
		r.fail()
	}
	packed := r.take(valueBytes * given)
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
		s := sample.Sample{Time: times[i], Value: values[i], Kind: sample.Kind(r.byte()), Start: r.int()}
		switch {
		case s.Kind > sample.Bytes:
			r.fail()
		case s.Kind == sample.Int:
			s.Int = r.int()
			s.Value = float64(s.Int)
		case s.Kind.HasBlob():
			s.Blob = r.take(r.uint())
		}
		c.Append(s)
	}
}

func (r *reader) fail() { r.rest, r.failed = nil, true }

func (r *reader) take(n uint64) (b []byte) {
	if n > uint64(len(r.rest)) {
		r.fail()
		return nil
	}
	b, r.rest = r.rest[:n:n], r.rest[n:]
	return b
}

func (r *reader) byte() byte {
	if b := r.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (r *reader) uint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

func (r *reader) int() int64 { return unzigzag(r.uint()) }

func unzigzag(v uint64) int64 { return int64(v>>1) ^ -int64(v&1) }
