package compute

import (
	"context"
	"math"
	"runtime"
	"slices"
	"sync"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/query/fragment"
	"github.com/halitedb/halite/query/kernel"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

const (
	scratchPerPoint = 96  // bytes, in the scan and in all steps here
	groupBytes      = 256 // besides its labels
	memberBytes     = 176 // besides its points
	maxPooledPoints = 1 << 16
	workPerPause    = 250_000 // about a millisecond

	// A series is folded only if it has a point in one of so many buckets, or the
	// totals could be far larger than the data.
	sparsest = 8
)

// buffers are reused from series to series, and from query to query.
type buffers struct {
	downsampling
	cleaned, rates sample.Column
	key            []byte
}

var bufferPool = sync.Pool{New: func() any { return new(buffers) }}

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

	own        buckets // of the last series
	isCut      bool    // the downsampling has cut the times that the scan gave last
	keptTimes  []int64 // of the last member
	sincePause int
}

func newWorker(p *plan, arena *kernel.Arena) *worker {
	w := &worker{plan: p, buffers: bufferPool.Get().(*buffers), arena: arena, groups: map[string]*group{}, own: p.buckets}
	if p.Downsampler != nil {
		w.downsampling.rule = rules[p.Downsampler.Aggregator]
	}
	return w
}

func (w *worker) release() {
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
	if err := w.fit(fragment.UsualSamples(t.selection)); err != nil {
		return err
	}
	return t.selection.Scan(ctx, t.part, func(s *tsdb.Series) error {
		if w.sincePause += workPerSeries; w.sincePause > workPerPause {
			if w.sincePause = 0; ctx.Err() != nil {
				return ctx.Err()
			}
			runtime.Gosched()
		}
		w.isCut = w.isCut && s.SameTimes
		return w.visit(t.selection.Index().Labels(s.ID), s)
	})
}

func (w *worker) visit(series labels.Labels, s *tsdb.Series) error {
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
	if w.Downsampler != nil {
		if points, err = w.downsample(points, points.Len() == s.Len()); err != nil {
			return err
		}
	}
	if w.Rate != nil {
		points = w.Rate.apply(&w.rates, &points)
	}
	if isFolded, err := w.tryFold(g, &points); isFolded || err != nil {
		return err
	}
	return w.list(g, series, &points)
}

// pointsOf returns the numbers of a series.
func (w *worker) pointsOf(s *tsdb.Series) sample.Column {
	if len(s.Blobs) == 0 && (s.Rising || !slices.ContainsFunc(s.Values, math.IsNaN)) && len(s.Ints) == len(s.Kinds) {
		return sample.Column{Times: s.Times, Values: s.Values, Kinds: s.Kinds, Ints: s.Ints}
	}
	w.cleaned.Reset()
	for i := range s.Len() {
		if point := s.At(i); !point.Kind.HasBlob() && !math.IsNaN(point.Value) {
			point.Start = 0
			w.cleaned.Append(point)
		}
	}
	return w.cleaned
}

// join adds a series' labels to its group.
func (w *worker) join(series labels.Labels) (*group, error) {
	w.key = w.appendKey(w.key[:0], series)
	g, bytes := w.groups[string(w.key)], 0
	if g == nil {
		g = &group{Key: string(w.key), Tags: make([]Tag, 0, series.Len())}
		w.groups[g.Key], w.answer.Groups, bytes = g, append(w.answer.Groups, g), groupBytes+len(g.Key)
	}
	at, known := 0, len(g.Tags)
	series.Range(func(l labels.Label) {
		if l.Name != model.MetricNameLabel {
			at = g.meet(at, Tag{l.Name, l.Value})
		}
	})
	if added := len(g.Tags) - known; added > 0 {
		bytes += 32*added + int(series.ByteSize()) // the tags point into the labels
	}
	if w.Members {
		g.Members, bytes = append(g.Members, labelset.FromLabels(series)), bytes+48+2*int(series.ByteSize())
	}
	return g, w.keep(bytes)
}

// downsample is told whether the points are all that the scan gave.
func (w *worker) downsample(c sample.Column, isWhole bool) (sample.Column, error) {
	if !w.isShared {
		if origin := w.calendar.origin(c.Times[0]); origin.UnixMilli() != w.own.origin {
			w.own = w.calendar.from(origin, w.window)
			w.sincePause += workPerSeries * len(w.own.edges)
		}
	}
	if w.Downsampler.isAll() {
		c = c.Between(sample.Range{Min: w.Range.Min, Max: w.Range.Max - 1})
	}
	if !w.isCut || !isWhole {
		w.cut(&w.own, c.Times)
	}
	w.isCut, c = isWhole, w.reduce(c.Values)
	if w.Downsampler.Fill == FillNone {
		return c, nil
	}
	first := w.own.indexOf(w.window.Min)
	count := int(w.own.indexOf(w.window.Max) + 1 - first)
	if err := w.fit(count); err != nil {
		return c, err
	}
	return w.fill(c, &w.own, first, count, w.Downsampler.Fill), nil
}

// tryFold leaves a group's first series to be listed, as it may well be the only one.
func (w *worker) tryFold(g *group, c *sample.Column) (bool, error) {
	if !w.isShared || !w.plan.rule.op.folds() {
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
		g.Folded = &folded{newTotals[float64](w.plan.rule.op, count), make([]bool, count)}
	}
	w.folder.fold(w.plan, g.Folded, c)
	return true, nil
}

func (w *worker) list(g *group, series labels.Labels, c *sample.Column) error {
	from, to := w.Range.Search(c.Times)
	needed := c.Slice(max(0, from-1), min(c.Len(), to+1))
	if needed.Len() == 0 {
		return nil
	}
	var m member
	if op := w.plan.rule.op; op == opFirst || op == opLast || op == opDiff {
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
