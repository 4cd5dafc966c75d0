package tsdb

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/memstore"
	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/sample"
)

// stretchSamples is about how much of a long series is decoded at a time.
const stretchSamples = 2 * run.ColumnSamples

// A Stretch is a span of a series' time. It lasts until the next one starts.
type Stretch struct {
	Start   int64
	Samples int // an estimate
}

// cut fills in sc.series.Stretches if a series is too long to read whole. It goes
// by where columns and segments start, and decodes no values.
func (sc *scanner) cut(slot int) error {
	s := &sc.series
	if s.Stretches = nil; sc.longest == 0 || !sc.visitsStretches && !sc.looksLong(slot) {
		return nil
	}
	parts, err := sc.listParts(sc.stretches[:0], slot)
	sc.stretches = parts
	total := 0
	for _, part := range parts {
		total += part.Samples
	}
	if err != nil || total <= sc.longest {
		return err
	}
	slices.SortFunc(parts, func(a, b Stretch) int { return cmp.Compare(a.Start, b.Start) })
	parts[0].Start = sc.within.Min
	parts = joinStretches(parts, func(last, next Stretch) bool { return last.Samples < stretchSamples || next.Start <= last.Start })
	s.Stretches = joinStretches(parts, func(_, next Stretch) bool { return sc.samplesAcross(slot, next.Start) > stretchSamples })
	return nil
}

// looksLong spares a query a look at each column: it takes one day for typical of all.
func (sc *scanner) looksLong(slot int) bool {
	chain, room := sc.chains[slot], sc.longest
	for i := range sc.snapshots {
		room -= sc.snapshots[i].Len(slot)
	}
	if int(chain.columns)*run.ColumnSamples <= room {
		return false
	}
	second := sc.pieces[sc.pieces[chain.first].next] // the first may be of part of a day
	if second.page == nil || chain.columns > chain.pieces {
		return true
	}
	times, err := second.page.Times(int(second.column))
	return err != nil || 2*len(times)*int(chain.columns) > room
}

// joinStretches joins neighbours, in place.
func joinStretches(list []Stretch, join func(last, next Stretch) bool) []Stretch {
	joined := list[:1]
	for _, next := range list[1:] {
		if last := &joined[len(joined)-1]; join(*last, next) {
			last.Samples += next.Samples
		} else {
			joined = append(joined, next)
		}
	}
	return joined
}

// samplesAcross returns how much of the MemStores both sides of a cut would
// decode. If a series came shuffled, that is all of it.
func (sc *scanner) samplesAcross(slot int, cut int64) (samples int) {
	for i := range sc.snapshots {
		for range sc.snapshots[i].Segments(slot, sample.Range{Min: cut, Max: cut}) {
			samples += memstore.SegmentSamples
		}
	}
	return samples
}

// listParts appends the columns and segments of a series that lie in the range.
func (sc *scanner) listParts(parts []Stretch, slot int) ([]Stretch, error) {
	for n := sc.chains[slot].first; n != 0; n = sc.pieces[n].next {
		page := sc.pieces[n].page
		first, end, err := sc.columnsOf(slot, n)
		if err != nil {
			return parts, err
		}
		for column := first; column < end; column++ {
			part, err := stretchOf(page, column)
			if err != nil {
				return parts, err
			}
			if part.Start <= sc.within.Max {
				parts = append(parts, part)
			}
		}
	}
	for i := range sc.snapshots {
		for times := range sc.snapshots[i].Segments(slot, sc.within) {
			parts = append(parts, Stretch{times.Min, memstore.SegmentSamples})
		}
	}
	return parts, nil
}

func stretchOf(page *run.Page, column int) (Stretch, error) {
	if page.Continues(column + 1) { // so it is most likely full
		start, err := page.Start(column)
		return Stretch{start, run.ColumnSamples}, err
	}
	times, err := page.Times(column)
	if err != nil {
		return Stretch{}, err
	}
	return Stretch{times[0], len(times)}, nil
}

// rangesOf divides a range at the starts of its stretches.
func rangesOf(stretches []Stretch, all sample.Range) iter.Seq[sample.Range] {
	return func(yield func(sample.Range) bool) {
		for i, stretch := range stretches {
			within := sample.Range{Min: stretch.Start, Max: all.Max}
			if i+1 < len(stretches) {
				within.Max = stretches[i+1].Start - 1
			}
			if !yield(within) {
				return
			}
		}
	}
}

// visitStretches visits a series that has been cut once for each stretch.
func (sc *scanner) visitStretches(ctx context.Context, id uint32, slot int, visit func(*Series) error) error {
	all := sc.within
	defer func() { sc.within = all }()
	for sc.within = range rangesOf(sc.series.Stretches, all) {
		if err := sc.visitSeries(ctx, id, slot, visit); err != nil {
			return err
		}
	}
	return nil
}

// A LongReader reads a series that a Scan has only cut into Stretches, one range
// after another in the same memory. It is for one goroutine.
type LongReader struct {
	selection *Selection
	series    *Series
	scanner   *scanner
}

// OpenLong returns a reader for use during the visit of a series, which must be closed.
func (s *Selection) OpenLong(series *Series) *LongReader {
	sc := openScanner(&s.sources)
	sc.runReader.ReadsOnce = true
	return &LongReader{s, series, sc}
}

// Read visits the samples in a range, if there are any. It sees the writes made until the call.
func (r *LongReader) Read(ctx context.Context, within sample.Range, visit func(*Series) error) error {
	sc, s := r.scanner, r.series
	sc.sources = *r.selection.sources.clipped(within)
	sc.longest = 0
	sc.expect(s.SamplesIn(within))
	return r.selection.region.annotate(sc.scan(ctx, part{s.Metric, rowkey.MetricOf(s.Metric), []uint32{s.ID}}, nil, visit))
}

// Close adds the work done to the Selection's.
func (r *LongReader) Close() {
	r.scanner.stats.Series = 0 // the Scan has counted it
	r.selection.closeScanner(r.scanner)
}

// SamplesIn estimates, generously, how many samples a series with Stretches has in a range.
func (s *Series) SamplesIn(within sample.Range) (samples int) {
	for i, stretch := range s.Stretches {
		if stretch.Start <= within.Max && (i+1 == len(s.Stretches) || s.Stretches[i+1].Start > within.Min) {
			samples += stretch.Samples
		}
	}
	return samples
}
