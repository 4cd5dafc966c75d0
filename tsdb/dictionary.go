package tsdb

import (
	"context"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/halitedb/halite/tsdb/index"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/sample"
)

func (r *Region) loadDictionary() error {
	var reader run.Reader
	reader.Open(r.env.Runs)
	defer reader.Close()
	for _, segment := range r.view.record.Dictionary {
		var keep func(labelset.Set) bool
		if segment.Span != r.span {
			keep = r.holds
		}
		err := reader.Dictionary(segment.ID, func(block []byte) error { return r.view.index.LoadBlock(block, keep) })
		if err != nil {
			return err
		}
	}
	return nil
}

func idsBetween(ix *index.Index, from, to uint32) *roaring.Bitmap {
	ids := ix.All()
	ids.RemoveRange(0, uint64(from))
	ids.RemoveRange(uint64(to), math.MaxUint32)
	return ids
}

// extendDictionary returns the view's dictionary with the series below nextID
// added. The new segment takes in those before it that are not much larger, so
// their number stays logarithmic. The caller holds flushMu.
func (r *Region) extendDictionary(v *view, nextID uint32) ([]Segment, []run.File, error) {
	kept, from := v.record.Dictionary, v.record.NextID
	if from == nextID {
		return kept, nil, nil
	}
	for series := int(nextID - from); len(kept) > 0 && kept[len(kept)-1].Series <= 2*series; kept = kept[:len(kept)-1] {
		last := kept[len(kept)-1]
		from, series = last.From, series+last.Series
	}
	return r.appendSegment(kept, v.index, from, nextID)
}

// appendSegment writes the series with ids from up to to.
func (r *Region) appendSegment(kept []Segment, ix *index.Index, from, to uint32) ([]Segment, []run.File, error) {
	ids := idsBetween(ix, from, to)
	if ids.IsEmpty() {
		return kept, nil, nil
	}
	file, err := r.env.Runs.WriteDictionary(func(emit func([]byte) error) error { return ix.EncodeSegment(ids, emit) })
	if err != nil {
		return nil, nil, err
	}
	return append(slices.Clip(kept), Segment{file, r.span, from, int(ids.GetCardinality())}), []run.File{file}, nil
}

// Prune removes series without samples from the index, if they are many. During a
// compaction it does nothing.
func (r *Region) Prune() error {
	if !r.compactMu.TryLock() {
		return nil
	}
	defer r.compactMu.Unlock()
	return r.prune(false)
}

// prune drops the series that no run or MemStore has samples of, and rewrites the
// dictionary as one segment. That costs a copy of the index, so unless thorough it
// waits until they are a sixteenth of all. The caller holds compactMu.
func (r *Region) prune(thorough bool) error {
	r.flushMu.Lock()
	defer r.flushMu.Unlock()
	v := r.currentView()
	if err := r.usable(v); err != nil {
		return err
	}
	all := v.index.All()
	dead := all.Clone()
	src := sources{store: r.env.Runs, runs: v.record.Runs}
	if err := src.removeInRuns(dead, sample.AllTime()); err != nil {
		return r.annotate(err)
	}
	v.removeInMemStores(dead)
	count := int(dead.GetCardinality())
	if !thorough && count <= v.index.Len()/16 {
		return nil
	}
	ix := v.index
	if count > 0 {
		ix = r.replaceIndex(v, all, dead)
	}
	old := v.record.Dictionary
	series := int(idsBetween(ix, 0, v.record.NextID).GetCardinality())
	if len(old) == 0 || len(old) == 1 && old[0].Span == r.span && old[0].Series == series {
		return nil
	}
	dictionary, written, err := r.appendSegment(nil, ix, 0, v.record.NextID)
	if err != nil {
		return err
	}
	r.env.CompactedBytes.Add(totalSize(written))
	return r.commit(context.Background(), change{written: written, edit: func(c *Record) { c.Dictionary = dictionary }})
}

func (v *view) removeInMemStores(ids *roaring.Bitmap) {
	for _, m := range v.mems {
		for _, family := range m.families {
			family.WithIDs(ids.AndNot)
		}
	}
}

// replaceIndex gives the region a copy of its index without the dead series.
// Writers wait only for the series that they added or revived during the copy.
func (r *Region) replaceIndex(v *view, all, dead *roaring.Bitmap) *index.Index {
	ix, copied := index.New(), roaring.AndNot(all, dead)
	ix.CopyFrom(v.index, copied, nil)

	r.writeMu.Lock()
	defer r.writeMu.Unlock()
	v.removeInMemStores(dead)
	late := v.index.All()
	late.AndNot(copied)
	late.AndNot(dead)
	ix.CopyFrom(v.index, late, nil)
	r.writer.pruned = true
	r.updateView(func(v *view) { v.index = ix })
	return ix
}
