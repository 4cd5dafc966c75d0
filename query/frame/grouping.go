package frame

import (
	"slices"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/query/kernel"
)

// A Grouping is the labels that decide which series belong together.
type Grouping struct {
	Names   []string // sorted
	Without bool     // all other labels decide
}

// NewGrouping returns the grouping of a by, without, on or ignoring clause.
// The last two kinds also leave out the metadata labels.
func NewGrouping(names []string, without bool) Grouping {
	names = slices.Clone(names)
	if without {
		names = append(names, Metadata()...)
	}
	slices.Sort(names)
	return Grouping{names, without}
}

// key returns, in buf's memory, bytes that are equal for the series of one group.
func (g Grouping) key(buf []byte, ls labels.Labels) []byte {
	if g.Without {
		return ls.BytesWithoutLabels(buf, g.Names...)
	}
	return ls.BytesWithLabels(buf, g.Names...)
}

// labels returns the labels that the group of a series has in common.
func (g Grouping) labels(b *labels.Builder, ls labels.Labels) labels.Labels {
	if b.Reset(ls); g.Without {
		return b.Del(g.Names...).Labels()
	}
	return b.Keep(g.Names...).Labels()
}

// groups lists the members of each group by their position, in order of first appearance.
type groups struct {
	members [][]int
	numbers map[string]int
	key     func(buf []byte, ls labels.Labels) []byte
	buf     []byte
}

func groupBy(series []Series, key func(buf []byte, ls labels.Labels) []byte) *groups {
	g := &groups{numbers: make(map[string]int, len(series)), key: key}
	firsts := make([]int, len(series)) // most groups have one member, and need no slice of their own
	for i := range series {
		if n, ok := g.find(series[i].Labels); ok {
			g.members[n] = append(g.members[n], i)
			continue
		}
		firsts[i], g.numbers[string(g.buf)] = i, len(g.members)
		g.members = append(g.members, firsts[i:i+1:i+1])
	}
	return g
}

// find returns the number of the group that a series belongs to.
func (g *groups) find(ls labels.Labels) (n int, ok bool) {
	g.buf = g.key(g.buf, ls)
	n, ok = g.numbers[string(g.buf)]
	return n, ok
}

func rowsOf(series []Series, members []int) []kernel.Row {
	rows := make([]kernel.Row, len(members))
	for i, at := range members {
		rows[i] = series[at].Row
	}
	return rows
}
