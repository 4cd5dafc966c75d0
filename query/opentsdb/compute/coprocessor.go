package compute

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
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
	account := control.FromContext(ctx)
	if err := account.Expect(work); err != nil || len(tasks) == 0 {
		return nil, err
	}

	count := 1
	for count < min(len(tasks), int(work/workPerWorker)) && spareCores().TryAcquire(1) {
		count++
	}
	defer spareCores().Release(int64(count - 1))
	workers, ctx := errgroup.WithContext(ctx)
	answers := make([]answer, count)
	var taken atomic.Int64
	run := func(n int, arena *kernel.Arena) (err error) {
		defer func() { // a panic on a goroutine of its own would end the server
			if cause := recover(); cause != nil {
				err = fmt.Errorf("unexpected error: %v", cause)
			}
		}()
		w := newWorker(p, arena)
		defer w.release()
		for i := taken.Add(1); i <= int64(len(tasks)) && err == nil; i = taken.Add(1) {
			err = w.scan(ctx, tasks[i-1])
		}
		answers[n] = w.answer
		return err
	}
	for n := range count {
		arena := kernel.NewArena(account)
		defer arena.Free()
		if count == 1 {
			return answers, run(n, arena)
		}
		workers.Go(func() error { return run(n, arena) })
	}
	return answers, workers.Wait()
}
