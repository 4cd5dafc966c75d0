package index

import "github.com/RoaringBitmap/roaring/v2"

// CountLabels visits each distinct label of the given series, with the number of
// them that have it, until visit returns false.
func (x *Index) CountLabels(ids *roaring.Bitmap, visit func(name, value string, series int) bool) {
	x.mu.RLock()
	counts := make([]uint32, x.lastPair+1)
	x.mu.RUnlock()
	for id := range each(ids) {
		if r, current := x.record(id); current {
			for p := range r.pairs {
				counts[p]++
			}
		}
	}
	for p, count := range counts {
		if count > 0 {
			if name, value := x.label(x.pair(pairID(p))); !visit(name, value, int(count)) {
				return
			}
		}
	}
}
