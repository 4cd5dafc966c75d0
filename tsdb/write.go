package tsdb

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/memstore"
	"github.com/halitedb/halite/tsdb/sample"
	"github.com/halitedb/halite/tsdb/wal"
)

// UnknownID stands for the id of a series that the writer has not seen before.
const UnknownID = math.MaxUint32

// A Write is the part of a batch that belongs to one region.
type Write struct {
	// Entries holds the non-empty stretches of Samples for each family. The
	// region sets each ID that is UnknownID or no longer valid.
	Entries [sample.NumFamilies][]memstore.Entry
	Samples *sample.Column
	Labels  Labeler
	// Admit, if set, is asked about each series that the region lacks. The entries
	// of those that it turns down move from Entries to Rejected.
	Admit    func(sample.Family, labelset.Set) bool
	Rejected []memstore.Entry

	// Resolved lists the entries whose ID the region set.
	Resolved []memstore.Entry
	Created  int   // series, not counting those of notes
	Cells    int64 // stored, in all families

	definitions, record []byte
}

// A Labeler returns the labels of the entry with a Tag. They need to stay valid
// only until its next call.
type Labeler interface {
	LabelSet(tag int32) (labelset.Set, error)
}

// Reset empties w and keeps its capacity.
func (w *Write) Reset() {
	for f := range w.Entries {
		w.Entries[f] = w.Entries[f][:0]
	}
	w.Samples, w.Labels, w.Resolved, w.Rejected = nil, nil, w.Resolved[:0], w.Rejected[:0]
	w.Admit, w.Created, w.Cells = nil, 0, 0
}

// IsEmpty reports that w has no entry.
func (w *Write) IsEmpty() bool {
	for _, entries := range w.Entries {
		if len(entries) > 0 {
			return false
		}
	}
	return true
}

var (
	errOutOfIDs     = errors.New("the region has given out all its series ids")
	errMemStoreFull = errors.New("the region's MemStore is full")
)

// Write logs and applies w, all of it or none. Readers see it at once; it is
// durable once the log is synced through the returned position.
func (r *Region) Write(w *Write, now time.Time) (wal.Position, error) {
	r.writeMu.Lock()
	defer r.writeMu.Unlock()
	if err := r.usable(r.view); err != nil {
		return 0, err
	}
	if r.writer.memStoreBytes > memstore.MaxSize {
		return 0, errMemStoreFull
	}
	defer r.account()
	w.definitions = append(w.definitions[:0], r.writer.unlogged...)
	position, err := r.log(w)
	if err != nil {
		r.writer.unlogged = bytes.Clone(w.definitions)
		return 0, err
	}
	r.writer.unlogged = nil
	before := r.writer.samples
	for f, entries := range w.Entries {
		r.apply(sample.Family(f), entries, w.Samples, position, now)
	}
	w.Cells = r.writer.samples - before
	return position, nil
}

func (r *Region) log(w *Write) (wal.Position, error) {
	for f, entries := range w.Entries {
		if err := r.resolve(w, sample.Family(f), entries); err != nil {
			return 0, err
		}
		if len(w.Rejected) > 0 {
			w.Entries[f] = slices.DeleteFunc(entries, func(e memstore.Entry) bool { return e.ID == UnknownID })
		}
	}
	w.record = appendLogRecord(w.record[:0], Address{r.table, r.span}, w)
	return r.env.Log.Append(w.record)
}

// resolve gives every entry a live id, adding series to the index as needed.
func (r *Region) resolve(w *Write, family sample.Family, entries []memstore.Entry) error {
	index := r.view.index
	for i := range entries {
		e := &entries[i]
		if e.ID != UnknownID && (!r.writer.pruned || index.Has(e.ID)) {
			continue
		}
		set, err := w.Labels.LabelSet(e.Tag)
		if err != nil {
			return err
		}
		id, found := index.Lookup(set)
		switch {
		case found:
		case w.Admit != nil && !w.Admit(family, set):
			e.ID, w.Rejected = UnknownID, append(w.Rejected, *e)
			continue
		case r.writer.nextID == UnknownID:
			return errOutOfIDs
		default:
			id = r.writer.nextID
			r.writer.nextID++
			index.Insert(id, set)
			w.definitions = appendDefinition(w.definitions, id, set)
			if family != sample.Notes {
				w.Created++
			}
		}
		e.ID = id
		w.Resolved = append(w.Resolved, *e)
	}
	return nil
}

// apply puts logged samples into the MemStore. The caller holds writeMu.
func (r *Region) apply(family sample.Family, entries []memstore.Entry, samples *sample.Column, position wal.Position, now time.Time) {
	if len(entries) == 0 {
		return
	}
	active := r.view.active()
	if active.first == 0 {
		active.first, active.since = position, now
	}
	r.writer.samples += active.families[family].Append(entries, samples)
}
