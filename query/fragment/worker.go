package fragment

import (
	"context"
	"math"
	"runtime"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/halitedb/halite/query/frame"
	"github.com/halitedb/halite/query/kernel"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/index"
)

// A worker takes tasks until there are none, and builds one Partial from them.
type worker struct {
	*run
	arena  *kernel.Arena
	result Partial

	source     *kernel.Evaluator
	transforms []kernel.Transform // for the later stages
	lossStage  int
	sink       sink

	region     int
	nameless   *index.Projection // nil unless series of the region may collide
	key        []byte
	doubting   []bool // by stage: the metric of the current part still calls for a Doubt
	startPart  bool
	scratch    kernel.Scratch
	histograms kernel.Sizer
	sincePause int
}

const (
	claimBytes       = 24
	scratchPerSample = 32 // bytes, half in the scan and half in the kernels
)

func (w *worker) work(ctx context.Context) (err error) {
	defer recovered(&err)
	if err := w.start(ctx); err != nil {
		return err
	}
	defer w.source.Release()
	visit := func(s *tsdb.Series) (err error) {
		defer recovered(&err) // here, so that the scan still lets go of storage
		if err := w.visit(ctx, s); err != nil {
			return err
		}
		return w.pace(ctx, s)
	}
	for t, ok := w.nextTask(); ok; t, ok = w.nextTask() {
		if t.region != w.region {
			if err := w.enter(t.region); err != nil {
				return err
			}
		}
		w.startPart = true
		if err := Scan(ctx, w.selections[t.region], t.part, visit); err != nil {
			return err
		}
	}
	return w.sink.finish()
}

func (w *worker) start(ctx context.Context) error {
	const scratchBytesPerStep = 64
	grid := w.Stages[0].Call.Grid
	for _, stage := range w.Stages {
		if err := w.arena.Charge(scratchBytesPerStep * grid.Steps); err != nil {
			return err
		}
		if stage.Call != nil {
			grid = stage.Call.Grid
		}
	}
	w.source = kernel.NewEvaluator(w.Stages[0].Call, ctx.Err)
	for _, stage := range w.Stages[1:] {
		w.transforms = append(w.transforms, stage.Transform(ctx.Err))
	}
	w.region, w.lossStage, w.doubting, w.sink = -1, w.nameLoss(), make([]bool, len(w.Stages)), newSink(w)
	return nil
}

func (w *worker) enter(region int) error {
	w.region, w.nameless = region, nil
	if w.mayCollide[region] {
		w.nameless = w.selections[region].Index().Project(frame.Metadata(), true)
	}
	w.sink.enter(w.selections[region].Index())
	return w.scratch.Fit(w.arena, scratchPerSample*w.selections[region].UsualSamples())
}

// pace ends a query that should stop, and lets other goroutines run now and then.
func (w *worker) pace(ctx context.Context, s *tsdb.Series) error {
	if w.sincePause += s.Len() + WorkPerSeries + workPerStep*w.Stages[0].Call.Grid.Steps; w.sincePause > WorkPerPause {
		w.sincePause = 0
		w.account.Pace()
		runtime.Gosched()
	}
	if err := w.failure.Load(); err != nil {
		return *err
	}
	return ctx.Err()
}

func (w *worker) visit(ctx context.Context, s *tsdb.Series) error {
	if w.startPart {
		for i, stage := range w.Stages {
			hasName := w.lossStage < 0 || i <= w.lossStage
			w.doubting[i] = hasName && stage.DoubtsCounter(s.Metric)
		}
	}
	w.startPart = false
	row, err := w.evalSource(ctx, s)
	for stage := 0; err == nil && !row.IsEmpty(); stage++ {
		if w.doubting[stage] && row.HasFloats() {
			w.doubting[stage], w.result.Doubts = false, append(w.result.Doubts, Doubt{stage, s.Metric})
		}
		if stage == w.lossStage && w.nameless != nil {
			if err := w.claim(s.ID, row); err != nil {
				return err
			}
		}
		if stage == len(w.transforms) {
			return w.sink.add(s.ID, row)
		}
		row, err = w.transforms[stage].Apply(row)
	}
	return err
}

func (w *worker) evalSource(ctx context.Context, s *tsdb.Series) (kernel.Row, error) {
	if s.Stretches != nil {
		return w.evalLong(ctx, s)
	}
	if err := w.chargeScratch(s); err != nil {
		return kernel.Row{}, err
	}
	return w.source.Eval(kernel.Input{Column: &s.Column, SameTimes: s.SameTimes, Constant: s.Constant, Rising: s.Rising})
}

// chargeScratch counts the buffers of the scan and the kernels, which grow to fit
// the largest series. Each stage may make a histogram for each step.
func (w *worker) chargeScratch(s *tsdb.Series) error {
	histograms := w.histograms.Evaluating(&s.Column, len(w.Stages)*w.Stages[0].Call.Grid.Steps)
	return w.scratch.Fit(w.arena, scratchPerSample*s.Len()+histograms)
}

func (w *worker) claim(id uint32, row kernel.Row) error {
	w.key = w.nameless.AppendKey(w.key[:0], id)
	c := Claim{xxh3.HashSeed(w.key, uint64(w.region)), row.First, row.End()}
	if slices.ContainsFunc(w.Stages[w.lossStage+1:], func(s kernel.Stage) bool { return s.Call != nil }) {
		c.From, c.To = 0, math.MaxInt // a subquery above would have to see such series as one
	}
	w.result.Claims = append(w.result.Claims, c)
	return w.arena.Charge(2 * claimBytes)
}

// number returns the Series.Number of a series in the current region.
func (w *worker) number(id uint32) uint64 { return uint64(w.region)<<32 | uint64(id) }
