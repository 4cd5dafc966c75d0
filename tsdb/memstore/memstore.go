package memstore

import (
	"maps"
	"sync"
	"unsafe"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/idtable"
	"github.com/halitedb/halite/tsdb/sample"
	"github.com/halitedb/halite/tsdb/stream"
)

// MaxSize is the size past which nothing more may be appended: addresses have
// 32 bits, and the rest is room for one last batch.
const MaxSize = 3 << 30

const (
	headsPerPage = 512
	// decodedBytes is the memory that reading takes for each sample of a series, at worst:
	// one that came shuffled is sorted whole. The longest series is charged for it.
	decodedBytes = 64
)

type head struct {
	stream.Encoder
	chain
	samples uint32
}

// An Entry says that a stretch of a column belongs to a series.
type Entry struct {
	ID       uint32
	From, To int32
	Tag      int32 // for the caller's use
}

// Stats describes a MemStore.
type Stats struct {
	Series  int
	Samples int64
	Bytes   int64
	Range   sample.Range
}

// A MemStore is safe for concurrent use.
type MemStore struct {
	mu sync.RWMutex

	slots   idtable.Table // from a series id to its head's number plus one
	ids     roaring.Bitmap
	heads   []*[headsPerPage]head
	arena   arena
	base    int64 // of every stream
	stats   Stats
	longest uint32 // the most samples in one series

	sealed   map[uint32][]segment // by series id, in order of arrival
	segments int64

	days    map[rowkey.Day]int64 // samples in each day
	scratch []byte
	sealing sample.Column
}

// New returns an empty MemStore.
func New() *MemStore {
	return &MemStore{stats: Stats{Range: sample.NoTime()}}
}

// Append adds the samples of each entry, none of which is empty, and returns
// their number. Readers see all of them or none.
func (m *MemStore) Append(entries []Entry, c *sample.Column) int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.days == nil {
		m.days, m.base = map[rowkey.Day]int64{}, c.Times[entries[0].From]
	}
	bounds, count := sample.NoTime(), int64(0)
	for _, e := range entries {
		times := c.Times[e.From:e.To]
		h := m.head(e.ID)
		if h == nil {
			h = m.addHead(e.ID)
		} else if times[0] <= h.Time() {
			h.unordered = true
		}
		for i, t := range times {
			bounds = bounds.Union(sample.Range{Min: t, Max: t})
			if i > 0 && t <= times[i-1] {
				h.unordered = true
			}
		}
		count += int64(len(times))
		if len(c.Blobs) > 0 {
			h.hasBlobs = h.hasBlobs || anyBlob(c.Kinds[e.From:e.To])
		}
		for from := int(e.From); from < int(e.To); {
			held := int(h.samples % SegmentSamples)
			if held == 0 && h.samples > 0 {
				m.seal(e.ID, h)
			}
			to := min(int(e.To), from+SegmentSamples-held)
			if m.scratch = h.Append(m.scratch[:0], c, from, to); len(m.scratch) > 0 {
				m.arena.append(&h.chain, m.scratch)
			}
			h.samples, from = h.samples+uint32(to-from), to
		}
		m.longest = max(m.longest, h.samples)
	}
	m.countDays(entries, c.Times, bounds, count)
	m.stats.Samples += count
	m.stats.Range = m.stats.Range.Union(bounds)
	m.stats.Bytes = int64(m.longest)*decodedBytes + m.arena.size() + m.slots.Size() + m.segments*segmentBytes +
		int64(len(m.heads))*headsPerPage*int64(unsafe.Sizeof(head{}))
	return count
}

func anyBlob(kinds []sample.Kind) bool {
	for _, k := range kinds {
		if k.HasBlob() {
			return true
		}
	}
	return false
}

func (m *MemStore) countDays(entries []Entry, times []int64, bounds sample.Range, count int64) {
	day := rowkey.DayOf(bounds.Min)
	if bounds.Max <= day.End() {
		m.days[day] += count
		return
	}
	count = 0
	for _, e := range entries {
		for _, t := range times[e.From:e.To] {
			if d := rowkey.DayOf(t); d != day {
				if count > 0 {
					m.days[day] += count
				}
				day, count = d, 0
			}
			count++
		}
	}
	m.days[day] += count
}

// head returns the head of a series, or nil. The caller holds mu.
func (m *MemStore) head(id uint32) *head {
	slot := m.slots.Get(id)
	if slot == 0 {
		return nil
	}
	slot--
	return &m.heads[slot/headsPerPage][slot%headsPerPage]
}

func (m *MemStore) addHead(id uint32) *head {
	if m.stats.Series%headsPerPage == 0 {
		m.heads = append(m.heads, new([headsPerPage]head))
	}
	m.stats.Series++
	m.slots.Set(id, uint32(m.stats.Series))
	m.ids.Add(id)
	h := m.head(id)
	h.Encoder = stream.NewEncoder(m.base)
	return h
}

// Stats returns the current figures.
func (m *MemStore) Stats() Stats {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.stats
}

// Days returns the number of samples in each day that has any.
func (m *MemStore) Days() map[rowkey.Day]int64 {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return maps.Clone(m.days)
}

// WithIDs calls use with the ids of all series, which it must not keep or change.
func (m *MemStore) WithIDs(use func(*roaring.Bitmap)) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	use(&m.ids)
}
