package index

import "encoding/binary"

// A postings list holds distinct ids in the order in which they were added, as
// spans of consecutive ids. Bytes once written never change, so a copy of the
// struct is a snapshot that needs no lock.
type postings struct {
	closed []byte // all spans but the last
	base   uint32 // the last id in closed
	open   span
	count  uint32
}

func single(id uint32) postings { return postings{open: span{id, id}, count: 1} }

// add appends id and returns by how many bytes the list's memory grew.
func (p *postings) add(id uint32) int64 {
	p.count++
	switch {
	case p.count == 1:
		p.open = span{id, id}
		return 0
	case id == p.open.last+1 && id != 0:
		p.open.last = id
		return 0
	}
	before, head := cap(p.closed), uint64(p.open.first-p.base)<<1 // a step back wraps around
	if extra := p.open.last - p.open.first; extra > 0 {
		p.closed = binary.AppendUvarint(binary.AppendUvarint(p.closed, head|1), uint64(extra))
	} else {
		p.closed = binary.AppendUvarint(p.closed, head)
	}
	p.base, p.open = p.open.last, span{id, id}
	return int64(cap(p.closed) - before)
}

// spans yields the list's spans, which ascend only if the ids were added in order.
func (p *postings) spans(yield func(span) bool) {
	var s span
	for rest := p.closed; len(rest) > 0; {
		var head, extra uint64
		if head, rest = cutUvarint(rest); head&1 != 0 {
			extra, rest = cutUvarint(rest)
		}
		s.first = s.last + uint32(head>>1)
		s.last = s.first + uint32(extra)
		if !yield(s) {
			return
		}
	}
	if p.count > 0 {
		yield(p.open)
	}
}

// cutUvarint decodes a number that this package wrote to memory. Unlike
// binary.Uvarint, it checks nothing and is inlined.
func cutUvarint(b []byte) (v uint64, rest []byte) {
	if b[0] < 0x80 {
		return uint64(b[0]), b[1:]
	}
	for i := 0; ; i++ {
		v |= uint64(b[i]&0x7f) << (7 * i & 63)
		if b[i] < 0x80 {
			return v, b[i+1:]
		}
	}
}
