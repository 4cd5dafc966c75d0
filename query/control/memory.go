package control

import (
	"context"
	"math"
)

// A query that holds over 1/bigShare of the total memory is big.
const bigShare = 64

// MemoryLimit returns how many bytes the query may hold.
func (q *Query) MemoryLimit() int64 {
	if q.controller == nil {
		return math.MaxInt64
	}
	return q.controller.opts.QueryMemory
}

// Reserve accounts for bytes that the query is about to allocate. It may wait
// briefly for another query to be stopped. After an error nothing is reserved.
// What is not released is freed when the query finishes.
func (q *Query) Reserve(bytes int64) error {
	c := q.controller
	if c == nil {
		return nil
	}
	limit := c.opts.QueryMemory
	if bytes < 0 || bytes > limit { // negative: the caller's estimate overflowed
		return &MemoryError{Limit: limit}
	}
	held := q.reserved.Add(bytes)
	if held > limit {
		q.reserved.Add(-bytes)
		return &MemoryError{Limit: limit}
	}
	for !c.take(bytes) {
		if err := c.makeRoom(q); err != nil {
			q.reserved.Add(-bytes)
			return err
		}
	}
	for peak := q.peak.Load(); held > peak && !q.peak.CompareAndSwap(peak, held); {
		peak = q.peak.Load()
	}
	return nil
}

// Release gives back reserved bytes.
func (q *Query) Release(bytes int64) {
	if q.controller != nil {
		q.reserved.Add(-bytes)
		q.controller.reserved.Add(-bytes)
	}
}

// take adds bytes to the total if they fit.
func (c *Controller) take(bytes int64) bool {
	for {
		total := c.reserved.Load()
		if total+bytes > c.opts.Memory {
			return false
		}
		if c.reserved.CompareAndSwap(total, total+bytes) {
			return true
		}
	}
}

// makeRoom stops one query and waits until it has finished. It fails if that is
// q, or if q is stopped meanwhile. Only stopped queries are waited for, and they
// do not wait, so there is no deadlock.
func (c *Controller) makeRoom(q *Query) error {
	c.mu.Lock()
	victim := c.victimLocked()
	if victim != nil {
		victim.stop(&MemoryError{Limit: c.opts.Memory, Shared: true})
	}
	c.mu.Unlock()
	if victim != nil {
		select {
		case <-victim.finished:
		case <-q.ctx.Done():
		}
	}
	return context.Cause(q.ctx)
}

// victimLocked picks the query whose memory is taken, or nil if enough has been freed meanwhile.
func (c *Controller) victimLocked() *Query {
	var oldestBig, youngestBig, youngestSmall, stopped *Query
	var wanted int64
	for _, q := range c.mu.running {
		held := q.reserved.Load()
		wanted += held
		switch {
		case held == 0:
		case q.ctx.Err() != nil:
			stopped = q
		case held <= c.opts.Memory/bigShare:
			youngestSmall = younger(youngestSmall, q)
		default:
			youngestBig = younger(youngestBig, q)
			if oldestBig == nil || q.id < oldestBig.id {
				oldestBig = q
			}
		}
	}
	switch {
	case wanted <= c.opts.Memory:
		return nil
	case stopped != nil:
		return stopped
	case youngestBig != oldestBig:
		return youngestBig
	default:
		return youngestSmall
	}
}

func younger(a, b *Query) *Query {
	if a == nil || b.id > a.id {
		return b
	}
	return a
}
