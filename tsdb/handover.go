package tsdb

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/field"
	"github.com/halitedb/halite/tsdb/wal"
)

// ErrInterrupted marks a compaction that gave way, and may be started again.
var ErrInterrupted = errors.New("the compaction was interrupted")

// A Tail is the records of a log in a bucket that follow a position.
type Tail struct {
	Log string       `json:"log"`
	Cut wal.Position `json:"cut"`
}

// Tails returns where in a bucket the region's unflushed writes are, oldest first.
func (c *Record) Tails() []Tail {
	if c.Log == "" {
		return c.Inherited
	}
	return append(slices.Clip(c.Inherited), Tail{c.Log, c.Cut})
}

// Detached returns the record as one that needs no log, and lacks what is only there.
func (c *Record) Detached() *Record {
	return c.edited(func(c *Record) { c.Log, c.Cut, c.Inherited = "", 0, nil })
}

// ReplayTail calls apply with each of the region's records that follow a cut in a log, and counts them.
func (c *Record) ReplayTail(ctx context.Context, log *wal.Reader, cut wal.Position, apply func(*LogRecord) error) (records int, err error) {
	var decoded LogRecord
	isWanted := func(key wal.Key) bool {
		return key[0] == c.Table && rowkey.Span{First: rowkey.Salt(key[1] >> 16), Last: rowkey.Salt(key[1])}.Covers(c.Span)
	}
	err = log.Replay(ctx, cut, isWanted, func(_ wal.Position, record []byte) error {
		records++
		if err := decoded.Decode(record); err != nil {
			return err
		}
		return apply(&decoded)
	})
	return records, err
}

// LogKey returns the Address of a WAL record, as the key under which a log in a bucket files it.
func LogKey(record []byte) wal.Key {
	a := readAddress(&field.Reader{Rest: record})
	return wal.Key{a.Table, uint64(a.Span.First)<<16 | uint64(a.Span.Last)}
}

// Inherit is Replay for a record from one of the region's Tails. It comes between Open and Take.
func (r *Region) Inherit(l *LogRecord) error {
	r.writeMu.Lock()
	defer r.writeMu.Unlock()
	// Even a record without samples needs a flush, for the series that it defines.
	r.view.active().first = 1
	return r.replay(1, l, time.Time{})
}

// Take makes the region log to this server's WAL, which has the given name. The
// record that says so goes through commit, and names the inherited tails until
// the first flush, so that it is enough if this server dies too.
func (r *Region) Take(log string, inherited []Tail, commit func(*Record) error) error {
	next := r.Record().edited(func(c *Record) { c.Log, c.Cut, c.Inherited = log, r.env.Log.Last(), inherited })
	if err := commit(next); err != nil {
		return err
	}
	r.writeMu.Lock()
	defer r.writeMu.Unlock()
	r.writer.pruned = true // for all that this server knows
	if m := r.view.active(); m.first > 0 {
		m.first = next.Cut + 1
	}
	r.updateView(func(v *view) { v.record = next })
	return nil
}

// Close retires the region, and leaves it to whichever server takes it next. It
// flushes while writes go on, calls stop, which must end them, and flushes the rest.
// So writers wait only for what came during the first flush. Last it calls the result
// of stop, and says whether a failed flush has left the region to go on as before.
func (r *Region) Close(ctx context.Context, p *Policy, stop func() (finish func(resume bool))) error {
	defer r.exclude()()
	if r.currentView().retired {
		return nil
	}
	flush := func() error {
		if r.damage != nil {
			return nil // it has taken no write, and its tails stay named
		}
		return r.flushLocked(ctx, Unpaced(p))
	}
	if err := flush(); err != nil {
		return err
	}
	finish := stop()
	if err := flush(); err != nil {
		finish(true)
		return err
	}
	defer finish(false)
	defer r.env.Runs.Release(r.retire()...)
	return r.env.Records.Write(RecordName(r.id), r.Record().edited(func(c *Record) { c.Log, c.Cut = "", 0 }))
}

// exclude interrupts any compaction, and keeps out all maintenance until release.
func (r *Region) exclude() (release func()) {
	r.wanted.Add(1)
	r.compactMu.Lock()
	r.wanted.Add(-1)
	r.flushMu.Lock()
	return func() {
		r.flushMu.Unlock()
		r.compactMu.Unlock()
	}
}

// yielding returns terms under which a compaction gives way to exclude.
func (r *Region) yielding(terms Terms) Terms {
	return Terms{terms.Policy, func(ctx context.Context, written int) error {
		if r.wanted.Load() > 0 {
			return ErrInterrupted
		}
		return terms.Pace(ctx, written)
	}}
}
