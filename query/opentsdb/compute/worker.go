package compute

import (
	"context"
	"runtime"
	"slices"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/fragment"
	"github.com/halitedb/halite/query/kernel"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
	"github.com/halitedb/halite/tsdb/spare"
)

const (
	scratchPerPoint = 96  // bytes, in the scan and in all steps here
	groupBytes      = 512 // with its result, but besides its labels
	memberBytes     = 176 // besides its points
	tagBytes        = 32
	maxPooledPoints = 1 << 16

	// A series is folded only if it has a point in one of so many buckets, or the
	// totals could be far larger than the data.
	sparsest = 8
)

// buffers are reused from series to series, and from query to query.
type buffers struct {
	downsampling
	cleaned, rates sample.Column
	levelPoints    sample.Column
	series         labelset.Set
	key            []byte
}

var bufferPool spare.Pool[buffers]

// A worker turns the series of some tasks into groups.
type worker struct {
	*plan
	*buffers
	arena   *kernel.Arena
	scratch kernel.Scratch
	largest int // the most points that the buffers have held

	answer answer
	groups map[string]*group
	folder folder

	own            buckets  // of the last series
	cutFrom, cutTo int      // the part of the times that it was given
	isCut          bool     // the downsampling has cut the times that the scan gave last
	level          struct { // of the last constant series, which became levelPoints
		bits    uint64
		isKnown bool // for the times that the scan gave last
	}
	keptTimes  []int64 // of the last member
	sincePause int
}

func newWorker(p *plan, arena *kernel.Arena) *worker {
	w := &worker{plan: p, buffers: bufferPool.Get(), arena: arena, groups: map[string]*group{}, own: p.buckets}
	if p.Downsampler != nil {
		w.downsampling.rule = rules[p.Downsampler.Aggregator]
	}
	return w
}

func (w *worker) release() {
	w.arena.Free()
	if w.largest <= maxPooledPoints {
		bufferPool.Put(w.buffers)
	}
}

// fit makes room in the buffers for so many points.
func (w *worker) fit(points int) error {
	w.largest, w.sincePause = max(w.largest, points), w.sincePause+points
	return w.scratch.Fit(w.arena, scratchPerPoint*points)
}

// keep accounts for memory that becomes part of the answer.
func (w *worker) keep(bytes int) error {
	w.answer.Bytes += int64(bytes)
	return w.arena.Charge(bytes)
}

func (w *worker) scan(ctx context.Context, t task) error {
	if err := w.fit(t.selection.UsualSamples()); err != nil {
		return err
	}
	return t.selection.Scan(ctx, t.part, func(s *tsdb.Series) error {
		if w.sincePause += fragment.WorkPerSeries; w.sincePause > fragment.WorkPerPause {
			if w.sincePause = 0; ctx.Err() != nil {
				return ctx.Err()
			}
			control.FromContext(ctx).Pace()
			runtime.Gosched()
		}
		w.isCut, w.level.isKnown = w.isCut && s.SameTimes, w.level.isKnown && s.SameTimes
		w.series = t.selection.Index().AppendSet(w.series[:0], s.ID)
		return w.visit(w.series, s)
	})
}

func (w *worker) visit(series labelset.Set, s *tsdb.Series) error {
	if !w.admits(series) {
		return nil
	}
	if err := w.fit(s.Len()); err != nil {
		return err
	}
	points := w.pointsOf(s)
	if points.Len() == 0 {
		return nil
	}
	g, err := w.join(series)
	if err != nil {
		return err
	}
	if points, err = w.transformSeries(&points, s); err != nil {
		return err
	}
	if isFolded, err := w.tryFold(g, &points); isFolded || err != nil {
		return err
	}
	return w.list(g, series, &points)
}

// join adds a series' labels to its group.
func (w *worker) join(series labelset.Set) (*group, error) {
	w.key = w.appendKey(w.key[:0], series)
	g, bytes := w.groups[string(w.key)], 0
	if g == nil {
		g = &group{Key: string(w.key), Tags: tagsOf(series)}
		w.answer.Groups, bytes = append(w.answer.Groups, g), groupBytes+len(g.Key)+tagBytes*len(g.Tags)+len(series)
		if w.Aggregator != None { // or else it has no other series
			w.groups[g.Key] = g
		}
	} else if added := g.meetAll(series); added > 0 {
		bytes = 2*tagBytes*added + len(series)
	}
	if w.Members {
		g.Members, bytes = append(g.Members, slices.Clone(series)), bytes+48+8*len(series) // and its TSUID to come
	}
	return g, w.keep(bytes)
}

// tryFold leaves a group's first series to be listed, as it may well be the only one.
func (w *worker) tryFold(g *group, c *sample.Column) (bool, error) {
	if !w.isShared || !w.rule.op.folds() {
		return false, nil
	}
	_, count := w.gridExtent()
	if count == 0 || count > sparsest*c.Len() || g.Folded == nil && len(g.Series) == 0 {
		return false, nil
	}
	if err := w.fit(count); err != nil {
		return false, err
	}
	if g.Folded == nil {
		if err := w.keep((totalsBytes + 1) * count); err != nil {
			return false, err
		}
		g.Folded = &folded{newTotals[float64](w.rule.op, count), make([]bool, count)}
	}
	w.folder.fold(w.plan, g.Folded, c)
	return true, nil
}

func (w *worker) list(g *group, series labelset.Set, c *sample.Column) error {
	from, to := w.Range.Search(c.Times)
	needed := c.Slice(max(0, from-1), min(c.Len(), to+1))
	if needed.Len() == 0 {
		return nil
	}
	var m member
	if op := w.rule.op; op == opFirst || op == opLast || op == opDiff {
		m.Order = (&Query{Aggregator: None}).KeyOf(series)
	}
	hasInts, isNew := slices.Contains(needed.Kinds, sample.Int), !slices.Equal(needed.Times, w.keptTimes)
	perPoint := 8
	if hasInts {
		perPoint += 8 + 1
	}
	if isNew {
		perPoint += 8
	}
	if err := w.keep(memberBytes + len(m.Order) + perPoint*needed.Len()); err != nil {
		return err
	}
	if isNew {
		w.keptTimes = slices.Clone(needed.Times)
	}
	if m.Times, m.Values = w.keptTimes, slices.Clone(needed.Values); hasInts {
		m.Kinds, m.Ints = slices.Clone(needed.Kinds), slices.Clone(needed.Ints)
	}
	g.Series = append(g.Series, m)
	return nil
}
