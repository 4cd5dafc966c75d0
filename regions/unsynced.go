package regions

import (
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/memstore"
	"github.com/halitedb/halite/tsdb/sample"
	"github.com/halitedb/halite/tsdb/wal"
)

// unsynced lists the writes that a reader can see before they are durable. In a
// cluster an answer waits for those, since the next owner of the region may lack
// them, and a value that was read must not vanish.
type unsynced struct {
	mu       sync.Mutex
	writes   []unsyncedWrite
	stranded wal.Position // the last write that its sync left behind, until a later one is durable
	failures uint64
}

type unsyncedWrite struct {
	*application
	// These are parallel, and nil until the regions have given each series its id.
	regions []*tsdb.Region
	parts   []tsdb.Write
}

func (u *unsynced) add(a *application) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.writes = append(u.writes, unsyncedWrite{application: a})
}

// narrow says which series a write has touched. The parts must stay as they are until it is removed.
func (u *unsynced) narrow(a *application, regions []*tsdb.Region, parts []tsdb.Write) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for i, w := range slices.Backward(u.writes) {
		if w.application == a {
			u.writes[i] = unsyncedWrite{a, regions, parts}
			return
		}
	}
}

func (u *unsynced) remove(a *application, syncErr error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.writes = slices.DeleteFunc(u.writes, func(w unsyncedWrite) bool { return w.application == a })
	if syncErr != nil {
		u.stranded, u.failures = max(u.stranded, a.position), u.failures+1
	} else if a.position >= u.stranded {
		u.stranded = 0
	}
}

// watch is called before a read. Afterwards its result says whether the read
// may have seen a write that is not durable.
func (u *unsynced) watch() (seen func(*readExtent) bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	failures := u.failures
	return func(read *readExtent) bool {
		u.mu.Lock()
		defer u.mu.Unlock()
		return read.any && (u.stranded > 0 || u.failures != failures || slices.ContainsFunc(u.writes, read.meets))
	}
}

// A readExtent notes which series of a Share have been read, and how far in time.
type readExtent struct {
	mu     sync.Mutex
	any    bool
	newest int64
	// series are those of each region, unless allSeries is set.
	series    []seriesOf
	allSeries bool
}

type seriesOf struct {
	span rowkey.Span
	ids  *roaring.Bitmap
}

// include notes a read of selections.
func (e *readExtent) include(within sample.Range, selections []*tsdb.Selection) {
	// Past this, as in an export, the notes would hold memory and be slow to check.
	const mostNotes = 256
	if e == nil {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.any || within.Max > e.newest {
		e.any, e.newest = true, within.Max
	}
	for _, s := range selections {
		if e.allSeries = e.allSeries || len(e.series) == mostNotes; !e.allSeries && s.Len() > 0 {
			e.series = append(e.series, seriesOf{s.Region().Span(), s.IDs()})
		}
	}
}

// includeAll notes a read that may have seen any write.
func (e *readExtent) includeAll() {
	if e == nil {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.any, e.newest, e.allSeries = true, sample.AllTime().Max, true
}

// meets reports whether a read that has ended may have seen a write.
func (e *readExtent) meets(w unsyncedWrite) bool {
	if w.oldest > e.newest {
		return false
	}
	if e.allSeries || w.parts == nil && len(e.series) > 0 {
		return true
	}
	for _, read := range e.series {
		isRead := func(entry memstore.Entry) bool { return read.ids.Contains(entry.ID) }
		for i := range w.parts {
			// Regions are compared by salts, since a series keeps its id through a split.
			if span := w.regions[i].Span(); span.First > read.span.Last || span.Last < read.span.First {
				continue
			}
			for _, entries := range w.parts[i].Entries {
				if slices.ContainsFunc(entries, isRead) {
					return true
				}
			}
		}
	}
	return false
}
