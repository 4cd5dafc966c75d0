package fragment

import (
	"cmp"
	"slices"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser/posrange"
	"github.com/prometheus/prometheus/util/annotations"

	"github.com/halitedb/halite/query/frame"
	"github.com/halitedb/halite/query/kernel"
)

// Merge combines the partial results for all series, which it consumes. The
// frame's order does not depend on how the series were divided among them.
func (f *Fragment) Merge(env frame.Env, partials []Partial) (*frame.Frame, error) {
	var all Partial
	for _, p := range partials {
		all.Groups, all.Doubts, all.Claims = append(all.Groups, p.Groups...), append(all.Doubts, p.Doubts...), append(all.Claims, p.Claims...)
	}
	shared, overlapping := collisions(all.Claims)
	if overlapping {
		return nil, kernel.ErrUnusual
	}
	out := &frame.Frame{Grid: f.Grid(), DropName: slices.ContainsFunc(f.Stages, kernel.Stage.DropsName), Notes: f.notes(all.Doubts)}
	var err error
	switch {
	case f.keepsAll():
		out.Series = mergeSeries(partials, func(a, b *Series) bool { return labels.Compare(a.Labels, b.Labels) < 0 })
	case f.Aggregation.Ranks(): // in this order, ties are settled as they were within a Partial
		for _, p := range partials {
			slices.SortFunc(p.Series, func(a, b Series) int { return cmp.Compare(a.Number, b.Number) })
		}
		out.Series = mergeSeries(partials, func(a, b *Series) bool { return a.Number < b.Number })
	default:
		return out, f.mergeGroups(env, out, all.Groups)
	}
	if f.Aggregation != nil {
		out, err = env.Aggregate(out, f.Aggregation)
	}
	if shared && err == nil {
		err = env.Unite(out)
	}
	return out, err
}

// mergeSeries merges the series of the partials, which are each in order.
func mergeSeries(partials []Partial, less func(a, b *Series) bool) []frame.Series {
	var merge func([]Partial) []*Series
	merge = func(partials []Partial) (merged []*Series) {
		if len(partials) == 1 {
			merged = make([]*Series, len(partials[0].Series))
			for i := range merged {
				merged[i] = &partials[0].Series[i]
			}
		}
		if len(partials) <= 1 {
			return merged
		}
		a, b := merge(partials[:len(partials)/2]), merge(partials[len(partials)/2:])
		merged = make([]*Series, 0, len(a)+len(b))
		for len(a) > 0 && len(b) > 0 {
			if less(b[0], a[0]) {
				a, b = b, a
			}
			merged, a = append(merged, a[0]), a[1:]
		}
		return append(append(merged, a...), b...)
	}
	merged := merge(partials)
	series := make([]frame.Series, len(merged))
	for i, s := range merged {
		series[i] = s.Series
	}
	return series
}

// collisions reports whether two claims are for the same labels, and for the same step too.
func collisions(claims []Claim) (shared, overlapping bool) {
	slices.SortFunc(claims, func(a, b Claim) int { return cmp.Or(cmp.Compare(a.Key, b.Key), a.From-b.From) })
	for i := 1; i < len(claims) && !overlapping; i++ {
		if claims[i].Key == claims[i-1].Key {
			shared, overlapping = true, claims[i].From < claims[i-1].To
		}
	}
	return shared, overlapping
}

func (f *Fragment) notes(doubts []Doubt) (notes annotations.Annotations) {
	// Of two notes with one text, the later stage's position is reported.
	slices.SortFunc(doubts, func(a, b Doubt) int { return a.Stage - b.Stage })
	for _, d := range doubts {
		position := f.Position
		if d.Stage > 0 {
			position = posrange.PositionRange{} // Prometheus knows none for a subquery's results
		}
		notes.Add(annotations.NewPossibleNonCounterInfo(d.Metric, position))
	}
	return notes
}

func (f *Fragment) mergeGroups(env frame.Env, out *frame.Frame, parts []*Group) error {
	slices.SortFunc(parts, func(a, b *Group) int { return labels.Compare(a.Labels, b.Labels) })
	groups := parts[:0]
	for _, part := range parts {
		if len(groups) == 0 || !labels.Equal(part.Labels, groups[len(groups)-1].Labels) {
			groups = append(groups, part)
			continue
		}
		g := groups[len(groups)-1]
		g.meet(part.First)
		if err := g.Merge(env.Arena, part.Accumulator); err != nil {
			return err
		}
	}
	if f.Ordered {
		slices.SortFunc(groups, func(a, b *Group) int { return labels.Compare(a.First, b.First) })
	}
	out.Series = make([]frame.Series, len(groups))
	for i, g := range groups {
		row, err := g.Result(env.Arena)
		if err != nil {
			return err
		}
		out.Series[i] = frame.Series{Labels: g.Labels, Row: row}
	}
	return nil
}

// meet notes a series of the group.
func (g *Group) meet(series labels.Labels) {
	if g.First.IsEmpty() || labels.Compare(series, g.First) < 0 {
		g.First = series
	}
}
