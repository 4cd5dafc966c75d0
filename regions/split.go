package regions

import (
	"cmp"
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
	return t.store.asOwner(ctx, func(ctx context.Context, in *incarnation) error {
		t.adminMu.Lock()
		defer t.adminMu.Unlock()
		parent := t.region(regionID)
		if parent == nil {
			// A fence may just have taken it away, which is no fault of the request.
			return cmp.Or(t.store.FenceCause(), errorOf(ErrInvalid, "table %s has no region %d; `halite region list` shows them", t.name, regionID))
		}
		if parent.Span().Width() == 1 {
			return errorOf(ErrInvalid, "region %d holds a single salt and cannot be split", regionID)
		}
		first, err := t.store.takeIDs(2)
		if err != nil {
			return err
		}
		ids := [2]uint64{first, first + 1}
		if err := parent.Split(ctx, ids, t.gently(), splitPublisher{t, in, parent, ids}); err != nil {
			return err
		}
		t.store.removeRecords(parent)
		t.store.metrics.splits.Inc()
		t.store.opts.Logger.Info("split a region", "table", t.name, "region", regionID, "into", ids)
		return nil
	})
}

// A splitPublisher replaces a region of a table by its daughters.
type splitPublisher struct {
	table  *Table
	owner  *incarnation // nil without a bucket
	parent *tsdb.Region
	ids    [2]uint64
}

func (p splitPublisher) Commit() error {
	err := p.table.store.publishSplit(p.table.id, p.parent.ID(), p.ids)
	if err != nil && p.owner != nil {
		p.owner.end(err) // whoever opens the parent next finishes the split
	}
	return err
}

func (p splitPublisher) Swap(handOver func() [2]*tsdb.Region) {
	p.table.changeLayout(func(regions []*tsdb.Region) []*tsdb.Region {
		daughters := handOver()
		return append(without(regions, p.parent), daughters[:]...)
	})
}

// publishSplit makes the catalog name a region's daughters, unless it names the region no longer.
func (s *Store) publishSplit(table, parent uint64, daughters [2]uint64) error {
	return s.updateCatalog(func(c *Catalog) error {
		if entry := c.table(table); entry != nil && slices.Contains(entry.Regions, parent) {
			i := slices.Index(entry.Regions, parent)
			halves := entry.Spans[i].Halves()
			entry.Regions = slices.Replace(slices.Clone(entry.Regions), i, i+1, daughters[:]...)
			entry.Spans = slices.Replace(slices.Clone(entry.Spans), i, i+1, halves[:]...)
		}
		return nil
	})
}

// SplitAdvice is what a member thinks of splitting a region, which it leaves to its caller.
type SplitAdvice struct {
	// Divisible says that a split would halve many series, and fit in memory.
	Divisible bool `json:"divisible,omitzero"`
	// SplitDue says that the region is divisible, and has grown too large or too hot.
	SplitDue bool `json:"splitDue,omitzero"`
}

// A loadSample is how many samples a region had taken at some time.
type loadSample struct {
	at      time.Time
	samples int64
}

// splitDue splits the regions that have grown too large or too hot. A member only notes them.
func (s *Store) splitDue(ctx context.Context) (err error) {
	now, before := s.opts.Now(), s.loads
	s.loads = map[*tsdb.Region]loadSample{}
	advice := map[uint64]SplitAdvice{}
	defer s.splitAdvice.Store(&advice)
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
			divisible := (due || s.opts.Member) && stats.Series >= minSplitSeries && fits && r.DividesEvenly()
			advice[r.ID()] = SplitAdvice{divisible, due && divisible}
			if due && divisible && !s.opts.Member {
				err = errors.Join(err, t.Split(ctx, r.ID()))
			}
		}
	}
	return err
}
