package codec

import "github.com/halitedb/halite/tsdb/codec/bitstream"

// A mapping says how the integers of a float column follow from the sequence stored.
type mapping int

const (
	direct  mapping = iota // they are the same
	ranked                 // it holds ranks in a palette
	counted                // it holds counts of a tick
)

// writeMapped writes ints in the cheapest way, and reports whether that is relative to base.
func (e *Encoder) writeMapped(w *bitstream.Writer, ints, base []int64, isDecimal bool) (needsBase bool) {
	const noisy = 8 // bits for each value
	long := len(ints) > shortColumn
	o, cost := e.chooseOrder(ints, base != nil)
	switch {
	case long && isDecimal && cost > noisy && e.writeCounted(w, ints):
	case base != nil && e.writeRelative(w, ints, base, o, cost):
		return true
	case long && e.floats.palette.collect(ints):
		// Estimates are too rough for columns that seldom change, so write both.
		best, other := &e.floats.attempts[0], &e.floats.attempts[1]
		best.Reset()
		e.writeDirect(best, ints, o)
		other.Reset()
		if e.writeRanked(other, ints); other.Len() < best.Len()-best.Len()/32 {
			best = other
		}
		w.Append(best)
	default:
		e.writeDirect(w, ints, o)
	}
	return false
}

func (e *Encoder) writeDirect(w *bitstream.Writer, ints []int64, o order) {
	w.Small(int(direct))
	e.writeSequence(w, ints, o)
}

// writeRelative writes nothing and returns false unless ints less base beat the cost of ints.
func (e *Encoder) writeRelative(w *bitstream.Writer, ints, base []int64, o order, cost float32) bool {
	e.floats.mapped = resized(e.floats.mapped, len(ints))
	relative, base := e.floats.mapped[:len(ints)], base[:len(ints)]
	for i, x := range ints {
		relative[i] = x - base[i]
	}
	// A small gain is not worth decoding two columns to read one.
	if cost == 0 || e.estimate(relative, o) >= 0.95*cost {
		return false
	}
	e.writeDirect(w, relative, o)
	return true
}

func (e *Encoder) writeRanked(w *bitstream.Writer, ints []int64) {
	f := &e.floats
	f.mapped = resized(f.mapped, len(ints))
	f.palette.rank(f.mapped, ints)
	w.Small(int(ranked))
	w.Uint(uint64(len(f.palette.values)))
	e.writeSequence(w, f.palette.values, 1)
	e.WriteInts(w, f.mapped)
}

// writeCounted writes nothing and returns false unless ints have a tick.
func (e *Encoder) writeCounted(w *bitstream.Writer, ints []int64) bool {
	t, ok := e.findTick(ints)
	if !ok {
		return false
	}
	f, n := &e.floats, len(ints)
	f.mapped, f.corrections = resized(f.mapped, n), resized(f.corrections, n)
	// With no error at all the tick is whole, and a code's step does the same for less.
	if inexact, outliers := t.split(f.mapped, f.corrections, ints); inexact == 0 || outliers > n/8 {
		return false
	}
	w.Small(int(counted))
	w.Uint(uint64(t))
	f.section.Reset()
	e.writeSequence(&f.section, f.corrections, 0)
	w.Section(&f.section)
	e.WriteInts(w, f.mapped)
	return true
}

// readMapped fills dst with a window of what writeMapped wrote, or fails r.
func (d *Decoder) readMapped(r *bitstream.Reader, dst []int64, w Window) {
	f := &d.floats
	switch mapping(r.Small(int(counted))) {
	case direct:
		d.readInts(r, dst, w)
	case ranked:
		f.mapped = resized(f.mapped, r.Count(maxPalette))
		d.readInts(r, f.mapped, Whole(len(f.mapped)))
		d.readInts(r, dst, w)
		for i, rank := range dst {
			if uint64(rank) >= uint64(len(f.mapped)) {
				r.Fail()
				return
			}
			dst[i] = f.mapped[rank]
		}
	case counted:
		t := tick(r.Uint())
		f.mapped = resized(f.mapped, len(dst))
		d.readSection(r, f.mapped, w)
		d.readInts(r, dst, w)
		t.join(dst, f.mapped)
	}
}
