package index

import (
	"slices"
	"sync"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/tsdb/labelset"
)

// AppendSet appends the labels of a series to dst; an unknown id has none.
//
// Here, in Labels and in a Projection, a superseded id keeps its labels, for the
// sake of queries that selected it earlier.
func (x *Index) AppendSet(dst []byte, id uint32) labelset.Set {
	r, _ := x.record(id)
	for p := range r.pairs {
		dst = append(dst, x.text.bytes(x.pair(p).text)...)
	}
	return dst
}

// Labels returns the labels of a series.
func (x *Index) Labels(id uint32) labels.Labels {
	all := Projection{index: x, without: true}
	return all.Labels(id)
}

// A Projection keeps some of each series' labels. It is safe for concurrent use.
type Projection struct {
	index   *Index
	without bool
	known   []nameID
	unknown []string // names that the index may yet learn
}

// Project returns the projection onto the given names or, if without is set,
// onto all others. The metric name is a label like any other.
func (x *Index) Project(names []string, without bool) *Projection {
	p := &Projection{index: x, without: without}
	for _, text := range names {
		if id, name := x.findName(text); len(name.pairs) > 0 {
			p.known = append(p.known, id)
		} else {
			p.unknown = append(p.unknown, text)
		}
	}
	return p
}

func (p *Projection) keeps(entry *pair) bool {
	named := slices.Contains(p.known, entry.name)
	if !named && len(p.unknown) > 0 {
		name, _ := p.index.label(entry)
		named = slices.Contains(p.unknown, name)
	}
	return named != p.without
}

// AppendKey appends a short key to dst. Two series of the index have the same
// key if and only if their kept labels are equal.
func (p *Projection) AppendKey(dst []byte, id uint32) []byte {
	r, _ := p.index.record(id)
	missing := len(p.known) + len(p.unknown)
	for number := range r.pairs {
		if !p.without && missing == 0 {
			break
		}
		if p.keeps(p.index.pair(number)) {
			dst, missing = record(dst).with(number), missing-1
		}
	}
	return dst
}

var builders = sync.Pool{New: func() any { return new(labels.ScratchBuilder) }}

// Labels returns the kept labels of a series.
func (p *Projection) Labels(id uint32) labels.Labels {
	b := builders.Get().(*labels.ScratchBuilder)
	defer builders.Put(b)
	b.Reset()
	r, _ := p.index.record(id)
	for number := range r.pairs {
		if entry := p.index.pair(number); p.keeps(entry) {
			b.Add(p.index.label(entry))
		}
	}
	return b.Labels()
}

// FirstLabelName returns the name that sorts first among the labels of a series.
func (x *Index) FirstLabelName(id uint32) (name string) {
	if r, _ := x.record(id); len(r) > 0 {
		p, _ := cutUvarint(r)
		name, _ = x.label(x.pair(pairID(p)))
	}
	return name
}
