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
	s.sizeFloor.Store(s.nextSizeFloor(stored, records))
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
	next := s.nextSizeFloor(stored, m.Records)
	if next == s.sizeFloor.Load() {
		return nil
	}
	return s.updateCatalog(func(c *Catalog) error {
		c.setSizeFloor(next, s.opts.RetentionSize)
		return nil
	})
}

// nextSizeFloor gives up the oldest days of all tables until the rest fit the size
// limit. All regions lose the same days, so no query sees only some of its series.
// Today is never given up.
func (s *Store) nextSizeFloor(stored int64, records []*tsdb.Record) int64 {
	limit := s.opts.RetentionSize - s.opts.RetentionSize/walShare
	floor := s.sizeFloor.Load()
	if stored <= limit && (floor == noFloor || stored > limit/2) {
		return floor
	}
	// Only what would stay counts: not what has expired anyway, nor the copies that
	// a split, a compaction or a reader holds for a while.
	policies := map[uint64]*tsdb.Policy{}
	for _, t := range s.Tables() {
		policies[t.id] = t.policy()
	}
	var total tsdb.Footprint
	for _, c := range records {
		if policy := policies[c.Table]; policy != nil {
			c.AddFootprint(&total, policy)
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
	case stored <= limit/2 && !total.HasRemnants:
		next = noFloor // there is room again, and nothing that would come back in part
	}
	return next
}
