package remoteread

import (
	"slices"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/prompb"
	"github.com/prometheus/prometheus/tsdb/chunkenc"

	"github.com/halitedb/halite/tsdb/sample"
)

// histogramsPerChunk is small, since each new bucket makes Prometheus' appender write its chunk again.
const histogramsPerChunk = 120

// A histogramEncoder hands columns that hold one kind of histogram to Prometheus' encoders.
type histogramEncoder struct {
	ints   histogram.Histogram
	floats histogram.FloatHistogram
}

// decode fills h.ints or h.floats. A stored reset hint speaks of the sender's
// previous sample, which may not be ours, so only that of a gauge is passed on.
func (h *histogramEncoder) decode(s sample.Sample) (err error) {
	hint := &h.ints.CounterResetHint
	if s.Kind == sample.Histogram {
		err = s.Histogram(&h.ints)
	} else {
		hint, err = &h.floats.CounterResetHint, s.FloatHistogram(&h.floats)
	}
	if *hint != histogram.GaugeType {
		*hint = histogram.UnknownCounterReset
	}
	return err
}

// appendMessages appends the Histogram fields of a TimeSeries.
func (h *histogramEncoder) appendMessages(dst []byte, c *sample.Column) ([]byte, error) {
	for i, t := range c.Times {
		if err := h.decode(c.At(i)); err != nil {
			return dst, err
		}
		var message prompb.Histogram
		if c.Kinds[i] == sample.Histogram {
			message = prompb.FromIntHistogram(t, &h.ints)
		} else {
			message = prompb.FromFloatHistogram(t, &h.floats)
		}
		size := message.Size()
		dst = slices.Grow(appendFieldHeader(dst, 4, size), size)
		dst = dst[:len(dst)+size]
		if _, err := message.MarshalToSizedBuffer(dst); err != nil {
			return dst, err
		}
	}
	return dst, nil
}

func (h *histogramEncoder) encodeChunks(c *sample.Column, add addChunk) error {
	for from := 0; from < c.Len(); from += histogramsPerChunk {
		part := c.Slice(from, min(c.Len(), from+histogramsPerChunk))
		if err := h.encodeFew(&part, add); err != nil {
			return err
		}
	}
	return nil
}

// encodeFew makes one chunk, and another at each counter reset or change of schema.
func (h *histogramEncoder) encodeFew(c *sample.Column, add addChunk) error {
	isFloat := c.Kinds[0] == sample.FloatHistogram
	var chunk chunkenc.Chunk = chunkenc.NewHistogramChunk()
	if isFloat {
		chunk = chunkenc.NewFloatHistogramChunk()
	}
	appender, err := chunk.Appender()
	if err != nil {
		return err
	}
	first := 0
	end := func(last int) {
		add(sample.Range{Min: c.Times[first], Max: c.Times[last]}, prompb.Chunk_Encoding(chunk.Encoding()), chunk.Bytes())
		first = last + 1
	}
	for i, t := range c.Times {
		if err := h.decode(c.At(i)); err != nil {
			return err
		}
		var next chunkenc.Chunk
		var isRewrite bool
		if isFloat {
			next, isRewrite, appender, err = appender.AppendFloatHistogram(nil, 0, t, &h.floats, false)
		} else {
			next, isRewrite, appender, err = appender.AppendHistogram(nil, 0, t, &h.ints, false)
		}
		if err != nil {
			return err
		}
		if next != nil {
			if !isRewrite {
				end(i - 1)
			}
			chunk = next
		}
	}
	end(c.Len() - 1)
	return nil
}
