package memstore

import (
	"bytes"
	"slices"

	"github.com/halitedb/halite/tsdb/sample"
	"github.com/halitedb/halite/tsdb/stream"
)

// A Snapshot is some series of a MemStore as they stood at one instant. It copies
// only their heads: streams are never rewritten, so it reads those without a lock.
// The zero value is ready for Take, by one goroutine.
type Snapshot struct {
	heads []head
	arena arena
	base  int64

	bytes []byte
	sink  byte
}

// Take replaces the snapshot by one of the given series, which from then on are
// named by their positions in ids.
func (s *Snapshot) Take(m *MemStore, ids []uint32) {
	s.heads = slices.Grow(s.heads[:0], len(ids))[:len(ids)]
	m.mu.RLock()
	defer m.mu.RUnlock()
	s.arena, s.base = m.arena, m.base
	for i, id := range ids {
		if h := m.head(id); h != nil {
			s.heads[i] = *h
		} else {
			s.heads[i] = head{}
		}
	}
}

// Prefetch prepares for reading all streams. They lie all over memory, and a short
// loop lets the CPU wait for many at once, where decoding would wait for each in turn.
func (s *Snapshot) Prefetch() {
	for i := range s.heads {
		if c := &s.heads[i].chain; c.chunks > 0 {
			s.sink += s.arena.at(c.first)[0] + s.arena.at(c.end - 1)[0]
		}
	}
}

// Release lets go of the MemStore.
func (s *Snapshot) Release() { s.arena = arena{} }

// Read replaces the contents of dst with every write to a series, in the order
// of arrival, and reports whether their times ascend strictly.
func (s *Snapshot) Read(dst *sample.Column, series int) (ordered bool) {
	dst.Reset()
	h := s.heads[series]
	s.bytes = h.Flush(s.arena.gather(s.bytes[:0], h.chain))
	encoded := s.bytes
	if h.hasBlobs {
		encoded = bytes.Clone(encoded) // blobs point into it, and outlive the next Read
	}
	if err := stream.Decode(dst, encoded, s.base); err != nil {
		panic("memstore: " + err.Error())
	}
	return !h.unordered
}

// Newest returns the sample of a series with the greatest time, if it has one and
// that is known without reading its stream.
func (s *Snapshot) Newest(series int) (_ sample.Sample, ok bool) {
	if h := &s.heads[series]; h.samples > 0 && !h.unordered {
		return h.Last()
	}
	return sample.Sample{}, false
}
