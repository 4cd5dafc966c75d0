package control

import "time"

// stint is the least that a query works between two rests.
const stint = 500 * time.Microsecond

// SetRation makes queries keep to their tables' rations of CPU. Spend is as that of
// a fair.CPU. Call it before any query starts.
func (c *Controller) SetRation(spend func(table string, lasted time.Duration) (rest time.Duration)) {
	c.spend = spend
}

// Pace charges the table for the query's work so far, and rests if other tables need the
// cores. Long work calls it about every millisecond, with no lock held. Reserve calls it too.
func (q *Query) Pace() {
	if q.controller == nil {
		return
	}
	now, since := time.Since(q.arrived), q.paced.Load()
	if lasted := now - time.Duration(since); lasted < 0 {
		q.sleep(-lasted) // another of its goroutines has begun a rest
	} else if lasted >= stint && q.paced.CompareAndSwap(since, int64(now)) {
		q.rest(q.controller.spend(q.request.Table, lasted))
	}
}

// rest leaves a query half of its time, so that rests alone do not make it fail.
func (q *Query) rest(d time.Duration) {
	now := time.Since(q.arrived)
	deadline, _ := q.ctx.Deadline()
	allowed := deadline.Sub(q.arrived)
	if q.request.Forwarded {
		allowed = min(allowed, q.controller.opts.Timeout)
	}
	if d = min(d, allowed/2-now); d > 0 {
		q.paced.Store(int64(now + d))
		q.sleep(d)
		q.AddStage("rest", d)
		q.resume()
	}
}

func (q *Query) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-q.ctx.Done():
	}
}

// resume ends a wait, which is not charged.
func (q *Query) resume() { q.paced.Store(int64(time.Since(q.arrived))) }

// settle charges the last of the query's work. The table's next query rests for it.
func (q *Query) settle() {
	q.controller.spend(q.request.Table, max(0, time.Since(q.arrived)-time.Duration(q.paced.Load())))
}
