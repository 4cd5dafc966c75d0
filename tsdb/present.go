package tsdb

import (
	"context"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/tsdb/index"
	"github.com/halitedb/halite/tsdb/memstore"
	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/sample"
)

// Present returns the series that match any of the matcher sets, or all if there
// is none, and have samples in a range. To answer from the index and the runs'
// presence, it widens the range to whole hours; but it never returns a series
// for samples that were deleted or have expired.
func (r *Region) Present(ctx context.Context, matcherSets [][]*labels.Matcher, within sample.Range, p *Policy) (SeriesSet, error) {
	hours := wholeHours(within)
	src, _, err := r.acquireSources(sample.Samples, hours, p)
	if err != nil {
		return SeriesSet{}, err
	}
	defer src.release()
	ids := selectAny(src.index, matcherSets)
	src.maskExpired(p)
	err = src.keepPresent(ctx, ids, src.within.Min > hours.Min)
	return SeriesSet{src.index, ids}, r.annotate(err)
}

func selectAny(ix *index.Index, matcherSets [][]*labels.Matcher) *roaring.Bitmap {
	if len(matcherSets) == 0 {
		return ix.All()
	}
	ids := ix.Select(matcherSets[0])
	for _, matchers := range matcherSets[1:] {
		ids.Or(ix.Select(matchers))
	}
	return ids
}

func wholeHours(r sample.Range) sample.Range {
	intoHour := func(t int64) int64 { return (t%run.HourMillis + run.HourMillis) % run.HourMillis }
	if r.IsEmpty() {
		return r
	}
	if r.Min > math.MinInt64+run.HourMillis {
		r.Min -= intoHour(r.Min)
	}
	if r.Max < math.MaxInt64-run.HourMillis {
		r.Max += run.HourMillis - 1 - intoHour(r.Max)
	}
	return r
}

// keepPresent removes from ids the series without a visible sample in the range,
// which consists of whole hours unless retention has cut its start.
func (s *sources) keepPresent(ctx context.Context, ids *roaring.Bitmap, isCut bool) error {
	// Presence settles the series that have no mask and a sample in a whole hour.
	certain := s.within
	if isCut {
		certain.Min = wholeHours(sample.Range{Min: certain.Min, Max: certain.Min}).Max + 1
	}
	unsure := ids.Clone()
	for _, mem := range s.mems {
		if certain.Covers(mem.Stats().Range) {
			mem.WithIDs(unsure.AndNot)
		} else {
			removeKnown(unsure, mem, s.within)
		}
	}
	if err := s.removeInRuns(unsure, certain); err != nil {
		return err
	}
	for _, m := range s.masks {
		unsure.Or(roaring.And(ids, m.ids))
	}
	if unsure.IsEmpty() {
		return nil
	}

	// The others need their newest sample, if they may have one at all.
	ids.AndNot(unsure)
	check := *s
	if !isCut && len(s.masks) == 0 {
		check.runs = nil
	}
	if err := check.narrow(unsure); err != nil {
		return err
	}
	sc := openScanner(&check)
	defer sc.close()
	for _, row := range rowsOf(s.index, unsure) {
		for chunk := range slices.Chunk(row.ids, run.PageSeries) {
			err := sc.scanLatest(ctx, part{hash: row.hash, ids: chunk}, func(found *Series) error {
				ids.Add(found.ID)
				return nil
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// removeKnown removes from ids the series that a MemStore knows, without decoding, to have a sample in a range.
func removeKnown(ids *roaring.Bitmap, mem *memstore.MemStore, within sample.Range) {
	var held, known []uint32
	mem.WithIDs(func(all *roaring.Bitmap) { held = roaring.And(all, ids).ToArray() })
	var snapshot memstore.Snapshot
	for chunk := range slices.Chunk(held, run.PageSeries) {
		snapshot.Take(mem, chunk)
		for slot, id := range chunk {
			if _, ok := snapshot.KnownTime(slot, within); ok {
				known = append(known, id)
			}
		}
	}
	ids.AndNot(roaring.BitmapOf(known...))
}
