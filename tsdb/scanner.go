package tsdb

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/halitedb/halite/tsdb/codec"
	"github.com/halitedb/halite/tsdb/memstore"
	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/sample"
	"github.com/halitedb/halite/tsdb/spare"
	"github.com/halitedb/halite/tsdb/tile"
)

// A scanner is the one read path: it merges the runs, MemStores and masks of a
// part into a column for each series. Queries, flushes and compactions all use it.
//
// It first notes, from the pages' directories, the pieces that each series is
// stored in. Then it reads series after series, in the order of the tiles, so
// that each tile is opened once and only one series is in memory.
type scanner struct {
	sources
	runReader run.Reader
	snapshots []memstore.Snapshot // of each MemStore
	resolver  sample.Resolver
	stats     ScanStats
	checked   int64 // stats.Samples when the context was last looked at

	pages  []*run.Page
	slots  slotTable
	chains []pieceChain // by slot
	pieces []piece
	order  []uint32

	series    Series
	shape     tile.Shape
	timeline  timeline
	values    sample.Column // without times
	level     level         // in place of values, while it can be
	piece     sample.Column
	history   sample.Column
	newest    []newestSample // by slot
	stretches []Stretch
}

// A piece is what a page holds of one series: mostly one column.
type piece struct {
	page   *run.Page
	column int32 // the first
	next   int32 // in scanner.pieces; piece 0 is unused, so 0 ends a chain
}

type pieceChain struct {
	first, last     int32
	pieces, columns int32
	ordered         bool // is in scanner.order
}

var scanners spare.Pool[scanner]

func openScanner(src *sources) *scanner {
	sc := scanners.Get()
	sc.sources, sc.stats, sc.checked = *src, ScanStats{}, 0
	sc.runReader.Open(src.store)
	return sc
}

func (sc *scanner) close() ScanStats {
	stats, read := sc.stats, sc.runReader.Close()
	stats.RowSeeks, stats.RowMisses = read.RowSeeks, read.RowMisses
	stats.TilesRead, stats.TilesSkipped = read.TilesRead, max(0, read.Tiles-read.TilesRead)
	stats.BlockBytes, stats.CachedBlockBytes = read.BlockBytes, read.CachedBlockBytes
	for i, all := 0, sc.snapshots[:cap(sc.snapshots)]; i < len(all); i++ {
		all[i].Release()
	}
	sc.sources = sources{}
	const mostPooled, fewPages, mostPageBytes = 1 << 19, 16, 16 << 20
	if cap(sc.pages) > fewPages && sc.runReader.Size() > mostPageBytes {
		return stats
	}
	if max(cap(sc.values.Values), cap(sc.level.copies), cap(sc.piece.Values), cap(sc.history.Values)) <= mostPooled {
		scanners.Put(sc)
	}
	return stats
}

// expect makes room for long series at once, which growing would copy five times.
func (sc *scanner) expect(samples int) {
	samples += samples / 16
	sc.values.Values = slices.Grow(sc.values.Values[:0], samples)
	sc.timeline.times = slices.Grow(sc.timeline.times[:0], samples)
}

// scan visits the series of a part, in the given order or, if that is nil, the
// one that is cheapest.
func (sc *scanner) scan(ctx context.Context, p part, order []uint32, visit func(*Series) error) error {
	if err := sc.findPieces(ctx, p); err != nil {
		return err
	}
	if order == nil {
		order = sc.tileOrder(p.ids)
	}
	sc.takeSnapshots(p.ids)
	for i := range sc.snapshots {
		sc.snapshots[i].Prefetch()
	}
	sc.timeline.reset()
	sc.series.Metric = p.metric
	for _, id := range order {
		slot, _ := sc.slots.find(id)
		err := sc.cut(slot)
		switch s := &sc.series; {
		case err != nil:
		case s.Stretches == nil:
			err = sc.visitSeries(ctx, id, slot, visit)
		case sc.visitsStretches:
			err = sc.visitStretches(ctx, id, slot, visit)
		default:
			sc.timeline.reset()
			sc.stats.Series++
			err = visit(&Series{ID: id, Metric: s.Metric, Stretches: s.Stretches})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (sc *scanner) visitSeries(ctx context.Context, id uint32, slot int, visit func(*Series) error) error {
	if err := sc.read(id, slot); err != nil || sc.series.Len() == 0 {
		return err
	}
	const samplesBetweenChecks = 1 << 16
	sc.stats.Series++
	if sc.stats.Samples += int64(sc.series.Len()); sc.stats.Samples-sc.checked > samplesBetweenChecks {
		if sc.checked = sc.stats.Samples; ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return visit(&sc.series)
}

func (sc *scanner) takeSnapshots(ids []uint32) {
	sc.snapshots = slices.Grow(sc.snapshots[:0], len(sc.mems))[:len(sc.mems)]
	for i, mem := range sc.mems {
		sc.snapshots[i].Take(mem, ids)
	}
}

// findPieces chains the pieces of each series by day, and within a day in the
// order in which they were written.
func (sc *scanner) findPieces(ctx context.Context, p part) error {
	sc.runReader.ReleasePages()
	sc.pages = sc.pages[:0]
	for _, info := range sc.runs {
		err := sc.runReader.Pages(info, p.hash, p.ids, sc.within, func(page *run.Page) bool {
			sc.pages = append(sc.pages, page)
			return true
		})
		if err != nil {
			return err
		}
	}
	slices.SortStableFunc(sc.pages, func(a, b *run.Page) int { return cmp.Compare(a.Day(), b.Day()) })

	sc.slots.reset(p.ids)
	sc.chains = append(sc.chains[:0], make([]pieceChain, len(p.ids))...)
	sc.pieces = append(sc.pieces[:0], piece{})
	for _, page := range sc.pages {
		for column, id := range page.IDs {
			slot, ok := sc.slots.find(id)
			if !ok {
				continue
			}
			chain, n := &sc.chains[slot], int32(len(sc.pieces))
			if chain.columns++; page.Continues(column) {
				continue
			}
			sc.pieces = append(sc.pieces, piece{page: page, column: int32(column)})
			if chain.first == 0 {
				chain.first = n
			} else {
				sc.pieces[chain.last].next = n
			}
			chain.last = n
			chain.pieces++
		}
	}
	return ctx.Err()
}

// tileOrder orders ids as the largest run does. All runs sort a page by labels,
// so that suits the others too.
func (sc *scanner) tileOrder(ids []uint32) []uint32 {
	if len(sc.pages) == 0 || len(ids) == 1 {
		return ids
	}
	largest := slices.MaxFunc(sc.pages, func(a, b *run.Page) int { return cmp.Compare(a.Run.Samples, b.Run.Samples) })
	sc.order = sc.order[:0]
	add := func(ids []uint32) {
		for i := 0; i < len(ids) && len(sc.order) < len(sc.chains); i++ {
			if slot, ok := sc.slots.find(ids[i]); ok && !sc.chains[slot].ordered {
				sc.chains[slot].ordered, sc.order = true, append(sc.order, ids[i])
			}
		}
	}
	for _, page := range sc.pages {
		if page.Run == largest.Run {
			add(page.IDs)
		}
	}
	for _, page := range sc.pages {
		add(page.IDs)
	}
	add(ids)
	return sc.order
}

// read fills in sc.series, which may end up empty.
func (sc *scanner) read(id uint32, slot int) error {
	s := &sc.series
	s.ID = id
	s.Overwritten.Reset()
	if !sc.isMasked(id) {
		if ok, err := sc.concatenate(id, slot); ok || err != nil {
			return err
		}
	}
	sc.timeline.reset()
	err := sc.merge(id, slot)
	s.Column, s.SameTimes, s.Constant, s.Rising = sc.history, false, false, false
	return err
}

// concatenate is the fast path, for a series whose pieces follow one another in
// time and have no history. It reports false if that is not so.
func (sc *scanner) concatenate(id uint32, slot int) (bool, error) {
	s := &sc.series
	sc.values.Reset()
	sc.timeline.begin()
	sc.shape, sc.level.count = tile.Shape{Constant: true, Rising: true}, 0
	for n := sc.chains[slot].first; n != 0; n = sc.pieces[n].next {
		page := sc.pieces[n].page
		first, end, err := sc.columnsOf(slot, n)
		if err == nil && sc.keepVersions > 0 && first < end {
			err = page.AppendOverwritten(&s.Overwritten, id)
		}
		if err != nil || s.Overwritten.Len() > 0 {
			return false, err
		}
		for column := first; column < end; column++ {
			if ok, err := sc.concatenateColumn(page, column); !ok {
				return false, err
			}
		}
	}
	for i := range sc.snapshots {
		if !sc.snapshots[i].Read(&sc.piece, slot, sc.within) {
			// Unless another piece overlaps this one, it can be sorted alone.
			sc.hide(&sc.piece, id, memStoreClean)
			if sc.resolver.Resolve(&sc.piece, &s.Overwritten, sc.keepVersions); s.Overwritten.Len() > 0 {
				return false, nil
			}
		}
		if c := sc.piece.Between(sc.within); c.Len() > 0 {
			if !sc.timeline.add(c.Times, false) {
				return false, nil
			}
			if sc.timesOnly {
				continue
			}
			if shape := shapeOf(c.Values); !sc.staysLevel(c.Values[0], shape.Constant && c.IsPlain(), c.Len()) {
				sc.values.AppendValues(&c)
				sc.joinShape(shape, c.Len())
			}
		}
	}
	if n := sc.timeline.length; sc.timesOnly {
		sc.values.Values, sc.shape = slices.Grow(sc.values.Values, n)[:n], tile.Shape{}
	}
	if s.Column = sc.values; sc.level.count > 0 {
		s.Values = sc.level.values()
	}
	if s.Len() > 0 {
		s.Times, s.SameTimes = sc.timeline.end()
		s.Constant, s.Rising = sc.shape.Constant, sc.shape.Rising
	}
	return true, nil
}

// columnsOf returns the columns of a piece that may have samples in the range.
func (sc *scanner) columnsOf(slot int, n int32) (first, end int, err error) {
	p := &sc.pieces[n]
	if sc.series.Stretches != nil && !p.page.Overlaps(sc.within) { // pages were chosen for the whole range
		return 0, 0, nil
	}
	if chain := &sc.chains[slot]; chain.columns == chain.pieces {
		return int(p.column), int(p.column) + 1, nil
	}
	return p.page.Columns(int(p.column), sc.within)
}

func (sc *scanner) concatenateColumn(page *run.Page, column int) (bool, error) {
	times, err := page.Times(column)
	if err != nil {
		return false, err
	}
	from, to := sc.within.Search(times)
	if from == to {
		return true, nil
	}
	if ok := sc.timeline.add(times[from:to], !sc.runReader.ReadsOnce); !ok || sc.timesOnly {
		return ok, nil
	}
	if value, isLevel := page.Level(column); sc.staysLevel(value, isLevel, to-from) {
		return true, nil
	}
	shape, err := page.AppendValues(&sc.values, column, from, to)
	if err != nil {
		return false, err
	}
	sc.joinShape(shape, to-from)
	return true, nil
}

// staysLevel adds the next n values to sc.level if it can. If not, that moves to sc.values.
func (sc *scanner) staysLevel(value float64, isLevel bool, n int) bool {
	l := &sc.level
	if isLevel && len(sc.values.Values) == 0 && l.extend(value, n) {
		sc.shape.Rising = !math.IsNaN(value)
		return true
	}
	sc.values.Values, l.count = codec.AppendRepeat(sc.values.Values, l.value, l.count), 0
	return false
}

// joinShape accounts for the last n of sc.values.
func (sc *scanner) joinShape(added tile.Shape, n int) {
	values := sc.values.Values
	seam := len(values) - n
	before, after := values[max(0, seam-1)], values[seam]
	sc.shape.Constant = sc.shape.Constant && added.Constant && math.Float64bits(after) == math.Float64bits(before)
	sc.shape.Rising = sc.shape.Rising && added.Rising && after >= before
}

func shapeOf(values []float64) tile.Shape {
	before, differences, rising := values[0], uint64(0), true
	for _, v := range values {
		differences |= math.Float64bits(v) ^ math.Float64bits(before)
		rising = rising && v >= before
		before = v
	}
	return tile.Shape{Constant: differences == 0, Rising: rising}
}

// merge is the general path. It lists a series' writes in order, less those
// that are hidden, and leaves their outcome in sc.history.
func (sc *scanner) merge(id uint32, slot int) error {
	sc.history.Reset()
	sc.series.Overwritten.Reset()
	for n := sc.chains[slot].first; n != 0; n = sc.pieces[n].next {
		page := sc.pieces[n].page
		sc.piece.Reset()
		first, end, err := sc.columnsOf(slot, n)
		if err == nil && sc.keepVersions > 0 && first < end {
			err = page.AppendOverwritten(&sc.piece, id)
		}
		for column := first; column < end && err == nil; column++ {
			err = sc.appendColumn(page, column, math.MaxInt)
		}
		if err != nil {
			return err
		}
		sc.hide(&sc.piece, id, page.Run.Clean)
		sc.history.AppendColumn(&sc.piece)
	}
	for i := range sc.snapshots {
		sc.snapshots[i].Read(&sc.piece, slot, sc.within)
		sc.hide(&sc.piece, id, memStoreClean)
		sc.history.AppendColumn(&sc.piece)
	}
	sc.resolver.Resolve(&sc.history, &sc.series.Overwritten, sc.keepVersions)
	return nil
}

// appendColumn adds the last samples in range of a column to sc.piece, at most limit.
func (sc *scanner) appendColumn(page *run.Page, column, limit int) error {
	times, err := page.Times(column)
	if err != nil {
		return err
	}
	from, to := sc.within.Search(times)
	if from = max(from, to-limit); from < to {
		_, err = page.AppendValues(&sc.piece, column, from, to)
		sc.piece.Times = append(sc.piece.Times, times[from:to]...)
	}
	return err
}
