package regions

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/halitedb/halite/regions/fair"
	"github.com/halitedb/halite/tsdb"
)

const (
	// While requests are coming, a compaction rests after each burst of work, for at
	// least as long again. Tiles are so small that a limit on bytes alone would still let it
	// hold a core for long, and requests then queue for the others.
	workBurst = 500 * time.Microsecond
	// busyFor is how long after a request the server counts as busy.
	busyFor = 100 * time.Millisecond
)

// A throttle keeps compactions from slowing writes and queries, and one table from slowing the others.
type throttle struct {
	bytes    *rate.Limiter
	rests    bool
	requests atomic.Uint64
	cpu      *fair.CPU // nil unless rests
}

func newThrottle(opts Options) *throttle {
	t := &throttle{bytes: rate.NewLimiter(rate.Limit(opts.CompactionRate), int(opts.CompactionRate/4+1)), rests: !opts.Manual}
	if t.rests {
		t.cpu = fair.NewCPU(Cores())
	}
	return t
}

// CPU returns the tables' rations, which their new series and their queries draw on.
func (s *Store) CPU() *fair.CPU { return s.throttle.cpu }

func (t *throttle) noteRequest() { t.requests.Add(1) }

// A pace is one job's use of the throttle.
type pace struct {
	*throttle
	seen                    uint64 // of requests
	burstStart, lastRequest time.Time
}

func (t *throttle) newPace() *pace {
	return &pace{throttle: t, seen: t.requests.Load(), burstStart: time.Now()}
}

// gently returns the terms of a flush or split that is not urgent: it rests as a
// compaction does, until memory runs short.
func (t *Table) gently() tsdb.Terms {
	pace := t.store.throttle.newPace()
	return tsdb.Terms{Policy: t.policy(), Pace: func(context.Context, int) error {
		if !t.store.needsFlush() {
			pace.rest()
		}
		return nil
	}}
}

// spend waits until the rate allows for bytes that have been written.
func (t *throttle) spend(ctx context.Context, written int) error {
	for ; written > 0; written -= t.bytes.Burst() {
		if err := t.bytes.WaitN(ctx, min(written, t.bytes.Burst())); err != nil {
			return err
		}
	}
	return nil
}

// rest is called often, and sleeps when a burst is over.
func (p *pace) rest() {
	if !p.rests || time.Since(p.burstStart) < workBurst {
		return
	}
	if requests := p.requests.Load(); requests != p.seen {
		p.seen, p.lastRequest = requests, time.Now()
	}
	if time.Since(p.lastRequest) < busyFor {
		time.Sleep(workBurst)
	}
	p.burstStart = time.Now()
}
