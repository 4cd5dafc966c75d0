package tile

import (
	"slices"

	"github.com/halitedb/halite/tsdb/codec"
	"github.com/halitedb/halite/tsdb/codec/bitstream"
)

// A headerWriter writes the entries of a tile.
type headerWriter struct {
	outline
	groups bitstream.Writer

	// What the entry before hands on, within a group.
	setting  setting
	constant float64
}

func (h *headerWriter) write(w *bitstream.Writer, entries []entry, columns int32) {
	h.outline = outline{columns, slices.ContainsFunc(entries, func(e entry) bool { return !e.isPlain() })}
	w.Small(int(columns))
	w.Bit(h.extended)
	if columns > groupLen {
		w.Small((len(entries) - 1) / groupLen)
	}
	h.groups.Reset()
	for first := 0; first < len(entries); first += groupLen {
		end, bitsBefore, payloadBytes := min(first+groupLen, len(entries)), h.groups.Len(), int32(0)
		h.setting, h.constant = setting{}, 0
		for i := first; i < end; i++ {
			h.writeSetting(&h.groups, &entries[i])
			h.writeBody(&h.groups, &entries[i], int32(i))
			payloadBytes += entries[i].to - entries[i].from
		}
		if end < len(entries) {
			w.Uint(uint64(entries[end].first - entries[first].first - groupLen))
			w.Uint(uint64(h.groups.Len() - bitsBefore))
			w.Uint(uint64(payloadBytes))
		}
	}
	w.Append(&h.groups)
}

func (h *headerWriter) writeSetting(w *bitstream.Writer, e *entry) {
	changed := e.setting != h.setting
	if w.Bit(changed); changed {
		w.Int(int64(int32(e.timesID - h.setting.timesID - 1)))
		if h.extended {
			w.Int(e.start - h.setting.start)
			w.Bit(e.ints)
			w.Bit(e.endsStale)
		}
		h.setting = e.setting
	}
	if e.first+1 < h.columns {
		w.Small(int(e.columns - 1))
	}
}

func (h *headerWriter) writeBody(w *bitstream.Writer, e *entry, index int32) {
	switch {
	case e.body == constant && toBits(e.constant) == toBits(h.constant):
		w.Bits(sameConstantTag, tagBits)
	case e.body == constant:
		w.Bits(newConstantTag, tagBits)
		codec.WriteFloat(w, e.constant)
		h.constant = e.constant
	case e.body == coded:
		w.Bits(codedTag, tagBits)
		w.Bit(e.depth > 0)
		h.writePayload(w, e)
	case e.body == copied:
		w.Bits(otherTag, tagBits)
		w.Bit(false)
		w.Uint(uint64(index - e.source - 1))
	default:
		w.Bits(otherTag, tagBits)
		w.Bit(true)
		w.Bit(e.shape.Constant)
		h.writePayload(w, e)
	}
}

func (h *headerWriter) writePayload(w *bitstream.Writer, e *entry) {
	w.Bit(e.shape.Rising)
	if e.first+e.columns < h.columns {
		w.Uint(uint64(e.to - e.from))
	}
}
