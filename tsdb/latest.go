package tsdb

import (
	"context"
	"math"
	"slices"

	"github.com/halitedb/halite/tsdb/memstore"
	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/sample"
)

// A newestSample is the best answer so far for one series.
type newestSample struct {
	sample.Sample
	found bool
}

// offer considers a sample that was written before any offered so far.
func (n *newestSample) offer(older sample.Sample) {
	if !n.found || older.Time > n.Time || older.Time == n.Time && !n.Replaces(older) {
		n.Sample, n.found = older, true
	}
}

// beats reports that no older write at or before t can change the answer.
func (n *newestSample) beats(t int64) bool {
	return n.found && (n.Time > t || n.Time == t && !n.IsStale())
}

// scanLatest visits the newest sample of each series. It goes from the last
// source written to the first, and through a run from its latest row to its
// earliest, and skips all that cannot hold a better answer.
func (sc *scanner) scanLatest(ctx context.Context, p part, visit func(*Series) error) error {
	sc.newest = append(sc.newest[:0], make([]newestSample, len(p.ids))...)
	sc.takeSnapshots(p.ids)
	for i, mem := range slices.Backward(sc.mems) {
		if mem.Stats().Range.Max > sc.within.Max { // else heads mostly suffice
			sc.snapshots[i].Prefetch()
		}
		for slot, id := range p.ids {
			sc.offerMemStore(&sc.snapshots[i], slot, id)
		}
	}
	for _, info := range slices.Backward(sc.runs) {
		if err := sc.offerRun(info, p); err != nil {
			return err
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	s := &sc.series
	s.Metric, s.Constant, s.Stretches = p.metric, true, nil
	s.Overwritten.Reset()
	sc.history.Reset()
	for slot, id := range p.ids {
		n := &sc.newest[slot]
		if !n.found {
			continue
		}
		s.ID, s.Rising = id, !math.IsNaN(n.Value)
		s.SameTimes = sc.history.Len() > 0 && sc.history.Times[0] == n.Time
		sc.history.Reset()
		sc.history.Append(n.Sample)
		s.Column = sc.history
		sc.stats.Series++
		sc.stats.Samples++
		if err := visit(s); err != nil {
			return err
		}
	}
	return nil
}

func (sc *scanner) offerMemStore(mem *memstore.Snapshot, slot int, id uint32) {
	n, masked := &sc.newest[slot], sc.isMasked(id)
	if s, ok := mem.Newest(slot); ok && !masked && s.Time <= sc.within.Max {
		if s.Time >= sc.within.Min {
			n.offer(s)
		}
		return
	}
	within := sc.within
	if known, ok := mem.KnownTime(slot, within); ok && !masked {
		within.Min = known
	}
	if ordered := mem.Read(&sc.piece, slot, within); masked || !ordered {
		sc.hide(&sc.piece, id, memStoreClean)
		sc.resolver.Resolve(&sc.piece, nil, 0)
	}
	if from, to := within.Search(sc.piece.Times); from < to {
		n.offer(sc.piece.At(to - 1))
	}
}

func (sc *scanner) offerRun(info *run.Info, p part) (err error) {
	end := min(info.Range.Max, sc.within.Max)
	sc.order = sc.order[:0]
	for slot, id := range p.ids {
		if !sc.newest[slot].beats(end) {
			sc.order = append(sc.order, id)
		}
	}
	if len(sc.order) == 0 {
		return nil
	}
	sc.slots.reset(p.ids)
	seekErr := sc.runReader.Pages(info, p.hash, sc.order, sc.within, func(page *run.Page) bool {
		defer sc.runReader.ReleasePages()
		if end = min(end, page.Day().End()); !slices.ContainsFunc(sc.newest, func(n newestSample) bool { return !n.beats(end) }) {
			return false
		}
		err = sc.offerPage(page, end)
		return err == nil
	})
	if err != nil {
		return err
	}
	return seekErr
}

// offerPage reads the series that a page, which has nothing after end, may improve.
func (sc *scanner) offerPage(page *run.Page, end int64) error {
	for column, id := range page.IDs {
		slot, ok := sc.slots.find(id)
		if !ok || sc.newest[slot].beats(end) || page.Continues(column) {
			continue
		}
		first, last, err := page.Columns(column, sc.within)
		if err != nil {
			return err
		}
		masked, limit := sc.isMasked(id), 1
		if masked {
			limit = math.MaxInt
		}
		for sc.piece.Reset(); last > first && sc.piece.Len() == 0; last-- {
			if err := sc.appendColumn(page, last-1, limit); err != nil {
				return err
			}
			if masked {
				sc.hide(&sc.piece, id, page.Run.Clean)
			}
		}
		if n := sc.piece.Len(); n > 0 {
			sc.newest[slot].offer(sc.piece.At(n - 1))
		}
	}
	return nil
}
