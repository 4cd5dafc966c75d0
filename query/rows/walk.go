package rows

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/sample"
)

// A scanQuestion asks regions for their rows, in order.
type scanQuestion struct {
	Filter   filter
	Order    order
	After    []Position // none or one
	Versions int
	KeysOnly bool
	Limit    int
}

var scanRegions = regions.NewCoprocessor("rows.scan", walkShare)

// Bounds on a block.
const (
	blockBytes     = 4 << 20 // aimed at by the blocks of all regions together
	minBlockBytes  = 128 << 10
	firstBlockArea = 64
	maxBlockArea   = 1 << 14
	maxBlockDays   = 64 // a series' days are decoded at once, before their size is known
	// overshoot is how far a block may pass its aim before it is given up for a smaller one.
	overshoot = 4
)

// A walk puts the rows of one server's regions in order.
//
// Storage is cheap to read only in its own order, so the walk goes in blocks,
// each a stretch of the scan's order: some series of one day, or all series of
// some days. It reads a block from every source, sorts it and emits it. What a
// block turns out to hold decides the area, in series times days, of the next.
type walk struct {
	*scanQuestion
	account *control.Query
	emit    func([]Row) error
	sources sources
	sieve   sieve

	block    *buffer
	aim      int // bytes
	area     int
	reserved int // bytes
	left     int // rows, until the limit

	metric rowkey.Metric
	within sample.Range // of the metric
}

var (
	errLimitMet  = errors.New("the scan has met its limit")
	errOvershoot = errors.New("the block is too large")
)

func walkShare(ctx context.Context, share regions.Share, q *scanQuestion, emit func([]Row) error) (err error) {
	w := &walk{
		scanQuestion: q, account: control.FromContext(ctx), emit: emit, block: newBuffer(),
		sieve: sieve{comparisons: q.Filter.Comparisons, versions: q.Versions},
		area:  min(firstBlockArea, q.Limit), left: q.Limit,
	}
	for _, span := range share.Spans() {
		w.aim += blockBytes / q.Filter.Salts.Width() * span.Width()
	}
	w.aim = max(w.aim, minBlockBytes)
	defer func() {
		w.sources.close()
		w.block.release()
		w.account.Release(int64(w.reserved))
	}()
	w.sources, err = openSources(ctx, share, &q.Filter, func(req *tsdb.Request) {
		req.ByRow, req.Versions = true, q.Versions > 1 && !q.KeysOnly
		req.TimesOnly = q.KeysOnly && len(q.Filter.Comparisons) == 0
	})
	if err == nil {
		err = w.walkMetrics(ctx)
	}
	if errors.Is(err, errLimitMet) {
		return nil
	}
	return err
}

func (w *walk) walkMetrics(ctx context.Context) error {
	var metrics []rowkey.Metric
	for _, s := range w.sources {
		metrics = s.appendMetrics(metrics, w.Filter.Matchers)
	}
	slices.Sort(metrics)
	for _, w.metric = range slices.Compact(metrics) {
		if w.within = w.rangeLeft(); w.within.IsEmpty() {
			continue
		}
		if err := w.walkDays(ctx); err != nil {
			return err
		}
	}
	return nil
}

// rangeLeft returns the times of the metric that are asked for, less the days that earlier pages have finished.
func (w *walk) rangeLeft() sample.Range {
	r := w.Filter.rangeOf(w.metric)
	for _, after := range w.After {
		switch {
		case w.metric < after.Key.Metric:
			return sample.NoTime()
		case w.metric > after.Key.Metric:
		case w.Order.OldestFirst:
			r.Min = max(r.Min, after.Key.Day.Start())
		default:
			r.Max = min(r.Max, after.Key.Day.End())
		}
	}
	return r
}

func (w *walk) walkDays(ctx context.Context) error {
	ids, found := make([]*roaring.Bitmap, len(w.sources)), map[rowkey.Day]struct{}{}
	for i, s := range w.sources {
		if ids[i] = s.seriesOf(w.metric); !ids[i].IsEmpty() {
			s.AddDays(found, ids[i], w.within)
		}
	}
	series := int(roaring.FastOr(ids...).GetCardinality())
	for days := slices.SortedFunc(maps.Keys(found), w.Order.compareDays); len(days) > 0; {
		n := max(1, min(w.area/series, maxBlockDays, len(days)))
		switch err := w.walkSeries(ctx, ids, days[:n]); {
		case err == nil:
			days = days[n:]
		case !errors.Is(err, errOvershoot):
			return err
		}
	}
	return nil
}

// walkSeries emits the rows of some days. Several days are one block, so after errOvershoot none is emitted.
func (w *walk) walkSeries(ctx context.Context, ids []*roaring.Bitmap, days []rowkey.Day) error {
	within := timesOf(days[0], days[len(days)-1]).Intersect(w.within)
	present := make([]*roaring.Bitmap, len(ids))
	for i, s := range w.sources {
		present[i] = ids[i].Clone()
		for _, after := range w.After {
			if len(days) == 1 && after.Key.Metric == w.metric && after.Key.Day == days[0] {
				present[i].RemoveRange(0, uint64(after.Series))
			}
		}
		if err := s.Narrow(present[i], within); err != nil {
			return err
		}
	}
	for rest := roaring.FastOr(present...); !rest.IsEmpty(); {
		n := min(w.area/len(days), int(rest.GetCardinality()))
		first := rest.Minimum()
		last, err := rest.Select(uint32(n - 1))
		if err == nil {
			err = w.readBlock(ctx, present, first, last, within, n*len(days))
		}
		if errors.Is(err, errOvershoot) && len(days) == 1 {
			continue
		}
		if err == nil {
			err = w.emitBlock(n * len(days))
		}
		if err != nil {
			return err
		}
		rest.RemoveRange(0, uint64(last)+1)
	}
	return ctx.Err()
}

// readBlock reads the series with ids from first to last.
func (w *walk) readBlock(ctx context.Context, ids []*roaring.Bitmap, first, last uint32, within sample.Range, area int) error {
	w.block.reset()
	var chosen []uint32
	samples := 0
	for i, s := range w.sources {
		chosen = chosen[:0]
		next := ids[i].Iterator()
		for next.AdvanceIfNeeded(first); next.HasNext() && next.PeekNext() <= last; {
			if id := next.Next(); s.isAskedFor(id) {
				chosen = append(chosen, id)
			}
		}
		if len(chosen) == 0 {
			continue
		}
		err := s.Read(ctx, w.metric, chosen, within, func(series *tsdb.Series) error {
			samples += series.Len()
			if w.addRows(s, series); w.block.bytes > overshoot*w.aim && area > 1 {
				w.area = max(1, area/overshoot)
				return errOvershoot
			}
			return reserve(ctx, &w.reserved, w.block.bytes+decodedCellBytes*series.Len())
		})
		if err != nil {
			return err
		}
	}
	return w.account.Expect(int64(samples))
}

func (w *walk) addRows(s *source, series *tsdb.Series) {
	passing := w.sieve.passing(s.family, series.Column)
	if passing.Len() == 0 {
		return
	}
	overwritten := w.sieve.versionsOf(passing, series.Overwritten)
	r := Row{Region: s.Region().ID(), Labels: s.labelsOf(series.ID)}
	r.Position = Position{rowkey.Key{Salt: r.Labels.Salt(), Metric: w.metric}, series.ID, s.family}
	for day, cells := range byDay(passing) {
		if r.Key.Day, r.Size = day, cells.Len(); len(w.After) > 0 && w.Order.compare(&r.Position, &w.After[0]) <= 0 {
			continue
		}
		if !w.KeysOnly {
			r.Cells, r.Overwritten = cells, overwritten.Between(timesOf(day, day))
			r.Cells.Times = w.block.keepTimes(cells.Times, !w.Order.OldestFirst)
			if r.Constant = series.Constant && cells.IsPlain() && !math.IsNaN(cells.Values[0]); r.Constant {
				r.Cells.Values = cells.Values[:1]
			}
		}
		w.block.add(r, !w.Order.OldestFirst)
	}
}

func (w *walk) emitBlock(area int) error {
	rows := w.block.rows
	slices.SortFunc(rows, func(a, b Row) int { return w.Order.compare(&a.Position, &b.Position) })
	rows = rows[:min(len(rows), w.left)]
	w.left -= len(rows)

	next := float64(min(max(w.area, overshoot*area), maxBlockArea))
	if len(rows) > 0 {
		share := min(float64(w.aim)/float64(w.block.bytes), float64(w.left)/float64(len(rows)))
		next = min(next, math.Ceil(share*float64(area)))
	}
	w.area = max(1, int(next))
	if len(rows) == 0 {
		return nil
	}
	if err := w.emit(rows); err != nil || w.left > 0 {
		return err
	}
	return errLimitMet
}
