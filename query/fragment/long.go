package fragment

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/prometheus/prometheus/model/histogram"
	"golang.org/x/sync/errgroup"

	"github.com/halitedb/halite/query/kernel"
	"github.com/halitedb/halite/tsdb"
)

// Longest is the tsdb.Request.Longest that suits Run: two years at 15 s. Shorter
// series are better read whole, since they then share their tiles and times.
const Longest = 1 << 22

// A slice is some steps of the first stage, for a series that is too long to decode
// whole. Slices fit the processor's cache, and can go to different cores.
type slice struct {
	call  kernel.Call
	first int        // its first step, in the whole grid
	row   kernel.Row // on the whole grid too
}

// slicesOf divides the steps of a call where their windows reach a new stretch.
func slicesOf(call *kernel.Call, stretches []tsdb.Stretch) (list []slice) {
	grid := call.Grid
	// Neighbouring slices both read what their windows share. This keeps that to a third.
	fewest := int(max(1, min(int64(grid.Steps), 2*((call.Range-1)/grid.Step))))
	for first := 0; first < grid.Steps; {
		for len(stretches) > 0 && stretches[0].Start <= grid.Time(first)-call.Offset {
			stretches = stretches[1:]
		}
		end := min(grid.Steps, first+fewest)
		for end < grid.Steps && (len(stretches) == 0 || grid.Time(end)-call.Offset < stretches[0].Start) {
			end++
		}
		s := slice{call: *call, first: first}
		s.call.Grid = kernel.Grid{Start: grid.Time(first), Step: grid.Step, Steps: end - first}
		list, first = append(list, s), end
	}
	return list
}

// evalLong evaluates the first stage on a series that the scan has only cut into stretches.
func (w *worker) evalLong(ctx context.Context, long *tsdb.Series) (kernel.Row, error) {
	list := slicesOf(w.Stages[0].Call, long.Stretches)
	group, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	work := func() (err error) {
		defer recovered(&err)
		e := sliceEvaluator{series: long, reader: w.selections[w.region].OpenLong(long), arena: w.arena.Sibling()}
		defer e.arena.Free()
		defer e.reader.Close()
		for n := int(taken.Add(1)); n <= len(list) && err == nil; n = int(taken.Add(1)) {
			err = e.eval(ctx, &list[n-1])
			w.account.Pace()
			runtime.Gosched()
		}
		return err
	}
	group.Go(work)
	for cores := 1; cores < min(len(list), w.coresEach) && w.pool.borrow(); cores++ {
		group.Go(func() error {
			defer w.pool.giveBack()
			return work()
		})
	}
	if err := group.Wait(); err != nil {
		return kernel.Row{}, err
	}
	row := joinRows(list, w.Stages[0].Call.Grid.Steps)
	return row, w.scratch.Fit(w.arena, len(w.Stages)*row.HistogramBytes())
}

// A sliceEvaluator is what one goroutine needs for slice after slice.
type sliceEvaluator struct {
	series     *tsdb.Series
	reader     *tsdb.LongReader
	arena      *kernel.Arena
	scratch    kernel.Scratch
	histograms kernel.Sizer
}

func (e *sliceEvaluator) eval(ctx context.Context, part *slice) error {
	span := part.call.Span()
	if err := e.scratch.Fit(e.arena, scratchPerSample*e.series.SamplesIn(span)); err != nil {
		return err
	}
	var evalErr error
	err := e.reader.Read(ctx, span, func(s *tsdb.Series) error {
		histograms := e.histograms.Evaluating(&s.Column, part.call.Grid.Steps)
		if evalErr = e.scratch.Fit(e.arena, scratchPerSample*s.Len()+histograms); evalErr == nil {
			part.row, evalErr = kernel.NewEvaluator(&part.call, ctx.Err).Eval(kernel.Input{Column: &s.Column, Constant: s.Constant, Rising: s.Rising})
			part.row.First += part.first
		}
		return nil
	})
	if err := cmp.Or(evalErr, StorageError(err)); err != nil {
		return err
	}
	return e.arena.Charge(part.row.HistogramBytes()) // unlike the scratch, they stay until the last slice is done
}

func joinRows(list []slice, steps int) kernel.Row {
	row := kernel.Row{Values: slices.Repeat([]float64{kernel.Absent()}, steps)}
	for _, s := range list {
		if s.row.IsEmpty() {
			continue
		}
		copy(row.Values[s.row.First:], s.row.Values)
		if s.row.Histograms != nil {
			if row.Histograms == nil {
				row.Histograms = make([]*histogram.FloatHistogram, steps)
			}
			copy(row.Histograms[s.row.First:], s.row.Histograms)
		}
	}
	return row.Trimmed()
}
