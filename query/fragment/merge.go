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
	for i, p := range partials {
		if i == 0 {
			all = p
			continue
		}
		all.Series, all.Groups = append(all.Series, p.Series...), append(all.Groups, p.Groups...)
		all.Doubts, all.Claims = append(all.Doubts, p.Doubts...), append(all.Claims, p.Claims...)
	}
	shared, overlapping := collisions(all.Claims)
	if overlapping {
		return nil, kernel.ErrUnusual
	}
	out := &frame.Frame{Grid: f.Grid(), DropName: slices.ContainsFunc(f.Stages, kernel.Stage.DropsName), Notes: f.notes(all.Doubts)}
	if len(all.Groups) > 0 {
		return out, mergeGroups(env, out, all.Groups)
	}

	if f.Aggregation != nil {
		// Ties between candidates are settled as they were within a Partial.
		slices.SortFunc(all.Series, func(a, b Series) int { return cmp.Compare(a.Number, b.Number) })
	}
	out.Series = make([]frame.Series, len(all.Series))
	for i := range all.Series {
		out.Series[i] = all.Series[i].Series
	}
	var err error
	if f.Aggregation == nil {
		out.Sort()
	} else if out, err = env.Aggregate(out, f.Aggregation); err != nil {
		return nil, err
	}
	if shared {
		err = env.Unite(out)
	}
	return out, err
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

func mergeGroups(env frame.Env, out *frame.Frame, groups []Group) error {
	slices.SortFunc(groups, func(a, b Group) int { return labels.Compare(a.Labels, b.Labels) })
	out.Series = make([]frame.Series, 0, len(groups))
	for len(groups) > 0 {
		g := groups[0]
		for groups = groups[1:]; len(groups) > 0 && labels.Equal(groups[0].Labels, g.Labels); groups = groups[1:] {
			if err := g.Merge(env.Arena, groups[0].Accumulator); err != nil {
				return err
			}
		}
		row, err := g.Result(env.Arena)
		if err != nil {
			return err
		}
		out.Series = append(out.Series, frame.Series{Labels: g.Labels, Row: row})
	}
	return nil
}
