package tsdb

import (
	"context"
	"errors"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/record"
)

// A Publisher is the table's part in a split.
type Publisher interface {
	// Commit durably replaces the parent by the daughters in the table. In a bucket
	// the split stands already, so after an error the parent must commit nothing more.
	Commit() error
	// Swap stops the table's writes, calls handOver, routes to the daughters that
	// it returns, and lets writes go on.
	Swap(handOver func() [2]*Region)
}

// Split replaces the region by two with half of its span each. No sample is
// copied: the daughters name the parent's runs and share its MemStores, read only
// their own series from them, and shed the rest as they compact.
//
// The parent serves until the hand-over, even after the commit, since its WAL
// records replay into either it or its daughters. So writers wait only while the
// daughters learn the series that came during the split.
func (r *Region) Split(ctx context.Context, ids [2]uint64, terms Terms, table Publisher) error {
	r.compactMu.Lock()
	defer r.compactMu.Unlock()
	r.flushMu.Lock()
	defer r.flushMu.Unlock()
	if err := r.flushLocked(ctx, terms); err != nil {
		return err
	}
	v := r.currentView()
	copied := v.index.All()
	var daughters [2]*Region
	var err error
	for i := 0; i < len(daughters) && err == nil; i++ {
		c := v.record.edited(func(c *Record) { c.Region, c.Span = ids[i], r.span.Halves()[i] })
		if daughters[i], err = newRegion(r.env, c); err == nil {
			daughters[i].view.index.CopyFrom(v.index, copied, func(set labelset.Set) bool {
				if err == nil {
					err = terms.Pace(ctx, 0)
				}
				return err == nil && daughters[i].holds(set)
			})
		}
		if err == nil {
			err = r.env.Records.Write(RecordName(c.Region), c)
		}
	}
	if err == nil && v.record.Log != "" {
		// In a bucket this is the commit, since only the region's holder can write it.
		err = r.env.Records.Write(RecordName(r.id), &Record{Table: r.table, Region: r.id, Span: r.span, Log: v.record.Log, SplitInto: ids[:]})
	}
	if err == nil {
		err = table.Commit()
	}
	if err != nil {
		for _, d := range daughters {
			if d != nil && !errors.Is(err, record.ErrUncertain) {
				d.Drop()
			}
		}
		return err
	}
	table.Swap(func() [2]*Region {
		r.handOver(daughters, copied)
		r.env.Runs.Release(r.retire()...)
		return daughters
	})
	return nil
}

// DividesEvenly reports whether a split would leave each daughter with a fair part
// of the series, as a sample of them shows. Series with one salt cannot be parted.
func (r *Region) DividesEvenly() bool {
	const samples, leastShare = 256, 8
	ix := r.currentView().index
	ids := ix.All()
	var lower int
	var set labelset.Set
	for i := range uint64(samples) {
		id, err := ids.Select(uint32(i * ids.GetCardinality() / samples))
		if err != nil {
			return false
		}
		if set = ix.AppendSet(set[:0], id); r.span.Halves()[0].Contains(set.Salt()) {
			lower++
		}
	}
	return min(lower, samples-lower) >= samples/leastShare
}

func (r *Region) handOver(daughters [2]*Region, copied *roaring.Bitmap) {
	r.writeMu.Lock()
	defer r.writeMu.Unlock()
	r.freeze()
	v := r.view
	late := v.index.All()
	late.AndNot(copied)
	for _, d := range daughters {
		d.view.index.CopyFrom(v.index, late, d.holds)
		d.writeMu.Lock()
		d.writer.nextID, d.writer.unlogged, d.writer.pruned = r.writer.nextID, r.writer.unlogged, r.writer.pruned
		d.writer.frozenSeries = r.writer.frozenSeries / 2
		d.updateView(func(dv *view) { dv.mems = slices.Concat(v.mems[:len(v.mems)-1], dv.mems) })
		d.writeMu.Unlock()
	}
}
