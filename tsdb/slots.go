package tsdb

import "math/bits"

// A slotTable finds the position of an id among those of a part. A scan asks it
// about every column of every page, which is too often for a binary search.
type slotTable struct {
	ids   []uint32
	table []uint16 // open addressing; a position plus one
	shift int
}

func (t *slotTable) reset(ids []uint32) {
	width := bits.Len(uint(len(ids))) + 2
	t.ids, t.shift = ids, 32-width
	t.table = append(t.table[:0], make([]uint16, 1<<width)...)
	for slot, id := range ids {
		i := t.home(id)
		for t.table[i] != 0 {
			i = (i + 1) & (len(t.table) - 1)
		}
		t.table[i] = uint16(slot + 1)
	}
}

func (t *slotTable) home(id uint32) int {
	const golden = 0x9e3779b1
	return int(id * golden >> t.shift)
}

func (t *slotTable) find(id uint32) (slot int, ok bool) {
	for i := t.home(id); t.table[i] != 0; i = (i + 1) & (len(t.table) - 1) {
		if slot = int(t.table[i]) - 1; t.ids[slot] == id {
			return slot, true
		}
	}
	return 0, false
}
