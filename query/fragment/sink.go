package fragment

import (
	"bytes"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/query/frame"
	"github.com/halitedb/halite/query/kernel"
	"github.com/halitedb/halite/tsdb/index"
)

// A sink puts the rows that leave the last stage into a worker's Partial.
type sink interface {
	enter(*index.Index) // the following ids are of this index
	add(id uint32, borrowed kernel.Row) error
	finish() error
}

func newSink(w *worker) sink {
	switch a, grid := w.Aggregation, w.Grid(); {
	case w.keepsAll():
		const mostAtFirst = 1 << 10 // the memory of more is charged as they come
		w.result.Series = make([]Series, 0, min(w.series, mostAtFirst))
		return &seriesSink{worker: w}
	case a.Ranks():
		return &rankingSink{w, newGroups(w, func(labels.Labels) *kernel.Ranking {
			ranking := a.Ranking(grid)
			return &ranking
		})}
	default:
		return &accumulatorSink{w, newGroups(w, func(ls labels.Labels) *Group {
			g := &Group{Labels: ls, Accumulator: &kernel.Accumulator{Op: a.Op, Steps: grid.Steps}}
			w.result.Groups = append(w.result.Groups, g)
			return g
		})}
	}
}

func project(x *index.Index, g frame.Grouping) *index.Projection {
	return x.Project(g.Names, g.Without)
}

func (w *worker) emit(number uint64, ls labels.Labels, row kernel.Row) error {
	w.result.Series = append(w.result.Series, Series{number, frame.Series{Labels: ls, Row: row}})
	return w.arena.Charge(frame.Bytes(ls))
}

// seriesSink keeps every series.
type seriesSink struct {
	*worker
	kept *index.Projection
}

func (s *seriesSink) enter(x *index.Index) { s.kept = project(x, s.resultLabels()) }

func (s *seriesSink) add(id uint32, row kernel.Row) error {
	row, err := s.arena.Keep(row)
	if err != nil {
		return err
	}
	return s.emit(s.number(id), s.kept.Labels(id), row)
}

func (s *seriesSink) finish() error {
	s.result.Series = frame.Sorted(s.result.Series, func(s *Series) labels.Labels { return s.Labels }, s.account.Pace)
	return nil
}

// groups finds the state of a series' group by a key from the index. It loads
// labels only for the first series of a group in each region.
type groups[S any] struct {
	arena    *kernel.Arena
	grouping frame.Grouping
	create   func(labels.Labels) *S
	byLabels map[string]*S

	projection   *index.Projection
	byKey        map[string]*S // in the current region
	key, lastKey []byte
	last         *S
}

func newGroups[S any](w *worker, create func(labels.Labels) *S) groups[S] {
	return groups[S]{arena: w.arena, grouping: w.groupLabels(), create: create, byLabels: map[string]*S{}, byKey: map[string]*S{}}
}

func (g *groups[S]) enter(x *index.Index) {
	g.projection, g.last = project(x, g.grouping), nil
	clear(g.byKey)
}

func (g *groups[S]) find(id uint32) (*S, error) {
	if g.grouping.Without || len(g.grouping.Names) > 0 {
		g.key, g.lastKey = g.projection.AppendKey(g.lastKey[:0], id), g.key
	}
	if g.last != nil && bytes.Equal(g.key, g.lastKey) {
		return g.last, nil
	}
	if g.last = g.byKey[string(g.key)]; g.last != nil {
		return g.last, nil
	}
	ls := g.projection.Labels(id)
	text := ls.Bytes(g.lastKey)
	var err error
	if g.last = g.byLabels[string(text)]; g.last == nil {
		g.last = g.create(ls)
		g.byLabels[string(text)], err = g.last, g.arena.Charge(3*frame.Bytes(ls))
	}
	g.byKey[string(g.key)], g.lastKey = g.last, text
	return g.last, err
}

// accumulatorSink evaluates sum, avg, min, max, count and group.
type accumulatorSink struct {
	worker *worker
	groups[Group]
}

func (s *accumulatorSink) add(id uint32, row kernel.Row) error {
	g, err := s.find(id)
	if err != nil {
		return err
	}
	if w := s.worker; w.Ordered {
		g.meet(w.selections[w.region].Index().Labels(id))
	}
	return g.Add(s.arena, row)
}

func (*accumulatorSink) finish() error { return nil }

// rankingSink keeps the series that are among the best that it has seen.
type rankingSink struct {
	worker *worker
	groups[kernel.Ranking]
}

func (s *rankingSink) add(id uint32, row kernel.Row) error {
	ranking, err := s.find(id)
	if err != nil {
		return err
	}
	return ranking.Add(s.arena, s.worker.number(id), row)
}

func (s *rankingSink) finish() error {
	w := s.worker
	kept := make([]*index.Projection, len(w.selections))
	for _, ranking := range s.byLabels {
		winners, err := ranking.Winners(s.arena)
		for i := 0; i < len(winners) && err == nil; i++ {
			region, id := winners[i].Series>>32, uint32(winners[i].Series)
			if kept[region] == nil {
				kept[region] = project(w.selections[region].Index(), w.resultLabels())
			}
			err = w.emit(winners[i].Series, kept[region].Labels(id), winners[i].Row)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
