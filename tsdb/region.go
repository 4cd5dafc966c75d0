package tsdb

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/halitedb/halite/bucket"
	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/index"
	"github.com/halitedb/halite/tsdb/memstore"
	"github.com/halitedb/halite/tsdb/record"
	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/sample"
	"github.com/halitedb/halite/tsdb/wal"
)

// ErrRetired is returned by a region that has been split, closed or dropped. The
// caller should look up the table's regions again.
var ErrRetired = errors.New("the region has been split, closed or dropped")

// Env is what the regions of one server share.
type Env struct {
	Log     wal.Log // set once replay has ended
	Runs    *run.Store
	Records record.Writer
	// Publish, if set, is called with new runs before a record names them.
	Publish func(context.Context, ...run.File) error

	// Memory that the regions hold now.
	IndexBytes, MemStoreBytes atomic.Int64
	// Bytes of runs written so far.
	FlushedBytes, CompactedBytes atomic.Int64
}

// A Region stores the series of one table whose salt lies in a span. It is safe
// for concurrent use.
type Region struct {
	env   *Env
	table uint64
	id    uint64
	span  rowkey.Span
	// damage, if set, is why the dictionary could not be loaded. The region then
	// refuses all work and keeps its part of the WAL.
	damage error

	seriesRead, flushes, compactions atomic.Int64

	wanted    atomic.Int32 // callers for whom a compaction should give way
	compactMu sync.Mutex   // held by whatever removes runs
	// unreadable lists the runs that minor compactions have failed on, and now
	// leave to the major ones. Like the next field, it is guarded by compactMu.
	unreadable []run.ID
	// expiryUncommitted says that the stored record names runs that are deleted.
	expiryUncommitted bool

	flushMu  sync.Mutex // held by whatever adds runs, tombstones or dictionary segments
	commitMu sync.Mutex

	// writeMu makes the order of the WAL that of the MemStore.
	writeMu sync.Mutex
	writer  struct {
		nextID uint32
		// unlogged holds the definitions of series that are in the index but not
		// yet in the WAL, which refused the record that had them.
		unlogged []byte
		// pruned says that series have left the index, so callers' ids may be dead.
		pruned bool
		// skipped is the first WAL record that a damaged region could not replay.
		skipped      wal.Position
		samples      int64 // written since the region was opened
		frozenSeries int   // in the MemStore that was frozen last

		indexBytes, memStoreBytes int64 // as last added to env
	}

	viewMu sync.RWMutex // replacing view takes writeMu too
	view   *view
}

// A view is what a reader sees. It is never modified, though the index and the
// last MemStores grow.
type view struct {
	record  *Record
	summary runSummary
	index   *index.Index
	mems    []*memSet // frozen ones, oldest first, then the one that takes writes
	retired bool
}

func (v *view) active() *memSet { return v.mems[len(v.mems)-1] }

// A memSet is the MemStores of all families for one stretch of the WAL.
type memSet struct {
	families [sample.NumFamilies]*memstore.MemStore

	// Guarded by writeMu until the set is frozen.
	first  wal.Position // of the first record; 0 while there is none
	since  time.Time    // when that was written
	cut    wal.Position // set by freezing
	nextID uint32       // likewise
}

func newMemSet() *memSet {
	m := new(memSet)
	for f := range m.families {
		m.families[f] = memstore.New()
	}
	return m
}

func newRegion(env *Env, c *Record) (*Region, error) {
	r := &Region{env: env, table: c.Table, id: c.Region, span: c.Span}
	r.view = &view{record: c, summary: summarize(c), index: index.New(), mems: []*memSet{newMemSet()}}
	r.writer.nextID = c.NextID
	return r, env.Runs.Acquire(c.Files()...)
}

// Open loads the region that a record describes. The caller then passes it the
// WAL through Replay. A damaged dictionary is not an error here, so that other
// regions can serve: see Stats.Damage.
func Open(env *Env, c *Record) (*Region, error) {
	r, err := newRegion(env, c)
	if err != nil {
		return nil, err
	}
	if r.damage = r.annotate(r.loadDictionary()); errors.Is(r.damage, bucket.ErrUnavailable) {
		r.Drop()
		return nil, r.damage
	}
	r.account()
	return r, nil
}

// ID returns the region's number, which is unique across tables.
func (r *Region) ID() uint64 { return r.id }

// Span returns the salts that the region holds.
func (r *Region) Span() rowkey.Span { return r.span }

// Record returns the commit record, which the caller must not modify.
func (r *Region) Record() *Record { return r.currentView().record }

// Drop retires the region without a flush. Its runs leave the disk once readers have left.
func (r *Region) Drop() {
	defer r.exclude()()
	r.env.Runs.Release(r.retire()...)
}

// retire ends the region's work, and returns the runs that it held.
func (r *Region) retire() (held []run.File) {
	r.writeMu.Lock()
	defer r.writeMu.Unlock()
	r.updateView(func(v *view) {
		if !v.retired {
			v.retired, held = true, v.record.Files()
		}
	})
	return held
}

// Snapshot returns the commit record and keeps its runs on disk until release.
func (r *Region) Snapshot() (c *Record, release func(), err error) {
	r.viewMu.RLock()
	defer r.viewMu.RUnlock()
	if r.view.retired {
		return nil, nil, ErrRetired
	}
	files := r.view.record.Files()
	return r.view.record, func() { r.env.Runs.Release(files...) }, r.env.Runs.Acquire(files...)
}

func (r *Region) currentView() *view {
	r.viewMu.RLock()
	defer r.viewMu.RUnlock()
	return r.view
}

// usable returns the reason why the region, in view v, can do no work.
func (r *Region) usable(v *view) error {
	if v.retired {
		return ErrRetired
	}
	return r.damage
}

// updateView replaces the view with an edited copy. The caller holds writeMu.
func (r *Region) updateView(edit func(*view)) {
	next := *r.view
	edit(&next)
	r.viewMu.Lock()
	r.view = &next
	r.viewMu.Unlock()
	r.account()
}

// account brings the server's memory figures up to date. The caller holds writeMu.
func (r *Region) account() {
	var indexBytes, memStoreBytes int64
	if !r.view.retired {
		indexBytes = r.view.index.Size()
		for _, m := range r.view.mems {
			for _, family := range m.families {
				memStoreBytes += family.Stats().Bytes
			}
		}
	}
	w := &r.writer
	if indexBytes != w.indexBytes || memStoreBytes != w.memStoreBytes {
		r.env.IndexBytes.Add(indexBytes - w.indexBytes)
		r.env.MemStoreBytes.Add(memStoreBytes - w.memStoreBytes)
		w.indexBytes, w.memStoreBytes = indexBytes, memStoreBytes
	}
}

// annotate names the region in an error about one of its files.
func (r *Region) annotate(err error) error {
	if _, ok := errors.AsType[*run.DamageError](err); ok {
		return fmt.Errorf("region %d: %w", r.id, err)
	}
	return err
}
