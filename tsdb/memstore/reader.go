package memstore

import (
	"bytes"

	"github.com/halitedb/halite/tsdb/sample"
	"github.com/halitedb/halite/tsdb/stream"
)

// A Reader reads series from MemStores. It holds a lock only to copy a stream,
// not to decode it. The zero value is ready for use, by one goroutine.
type Reader struct {
	bytes []byte
}

// Read replaces the contents of dst with every write to a series, in the order
// of arrival, and reports whether their times ascend strictly.
func (r *Reader) Read(dst *sample.Column, m *MemStore, id uint32) (ordered bool) {
	dst.Reset()
	m.mu.RLock()
	found := m.head(id)
	if found == nil {
		m.mu.RUnlock()
		return true
	}
	h, base := *found, m.base
	r.bytes = m.arena.gather(r.bytes[:0], h.chain)
	m.mu.RUnlock()

	r.bytes = h.Flush(r.bytes)
	encoded := r.bytes
	if h.hasBlobs {
		encoded = bytes.Clone(encoded) // blobs point into it, and outlive the next Read
	}
	if err := stream.Decode(dst, encoded, base); err != nil {
		panic("memstore: " + err.Error())
	}
	return !h.unordered
}

// Newest returns the sample of a series with the greatest time, if that is
// known without reading its stream.
func (m *MemStore) Newest(id uint32) (s sample.Sample, ok bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if h := m.head(id); h != nil && !h.unordered {
		return h.Last()
	}
	return s, false
}
