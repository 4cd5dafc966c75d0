package tile

import (
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/halitedb/halite/tsdb/codec"
	"github.com/halitedb/halite/tsdb/codec/bitstream"
)

// A headerReader finds the entries of a tile. It parses a group when first asked about it.
type headerReader struct {
	outline
	tileLen int32
	start   bitstream.Reader // at the first group
	groups  []group
	last    int32 // the entry last found, or -1
}

type group struct {
	first, end int32   // its columns
	payloadEnd int32   // where its first payload ends
	offset     uint64  // in bits, from the first group
	entries    []entry // empty until parsed
}

func (h *headerReader) reset(tile []byte) error {
	h.start, h.tileLen, h.last = bitstream.NewReader(tile, 0, len(tile)), int32(len(tile)), -1
	r := &h.start
	h.outline = outline{columns: int32(r.Small(maxColumns)), extended: r.Bit()}
	n := 1
	if h.columns > groupLen {
		n += r.Small(int(h.columns-1) / groupLen)
	}
	h.groups = slices.Grow(h.groups[:0], n)[:n]
	next := group{payloadEnd: h.tileLen}
	for i := range h.groups {
		g := &h.groups[i]
		*g = group{next.first, h.columns, next.payloadEnd, next.offset, g.entries[:0]}
		if i+1 < n {
			g.end = g.first + groupLen + int32(r.Count(int(h.columns-g.first-groupLen-1)))
			next.first = g.end
			next.offset += uint64(r.Count(math.MaxInt32))
			next.payloadEnd -= int32(r.Count(int(next.payloadEnd)))
		}
	}
	if r.Failed() || len(tile) > math.MaxInt32 {
		h.columns = 0
		return fmt.Errorf("tile header: %w", codec.ErrCorrupt)
	}
	return nil
}

// find returns the entry of a column, valid until the next reset.
func (h *headerReader) find(column int) (*entry, error) {
	if column < 0 || column >= int(h.columns) {
		return nil, fmt.Errorf("no column %d in a tile of %d: %w", column, h.columns, codec.ErrCorrupt)
	}
	col := int32(column)
	// Columns are mostly read in order.
	if h.last >= 0 {
		near := h.groups[h.last/groupLen].entries[h.last%groupLen:]
		for i := range near[:min(2, len(near))] {
			if e := &near[i]; e.first <= col && col < e.first+e.columns {
				h.last += int32(i)
				return e, nil
			}
		}
	}
	g := sort.Search(len(h.groups), func(i int) bool { return h.groups[i].end > col })
	entries := h.entriesOf(g)
	if len(entries) == 0 {
		return nil, fmt.Errorf("header of column %d of tile: %w", col, codec.ErrCorrupt)
	}
	i := sort.Search(len(entries), func(i int) bool { return entries[i].first > col }) - 1
	h.last = int32(g*groupLen + i)
	return &entries[i], nil
}

// coded returns the entry with an index that another entry gave, or nil if it is damaged or not coded.
func (h *headerReader) coded(index int32) *entry {
	entries := h.entriesOf(int(index / groupLen))
	if i := int(index % groupLen); i < len(entries) && entries[i].body == coded {
		return &entries[i]
	}
	return nil
}

// entriesOf returns the entries of a group, or none if it is damaged.
func (h *headerReader) entriesOf(number int) []entry {
	g := &h.groups[number]
	if len(g.entries) > 0 {
		return g.entries
	}
	p := groupParser{outline: h.outline, bits: h.start, tileLen: h.tileLen, free: g.payloadEnd, lastCoded: -1}
	p.bits.Skip(g.offset)
	entries, col := slices.Grow(g.entries, groupLen), g.first
	for col < g.end && len(entries) < groupLen && !p.bits.Failed() {
		index := int32(number*groupLen + len(entries))
		entries = append(entries, entry{first: col, source: index})
		e := &entries[len(entries)-1]
		p.readSetting(e)
		p.readBody(e)
		col += e.columns
	}
	if col == g.end && !p.bits.Failed() {
		g.entries = entries
	}
	return g.entries
}

// A groupParser holds what each entry of a group hands on to the next.
type groupParser struct {
	outline
	bits      bitstream.Reader
	setting   setting
	constant  float64
	tileLen   int32
	free      int32 // where the next payload ends
	lastCoded int32
	depth     uint8 // of lastCoded
}

func (p *groupParser) readSetting(e *entry) {
	if r, s := &p.bits, &p.setting; r.Bit() {
		s.timesID += uint32(r.Int()) + 1
		if p.extended {
			s.start += r.Int()
			s.ints, s.endsStale = r.Bit(), r.Bit()
		}
	}
	e.setting, e.columns = p.setting, 1
	if left := p.columns - e.first - 1; left > 0 {
		e.columns += int32(p.bits.Small(int(left)))
	}
}

// readBody expects e.source to be e's own index.
func (p *groupParser) readBody(e *entry) {
	switch r, tag := &p.bits, p.bits.Bits(tagBits); {
	case tag <= newConstantTag:
		if tag == newConstantTag {
			p.constant = codec.ReadFloat(r)
		}
		e.constant, e.shape = p.constant, Shape{Constant: true, Rising: !math.IsNaN(p.constant)}
	case tag == codedTag:
		if e.body = coded; r.Bit() {
			if e.base, e.depth = p.lastCoded, p.depth+1; e.base < 0 || e.depth > maxDepth {
				r.Fail()
			}
		}
		p.lastCoded, p.depth = e.source, e.depth
		p.readPayload(e)
	case r.Bit():
		e.body, e.shape.Constant = mixed, r.Bit()
		p.readPayload(e)
	default:
		e.body = copied
		e.source -= 1 + int32(r.Count(int(e.source)-1))
	}
}

func (p *groupParser) readPayload(e *entry) {
	e.shape.Rising = p.bits.Bit()
	e.to = p.free
	if e.first+e.columns < p.columns {
		e.from = e.to - int32(p.bits.Count(int(e.to)))
	} else if e.from = p.tileLen - int32(len(p.bits.Rest())); e.from > e.to {
		p.bits.Fail()
	}
	p.free = e.from
}
