package regions

import (
	"context"
	"errors"
	"time"

	"github.com/halitedb/halite/tsdb"
)

const (
	// mostWALBytes is what replays in a few seconds.
	mostWALBytes = 512 << 20
	// mostMemStoreBytes keeps one flush short, however large the budget.
	mostMemStoreBytes = 512 << 20
	// clockStoreInterval is how far the stored clock may lag: well under mostClockLag.
	clockStoreInterval = 10 * time.Minute
)

func (s *Store) startBackgroundWork() {
	s.work.Go(func() { s.repeat("flush", time.Second, s.pressure.wakeFlusher, s.flushDue) })
	s.work.Go(func() { s.repeat("compaction", 10*time.Second, s.pressure.wakeCompactor, s.compactDue) })
}

// repeat does work at an interval, and sooner when woken, until Close.
func (s *Store) repeat(name string, interval time.Duration, woken <-chan struct{}, work func(context.Context) error) {
	timer := time.NewTimer(interval)
	defer timer.Stop()
	for wakeUp := woken; ; {
		select {
		case <-s.closing.Done():
			return
		case <-timer.C:
		case <-wakeUp:
		}
		err := work(s.closing)
		timer.Reset(interval)
		if wakeUp = woken; err != nil && s.closing.Err() == nil {
			s.opts.Logger.Error(name+" failed, and will be tried again", "err", err)
			s.metrics.failures.WithLabelValues(name).Inc()
			const backOff = 3
			timer.Reset(backOff * interval)
			wakeUp = nil
		}
	}
}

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
	now := s.opts.Now()
	err := s.eachRegion(func(t *Table, r *tsdb.Region) error {
		stats := r.Stats()
		if stats.Unflushed == 0 || stats.Damage != "" {
			return nil
		}
		if now.Sub(stats.UnflushedSince) >= s.opts.FlushAge || stats.MemStoreBytes > mostMemStoreBytes || s.log.SizeAfter(stats.Unflushed-1) > walLimit {
			return s.flush(ctx, t, r)
		}
		return nil
	})
	for err == nil && s.needsFlush() {
		t, r := s.largestMemStore()
		if r == nil {
			break
		}
		if err = s.flush(ctx, t, r); errors.Is(err, tsdb.ErrRetired) {
			err = nil
		}
	}
	s.trimSeriesCaches()
	return errors.Join(resumeErr, err, s.truncateLog(), s.storeClock())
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

func (s *Store) flush(ctx context.Context, t *Table, r *tsdb.Region) error {
	defer wake(s.pressure.wakeCompactor)
	defer s.pressure.noteProgress()
	return r.Flush(ctx, t.policy())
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
	const slack = 1 << 12
	for _, t := range s.Tables() {
		active := 0
		for _, r := range t.regionList() {
			active += r.Stats().ActiveSeries
		}
		// A series may be sent in more than one form, such as both remote write versions.
		if t.cache.len() > 3*active+slack {
			t.cache.reset()
		}
	}
}

func (s *Store) storeClock() error {
	s.catalogMu.Lock()
	stored := s.catalog.Clock
	s.catalogMu.Unlock()
	if s.clock.read().trusted-stored < clockStoreInterval.Milliseconds() {
		return nil
	}
	return s.updateCatalog(func(*Catalog) {})
}
