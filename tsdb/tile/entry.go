package tile

import (
	"github.com/halitedb/halite/tsdb/codec"
	"github.com/halitedb/halite/tsdb/codec/bitstream"
)

// A Shape is what is known of a whole column's Values without decoding them.
// A column with histograms or other blobs has neither property.
type Shape struct {
	Constant bool // all values have the same bits
	Rising   bool // no value is NaN or below its predecessor
}

// A setting is what a column has besides its numbers. Neighbours tend to share it.
type setting struct {
	start     int64 // of every sample
	timesID   uint32
	ints      bool // every sample is of kind Int
	endsStale bool // the last sample is a stale marker, which is not among the numbers
}

func (s setting) isPlain() bool { return s == setting{timesID: s.timesID} }

// A body says where the numbers of a column are.
type body uint8

const (
	sameConstant body = iota // the tile's most recent constant; at first 0
	newConstant
	coded  // in a payload
	copied // in the payload of an earlier entry
	mixed  // in a payload that also holds each sample's start, kind and blob
)

// An entry describes a column and any identical ones that follow it.
type entry struct {
	setting
	constant float64
	first    int32 // its first column
	columns  int32
	source   int32 // the entry that owns the payload, if the body is coded or copied
	base     int32 // the coded entry that the payload is relative to, if depth > 0
	from, to int32 // the payload's bytes
	depth    uint8 // how many payloads must be decoded before this one
	body     body
	shape    Shape
}

// maxDepth bounds the work of reading one column.
const maxDepth = 31

// A header is the state that one entry hands on to the next.
type header struct {
	setting
	constant float64
	columns  int32 // in the tile
	extended bool  // some setting is not plain
}

func (h *header) writeEntry(w *bitstream.Writer, e *entry, index int32) {
	if w.Bit(e.setting != h.setting); e.setting != h.setting {
		w.Int(int64(int32(e.timesID - h.timesID - 1)))
		if h.extended {
			w.Int(e.start - h.start)
			w.Bit(e.ints)
			w.Bit(e.endsStale)
		}
		h.setting = e.setting
	}
	if e.first+1 < h.columns {
		w.Small(int(e.columns - 1))
	}
	if w.Bits(uint64(min(e.body, copied)), 2); e.body >= copied {
		w.Bit(e.body == mixed)
	}
	switch e.body {
	case sameConstant:
		return
	case newConstant:
		codec.WriteFloat(w, e.constant)
		return
	case copied:
		w.Uint(uint64(index - e.source - 1))
		return
	case coded:
		w.Bit(e.depth > 0)
	case mixed:
		w.Bit(e.shape.Constant)
	}
	w.Bit(e.shape.Rising)
	if e.first+e.columns < h.columns {
		w.Uint(uint64(e.to - e.from))
	}
}

// readSetting reads the part of an entry that comes before its body.
func (h *header) readSetting(r *bitstream.Reader, e *entry) {
	if r.Bit() {
		h.timesID += uint32(r.Int()) + 1
		if h.extended {
			h.start += r.Int()
			h.ints, h.endsStale = r.Bit(), r.Bit()
		}
	}
	e.setting, e.columns = h.setting, 1
	if left := h.columns - e.first - 1; left > 0 {
		e.columns += int32(r.Small(int(left)))
	}
}

func readBody(r *bitstream.Reader) body {
	b := body(r.Bits(2))
	if b == copied && r.Bit() {
		return mixed
	}
	return b
}
