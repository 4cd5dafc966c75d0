package engine

import (
	"bytes"
	"context"
	"math"
	"slices"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/tsdb/chunkenc"

	"github.com/halitedb/halite/query/frame"
	"github.com/halitedb/halite/query/kernel"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/sample"
)

// A storedSeries is a copy of a series' samples.
type storedSeries struct {
	labels labels.Labels
	column sample.Column
	first  int // 1 if the column starts with a sample from before the range
}

func (s *storedSeries) Labels() labels.Labels { return s.labels }

func (s *storedSeries) Iterator(reuse chunkenc.Iterator) chunkenc.Iterator {
	it, ok := reuse.(*kernel.Iterator)
	if !ok {
		it = new(kernel.Iterator)
	}
	it.Reset(&s.column, s.first)
	return it
}

// A loader copies the series of one selector, since the upstream engine holds
// all of them before it reads any.
type loader struct {
	table    *regions.Table
	hints    *storage.SelectHints
	matchers []*labels.Matcher
	arena    *kernel.Arena
	series   []storage.Series

	histograms kernel.Sizer
}

func (l *loader) loadSamples(ctx context.Context, within sample.Range) error {
	openers := map[string]*storedSeries{} // the series that start with a histogram, by labels
	var before sample.Column
	req := tsdb.Request{Matchers: l.matchers, Range: within}
	err := EachSeries(ctx, l.table, req, l.passes(), func(ls labels.Labels, s *tsdb.Series) (err error) {
		if err := l.arena.Charge(2*frame.Bytes(ls) + l.evaluationBytes(s)); err != nil {
			return err
		}
		stored := &storedSeries{labels: ls}
		if stored.column, err = l.copyColumn(s, &before); err != nil {
			return err
		}
		if l.series, before = append(l.series, stored), stored.column; s.At(0).Kind.IsHistogram() {
			openers[string(ls.Bytes(nil))] = stored
		}
		return nil
	})
	if err != nil || len(openers) == 0 {
		return err
	}
	return l.loadPredecessors(ctx, within.Min, openers)
}

// passes estimates how often the upstream engine, which reads each window whole, reads each sample.
func (l *loader) passes() int64 {
	if l.hints.Step <= 0 {
		return 1
	}
	return 1 + min(l.hints.Range, l.hints.End-l.hints.Start-l.hints.Range+1)/l.hints.Step
}

// evaluationBytes estimates the points that the upstream engine, which counts no
// bytes itself, will make of a series.
func (l *loader) evaluationBytes(s *tsdb.Series) int {
	point := pointBytes + l.histograms.Largest(&s.Column)
	switch {
	case l.hints.Step <= 0 && l.hints.Range > 0 && l.hints.Func == "": // the samples themselves are the result
		return point * s.Len()
	case l.hints.Step <= 0:
		return point
	}
	const usualLookback = 5 * time.Minute
	reach := max(l.hints.Range, usualLookback.Milliseconds())
	span := min(s.Times[s.Len()-1]+reach, l.hints.End) - s.Times[0]
	steps := func(span int64) int { return int(min(span/l.hints.Step+1, math.MaxInt32)) }
	return max(point*steps(span), roomBytes(steps(l.hints.End-l.hints.Start-reach)))
}

// copyColumn copies s, but shares what it has in common with the column before it.
func (l *loader) copyColumn(s *tsdb.Series, before *sample.Column) (c sample.Column, err error) {
	size := 8*len(s.Starts) + len(s.Kinds)
	for _, blob := range s.Blobs {
		size += 24 + len(blob)
	}
	if !s.SameTimes {
		size += 8 * len(s.Times)
	}
	if err := l.arena.Charge(size); err != nil {
		return c, err
	}
	if c.Times = before.Times; !s.SameTimes {
		c.Times = slices.Clone(s.Times)
	}
	if c.Starts = slices.Clone(s.Starts); len(s.Blobs) > 0 {
		c.Kinds, c.Blobs = slices.Clone(s.Kinds), make([][]byte, len(s.Blobs))
		for i, blob := range s.Blobs {
			c.Blobs[i] = bytes.Clone(blob)
		}
	}
	c.Values, err = l.arena.Floats(s.Len())
	copy(c.Values, s.Values)
	return c, err
}

// loadPredecessors prepends the sample before a time to each of the series. A
// histogram's reset hint compares it with that one, wherever the range starts.
func (l *loader) loadPredecessors(ctx context.Context, from int64, series map[string]*storedSeries) error {
	const reach = int64(time.Hour / time.Millisecond)
	if from < math.MinInt64+reach {
		return nil
	}
	req := tsdb.Request{Matchers: l.matchers, Range: sample.Range{Min: from - reach, Max: from - 1}, Latest: true}
	return EachSeries(ctx, l.table, req, 1, func(ls labels.Labels, s *tsdb.Series) error {
		stored, predecessor := series[string(ls.Bytes(nil))], s.At(0)
		if stored == nil || !predecessor.Kind.IsHistogram() {
			return nil
		}
		var c sample.Column
		predecessor.Blob = bytes.Clone(predecessor.Blob)
		c.Append(predecessor)
		c.AppendColumn(&stored.column)
		stored.column, stored.first = c, 1
		return l.arena.Charge(len(predecessor.Blob) + 16*c.Len())
	})
}
