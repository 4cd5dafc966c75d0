package control

import (
	"context"
	"math"
	"time"
)

const (
	// A query that holds over 1/bigShare of the total memory is big.
	bigShare = 64
	// maxPatience is how long a query waits, in all, for replies to be sent and free their memory.
	maxPatience = 2 * time.Second
)

// bigMemory is the part of the total that big queries may fill. The rest keeps small ones going.
func (o Options) bigMemory() int64 { return o.Memory - o.Memory/8 }

// Reserved returns how many bytes all queries hold.
func (c *Controller) Reserved() int64 { return c.reserved.Load() }

// MemoryLimit returns how many bytes the query may hold.
func (q *Query) MemoryLimit() int64 {
	if q.controller == nil {
		return math.MaxInt64
	}
	return q.ownLimit().Limit
}

// ownLimit returns the lower of the two limits that the query has when it runs alone.
func (q *Query) ownLimit() MemoryError {
	if limit := q.limits.QueryMemoryBytes; 0 < limit && limit < q.controller.opts.QueryMemory {
		return MemoryError{Limit: limit, Table: true}
	}
	return MemoryError{Limit: q.controller.opts.QueryMemory}
}

// Reserve accounts for bytes that the query is about to allocate. It may wait
// briefly for another query to finish, or rest. After an error nothing is reserved.
// What is not released is freed when the query finishes.
func (q *Query) Reserve(bytes int64) error {
	q.Pace()
	return q.reserve(bytes, (*Controller).makeRoom)
}

// TryReserve is Reserve for memory that the query can do without. It neither waits nor stops any query.
func (q *Query) TryReserve(bytes int64) bool {
	return q.reserve(bytes, func(c *Controller, _ *Query, _ int64) error { return c.sharedLimit() }) == nil
}

func (q *Query) reserve(bytes int64, whenFull func(c *Controller, q *Query, ceiling int64) error) error {
	c := q.controller
	if c == nil {
		return nil
	}
	limit := q.MemoryLimit()
	if bytes < 0 || bytes > limit { // negative: the caller's estimate overflowed
		return new(q.ownLimit())
	}
	held, heldByTable := q.hold(bytes)
	if held > limit {
		q.hold(-bytes)
		return new(q.ownLimit())
	}
	if limit := q.limits.QueryMemoryBytes; 0 < limit && limit < heldByTable {
		q.hold(-bytes)
		return &MemoryError{Limit: limit, Table: true, Shared: true}
	}
	for ceiling := c.ceiling(held); !c.take(bytes, ceiling); {
		if err := whenFull(c, q, ceiling); err != nil {
			q.hold(-bytes)
			return err
		}
	}
	for peak := q.peak.Load(); held > peak && !q.peak.CompareAndSwap(peak, held); {
		peak = q.peak.Load()
	}
	return nil
}

// hold changes what the query and its table hold, and returns both.
func (q *Query) hold(bytes int64) (own, table int64) {
	return q.reserved.Add(bytes), q.tenant.reserved.Add(bytes)
}

// Release gives back reserved bytes.
func (q *Query) Release(bytes int64) {
	if q.controller != nil {
		q.hold(-bytes)
		q.controller.reserved.Add(-bytes)
	}
}

func (c *Controller) sharedLimit() error { return &MemoryError{Limit: c.opts.Memory, Shared: true} }

// ceiling returns how high a query that holds this much may take the total.
func (c *Controller) ceiling(held int64) int64 {
	if held > c.opts.Memory/bigShare {
		return c.opts.bigMemory()
	}
	return c.opts.Memory
}

// take adds bytes to the total if they fit.
func (c *Controller) take(bytes, ceiling int64) bool {
	for {
		total := c.reserved.Load()
		if total+bytes > ceiling {
			return false
		}
		if c.reserved.CompareAndSwap(total, total+bytes) {
			return true
		}
	}
}

// makeRoom waits until one query has finished, which it may stop for the purpose.
// It fails if that is q, or if q is stopped meanwhile. Only queries that are
// stopped or sending are waited for, and they wait for no other, so there is no
// deadlock.
func (c *Controller) makeRoom(q *Query, ceiling int64) error {
	var impatient <-chan time.Time
	var leaving *Query
	patience := maxPatience - time.Duration(q.waited.Load())

	c.mu.Lock()
	switch h := c.holdersLocked(); {
	case h.bytes <= ceiling: // freed meanwhile
	case h.stopped != nil:
		leaving = h.stopped
	case h.bytes-h.sendingBytes <= ceiling && patience > 0:
		leaving, impatient = h.youngestSending, time.After(patience)
	default:
		leaving = h.victim(q)
		leaving.stop(c.sharedLimit())
	}
	c.mu.Unlock()

	if leaving != nil {
		began := time.Now()
		select {
		case <-leaving.finished:
		case <-impatient:
		case <-q.ctx.Done():
		}
		q.waited.Add(int64(time.Since(began)))
	}
	return context.Cause(q.ctx)
}

// holders sums up the queries that hold memory or are asking for it.
type holders struct {
	bytes, sendingBytes      int64
	stopped, youngestSending *Query
	big                      int // queries that are being evaluated
	youngestBig              *Query
	greediest                *Query // the youngest being evaluated, of the table that holds the most
	greediestSending         *Query // the same, of those that are sending
}

func (c *Controller) holdersLocked() (h holders) {
	for _, q := range c.mu.running {
		held := q.reserved.Load()
		h.bytes += held
		switch {
		case held == 0:
		case q.ctx.Err() != nil:
			h.stopped = q
		case state(q.state.Load()) == sending:
			h.sendingBytes += held
			h.youngestSending, h.greediestSending = younger(h.youngestSending, q), greedier(h.greediestSending, q)
		case held > c.opts.Memory/bigShare:
			h.big++
			h.youngestBig = younger(h.youngestBig, q)
			fallthrough
		default:
			h.greediest = greedier(h.greediest, q)
		}
	}
	return h
}

// victim picks the query to stop because there is no room for asker. The client of
// one that is sending gets half a reply in place of an error. So that is only for a table
// whose slow readers would else keep the memory from the others.
func (h holders) victim(asker *Query) *Query {
	for _, g := range [...]*Query{h.greediest, h.greediestSending} {
		if g != nil && g.tenant != asker.tenant && g.tenant.reserved.Load() > 2*asker.tenant.reserved.Load() {
			return g
		}
	}
	if h.big > 1 {
		return h.youngestBig
	}
	return asker
}

func greedier(a, b *Query) *Query {
	switch {
	case a == nil || a.tenant == b.tenant:
		return younger(a, b)
	case b.tenant.reserved.Load() > a.tenant.reserved.Load():
		return b
	}
	return a
}

func younger(a, b *Query) *Query {
	if a == nil || b.id > a.id {
		return b
	}
	return a
}
