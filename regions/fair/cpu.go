package fair

import (
	"maps"
	"sync"
	"time"
)

const (
	// burst is the CPU time that a tenant may take beyond its ration, at full speed.
	burst = 250 * time.Millisecond
	// activeFor is how long after a request its tenant counts as active.
	activeFor = 250 * time.Millisecond
	// mostUnclaimed bounds what the past can add to a charge.
	mostUnclaimed = 500 * time.Millisecond
	// longestRest bounds the debt of work that could not stop to rest.
	longestRest = 2 * time.Second
)

// A CPU keeps a tenant with endless work from delaying the others' small requests.
//
// Sharing the cores evenly is not enough for that. Once all are busy, a request waits some
// milliseconds for the kernel, the Go scheduler or the collector at each of its steps. So a tenant
// that has overrun its ration rests, but only while a modest one is active: alone, or among others
// as greedy, it has every core.
//
// Go has no clock for a goroutine. A charge is the CPU time of the process that nobody has
// claimed yet, as far as the work could have taken it. So it includes the collection of the
// work's garbage, and waiting is free on an idle server.
//
// It is safe for concurrent use. A nil CPU never asks for a rest.
type CPU struct {
	cores  int
	ration float64              // in cores
	used   func() time.Duration // by the process

	mu       sync.Mutex
	claimed  time.Duration
	paidAt   map[string]time.Time // when each tenant's ration will have covered its work
	modest   string               // the last tenant to make a request well within its burst
	modestAt time.Time
}

// NewCPU returns a CPU whose ration leaves a quarter of the cores to the collector, and one more free.
func NewCPU(cores int) *CPU {
	return &CPU{cores: cores, ration: max(0.75*float64(cores)-1, 0.25), used: processTime, paidAt: map[string]time.Time{}}
}

// Spend notes that a tenant is active, and charges it for work that has lasted
// so long, which may be no time. It returns how long the tenant should now rest.
func (c *CPU) Spend(tenant string, lasted time.Duration) (rest time.Duration) {
	if c == nil {
		return 0
	}
	var used time.Duration
	if lasted > 0 {
		used = c.used()
	}
	now := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	unclaimed := min(max(used-c.claimed, 0), mostUnclaimed)
	charge := min(unclaimed, lasted*time.Duration(c.cores))
	c.claimed = max(c.claimed, used-unclaimed+charge)

	debt, allowed := max(c.paidAt[tenant].Sub(now), 0)+c.timeFor(charge), c.timeFor(burst)
	switch debt = min(debt, allowed+longestRest); {
	case debt < allowed/2:
		c.modest, c.modestAt = tenant, now
	case c.modest == tenant || now.Sub(c.modestAt) > activeFor:
		debt = min(debt, allowed) // what nobody else wanted is not owed
	}
	if charge > 0 {
		c.noteLocked(tenant, now, debt)
	}
	return max(debt-allowed, 0)
}

// timeFor returns how long the ration takes to cover some CPU time.
func (c *CPU) timeFor(work time.Duration) time.Duration {
	return time.Duration(float64(work) / c.ration)
}

func (c *CPU) noteLocked(tenant string, now time.Time, debt time.Duration) {
	const mostKept = 1024
	if len(c.paidAt) >= mostKept {
		maps.DeleteFunc(c.paidAt, func(_ string, at time.Time) bool { return at.Before(now) })
	}
	c.paidAt[tenant] = now.Add(debt)
}
