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
	bits    bitstream.Writer
	offsets []int64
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
	r := bitstream.NewReader(src, 0, len(src))
	if values, err = appendSequence(dst, &r, r.Count(limit)); err != nil {
		return dst, nil, fmt.Errorf("list of at most %d integers: %w", limit, err)
	}
	return values, r.Rest(), nil
}

// AppendTimes appends 1 to MaxSamples strictly ascending times to dst.
func AppendTimes(dst []byte, times []int64) []byte {
	w := listWriters.Get().(*listWriter)
	defer listWriters.Put(w)
	w.bits.Reset()
	w.bits.Uint(uint64(len(times) - 1))
	w.bits.Int(times[0])
	if len(times) > 1 {
		w.offsets = resized(w.offsets, len(times))
		order(1).residuals(w.offsets, times)
		interval := gridInterval(w.offsets[1:], times[len(times)-1]-times[0])
		for i, t := range times {
			w.offsets[i] = t - times[0] - int64(i)*interval
		}
		w.bits.Uint(uint64(interval))
		w.WriteInts(&w.bits, w.offsets[1:])
	}
	return w.bits.AppendTo(dst)
}

// gridInterval guesses the scrape interval. The mean step is not fooled by
// jitter, and the median is not fooled by missed scrapes.
func gridInterval(steps []int64, total int64) int64 {
	low, median, high := quartiles(steps)
	n := int64(len(steps))
	if mean := (total + n/2) / n; magnitude(mean-median) <= uint64(high-low) {
		return mean
	}
	return median
}

// DecodeTimes appends the times that src holds to dst.
func DecodeTimes(dst []int64, src []byte) ([]int64, error) {
	r := bitstream.NewReader(src, 0, len(src))
	later, first, interval := r.Count(MaxSamples-1), r.Int(), int64(0)
	if later > 0 {
		interval = int64(r.Uint())
	}
	all, err := appendSequence(append(slices.Grow(dst, 1+later), first), &r, later)
	if err != nil {
		return dst, fmt.Errorf("timestamps: %w", err)
	}
	times := all[len(dst)+1:]
	due, previous := first, first
	for i, offset := range times {
		due += interval
		if times[i] = due + offset; times[i] <= previous {
			return dst, fmt.Errorf("timestamps do not ascend: %w", ErrCorrupt)
		}
		previous = times[i]
	}
	return all, nil
}

func appendSequence(dst []int64, r *bitstream.Reader, n int) ([]int64, error) {
	d := decoders.Get().(*Decoder)
	defer decoders.Put(d)
	all := slices.Grow(dst, n)[:len(dst)+n]
	return all, d.ReadInts(r, all[len(dst):], Whole(n))
}
