package memstore

import (
	"slices"
	"unsafe"

	"github.com/halitedb/halite/tsdb/sample"
	"github.com/halitedb/halite/tsdb/stream"
)

// SegmentSamples is how many writes of a series share a stream. Scrapes seldom fill one.
const SegmentSamples = 1024

// segmentBytes allows for the spare capacity of the slice that holds a segment.
const segmentBytes = 2 * int64(unsafe.Sizeof(segment{}))

// A segment is a stream that is full. Reads skip those outside their range.
type segment struct {
	chain
	times sample.Range // both ends are times of samples
}

// seal ends the stream of a series, and starts the next.
func (m *MemStore) seal(id uint32, h *head) {
	m.arena.append(&h.chain, h.Flush(m.scratch[:0]))
	m.scratch = m.arena.gather(m.scratch[:0], h.chain)
	var c sample.Column
	c.Times, c.Values = m.sealing.Times[:0], m.sealing.Values[:0]
	decode(&c, m.scratch, m.base)
	m.sealing.Times, m.sealing.Values = c.Times, c.Values

	if m.sealed == nil {
		m.sealed = map[uint32][]segment{}
	}
	m.sealed[id] = append(m.sealed[id], segment{h.chain, sample.Range{Min: slices.Min(c.Times), Max: slices.Max(c.Times)}})
	m.segments++
	h.Encoder, h.chain = stream.NewEncoder(m.base), chain{unordered: h.unordered, hasBlobs: h.hasBlobs}
}

func decode(dst *sample.Column, encoded []byte, base int64) {
	if err := stream.Decode(dst, encoded, base); err != nil {
		panic("memstore: " + err.Error())
	}
}
