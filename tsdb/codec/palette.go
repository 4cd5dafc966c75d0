package codec

import "slices"

// maxPalette bounds a palette, all of which is decoded for any window.
const maxPalette = 512

// A palette lists the distinct values of a column that keeps returning to the
// same ones, as a summary's quantiles do. The column then holds their ranks.
type palette struct {
	values []int64
	slots  [4 * maxPalette]uint16 // a hash table of positions in values, plus 1
}

// slot returns where v is or belongs.
func (p *palette) slot(v int64) *uint16 {
	const golden = 0x9e3779b97f4a7c15
	for i := uint64(v) * golden >> 48; ; i++ {
		if slot := &p.slots[i%uint64(len(p.slots))]; *slot == 0 || p.values[*slot-1] == v {
			return slot
		}
	}
}

// collect finds the distinct values, and reports whether a palette is worth trying.
func (p *palette) collect(values []int64) bool {
	p.values = p.values[:0]
	clear(p.slots[:])
	changes, previous := 0, ^values[0]
	for _, v := range values {
		if v == previous {
			continue
		}
		changes, previous = changes+1, v
		if slot := p.slot(v); *slot == 0 {
			if len(p.values) == maxPalette {
				return false
			}
			p.values = append(p.values, v)
			*slot = uint16(len(p.values))
		}
	}
	n := len(p.values)
	if n < 3 || 4*changes < 5*n {
		return false
	}
	// Ranks gain nothing on values that fill their range.
	return uint64(slices.Max(p.values)-slices.Min(p.values)) > uint64(4*n)
}

// rank sorts the palette and fills ranks with the position of each of values in it.
func (p *palette) rank(ranks, values []int64) {
	slices.Sort(p.values)
	clear(p.slots[:])
	for i, v := range p.values {
		*p.slot(v) = uint16(i + 1)
	}
	for i, v := range values {
		ranks[i] = int64(*p.slot(v) - 1)
	}
}
