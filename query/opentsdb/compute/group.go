package compute

import (
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// A group is what is known of one result, from some or all of its series.
type group struct {
	Key     string
	Tags    []Tag
	Members []labelset.Set

	// Each series is either folded or listed.
	Folded *folded
	Series []member
}

// A member is a series after its downsampling and rate: its points in the range,
// and the one on either side. It has Kinds and Ints if any point is an integer.
type member struct {
	sample.Column
	Order string // only for the aggregators that depend on the order of series
}

// folded is some series on the grid of the buckets that start in the range.
type folded struct {
	Totals totals[float64]
	IsReal []bool // some series has a point there
}

// tagsOf returns the tags of a series, which all share one string.
func tagsOf(series labelset.Set) []Tag {
	count := 0
	for range series.All() {
		count++
	}
	var text strings.Builder
	text.Grow(len(series))
	keep := func(part []byte) string {
		text.Write(part)
		return text.String()[text.Len()-len(part):]
	}
	tags := make([]Tag, 0, count-1)
	for key, value := range series.All() {
		if string(key) != model.MetricNameLabel {
			tags = append(tags, Tag{keep(key), keep(value)})
		}
	}
	return tags
}

// meetAll notes the tags of a further series, and returns how many are new.
func (g *group) meetAll(series labelset.Set) int {
	at, known := 0, len(g.Tags)
	for key, value := range series.All() {
		if string(key) != model.MetricNameLabel {
			at = meet(g, at, key, value)
		}
	}
	return len(g.Tags) - known
}

// meet notes a tag that belongs at a position or later, and returns the position after it.
func meet[T string | []byte](g *group, at int, key, value T) int {
	for ; at < len(g.Tags); at++ {
		tag := &g.Tags[at]
		if tag.Key == string(key) {
			if tag.Value != string(value) {
				tag.Value = ""
			}
			return at + 1
		} else if tag.Key > string(key) {
			break
		}
	}
	g.Tags = slices.Insert(g.Tags, at, Tag{string(key), string(value)})
	return at + 1
}

// merge consumes another part of the same group.
func (g *group) merge(op operation, other *group) {
	at := 0
	for _, tag := range other.Tags {
		at = meet(g, at, tag.Key, tag.Value)
	}
	g.Members, g.Series = append(g.Members, other.Members...), append(g.Series, other.Series...)
	if g.Folded == nil {
		g.Folded = other.Folded
	} else if other.Folded != nil {
		g.Folded.Totals.merge(op, &other.Folded.Totals)
		for i, isReal := range other.Folded.IsReal {
			g.Folded.IsReal[i] = g.Folded.IsReal[i] || isReal
		}
	}
}

// A folder folds series onto the buckets that start in the range.
type folder struct {
	spreader[float64]
	grid []int64 // nil until it is needed
}

func (f *folder) fold(p *plan, into *folded, c *sample.Column) {
	first, row := f.spread(f.gridOf(p), c.Times, c.Values, into.IsReal)
	into.Totals.add(p.rule.op, first, row)
}

func (f *folder) gridOf(p *plan) []int64 {
	if f.grid == nil {
		first, count := p.gridExtent()
		f.rule, f.grid = p.rule, p.buckets.appendStarts(nil, first, count)
	}
	return f.grid
}

func (p *plan) gridExtent() (first int64, count int) {
	if p.Downsampler.isAll() {
		return 0, 1
	}
	return p.buckets.starting(p.Range)
}
