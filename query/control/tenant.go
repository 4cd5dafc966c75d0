package control

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/halitedb/halite/regions"
)

// A tenant is what the unfinished queries of one table hold together.
type tenant struct {
	queries  int          // guarded by Controller.mu
	reserved atomic.Int64 // bytes
	turns    lane         // used only under a limit on concurrency
}

// SetLimits gives the Controller the limits of each table. Call it before any query starts.
func (c *Controller) SetLimits(of func(table string) regions.Limits) { c.limitsOf = of }

func (c *Controller) joinLocked(table string) *tenant {
	t := c.mu.tenants[table]
	if t == nil {
		t = new(tenant)
		c.mu.tenants[table] = t
	}
	t.queries++
	return t
}

func (c *Controller) partLocked(table string) {
	t := c.mu.tenants[table]
	if t.queries--; t.queries == 0 {
		delete(c.mu.tenants, table)
	}
}

// takeTurnLocked waits until the table's concurrency allows one more query.
func (q *Query) takeTurnLocked() (waited time.Duration, err error) {
	if q.limits.QueryConcurrency == 0 || q.moving.hasTurn {
		return 0, nil
	}
	q.tenant.turns.resize(int(min(q.limits.QueryConcurrency, math.MaxInt32)))
	waited, err = q.tenant.turns.enter(q.ctx, q.request.Table)
	q.moving.hasTurn = err == nil
	return waited, err
}

// MostWorkers returns how many goroutines may compute for the query. A table's
// limit on concurrency would bound little if each of its queries took every core.
func (q *Query) MostWorkers() int {
	if q.limits.QueryConcurrency == 0 {
		return math.MaxInt
	}
	running, _ := q.tenant.turns.load()
	return max(1, int(min(q.limits.QueryConcurrency, math.MaxInt32))-max(0, running-1))
}

func (q *Query) endTurnLocked() {
	if q.moving.hasTurn {
		q.tenant.turns.leave(q.request.Table)
		q.moving.hasTurn = false
	}
}

// A Load is what a table's queries take on this server.
type Load struct {
	Bytes           int64
	Running, Queued int64 // without those that only send their reply, or are part of another server's
}

// Loads returns the load of each table that has queries.
func (c *Controller) Loads() map[string]Load {
	c.mu.Lock()
	defer c.mu.Unlock()
	loads := make(map[string]Load, len(c.mu.tenants))
	for _, q := range c.mu.running {
		load := loads[q.request.Table]
		load.Bytes += q.reserved.Load()
		switch s := state(q.state.Load()); {
		case q.request.Forwarded:
		case s == running:
			load.Running++
		case s == queued:
			load.Queued++
		}
		loads[q.request.Table] = load
	}
	return loads
}
