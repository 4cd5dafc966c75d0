package index

import (
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
)

// LabelNames returns the sorted names of the labels that the given series have.
func (x *Index) LabelNames(ids *roaring.Bitmap) []string {
	var found []string
	// Postings show quickly that a name is present, but slowly that it is absent.
	const sparse = 32
	if n := int(ids.GetCardinality()); n*sparse < x.Len() {
		seen := map[nameID]bool{}
		var recent [64]nameID // each one more than a name in seen
		for id := range each(ids) {
			r, current := x.record(id)
			if !current {
				continue
			}
			for p := range r.pairs {
				entry := x.pair(p)
				if slot := &recent[entry.name%64]; *slot != entry.name+1 {
					if *slot = entry.name + 1; !seen[entry.name] {
						name, _ := x.label(entry)
						seen[entry.name], found = true, append(found, name)
					}
				}
			}
		}
	} else {
		ids = x.withoutSuperseded(ids)
		for i := 0; ; i++ {
			name, ok := x.nameAt(i)
			if !ok {
				break
			}
			x.visitByPostings(name.pairs, ids, func(pairID) bool {
				found = append(found, name.text)
				return false
			})
		}
	}
	slices.Sort(found)
	return found
}

func (x *Index) nameAt(i int) (name labelName, ok bool) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if i >= len(x.names) {
		return name, false
	}
	return x.names[i], true
}

// LabelValues returns the sorted values that a label has in the given series:
// the first limit of them, or all if limit is 0.
func (x *Index) LabelValues(name string, ids *roaring.Bitmap, limit int) []string {
	id, label := x.findName(name)
	n := float64(ids.GetCardinality())
	if n == 0 || len(label.pairs) == 0 {
		return nil
	}
	// The search of a value's postings ends at the first of ids that it meets.
	probes := min(float64(label.series), float64(len(label.pairs))*float64(x.Len())/n)
	if probes < n {
		var values []string
		x.visitByPostings(x.pairsByValue(id, label.pairs), x.withoutSuperseded(ids), func(p pairID) bool {
			values = append(values, x.value(p))
			return len(values) != limit
		})
		return values
	}
	values := smallest{limit: limit}
	seen, previous := roaring.New(), pairID(0)
	for series := range each(ids) {
		if r, current := x.record(series); current {
			if p := x.find(r, id); p != 0 && p != previous {
				if previous = p; seen.CheckedAdd(uint32(p)) {
					values.add(x.value(p))
				}
			}
		}
	}
	return values.sorted()
}

// pairsByValue returns at least the given pairs of a name, sorted by value. It keeps
// the order, since the same few labels are listed again and again, and then needs to
// sort only the values that are new.
func (x *Index) pairsByValue(name nameID, pairs []pairID) []pairID {
	kept, _ := x.valueOrders.Load(name)
	old, _ := kept.([]pairID)
	if len(old) >= len(pairs) {
		return old
	}
	byValue := func(a, b pairID) int { return strings.Compare(x.value(a), x.value(b)) }
	sorted := make([]pairID, 0, len(pairs))
	for _, p := range slices.SortedFunc(slices.Values(pairs[len(old):]), byValue) {
		before, _ := slices.BinarySearchFunc(old, p, byValue)
		sorted, old = append(append(sorted, old[:before]...), p), old[before:]
	}
	sorted = append(sorted, old...)
	x.valueOrders.Store(name, sorted)
	return sorted
}

func (x *Index) withoutSuperseded(ids *roaring.Bitmap) *roaring.Bitmap {
	if _, superseded := x.census(); superseded.count > 0 {
		return roaring.AndNot(ids, union(superseded).bitmap())
	}
	return ids
}

// visitByPostings visits each pair that one of ids has, until visit returns false.
func (x *Index) visitByPostings(pairs []pairID, ids *roaring.Bitmap, visit func(pairID) bool) {
	var buffer [32]postings
	// Many searches end at the first pair.
	for size := 1; len(pairs) > 0; size = len(buffer) {
		lists := x.appendPostings(buffer[:0], pairs[:min(size, len(pairs))])
		for i := range lists {
			if lists[i].meets(ids) && !visit(pairs[i]) {
				return
			}
		}
		pairs = pairs[len(lists):]
	}
}

func (p *postings) meets(ids *roaring.Bitmap) bool {
	// Old series are the likeliest to have ended, so the newest is tried first.
	if ids.Contains(p.open.last) {
		return true
	}
	for s := range p.spans {
		if ids.Contains(s.first) || s.last > s.first && ids.IntersectsWithInterval(uint64(s.first), uint64(s.last)+1) {
			return true
		}
	}
	return false
}

// smallest collects the first limit of some distinct strings, or all if limit is 0.
type smallest struct {
	limit  int
	values []string
	pruned bool // values[limit-1] bounds the result
}

func (s *smallest) add(value string) {
	if s.pruned && value > s.values[s.limit-1] {
		return
	}
	if s.values = append(s.values, value); s.limit > 0 && len(s.values)/2 >= s.limit {
		s.values, s.pruned = s.sorted(), true
	}
}

func (s *smallest) sorted() []string {
	slices.Sort(s.values)
	if s.limit > 0 && len(s.values) > s.limit {
		return s.values[:s.limit]
	}
	return s.values
}
