package tsdb

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/halitedb/halite/tsdb/memstore"
	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/sample"
)

// Flush moves all that was written before the call from MemStores to runs.
// Writes go on meanwhile. After an error the samples stay in memory and in the
// WAL, and the next Flush takes them up again.
func (r *Region) Flush(ctx context.Context, terms Terms) error {
	r.flushMu.Lock()
	defer r.flushMu.Unlock()
	return r.flushLocked(ctx, terms)
}

func (r *Region) flushLocked(ctx context.Context, terms Terms) error {
	if err := r.usable(r.currentView()); err != nil {
		return err
	}
	// Freezing waits for earlier MemStores, or retries on a bad disk would pile up tiny ones.
	if err := r.flushFrozen(ctx, terms); err != nil {
		return err
	}
	r.writeMu.Lock()
	r.freeze()
	r.writeMu.Unlock()
	return r.flushFrozen(ctx, terms)
}

// freeze cuts the WAL: the region's records up to here, and no later ones, are
// in frozen MemStores. The caller holds writeMu.
func (r *Region) freeze() {
	m := r.view.active()
	if m.first == 0 {
		return
	}
	m.cut, m.nextID = r.env.Log.Last(), r.writer.nextID
	r.writer.frozenSeries = m.families[sample.Samples].Stats().Series
	r.updateView(func(v *view) { v.mems = append(slices.Clip(v.mems), newMemSet()) })
}

func (r *Region) flushFrozen(ctx context.Context, terms Terms) error {
	for v := r.currentView(); len(v.mems) > 1; v = r.currentView() {
		if err := r.flushOldest(ctx, v, terms); err != nil {
			return err
		}
	}
	return nil
}

func (r *Region) flushOldest(ctx context.Context, v *view, terms Terms) error {
	m, seq := v.mems[0], v.record.Seq+1
	// A cut past the durable end of the log would make the next replay skip the
	// records that take those positions after a crash.
	if err := r.env.Log.Sync(m.cut); err != nil {
		return err
	}
	dictionary, written, err := r.extendDictionary(v, m.nextID)
	var runs []*run.Info
	for family := sample.Family(0); family < sample.NumFamilies && err == nil; family++ {
		var added []*run.Info
		added, err = r.writeMemStore(ctx, v, m.families[family], run.Info{Family: family, Span: r.span, Seq: seq, Clean: seq}, terms)
		runs, written = append(runs, added...), append(written, filesOf(added)...)
	}
	if err != nil {
		r.env.Runs.Release(written...)
		return err
	}
	r.flushes.Add(1)
	r.env.FlushedBytes.Add(totalSize(written))
	return r.commit(ctx, change{written: written, flushed: m, edit: func(c *Record) {
		c.Cut, c.Inherited, c.Seq, c.NextID = m.cut, nil, seq, m.nextID
		c.Dictionary, c.Runs = dictionary, append(c.Runs, runs...)
	}})
}

func (r *Region) writeMemStore(ctx context.Context, v *view, mem *memstore.MemStore, template run.Info, terms Terms) ([]*run.Info, error) {
	if mem.Stats().Samples == 0 {
		return nil, nil
	}
	w := rewrite{sources: r.newSources(v, template.Family, sample.AllTime(), terms.Policy), template: template, policy: terms.Policy, pace: terms.Pace}
	w.sources.mems, w.sources.masks = []*memstore.MemStore{mem}, nil
	mem.WithIDs(func(ids *roaring.Bitmap) { w.ids = ids.Clone() })
	return w.run(ctx, terms.Policy.windows(template.Family, mem.Days()))
}
