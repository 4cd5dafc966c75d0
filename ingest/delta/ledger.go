package delta

import (
	"context"
	"sync"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/sample"
)

// memoryShare divides the store's budget, for what cached totals may take.
const memoryShare = 16

// A ledger holds a server's claims on series, and the newest totals of those
// that were written lately.
type ledger struct {
	mu     sync.Mutex
	claims map[*claim]struct{}
	totals recent[total]
}

type total struct {
	claim *claim // that holds it now; a claimed total is always young
	epoch *epoch
	time  int64
	value float64
	blob  string // empty unless it is a histogram
}

func (t total) extraBytes() int { return len(t.blob) }

// An epoch lasts while no other server can have written to a table's regions
// here. It has a size so that its address tells it from others.
type epoch struct{ _ byte }

// A claim is the sole right to add to some series.
type claim struct {
	ledger   *ledger
	accounts []*account
	epoch    *epoch
	maxBytes int64
	released chan struct{}
}

// claim waits until none of the accounts is claimed, and fills in the totals that it knows.
func (l *ledger) claim(ctx context.Context, s regions.Share, accounts []*account) (*claim, error) {
	s.Table().SetAside("totals of deltas", s.Memory()/memoryShare)
	mine := &claim{ledger: l, accounts: accounts, maxBytes: s.Memory() / memoryShare, released: make(chan struct{})}
	for {
		other := l.try(mine, s)
		if other == nil {
			return mine, nil
		}
		select {
		case <-other.released:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// try grants all of a claim, or returns one that is in its way.
func (l *ledger) try(mine *claim, s regions.Share) (other *claim) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.claims == nil {
		l.claims = map[*claim]struct{}{}
	}
	if l.totals.age(mine.maxBytes) {
		for held := range l.claims {
			l.find(held.accounts)
		}
	}
	l.find(mine.accounts)
	for _, c := range mine.accounts {
		if c.total.claim != nil {
			return c.total.claim
		}
	}
	l.claims[mine], mine.epoch = struct{}{}, regions.Local[epoch](s)
	for _, c := range mine.accounts {
		t := c.total
		t.claim = mine
		if c.cached = t.epoch == mine.epoch; c.cached {
			c.newest = sample.Sample{Time: t.time, Value: t.value}
			if t.blob != "" {
				c.newest.Kind, c.newest.Blob = sample.Histogram, []byte(t.blob)
			}
		}
	}
	return nil
}

// find points each account to its total. It needs l.mu.
func (l *ledger) find(accounts []*account) {
	for _, c := range accounts {
		c.total = l.totals.guess(c.key)
	}
	for _, c := range accounts {
		if c.total == nil {
			c.total = l.totals.at(c.key)
		}
	}
}

// release ends the claim. Unless its totals were stored, only storage can tell what they are now.
func (mine *claim) release(stored bool) {
	l := mine.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	defer close(mine.released)
	delete(l.claims, mine)
	for _, c := range mine.accounts {
		var t total
		if stored && c.newest.Time != noTime && c.newest.Kind != sample.FloatHistogram {
			t = total{nil, mine.epoch, c.newest.Time, c.newest.Value, string(c.newest.Blob)}
		}
		l.totals.set(c.total, t)
	}
}
