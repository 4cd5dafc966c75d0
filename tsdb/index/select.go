package index

import (
	"cmp"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/tsdb/labelset"
)

// Rough costs in nanoseconds, by which Select chooses between reading postings
// and reading the records of the remaining candidates.
const (
	recordCost   = 40 // find one label of one series
	valueCost    = 40 // test one value against a matcher
	listCost     = 20 // start on one postings list
	listByteCost = 4  // decode and merge one byte of it
)

// A term is a matcher, seen as the values on which it decides otherwise than on
// a missing label. If it rejects a missing label, their series are the ones that
// it selects; if not, they are the ones that it excludes.
type term struct {
	*labels.Matcher
	excludes bool
	literals []string // the values, if the matcher spells them out
	anyValue bool     // the values are all there are

	nameID nameID
	name   labelName

	resolved bool
	lists    []postings // of the values, once resolved
	series   int        // in lists; until then, an upper bound
}

func newTerm(m *labels.Matcher) term {
	t := term{Matcher: m, excludes: m.Matches("")}
	isRegexp := m.Type == labels.MatchRegexp || m.Type == labels.MatchNotRegexp
	switch {
	case m.Value == "" || isRegexp && m.Value == ".+":
		t.anyValue = true
	case !isRegexp:
		t.literals = []string{m.Value}
	case m.Value == ".*":
		t.literals = []string{}
	default:
		if set := m.SetMatches(); len(set) > 0 && !slices.Contains(set, "") {
			slices.Sort(set)
			t.literals = slices.Compact(set)
		}
	}
	return t
}

// Select returns the series that satisfy all matchers, as Prometheus defines
// them: a missing label has the empty value. The caller owns the result.
func (x *Index) Select(matchers []*labels.Matcher) *roaring.Bitmap {
	terms := make([]term, 0, 4) // on the stack
	for _, m := range matchers {
		terms = append(terms, newTerm(m))
	}
	ids, terms := x.candidates(terms)
	for i := 0; i < len(terms) && len(ids) > 0; i++ {
		ids = x.narrow(ids, &terms[i])
	}
	if _, superseded := x.census(); superseded.count > 0 {
		if ids.count()*recordCost < len(superseded.closed)*listByteCost {
			ids = ids.filter(x.Has)
		} else {
			ids = ids.subtract(union(superseded))
		}
	}
	return ids.bitmap()
}

// candidates returns the series of the most selective term that is cheap to
// find, and the other terms in the order in which to apply them.
func (x *Index) candidates(terms []term) (spanSet, []term) {
	inserted, _ := x.census()
	fewest := int(inserted.count)
	for i := range terms {
		t := &terms[i]
		if t.excludes {
			t.series = int(inserted.count)
			continue
		}
		t.nameID, t.name = x.findName(t.Name)
		if t.series = int(t.name.series); t.literals != nil {
			x.resolve(t)
			fewest = min(fewest, t.series)
		}
	}
	for i := range terms {
		t := &terms[i]
		narrows := !t.excludes && (!t.anyValue || t.series < fewest)
		if narrows && !t.resolved && len(t.name.pairs)*valueCost <= fewest*recordCost {
			x.resolve(t)
			fewest = min(fewest, t.series)
		}
	}
	slices.SortFunc(terms, func(a, b term) int { return cmp.Compare(a.series, b.series) })
	if i := slices.IndexFunc(terms, func(t term) bool { return t.resolved }); i >= 0 {
		ids := union(terms[i].lists...)
		return ids, slices.Delete(terms, i, i+1)
	}
	return union(inserted), terms
}

// resolve finds the postings of a term's values.
func (x *Index) resolve(t *term) {
	pairs := make([]pairID, 0, 8) // on the stack
	switch {
	case t.anyValue:
		pairs = t.name.pairs
	case len(t.name.pairs) == 0:
	case t.literals != nil:
		label := make(labelset.Set, 0, 128)
		for _, value := range t.literals {
			label = labelset.AppendLabel(label[:0], t.Name, value)
			x.mu.RLock()
			p := x.findPair(label)
			x.mu.RUnlock()
			if p != 0 {
				pairs = append(pairs, p)
			}
		}
	default:
		for _, p := range t.name.pairs {
			if t.Matches(x.value(p)) != t.excludes {
				pairs = append(pairs, p)
			}
		}
	}
	t.resolved, t.lists, t.series = true, x.appendPostings(nil, pairs), 0
	for i := range t.lists {
		t.series += int(t.lists[i].count)
	}
}

// narrow returns those of ids that satisfy t.
func (x *Index) narrow(ids spanSet, t *term) spanSet {
	budget := ids.count() * recordCost
	if !t.resolved {
		// The name is read after the candidates were, so that it has all their values,
		// and before the census, so that equal counts mean that every series has it.
		t.nameID, t.name = x.findName(t.Name)
		inserted, _ := x.census()
		switch universal := t.anyValue && t.name.series == inserted.count; {
		case t.name.series == 0 && t.excludes, universal && !t.excludes:
			return ids
		case t.name.series == 0, universal:
			return nil
		case t.literals == nil && len(t.name.pairs)*valueCost > budget:
			return x.narrowByRecords(ids, t)
		}
		x.resolve(t)
	}
	cost := 0
	for i := range t.lists {
		cost += listCost + len(t.lists[i].closed)*listByteCost
	}
	switch {
	case cost > budget:
		return x.narrowByRecords(ids, t)
	case t.excludes:
		return ids.subtract(union(t.lists...))
	default:
		return ids.intersect(union(t.lists...))
	}
}

func (x *Index) narrowByRecords(ids spanSet, t *term) spanSet {
	// Values repeat, and a regular expression can be slow.
	var verdicts [256]struct {
		pair    pairID
		matches bool
	}
	return ids.filter(func(id uint32) bool {
		r, _ := x.record(id)
		p := x.find(r, t.nameID)
		if p == 0 {
			return t.excludes
		}
		verdict := &verdicts[uint8(p)]
		if verdict.pair != p {
			verdict.pair, verdict.matches = p, t.Matches(x.value(p))
		}
		return verdict.matches
	})
}
