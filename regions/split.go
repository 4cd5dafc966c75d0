package regions

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/halitedb/halite/tsdb"
)

const (
	// loadWindow is how long a region must stay hot to be split.
	loadWindow = 5 * time.Minute
	// minSplitSeries keeps a few huge series, which no split can divide, from causing one after another.
	minSplitSeries = 256
)

// Split halves a region, while writes and queries go on.
func (t *Table) Split(ctx context.Context, regionID uint64) error {
	return t.store.do(ctx, func(ctx context.Context) error {
		t.adminMu.Lock()
		defer t.adminMu.Unlock()
		regions := t.regionList()
		n := slices.IndexFunc(regions, func(r *tsdb.Region) bool { return r.ID() == regionID })
		if n < 0 {
			return errorOf(ErrInvalid, "table %s has no region %d; `halite region list` shows them", t.name, regionID)
		}
		parent := regions[n]
		if parent.Span().Width() == 1 {
			return errorOf(ErrInvalid, "region %d holds a single salt and cannot be split", regionID)
		}
		first := t.store.takeIDs(2)
		ids := [2]uint64{first, first + 1}
		if err := parent.Split(ctx, ids, t.gently(), splitPublisher{t, n, ids}); err != nil {
			return err
		}
		t.store.removeRecords(parent)
		t.store.metrics.splits.Inc()
		t.store.opts.Logger.Info("split a region", "table", t.name, "region", regionID, "into", ids)
		return nil
	})
}

// A splitPublisher replaces the region at a position of a table by its daughters.
type splitPublisher struct {
	table    *Table
	position int
	ids      [2]uint64
}

func (p splitPublisher) Commit() error {
	return p.table.store.updateCatalog(func(c *Catalog) {
		entry := c.table(p.table.id)
		entry.Regions = slices.Replace(slices.Clone(entry.Regions), p.position, p.position+1, p.ids[:]...)
	})
}

func (p splitPublisher) Swap(handOver func() [2]*tsdb.Region) {
	t := p.table
	t.layoutMu.Lock()
	defer t.layoutMu.Unlock()
	daughters := handOver()
	t.layout = newLayout(slices.Replace(slices.Clone(t.layout.regions), p.position, p.position+1, daughters[:]...))
}

// A loadSample is how many samples a region had taken at some time.
type loadSample struct {
	at      time.Time
	samples int64
}

// splitDue splits the regions that have grown too large or too hot.
func (s *Store) splitDue(ctx context.Context) (err error) {
	now, before := s.opts.Now(), s.loads
	s.loads = map[*tsdb.Region]loadSample{}
	for _, t := range s.Tables() {
		for _, r := range t.regionList() {
			stats := r.Stats()
			load, seen := before[r]
			hot := false
			if elapsed := now.Sub(load.at); !seen || elapsed >= loadWindow {
				hot = seen && float64(stats.SamplesWritten-load.samples) >= float64(s.opts.SplitRate)*elapsed.Seconds()
				load = loadSample{now, stats.SamplesWritten}
			}
			s.loads[r] = load
			due := hot && stats.ActiveSeries >= minSplitSeries || stats.RunBytes >= s.opts.SplitSize && stats.Series >= minSplitSeries
			// Until the hand-over, the daughters' indexes are in memory beside the parent's.
			fits := stats.IndexBytes < s.memStoreAllowance()/3
			if due && fits && r.DividesEvenly() {
				err = errors.Join(err, t.Split(ctx, r.ID()))
			}
		}
	}
	return err
}
