// Package idtable maps series ids to numbers without hashing.
//
// Ids are given out in order and series tend to die in the groups in which they
// were born, so an array with untouched pages left out stays small, and gives
// the garbage collector almost nothing to scan.
package idtable

import "iter"

const pageLen = 1 << 10

type page [pageLen]uint32

// A Table maps ids to non-zero values. The zero Table is empty. It needs
// outside locking.
type Table struct {
	pages []*page
	used  int
}

// Get returns the value of id, or 0 if it has none.
func (t *Table) Get(id uint32) uint32 {
	if n := int(id / pageLen); n < len(t.pages) && t.pages[n] != nil {
		return t.pages[n][id%pageLen]
	}
	return 0
}

// Set gives id a value. The value 0 removes it.
func (t *Table) Set(id, value uint32) {
	n := int(id / pageLen)
	if missing := n + 1 - len(t.pages); missing > 0 {
		t.pages = append(t.pages, make([]*page, missing)...)
	}
	if t.pages[n] == nil {
		t.pages[n] = new(page)
		t.used++
	}
	t.pages[n][id%pageLen] = value
}

// All yields each id with its value, in ascending order of id.
func (t *Table) All() iter.Seq2[uint32, uint32] {
	return func(yield func(id, value uint32) bool) {
		for n, p := range t.pages {
			if p == nil {
				continue
			}
			for i, value := range p {
				if value != 0 && !yield(uint32(n*pageLen+i), value) {
					return
				}
			}
		}
	}
}

// Size returns the bytes of memory that t holds.
func (t *Table) Size() int64 { return int64(t.used)*pageLen*4 + int64(cap(t.pages))*8 }
