package tsdb

import (
	"context"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/memstore"
	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/sample"
)

// AddDays adds to days each day of a range in which some of the selected series
// have samples. It may add others too.
func (s *Selection) AddDays(days map[rowkey.Day]struct{}, ids *roaring.Bitmap, within sample.Range) {
	src := s.sources.clipped(within)
	for _, info := range src.runs {
		part := info.Range.Intersect(src.within)
		for day := rowkey.DayOf(part.Min); day <= rowkey.DayOf(part.Max); day++ {
			days[day] = struct{}{}
		}
	}
	for _, mem := range src.mems {
		addMemStoreDays(days, mem, ids, src.within)
	}
}

// addMemStoreDays reads the series if the MemStore has many days. Those may be
// another metric's history, and looking in each would decode the series every time.
func addMemStoreDays(days map[rowkey.Day]struct{}, mem *memstore.MemStore, ids *roaring.Bitmap, within sample.Range) {
	unseen := mem.Days()
	maps.DeleteFunc(unseen, func(day rowkey.Day, _ int64) bool {
		_, known := days[day]
		return known || day.End() < within.Min || day.Start() > within.Max
	})
	const fewDays = 3
	if len(unseen) <= fewDays {
		for day := range unseen {
			days[day] = struct{}{}
		}
		return
	}
	var snapshot memstore.Snapshot
	var column sample.Column
	for chunk := range slices.Chunk(ids.ToArray(), run.PageSeries) {
		snapshot.Take(mem, chunk)
		for slot := range chunk {
			if len(unseen) == 0 {
				return
			}
			snapshot.Read(&column, slot, within)
			for i, t := range column.Times {
				if day := rowkey.DayOf(t); (i == 0 || day != rowkey.DayOf(column.Times[i-1])) && unseen[day] > 0 {
					days[day] = struct{}{}
					delete(unseen, day)
				}
			}
		}
	}
}

// Narrow removes from ids most series that have no sample in a range.
func (s *Selection) Narrow(ids *roaring.Bitmap, within sample.Range) error {
	return s.region.annotate(s.sources.clipped(within).narrow(ids))
}

// Read is Scan for a part that the caller chooses: selected series of one row
// key's metric, ascending by id, within a range. It leaves Series.Metric empty.
func (s *Selection) Read(ctx context.Context, metric rowkey.Metric, ids []uint32, within sample.Range, visit func(*Series) error) error {
	s.region.seriesRead.Add(int64(len(ids)))
	sc := openScanner(s.sources.clipped(within))
	defer s.closeScanner(sc)
	for chunk := range slices.Chunk(ids, run.PageSeries) {
		if err := sc.scan(ctx, part{hash: metric, ids: chunk}, nil, visit); err != nil {
			return s.region.annotate(err)
		}
	}
	return nil
}

// clipped returns the sources of a part of the range. They last as long as s, and need no release.
func (s *sources) clipped(within sample.Range) *sources {
	c := *s
	c.within, c.runs, c.mems = s.within.Intersect(within), nil, nil
	for _, info := range s.runs {
		if info.Range.Overlaps(c.within) {
			c.runs = append(c.runs, info)
		}
	}
	for _, mem := range s.mems {
		if mem.Stats().Range.Overlaps(c.within) {
			c.mems = append(c.mems, mem)
		}
	}
	return &c
}
