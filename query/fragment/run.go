package fragment

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/halitedb/halite/failure"
	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/kernel"
	"github.com/halitedb/halite/tsdb"
)

// workPerStep is in samples read.
const workPerStep = 2

// A task is one part of one region.
type task struct {
	region, part int
}

// Run evaluates f on the regions' selections for f.Request. The results live in arena.
func (f *Fragment) Run(ctx context.Context, selections []*tsdb.Selection, arena *kernel.Arena, pool *Pool) ([]Partial, error) {
	var tasks []task
	var work int64
	var series int
	for region, s := range selections {
		for part := range s.Parts() {
			tasks = append(tasks, task{region, part})
		}
		series += s.Len()
		work += s.Cost() + int64(s.Len())*(WorkPerSeries+workPerStep*int64(f.Stages[0].Call.Grid.Steps))
	}
	if len(tasks) == 0 {
		return nil, nil
	}
	// With the largest regions first, the workers finish closer together.
	slices.SortStableFunc(tasks, func(a, b task) int { return cmp.Compare(selections[b.region].Cost(), selections[a.region].Cost()) })

	r := &run{Fragment: f, account: control.FromContext(ctx), selections: selections, tasks: tasks, series: series, mayCollide: f.mayCollide(selections)}
	most := r.account.MostWorkers()
	wanted := min(len(tasks), int(work/WorkPerWorker), most)
	r.pool, r.coresEach = pool, most/max(1, wanted)
	var workers []*worker
	pool.Run(wanted, func() func() {
		w := &worker{run: r, arena: arena}
		if len(workers) > 0 {
			w.arena = arena.Sibling()
		}
		workers = append(workers, w)
		return func() { r.fail(w.work(ctx)) }
	})

	partials := make([]Partial, len(workers))
	for i, w := range workers {
		if partials[i] = w.result; i > 0 {
			arena.Adopt(w.arena)
		}
	}
	if err := r.failure.Load(); err != nil {
		return nil, *err
	}
	return partials, nil
}

// A run is what the workers on one Fragment share.
type run struct {
	*Fragment
	account    *control.Query
	selections []*tsdb.Selection
	mayCollide []bool // by region
	tasks      []task
	pool       *Pool
	coresEach  int // that a worker may use for one long series
	series     int // in all selections
	taken      atomic.Int64
	failure    atomic.Pointer[error] // the first one, which stops all workers
}

func (r *run) fail(err error) {
	if err != nil {
		r.failure.CompareAndSwap(nil, &err)
	}
}

func (r *run) nextTask() (task, bool) {
	if n := int(r.taken.Add(1)); n <= len(r.tasks) && r.failure.Load() == nil {
		return r.tasks[n-1], true
	}
	return task{}, false
}

// mayCollide reports for each region whether two of its series could differ
// only in the labels that f drops. The salt keeps such series in one region.
func (f *Fragment) mayCollide(selections []*tsdb.Selection) []bool {
	may := make([]bool, len(selections))
	if f.nameLoss() < 0 {
		return may
	}
	for i, s := range selections {
		has := func(name string) bool { return len(s.Index().LabelValues(name, s.IDs(), 1)) > 0 }
		may[i] = s.Metrics() > 1 || s.Len() > 1 && (has("__type__") || has("__unit__"))
	}
	return may
}

// Scan visits the series of one part. Errors from storage, unlike those from
// visit, pass through StorageError.
func Scan(ctx context.Context, s *tsdb.Selection, part int, visit func(*tsdb.Series) error) error {
	var visitErr error
	err := s.Scan(ctx, part, func(series *tsdb.Series) error {
		visitErr = visit(series)
		return visitErr
	})
	if visitErr != nil {
		return visitErr
	}
	return StorageError(err)
}

// StorageError marks an error from storage as no fault of the query's. Any class that it has still counts first.
func StorageError(err error) error { return failure.Internal.Wrap(err) }

// recovered turns a panic into an error, so that one query cannot end the server.
// Upstream's functions panic to fail, and its engine words those errors itself.
func recovered(err *error) {
	switch cause := recover().(type) {
	case nil:
	case runtime.Error:
		*err = fmt.Errorf("unexpected error: %w", cause)
	default:
		*err = kernel.ErrUnusual
	}
}
