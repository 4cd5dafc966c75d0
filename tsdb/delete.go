package tsdb

import (
	"context"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/tsdb/sample"
)

// Delete hides, in every family, what has been written in a time range to the
// series that match any of the matcher sets. The next major compaction removes it.
func (r *Region) Delete(ctx context.Context, matcherSets [][]*labels.Matcher, within sample.Range, p *Policy) error {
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
	if err := r.flushLocked(ctx, p); err != nil {
		return err
	}
	ids.RunOptimize()
	return r.commit(change{edit: func(c *Record) {
		c.Seq++
		c.Tombstones = append(c.Tombstones, Tombstone{c.Seq, within, IDSet{ids}})
	}})
}
