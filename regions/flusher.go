package regions

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/wal"
)

const (
	// mostWALBytes is what replays in a few seconds.
	mostWALBytes = 512 << 20
	// Another server replays a WAL in a bucket while writers wait, so that is kept to
	// about a second's worth, unless a flush would then have few samples of each series.
	mostBucketWALBytes     = 64 << 20
	leastWALBytesPerSeries = 512
	// mostMemStoreBytes keeps one flush short, however large the budget.
	mostMemStoreBytes = 512 << 20
)

// flushDue flushes the regions whose MemStore is too old or too large, or pins
// too much of the WAL, and then the largest until memory is within the budget.
func (s *Store) flushDue(ctx context.Context) error {
	if s.checkSpace(); s.FenceCause() != nil {
		return nil
	}
	var resumeErr error
	if s.log.Stats().Failing != nil {
		resumeErr = s.log.Sync(s.log.Last())
	}
	walLimit := s.walLimit()
	now, backfillsBefore := s.opts.Now(), s.backfills
	s.backfills = backfills{}
	err := s.eachRegion(func(t *Table, r *tsdb.Region) error {
		stats := r.Stats()
		if stats.Unflushed == 0 || stats.Damage != "" {
			return nil
		}
		if stats.MemStoreBytes > mostMemStoreBytes || s.log.SizeAfter(stats.Unflushed-1) > walLimit {
			return s.flush(ctx, r, tsdb.Unpaced(t.policy()))
		}
		if now.Sub(stats.UnflushedSince) >= s.opts.FlushAge || s.backfills.hasEnded(backfillsBefore, r, stats, now) {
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
	return errors.Join(resumeErr, err, s.truncateLog(), s.saveProgress())
}

// walLimit returns how much of the WAL a region may pin.
func (s *Store) walLimit() int64 {
	limit := int64(mostWALBytes)
	if s.tenancy != nil {
		var active int64
		for _, r := range s.Held() {
			active += int64(r.ActiveSeries)
		}
		limit = min(limit, max(mostBucketWALBytes, active*leastWALBytesPerSeries))
	} else if s.lowSpace.Load() != nil {
		return 0 // runs take far less room than the WAL that they free
	}
	if s.opts.RetentionSize > 0 {
		limit = min(limit, s.opts.RetentionSize/walShare)
	}
	return limit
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
func (s *Store) truncateLog() error { return s.log.Truncate(s.flushedThrough()) }

func (s *Store) flushedThrough() wal.Position {
	if s.tenancy != nil {
		if !s.tenancy.stopping.TryLock() {
			return 0
		}
		defer s.tenancy.stopping.Unlock()
	}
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
	return through
}

// trimSeriesCaches empties a cache once most of its series have ended. The live
// ones come back at the price of one index lookup each.
//
// What the caches know of other servers' series counts as index, so all tables
// share one allowance for it. Otherwise a few could leave no room for new series.
func (s *Store) trimSeriesCaches() {
	tables, foreign := s.Tables(), map[*Table]int64{}
	for _, t := range tables {
		t.trimSeriesCache()
		foreign[t] = int64(t.cache.len()) * t.saltsElsewhere() / int64(rowkey.AllSalts().Width())
	}
	slices.SortFunc(tables, func(a, b *Table) int { return cmp.Compare(foreign[a], foreign[b]) })
	allowance := s.opts.Memory / 8 / cacheEntryBytes
	for _, t := range tables {
		if allowance -= foreign[t]; allowance < 0 {
			t.cache.reset()
		}
	}
}

func (t *Table) saltsElsewhere() int64 {
	salts := rowkey.AllSalts().Width()
	for _, r := range t.regionList() {
		salts -= r.Span().Width()
	}
	return int64(salts)
}
