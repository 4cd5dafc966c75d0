package regions

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
)

const (
	noFloor = math.MinInt64
	// walShare is the part of the size limit that is left to the WAL.
	walShare = 10
)

// sizeFloors give, by table id, the time before which all was removed to stay under
// the size limit. They are replaced, never modified.
type sizeFloors map[uint64]int64

func (f sizeFloors) of(table uint64) int64 {
	if floor, ok := f[table]; ok {
		return floor
	}
	return noFloor
}

// moveSizeFloor applies the size limit to a store that holds all regions.
func (s *Store) moveSizeFloor() error {
	if s.opts.Member || s.opts.RetentionSize == 0 {
		return nil
	}
	var records []*tsdb.Record
	for _, t := range s.Tables() {
		for _, r := range t.regionList() {
			records = append(records, r.Record())
		}
	}
	if s.FenceCause() != nil {
		return nil // some may have left
	}
	_, stored := s.env.Runs.Usage()
	s.sizeFloors.Store(new(s.nextSizeFloors(stored, records)))
	return s.saveProgress()
}

// moveSharedSizeFloor applies it to a cluster, whose members follow the catalog.
func (s *Store) moveSharedSizeFloor(m *Manifest) error {
	if s.opts.RetentionSize == 0 {
		return nil
	}
	if err := s.RefreshCatalog(s.closing); err != nil {
		return err
	}
	var stored int64
	for _, f := range m.Files() {
		stored += f.Size
	}
	next := s.nextSizeFloors(stored, m.Records)
	if maps.Equal(next, *s.sizeFloors.Load()) {
		return nil
	}
	return s.updateCatalog(func(c *Catalog) error {
		c.setSizeFloors(next, s.opts.RetentionSize)
		return nil
	})
}

// nextSizeFloors gives up the oldest days of the tables that have more than their share of
// the size limit. All regions of a table lose the same days, so no query sees only some of
// its series. Today is never given up, and no other table pays for it.
func (s *Store) nextSizeFloors(stored int64, records []*tsdb.Record) sizeFloors {
	limit := s.opts.RetentionSize - s.opts.RetentionSize/walShare
	floors := *s.sizeFloors.Load()
	if stored <= limit && (len(floors) == 0 || stored > limit/2) {
		return floors
	}
	tables := s.Tables()
	footprints := footprintsOf(tables, records)
	share, today := equalShare(limit, footprints), rowkey.DayOf(s.clock.read().earliest)
	next := sizeFloors{}
	for i, t := range tables {
		floor, kept := floors.of(t.id), footprints[i].Bytes
		for _, day := range slices.Sorted(maps.Keys(footprints[i].Days)) {
			if kept > share && day < today {
				floor, kept = (day + 1).Start(), kept-footprints[i].Days[day]
			}
		}
		switch {
		case floor != floors.of(t.id):
			s.opts.Logger.Info("removing the oldest days to stay within the size limit",
				"table", t.name, "before", formatTime(floor), "share", share, "limit", s.opts.RetentionSize)
		case floor == noFloor, stored <= limit/2 && !footprints[i].HasRemnants:
			continue // there is room again, and nothing that would come back in part
		}
		next[t.id] = floor
	}
	return next
}

// footprintsOf counts only what would stay of each table: not what has expired anyway,
// nor the copies that a split, a compaction or a reader holds for a while.
func footprintsOf(tables []*Table, records []*tsdb.Record) []tsdb.Footprint {
	byTable := map[uint64][]*tsdb.Record{}
	for _, c := range records {
		byTable[c.Table] = append(byTable[c.Table], c)
	}
	footprints := make([]tsdb.Footprint, len(tables))
	for i, t := range tables {
		policy := t.policy()
		for _, c := range byTable[t.id] {
			c.AddFootprint(&footprints[i], policy)
		}
	}
	return footprints
}

// equalShare returns the most that each table may keep for all to fit. What the small ones leave goes to the others.
func equalShare(limit int64, footprints []tsdb.Footprint) int64 {
	bySize := slices.SortedFunc(slices.Values(footprints), func(a, b tsdb.Footprint) int { return cmp.Compare(a.Bytes, b.Bytes) })
	for i, f := range bySize {
		if share := limit / int64(len(bySize)-i); f.Bytes > share {
			return share
		}
		limit -= f.Bytes
	}
	return math.MaxInt64
}
