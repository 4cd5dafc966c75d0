package tsdb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/record"
	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/sample"
	"github.com/halitedb/halite/tsdb/wal"
)

// A Record is a region's commit record: all of its state but the unflushed WAL.
// Once committed, neither it nor anything that it points to is modified.
type Record struct {
	Table  uint64      `json:"table"`
	Region uint64      `json:"region"`
	Span   rowkey.Span `json:"span"`

	// Log names the WAL, in a bucket, of the server that holds the region. It is empty
	// for a closed region, and on a disk, which has only one.
	Log string `json:"log,omitempty"`
	// Inherited has the unflushed writes that earlier holders logged.
	Inherited []Tail `json:"inherited,omitempty"`
	// SplitInto names the daughters that have replaced a region in a bucket.
	SplitInto []uint64 `json:"splitInto,omitempty"`

	// Cut is the WAL position through which the region's records are in runs.
	Cut wal.Position `json:"cut"`
	// Seq is the last sequence number given to a flush or a tombstone.
	Seq uint64 `json:"seq"`
	// NextID is above the id of every series defined through Cut.
	NextID uint32 `json:"nextID"`

	Dictionary []Segment   `json:"dictionary,omitempty"` // ascending by From
	Runs       []*run.Info `json:"runs,omitempty"`       // ascending by Seq
	Tombstones []Tombstone `json:"tombstones,omitempty"`
}

// A Segment is a run that holds the labels of series with ids from From up to
// the next segment's.
type Segment struct {
	run.File
	Span   rowkey.Span `json:"span"` // of the region that wrote it
	From   uint32      `json:"from"`
	Series int         `json:"series"`
}

// A Tombstone hides a time range of some series in the runs written before it.
type Tombstone struct {
	Seq   uint64       `json:"seq"`
	Range sample.Range `json:"range"`
	IDs   IDSet        `json:"ids"`
}

func (t Tombstone) hidesPartOf(info *run.Info) bool {
	return t.Seq > info.Clean && t.Range.Overlaps(info.Range)
}

// An IDSet is a set of series ids that JSON holds as a base64 roaring bitmap.
type IDSet struct{ *roaring.Bitmap }

// MarshalText implements encoding.TextMarshaler.
func (s IDSet) MarshalText() ([]byte, error) {
	if err := s.Validate(); err != nil { // or the record could not be read again
		return nil, err
	}
	text, err := s.ToBase64()
	return []byte(text), err
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *IDSet) UnmarshalText(text []byte) error {
	s.Bitmap = roaring.New()
	if _, err := s.FromBase64(string(text)); err != nil {
		return err
	}
	return s.Validate()
}

// RecordName returns the name under which a region's record is stored.
func RecordName(region uint64) string { return fmt.Sprintf("region-%d", region) }

// Files returns every run that the record names.
func (c *Record) Files() []run.File {
	files := filesOf(c.Runs)
	for _, s := range c.Dictionary {
		files = append(files, s.File)
	}
	return files
}

func filesOf(runs []*run.Info) []run.File {
	files := make([]run.File, len(runs))
	for i, info := range runs {
		files[i] = info.File
	}
	return files
}

// edited returns a copy of c with edit applied.
func (c *Record) edited(edit func(*Record)) *Record {
	next := *c
	next.Dictionary, next.Runs, next.Tombstones = slices.Clone(c.Dictionary), slices.Clone(c.Runs), slices.Clone(c.Tombstones)
	edit(&next)
	slices.SortStableFunc(next.Runs, func(a, b *run.Info) int { return cmp.Compare(a.Seq, b.Seq) })
	next.Tombstones = slices.DeleteFunc(next.Tombstones, func(t Tombstone) bool {
		return !slices.ContainsFunc(next.Runs, t.hidesPartOf)
	})
	return &next
}

func (c *Record) hasTombstoneFor(info *run.Info) bool {
	return slices.ContainsFunc(c.Tombstones, func(t Tombstone) bool { return t.hidesPartOf(info) })
}

func (c *Record) removeRuns(gone []*run.Info) {
	isGone := map[run.ID]bool{}
	for _, info := range gone {
		isGone[info.ID] = true
	}
	c.Runs = slices.DeleteFunc(c.Runs, func(info *run.Info) bool { return isGone[info.ID] })
}

// A change is one step from a record to the next.
type change struct {
	edit    func(*Record)
	written []run.File // new and acquired; commit takes over those references
	flushed *memSet    // leaves the view in the same step
}

// commit makes a change durable and then visible.
func (r *Region) commit(ctx context.Context, c change) error {
	if r.env.Publish != nil {
		if err := r.env.Publish(ctx, c.written...); err != nil {
			r.env.Runs.Release(c.written...)
			return err
		}
	}
	r.commitMu.Lock()
	defer r.commitMu.Unlock()
	next := r.currentView().record.edited(c.edit)
	err := r.env.Records.Write(RecordName(r.id), next)
	if err == nil {
		err = r.install(next, c.flushed)
	}
	if !errors.Is(err, record.ErrUncertain) {
		r.env.Runs.Release(c.written...)
	}
	return err
}

// install shows a record to readers. The caller holds commitMu.
func (r *Region) install(next *Record, flushed *memSet) error {
	if err := r.env.Runs.Acquire(next.Files()...); err != nil {
		return err
	}
	summary := summarize(next)
	var old *Record
	r.writeMu.Lock()
	r.updateView(func(v *view) {
		old, v.record, v.summary = v.record, next, summary
		if flushed != nil {
			v.mems = slices.Clone(v.mems[1:])
		}
	})
	r.writeMu.Unlock()
	r.env.Runs.Release(old.Files()...)
	return nil
}
