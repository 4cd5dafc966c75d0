package memstore

import (
	"bytes"
	"iter"
	"slices"

	"github.com/halitedb/halite/tsdb/sample"
)

// A Snapshot is some series of a MemStore as they stood at one instant. It copies
// only their heads: streams are never rewritten, so it reads those without a lock.
// The zero value is ready for Take, by one goroutine.
type Snapshot struct {
	heads  []head
	sealed [][]segment // empty if the MemStore has no segments
	arena  arena
	base   int64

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
	s.sealed = s.sealed[:0]
	for i := 0; i < len(ids) && m.segments > 0; i++ {
		s.sealed = append(s.sealed, m.sealed[ids[i]])
	}
}

func (s *Snapshot) segmentsOf(series int) []segment {
	if len(s.sealed) == 0 {
		return nil
	}
	return s.sealed[series]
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
func (s *Snapshot) Release() { s.arena, s.sealed = arena{}, nil }

// Len returns the number of writes to a series.
func (s *Snapshot) Len(series int) int { return int(s.heads[series].samples) }

// Segments yields the times of each full stream of a series that overlaps a range.
func (s *Snapshot) Segments(series int, within sample.Range) iter.Seq[sample.Range] {
	return func(yield func(sample.Range) bool) {
		for _, seg := range s.segmentsOf(series) {
			if seg.times.Overlaps(within) && !yield(seg.times) {
				return
			}
		}
	}
}

// Read replaces the contents of dst with the writes to a series in a range, and perhaps
// others, in the order of arrival. It reports true only if their times ascend strictly.
func (s *Snapshot) Read(dst *sample.Column, series int, within sample.Range) (ordered bool) {
	dst.Reset()
	h, segments := s.heads[series], s.segmentsOf(series)
	for _, seg := range segments {
		if seg.times.Overlaps(within) {
			s.bytes = s.arena.gather(s.bytes[:0], seg.chain)
			s.decode(dst, seg.hasBlobs)
		}
	}
	isLater := len(segments) > 0 && segments[len(segments)-1].times.Max >= within.Max
	if h.unordered || !isLater && h.Time() >= within.Min {
		s.bytes = h.Flush(s.arena.gather(s.bytes[:0], h.chain))
		s.decode(dst, h.hasBlobs)
	}
	return !h.unordered
}

func (s *Snapshot) decode(dst *sample.Column, hasBlobs bool) {
	encoded := s.bytes
	if hasBlobs {
		encoded = bytes.Clone(encoded) // blobs point into it, and outlive the next Read
	}
	decode(dst, encoded, s.base)
}

// KnownTime returns the latest time in a range at which a series is known, without
// reading its streams, to have a sample. It may have later ones.
func (s *Snapshot) KnownTime(series int, within sample.Range) (latest int64, ok bool) {
	offer := func(t int64) {
		if within.Contains(t) && (!ok || t > latest) {
			latest, ok = t, true
		}
	}
	if h := &s.heads[series]; h.samples > 0 {
		offer(h.Time())
	}
	for _, seg := range s.segmentsOf(series) {
		offer(seg.times.Min)
		offer(seg.times.Max)
	}
	return latest, ok
}

// Newest returns the sample of a series with the greatest time, if it has one and
// that is known without reading its stream.
func (s *Snapshot) Newest(series int) (_ sample.Sample, ok bool) {
	if h := &s.heads[series]; h.samples > 0 && !h.unordered {
		return h.Last()
	}
	return sample.Sample{}, false
}
