package control

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/halitedb/halite/regions"
)

type state int32

const (
	queued state = iota
	running
	sending
)

func (s state) String() string { return [...]string{"queued", "running", "sending"}[s] }

// A Query is the account of one running query. It is safe for concurrent use.
// The zero value has no limits.
type Query struct {
	controller *Controller
	request    Request
	tenant     *tenant
	limits     regions.Limits // of the table, when the query arrived
	id         uint64
	arrived    time.Time

	ctx       context.Context
	stop      context.CancelCauseFunc
	stopTimer context.CancelFunc
	finished  chan struct{}

	state    atomic.Int32
	expected atomic.Int64 // samples
	reserved atomic.Int64 // bytes
	peak     atomic.Int64 // bytes
	waited   atomic.Int64 // nanoseconds, for memory
	paced    atomic.Int64 // nanoseconds from its arrival, up to which it is charged or rests

	moving struct {
		sync.Mutex
		size    size
		hasSlot bool // in the lane of size
		hasTurn bool // in the lane of the table
	}
	report struct {
		sync.Mutex
		Report
	}
}

type contextKey struct{}

// FromContext returns the Query that ctx carries, or else one without limits.
func FromContext(ctx context.Context) *Query {
	if q, ok := ctx.Value(contextKey{}).(*Query); ok {
		return q
	}
	return &Query{}
}

// Cause returns why the query was stopped, or else err. Evaluation reports only
// that its context ended; this tells a kill from a timeout or a memory limit.
func (q *Query) Cause(err error) error {
	if err != nil && q.ctx != nil && q.ctx.Err() != nil {
		return context.Cause(q.ctx)
	}
	return err
}

// Expect announces work on about this many more samples. If that makes the
// query a larger kind, it waits for its turn among those. So call it before
// starting workers, and with no lock held.
func (q *Query) Expect(samples int64) error {
	if q.controller == nil {
		return nil
	}
	// The clamp keeps the sum from overflowing.
	size := sizeOf(q.expected.Add(min(max(samples, 0), largeSamples)))
	if size == small {
		return nil
	}
	return q.moveTo(size)
}

// moveTo trades the query's slot for one in the lane of a larger size.
func (q *Query) moveTo(size size) error {
	q.moving.Lock()
	defer q.moving.Unlock()
	if q.request.Forwarded || q.moving.hasSlot && size <= q.moving.size {
		q.state.Store(int32(running))
		return nil
	}
	q.leaveLaneLocked()
	q.state.Store(int32(queued))
	waited, err := q.takeTurnLocked()
	if err == nil {
		var more time.Duration
		more, err = q.controller.lanes[size].enter(q.ctx, q.request.Table)
		waited += more
	}
	if waited > 0 {
		q.resume()
		q.AddStage("queue", waited)
		q.controller.metrics.queueSeconds.Add(waited.Seconds())
	}
	if err != nil {
		return err
	}
	q.moving.size, q.moving.hasSlot = size, true
	q.state.Store(int32(running))
	return nil
}

// Evaluated gives up the query's slot, so that a slow reader of the reply holds
// nobody up. Its memory stays reserved until Finish.
func (q *Query) Evaluated() {
	q.leaveLane()
	// Under the lock, so that the query is either stopped for its memory by now, or counts as sending.
	q.controller.mu.Lock()
	defer q.controller.mu.Unlock()
	q.state.Store(int32(sending))
}

// leaveLane gives up the query's slot, and returns the size of its lane.
func (q *Query) leaveLane() size {
	q.moving.Lock()
	defer q.moving.Unlock()
	q.leaveLaneLocked()
	q.endTurnLocked()
	return q.moving.size
}

func (q *Query) leaveLaneLocked() {
	if q.moving.hasSlot {
		q.controller.lanes[q.moving.size].leave(q.request.Table)
		q.moving.hasSlot = false
	}
}

// Await waits until done is closed, without holding a slot meanwhile.
func (q *Query) Await(done <-chan struct{}) error {
	if q.controller == nil {
		<-done
		return nil
	}
	size := q.leaveLane()
	q.state.Store(int32(queued))
	began := time.Now()
	select {
	case <-done:
		q.resume()
		q.AddStage("queue", time.Since(began))
		return q.moveTo(size)
	case <-q.ctx.Done():
		return context.Cause(q.ctx)
	}
}
