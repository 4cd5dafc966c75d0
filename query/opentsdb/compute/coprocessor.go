package compute

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/fragment"
	"github.com/halitedb/halite/query/kernel"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
)

// An answer is one worker's groups, which the receiver may keep.
type answer struct {
	Groups []*group
	Bytes  int64 // of memory
}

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
		work += selection.Cost() + fragment.WorkPerSeries*int64(selection.Len())
	}
	if err := control.FromContext(ctx).Expect(work); err != nil || len(tasks) == 0 {
		return nil, err
	}

	return p.runTasks(ctx, tasks, min(len(tasks), int(work/fragment.WorkPerWorker), control.FromContext(ctx).MostWorkers()))
}

// runTasks has up to so many workers take tasks until none is left or one fails.
func (p *plan) runTasks(ctx context.Context, tasks []task, most int) (answers []answer, _ error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var workers []*worker
	var taken atomic.Int64
	fragment.SharedPool().Run(most, func() func() {
		w := newWorker(p, kernel.NewArena(control.FromContext(ctx)))
		workers = append(workers, w)
		return func() {
			defer func() { // a panic on a goroutine of its own would end the server
				if cause := recover(); cause != nil {
					fail(fmt.Errorf("unexpected error: %v", cause))
				}
			}()
			for i := taken.Add(1); i <= int64(len(tasks)) && ctx.Err() == nil; i = taken.Add(1) {
				if err := w.scan(ctx, tasks[i-1]); err != nil {
					fail(err)
				}
			}
		}
	})
	for _, w := range workers {
		answers = append(answers, w.answer)
		w.release()
	}
	return answers, context.Cause(ctx)
}
