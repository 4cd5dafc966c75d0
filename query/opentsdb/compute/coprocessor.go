package compute

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/kernel"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
)

// An answer is one worker's groups, which the receiver may keep.
type answer struct {
	Groups []*group
	Bytes  int64 // of memory
}

// Work is measured in samples read.
const (
	workPerSeries = 200
	workPerWorker = 15_000 // a goroutine takes tens of microseconds to start on another core
)

// spareCores are what all queries together may use besides their own goroutines.
var spareCores = sync.OnceValue(func() *semaphore.Weighted { return semaphore.NewWeighted(int64(regions.Cores() - 1)) })

// A task is one part of one region.
type task struct {
	selection *tsdb.Selection
	part      int
}

var evaluator = regions.NewCoprocessor("opentsdb.query", func(ctx context.Context, s regions.Share, q *Query, emit func(answer) error) error {
	p, err := newPlan(q)
	if err != nil {
		return err
	}
	answers, err := p.evaluate(ctx, s)
	for i := 0; i < len(answers) && err == nil; i++ {
		err = emit(answers[i])
	}
	return err
})

// evaluate leaves its answers uncharged: they are the receiver's to account for.
func (p *plan) evaluate(ctx context.Context, s regions.Share) ([]answer, error) {
	selections, err := s.Select(ctx, p.request())
	if err != nil {
		return nil, err
	}
	var tasks []task
	var work int64
	for _, selection := range selections {
		defer selection.Close()
		for part := range selection.Parts() {
			tasks = append(tasks, task{selection, part})
		}
		work += selection.Cost() + workPerSeries*int64(selection.Len())
	}
	if err := control.FromContext(ctx).Expect(work); err != nil || len(tasks) == 0 {
		return nil, err
	}

	count, wanted := 1, min(len(tasks), int(work/workPerWorker), control.FromContext(ctx).MostWorkers())
	for count < wanted && spareCores().TryAcquire(1) {
		count++
	}
	defer spareCores().Release(int64(count - 1))
	return p.runTasks(ctx, tasks, count)
}

// runTasks has so many workers, the first on this goroutine, take tasks until none is left or one fails.
func (p *plan) runTasks(ctx context.Context, tasks []task, workers int) ([]answer, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	answers, arenas := make([]answer, workers), make([]*kernel.Arena, workers)
	for n := range arenas {
		arenas[n] = kernel.NewArena(control.FromContext(ctx))
		defer arenas[n].Free()
	}
	var taken atomic.Int64
	work := func(n int) {
		defer func() { // a panic on a goroutine of its own would end the server
			if cause := recover(); cause != nil {
				fail(fmt.Errorf("unexpected error: %v", cause))
			}
		}()
		w := newWorker(p, arenas[n])
		defer w.release()
		for i := taken.Add(1); i <= int64(len(tasks)) && ctx.Err() == nil; i = taken.Add(1) {
			if err := w.scan(ctx, tasks[i-1]); err != nil {
				fail(err)
			}
		}
		answers[n] = w.answer
	}
	var helpers sync.WaitGroup
	for n := 1; n < workers; n++ {
		helpers.Go(func() { work(n) })
	}
	if workers > 1 {
		runtime.Gosched() // an idle core takes over this goroutine sooner than it steals a new one
	}
	work(0)
	helpers.Wait()
	return answers, context.Cause(ctx)
}
