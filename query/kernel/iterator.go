package kernel

import (
	"slices"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/tsdb/chunkenc"

	"github.com/halitedb/halite/failure"
	"github.com/halitedb/halite/tsdb/sample"
)

// An Iterator presents a column to Prometheus' code. Integers read as floats.
//
// A stored reset hint speaks of the sender's previous sample, which after late
// writes or deletes may not be ours. So, like Prometheus' own storage, the
// iterator reports a gauge as such, "no reset" only where it has compared the
// two neighbours, and "unknown" otherwise.
type Iterator struct {
	column *sample.Column
	first  int
	at     int
	err    error

	// The histograms at two indexes, by parity, so that each is decoded once.
	decoded [2]struct {
		at int
		histogram.FloatHistogram
	}
}

// Reset starts before sample first of c. Earlier samples only inform reset hints.
func (it *Iterator) Reset(c *sample.Column, first int) {
	it.column, it.first, it.at, it.err = c, first, first-1, nil
	it.decoded[0].at, it.decoded[1].at = -1, -1
}

// Next implements chunkenc.Iterator.
func (it *Iterator) Next() chunkenc.ValueType {
	it.at = min(it.at+1, it.column.Len())
	return it.valueType()
}

// A timestamp is in milliseconds. The name keeps vet from taking Seek for io.Seeker's.
type timestamp = int64

// Seek implements chunkenc.Iterator.
func (it *Iterator) Seek(t timestamp) chunkenc.ValueType {
	it.at = max(it.at, it.first)
	if rest := it.column.Times[it.at:]; len(rest) > 0 && rest[0] < t {
		skipped, _ := slices.BinarySearch(rest, t)
		it.at += skipped
	}
	return it.valueType()
}

func (it *Iterator) valueType() chunkenc.ValueType {
	switch kinds := it.column.Kinds; {
	case it.at >= it.column.Len() || it.err != nil:
		return chunkenc.ValNone
	case len(kinds) == 0 || !kinds[it.at].IsHistogram():
		return chunkenc.ValFloat
	case it.histogram(it.at) == nil: // decode now, while an error can still end the iteration
		return chunkenc.ValNone
	case kinds[it.at] == sample.Histogram:
		return chunkenc.ValHistogram
	default:
		return chunkenc.ValFloatHistogram
	}
}

// At implements chunkenc.Iterator.
func (it *Iterator) At() (int64, float64) { return it.column.Times[it.at], it.column.Values[it.at] }

// AtT implements chunkenc.Iterator. It may be called before the first sample.
func (it *Iterator) AtT() int64 {
	if it.at < it.first || it.at >= it.column.Len() {
		return sample.AllTime().Min
	}
	return it.column.Times[it.at]
}

// AtST implements chunkenc.Iterator.
func (it *Iterator) AtST() int64 {
	if len(it.column.Starts) == 0 {
		return 0
	}
	return it.column.Starts[it.at]
}

// AtHistogram implements chunkenc.Iterator.
func (it *Iterator) AtHistogram(dst *histogram.Histogram) (int64, *histogram.Histogram) {
	if dst == nil {
		dst = new(histogram.Histogram)
	}
	dst.CustomValues = nil // shared between copies, so never overwritten
	if err := it.column.At(it.at).Histogram(dst); err != nil {
		it.err = failure.Internal.Wrap(err)
	}
	dst.CounterResetHint = it.hint()
	return it.AtT(), dst
}

// AtFloatHistogram implements chunkenc.Iterator.
func (it *Iterator) AtFloatHistogram(dst *histogram.FloatHistogram) (int64, *histogram.FloatHistogram) {
	if dst == nil {
		dst = new(histogram.FloatHistogram)
	}
	it.histogram(it.at).CopyTo(dst)
	dst.CounterResetHint = it.hint()
	return it.AtT(), dst
}

// Err implements chunkenc.Iterator.
func (it *Iterator) Err() error { return it.err }

func (it *Iterator) hint() histogram.CounterResetHint {
	h, c := it.histogram(it.at), it.column
	if h.CounterResetHint == histogram.GaugeType || it.at == 0 || c.Kinds[it.at-1] != c.Kinds[it.at] || IsAbsent(c.Values[it.at-1]) {
		return h.CounterResetHint
	}
	before := it.histogram(it.at - 1)
	if before == nil || before.CounterResetHint == histogram.GaugeType || !sameLayout(h, before) || h.DetectReset(before) {
		return histogram.UnknownCounterReset
	}
	return histogram.NotCounterReset
}

func sameLayout(a, b *histogram.FloatHistogram) bool {
	return a.Schema == b.Schema && a.ZeroThreshold == b.ZeroThreshold && slices.Equal(a.CustomValues, b.CustomValues)
}

// histogram returns sample i decoded, or nil after setting it.err.
func (it *Iterator) histogram(i int) *histogram.FloatHistogram {
	slot := &it.decoded[i&1]
	if slot.at != i {
		if _, err := decodeHistogram(it.column.At(i), &slot.FloatHistogram); err != nil {
			it.err, slot.at = err, -1
			return nil
		}
		slot.at = i
	}
	return &slot.FloatHistogram
}

// A Sizer tells how large the histograms of one series after another are once decoded.
type Sizer struct{ blobBytes, bytes int }

// Largest returns the size of the largest histogram so far, or 0 if c has none.
func (z *Sizer) Largest(c *sample.Column) int {
	if len(c.Blobs) == 0 {
		return 0
	}
	longest := 0
	for i, blob := range c.Blobs {
		if len(blob) > len(c.Blobs[longest]) {
			longest = i
		}
	}
	if n := len(c.Blobs[longest]); n > z.blobBytes {
		if h, err := decodeHistogram(c.At(longest), nil); err == nil { // evaluation reports damage
			z.blobBytes, z.bytes = n, max(z.bytes, h.Size())
		}
	}
	return z.bytes
}

// Evaluating returns the memory for two decoded copies of c's histograms, and for so many results.
func (z *Sizer) Evaluating(c *sample.Column, results int) int {
	histograms := results
	for _, blob := range c.Blobs {
		if len(blob) > 0 {
			histograms += 2
		}
	}
	return histograms * z.Largest(c)
}

// decodeHistogram decodes s into dst, if given, with the hint "gauge" or "unknown".
func decodeHistogram(s sample.Sample, dst *histogram.FloatHistogram) (*histogram.FloatHistogram, error) {
	if dst == nil {
		dst = new(histogram.FloatHistogram)
	}
	dst.CustomValues = nil // shared between copies, so never overwritten
	if err := s.FloatHistogram(dst); err != nil {
		return nil, failure.Internal.Wrap(err)
	}
	if dst.CounterResetHint != histogram.GaugeType {
		dst.CounterResetHint = histogram.UnknownCounterReset
	}
	return dst, nil
}
