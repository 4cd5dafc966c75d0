package regions

import (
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

// moveSizeFloor gives up the oldest days of all tables until the rest fit the size
// limit. All regions lose the same days, so no query sees only some of its series.
// Today is never given up.
func (s *Store) moveSizeFloor() error {
	limit := s.opts.RetentionSize - s.opts.RetentionSize/walShare
	floor := s.sizeFloor.Load()
	_, onDisk := s.env.Runs.Usage()
	if limit == 0 || onDisk <= limit && (floor == noFloor || onDisk > limit/2) {
		return nil
	}
	// Only what would stay counts: not what has expired anyway, nor the copies that
	// a split, a compaction or a reader holds for a while.
	var total tsdb.Footprint
	for _, t := range s.Tables() {
		policy := t.policy()
		for _, r := range t.regionList() {
			r.AddFootprint(&total, policy)
		}
	}
	today := rowkey.DayOf(s.clock.read().earliest)
	next, kept := floor, total.Bytes
	for _, day := range slices.Sorted(maps.Keys(total.Days)) {
		if kept > limit && day < today {
			next, kept = (day + 1).Start(), kept-total.Days[day]
		}
	}
	switch {
	case next != floor:
		s.opts.Logger.Info("removing the oldest days to stay within the size limit", "before", formatTime(next), "limit", s.opts.RetentionSize)
	case onDisk <= limit/2 && !total.HasRemnants:
		next = noFloor // there is room again, and nothing that would come back in part
	}
	s.sizeFloor.Store(next)
	return s.refreshCatalog()
}
