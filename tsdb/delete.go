package tsdb

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/sample"
)

// Delete hides, in every family, what has been written in a time range to the
// series that match any of the matcher sets. The next major compaction removes it.
// It spares the timeless notes.
func (r *Region) Delete(ctx context.Context, matcherSets [][]*labels.Matcher, within sample.Range, p *Policy) error {
	if within.Max = min(within.Max, sample.Timeless-1); within.IsEmpty() {
		return nil
	}
	r.flushMu.Lock()
	defer r.flushMu.Unlock()
	v := r.currentView()
	if err := r.usable(v); err != nil {
		return err
	}
	ids := selectAny(v.index, matcherSets)
	if ids.IsEmpty() {
		return nil
	}
	if err := r.flushLocked(ctx, Unpaced(p)); err != nil {
		return err
	}
	spared, err := r.runsWithout(ids, within)
	if err != nil {
		return err
	}
	ids.RunOptimize()
	return r.commit(ctx, change{edit: func(c *Record) {
		c.Seq++
		for i, info := range c.Runs {
			if spared[info.ID] && !c.hasTombstoneFor(info) {
				clean := *info
				clean.Clean, c.Runs[i] = c.Seq, &clean
			}
		}
		c.Tombstones = append(c.Tombstones, Tombstone{c.Seq, within, IDSet{ids}})
	}})
}

// runsWithout finds the runs that overlap a range but have no samples of some
// series in it, so that deleting those need not rewrite the region's whole history.
func (r *Region) runsWithout(ids *roaring.Bitmap, within sample.Range) (map[run.ID]bool, error) {
	c, release, err := r.Snapshot()
	if err != nil {
		return nil, err
	}
	defer release()
	without := map[run.ID]bool{}
	for _, info := range c.Runs {
		if info.Range.Overlaps(within) {
			absent, src := ids.Clone(), sources{store: r.env.Runs, runs: []*run.Info{info}}
			// A run that cannot be read may have them.
			without[info.ID] = src.removeInRuns(absent, within) == nil && absent.GetCardinality() == ids.GetCardinality()
		}
	}
	return without, nil
}
