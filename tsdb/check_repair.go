package tsdb

import (
	"context"
	"slices"

	"github.com/halitedb/halite/tsdb/run"
)

// Doomed returns the files that Repair removes because they are damaged or hold orphans.
func (c *Checker) Doomed() []run.File {
	return slices.Concat(filesOf(c.damagedRuns), c.damagedSegments, filesOf(c.withOrphans))
}

// Repair leaves the region with all that could be read and without the rest, and
// needing none of the WAL so far. Each step is a commit of its own, after which
// another Checker finds what remains to do.
func (c *Checker) Repair(ctx context.Context, p *Policy) error {
	r := c.region
	r.compactMu.Lock()
	defer r.compactMu.Unlock()
	r.flushMu.Lock()
	defer r.flushMu.Unlock()

	if err := r.commit(ctx, change{edit: func(next *Record) { next.removeRuns(c.damagedRuns) }}); err != nil {
		return err
	}
	// A compaction copies only the series that the index has.
	for _, info := range c.withOrphans {
		if err := r.compact(ctx, job{runs: []*run.Info{info}}, Unpaced(p)); err != nil {
			return err
		}
	}
	if err := c.replaceDictionary(ctx); err != nil {
		return err
	}
	if err := r.flushLocked(ctx, Unpaced(p)); err != nil {
		return err
	}
	return r.commit(ctx, change{edit: func(next *Record) { next.Cut = max(next.Cut, r.env.Log.Last()) }})
}

func (c *Checker) replaceDictionary(ctx context.Context) error {
	if len(c.damagedSegments) == 0 {
		return nil
	}
	r, v := c.region, c.region.currentView()
	dictionary, written, err := r.appendSegment(nil, v.index, 0, v.record.NextID)
	if err != nil {
		return err
	}
	return r.commit(ctx, change{written: written, edit: func(next *Record) { next.Dictionary = dictionary }})
}
