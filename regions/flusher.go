package regions

import (
	"context"
	"errors"

	"github.com/halitedb/halite/tsdb"
)

const (
	// mostWALBytes is what replays in a few seconds.
	mostWALBytes = 512 << 20
	// mostMemStoreBytes keeps one flush short, however large the budget.
	mostMemStoreBytes = 512 << 20
)

// flushDue flushes the regions whose MemStore is too old or too large, or pins
// too much of the WAL, and then the largest until memory is within the budget.
func (s *Store) flushDue(ctx context.Context) error {
	s.checkSpace()
	var resumeErr error
	if s.log.Stats().Failing != nil {
		resumeErr = s.log.Sync(s.log.Last())
	}
	walLimit := int64(mostWALBytes)
	if s.opts.RetentionSize > 0 {
		walLimit = min(walLimit, s.opts.RetentionSize/walShare)
	}
	if s.lowSpace.Load() != nil {
		walLimit = 0 // runs take far less room than the WAL that they free
	}
	now := s.opts.Now()
	err := s.eachRegion(func(t *Table, r *tsdb.Region) error {
		stats := r.Stats()
		if stats.Unflushed == 0 || stats.Damage != "" {
			return nil
		}
		if stats.MemStoreBytes > mostMemStoreBytes || s.log.SizeAfter(stats.Unflushed-1) > walLimit {
			return s.flush(ctx, r, tsdb.Unpaced(t.policy()))
		}
		if now.Sub(stats.UnflushedSince) >= s.opts.FlushAge {
			return s.flush(ctx, r, t.gently())
		}
		return nil
	})
	for err == nil && s.needsFlush() {
		t, r := s.largestMemStore()
		if r == nil {
			break
		}
		if err = s.flush(ctx, r, tsdb.Unpaced(t.policy())); errors.Is(err, tsdb.ErrRetired) {
			err = nil
		}
	}
	s.trimSeriesCaches()
	return errors.Join(resumeErr, err, s.truncateLog(), s.refreshCatalog())
}

func (s *Store) largestMemStore() (table *Table, region *tsdb.Region) {
	var largest int64
	for _, t := range s.Tables() {
		for _, r := range t.regionList() {
			if bytes := r.Stats().MemStoreBytes; bytes > largest {
				table, region, largest = t, r, bytes
			}
		}
	}
	return table, region
}

func (s *Store) flush(ctx context.Context, r *tsdb.Region, terms tsdb.Terms) error {
	defer wake(s.pressure.wakeCompactor)
	defer s.pressure.noteProgress()
	return r.Flush(ctx, terms)
}

// truncateLog drops the WAL that no region needs.
func (s *Store) truncateLog() error {
	// Whatever is logged after this line is kept, so a region that takes its first
	// write, or comes from a split, while the others are asked loses nothing.
	through := s.log.Last()
	for _, t := range s.Tables() {
		for _, r := range t.regionList() {
			if first := r.Stats().Unflushed; first > 0 {
				through = min(through, first-1)
			}
		}
	}
	return s.log.Truncate(through)
}

// trimSeriesCaches empties a cache once most of its series have ended. The live
// ones come back at the price of one index lookup each.
func (s *Store) trimSeriesCaches() {
	for _, t := range s.Tables() {
		t.trimSeriesCache()
	}
}
