package index

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/halitedb/halite/tsdb/labelset"
)

// An Index maps label sets to series ids and back, and finds series by their
// labels. It is safe for concurrent use.
type Index struct {
	seed maphash.Seed

	// These are written under mu and read without it.
	series  array[atomic.Uint64] // by id: the extent of its record, and the superseded bit
	records arena
	pairs   array[pair]
	text    arena
	size    atomic.Int64
	own     atomic.Int64 // see UserLen

	valueOrders sync.Map // nameID -> []pairID; see pairsByValue

	mu          sync.RWMutex // guards all below
	seriesTable table
	pairTable   table
	lastPair    pairID
	names       []labelName
	nameIDs     map[string]nameID
	lists       array[postings]
	listCount   uint32
	inserted    postings // every id, superseded ones included
	superseded  postings
	heapBytes   int64 // held by names and by the bytes of lists
	scratch     record
	recent      [16]pairID // by place in a label set: the pair that was last there
}

// supersededBit marks a series whose labels now belong to a larger id.
const supersededBit = 1 << 63

// A record is a series' labels, in order of name, as the uvarints of their pair numbers.
type record []byte

func (r record) pairs(yield func(pairID) bool) {
	for rest := []byte(r); len(rest) > 0; {
		var p uint64
		if p, rest = cutUvarint(rest); !yield(pairID(p)) {
			return
		}
	}
}

func (r record) with(p pairID) record { return binary.AppendUvarint(r, uint64(p)) }

// New returns an empty index.
func New() *Index {
	x := &Index{seed: maphash.MakeSeed(), nameIDs: map[string]nameID{}}
	for _, name := range fixedNames {
		x.internName(name)
	}
	return x
}

// record returns the record of id, which is nil if there never was one, and
// whether the series is still current.
func (x *Index) record(id uint32) (r record, current bool) {
	slot := x.series.at(id)
	if slot == nil {
		return nil, false
	}
	e := slot.Load()
	if e == 0 {
		return nil, false
	}
	return x.records.bytes(extent(e)), e&supersededBit == 0
}

// find returns the pair of r that has the given name, or 0.
func (x *Index) find(r record, name nameID) pairID {
	for p := range r.pairs {
		if x.pair(p).name == name {
			return p
		}
	}
	return 0
}

func (x *Index) hasLabels(id uint32, set labelset.Set) bool {
	r, _ := x.record(id)
	for p := range r.pairs {
		var ok bool
		if set, ok = bytes.CutPrefix(set, x.text.bytes(x.pair(p).text)); !ok {
			return false
		}
	}
	return len(set) == 0
}

// Lookup returns the id of the series that has exactly these labels.
func (x *Index) Lookup(set labelset.Set) (id uint32, ok bool) {
	hash := maphash.Bytes(x.seed, set)
	x.mu.RLock()
	defer x.mu.RUnlock()
	if found := x.seriesTable.find(hash, func(id uint32) bool { return x.hasLabels(id, set) }); found != nil {
		return *found, true
	}
	return 0, false
}

// Insert adds a series, and does not retain set. Ids may come in any order, but
// take the least memory when they ascend. Inserting a series again changes
// nothing. If the labels already have another id, the larger supersedes the
// smaller. An id is never reused: Insert panics if it already has other labels.
func (x *Index) Insert(id uint32, set labelset.Set) {
	err := x.insert(id, set, func(r record) record { return x.internSet(r, set) })
	if err != nil {
		panic(err)
	}
}

// insert adds a series. If it is new, intern is called under the lock to append its record.
func (x *Index) insert(id uint32, set labelset.Set, intern func(record) record) error {
	hash := maphash.Bytes(x.seed, set)
	x.mu.Lock()
	defer x.mu.Unlock()
	slot := x.series.touch(id)
	if slot.Load() != 0 {
		if !x.hasLabels(id, set) {
			return fmt.Errorf("series id %d names both %s and %s", id, x.Labels(id), set)
		}
		return nil
	}
	rival := x.seriesTable.find(hash, func(id uint32) bool { return x.hasLabels(id, set) })

	x.scratch = intern(x.scratch[:0])
	slot.Store(uint64(x.records.add(x.scratch)))
	for p := range x.scratch.pairs {
		x.post(p, id)
	}
	x.heapBytes += x.inserted.add(id)

	if rival == nil {
		x.seriesTable.add(hash, id)
		if metric := x.value(x.find(x.scratch, metricName)); strings.HasPrefix(metric, "__") && strings.HasSuffix(metric, "__") {
			x.own.Add(1)
		}
	} else {
		loser := min(id, *rival)
		*rival = max(id, *rival)
		x.series.at(loser).Or(supersededBit)
		x.heapBytes += x.superseded.add(loser)
	}
	size := x.heapBytes + x.series.size + x.records.size + x.pairs.size + x.text.size +
		x.seriesTable.size + x.pairTable.size + x.lists.size
	if size != x.size.Load() {
		x.size.Store(size)
	}
	return nil
}

// CopyFrom inserts those of src's series that are in ids and that keep accepts.
// A nil keep accepts all; its argument is valid only during the call. Writers to
// src are not held up.
func (x *Index) CopyFrom(src *Index, ids *roaring.Bitmap, keep func(labelset.Set) bool) {
	var set labelset.Set
	for id := range each(ids) {
		if !src.Has(id) {
			continue
		}
		if set = src.AppendSet(set[:0], id); keep == nil || keep(set) {
			x.Insert(id, set)
		}
	}
}

// Has reports whether id names a series.
func (x *Index) Has(id uint32) bool {
	_, current := x.record(id)
	return current
}

// Len returns the number of series.
func (x *Index) Len() int {
	inserted, superseded := x.census()
	return int(inserted.count - superseded.count)
}

// UserLen is Len without the series that hold Halite's own notes, whose metric names begin and end with "__".
func (x *Index) UserLen() int { return -int(x.own.Load()) + x.Len() }

// Size returns the bytes of memory that the index holds.
func (x *Index) Size() int64 { return x.size.Load() }

// All returns the ids of all series. The caller owns the result.
func (x *Index) All() *roaring.Bitmap { return x.Select(nil) }

// census returns snapshots of the two lists that are not tied to a label.
func (x *Index) census() (inserted, superseded postings) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.inserted, x.superseded
}
