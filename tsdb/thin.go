package tsdb

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/histogram"

	"github.com/halitedb/halite/tsdb/index"
	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/sample"
)

// A thinner downsamples by keeping some real samples of each interval:
//
//   - the last, and the first of each day, or of each stretch of a long series;
//   - of a counter, the two around each reset. All buckets of a histogram keep
//     those around a reset of any of them, so they stay comparable;
//   - of any other series, the lowest and the highest;
//   - stale markers, changes of kind or start time, and the samples next to them.
type thinner struct {
	index *index.Index
	// histograms groups the buckets of the current metric, and resets holds, for
	// each group that has any, the ascending times around its resets.
	histograms *index.Projection
	resets     map[string][]int64
	// noted is the last sample that noteResets saw, of the series notedID.
	noted   sample.Sample
	notedID uint32

	keep    []bool
	key     []byte
	kept    sample.Column
	decoded [2]histogram.FloatHistogram
}

// prepare readies t for the series of a row.
func (t *thinner) prepare(ctx context.Context, sc *scanner, row part) error {
	t.index, t.resets, t.notedID = sc.index, map[string][]int64{}, UnknownID
	t.histograms = sc.index.Project([]string{model.BucketLabel}, true)
	buckets := slices.DeleteFunc(slices.Clone(row.ids), func(id uint32) bool {
		return !sc.index.Labels(id).Has(model.BucketLabel)
	})
	for ids := range slices.Chunk(buckets, run.PageSeries) {
		if err := sc.scan(ctx, part{hash: row.hash, ids: ids}, nil, t.noteResets); err != nil {
			return err
		}
	}
	return nil
}

func (t *thinner) noteResets(s *Series) error {
	before, fellBefore := t.noted, s.ID == t.notedID && s.Values[0] < t.noted.Value
	t.noted, t.notedID = s.At(s.Len()-1), s.ID
	if s.Rising && !fellBefore {
		return nil
	}
	t.key = t.histograms.AppendKey(t.key[:0], s.ID)
	times := t.resets[string(t.key)]
	if fellBefore {
		times = append(times, before.Time, s.Times[0])
	}
	for i := 1; i < s.Len(); i++ {
		if s.Values[i] < s.Values[i-1] {
			times = append(times, s.Times[i-1], s.Times[i])
		}
	}
	slices.Sort(times)
	t.resets[string(t.key)] = slices.Compact(times)
	return nil
}

// isCounter goes by convention. A gauge that is taken for a counter loses
// nothing that matters: each of its peaks and troughs lies next to a fall.
func (t *thinner) isCounter(id uint32) bool {
	labels := t.index.Labels(id)
	name := labels.Get(model.MetricNameLabel)
	return labels.Get(model.MetricTypeLabel) == string(model.MetricTypeCounter) || labels.Has(model.BucketLabel) ||
		strings.HasSuffix(name, "_total") || strings.HasSuffix(name, "_count") || strings.HasSuffix(name, "_sum")
}

// thin returns the samples to keep of one day of a series, valid until the next call.
func (t *thinner) thin(id uint32, c *sample.Column, interval int64) sample.Column {
	t.keep = append(t.keep[:0], make([]bool, c.Len())...)
	t.keep[0] = true // the sample before it is in another row, so a reset would not show
	counter := t.isCounter(id)
	for from := 0; from < c.Len(); {
		left := interval - (c.Times[from]%interval+interval)%interval
		to := from + 1
		for to < c.Len() && c.Times[to]-c.Times[from] < left {
			to++
		}
		t.keep[to-1] = true
		if !counter {
			t.keepExtremes(c, from, to)
		}
		from = to
	}
	for i := 1; i < c.Len(); i++ {
		if t.isBreak(c.At(i-1), c.At(i), counter) {
			t.keep[i-1], t.keep[i] = true, true
		}
	}
	t.key = t.histograms.AppendKey(t.key[:0], id)
	for _, time := range t.resets[string(t.key)] {
		if i, ok := slices.BinarySearch(c.Times, time); ok {
			t.keep[i] = true
		}
	}
	t.kept.Reset()
	for i, keep := range t.keep {
		if keep {
			t.kept.Append(c.At(i))
		}
	}
	return t.kept
}

// keepExtremes marks the lowest and highest number of an interval. It prefers
// later samples, so that one that is kept anyway serves on a tie.
func (t *thinner) keepExtremes(c *sample.Column, from, to int) {
	lowest, highest := -1, -1
	for i := to - 1; i >= from; i-- {
		v := c.Values[i]
		if math.IsNaN(v) || len(c.Kinds) > 0 && c.Kinds[i].HasBlob() {
			continue
		}
		if lowest < 0 || v < c.Values[lowest] {
			lowest = i
		}
		if highest < 0 || v > c.Values[highest] {
			highest = i
		}
	}
	if lowest >= 0 {
		t.keep[lowest], t.keep[highest] = true, true
	}
}

// isBreak reports whether two neighbours mean something that others cannot stand for.
func (t *thinner) isBreak(a, b sample.Sample, counter bool) bool {
	switch {
	case a.IsStale() || b.IsStale() || a.Kind != b.Kind || a.Start != b.Start:
		return true
	case !a.Kind.IsHistogram():
		return counter && (b.Value < a.Value || math.IsNaN(a.Value) != math.IsNaN(b.Value))
	}
	before, after := &t.decoded[0], &t.decoded[1]
	if a.FloatHistogram(before) != nil || b.FloatHistogram(after) != nil {
		return true
	}
	return after.CounterResetHint != histogram.GaugeType && after.DetectReset(before)
}
