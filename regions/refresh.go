package regions

import (
	"context"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/halitedb/halite/rowkey"
)

// elsewhere is what a server has heard of the table from those that hold its regions.
type elsewhere struct {
	mu       sync.Mutex
	token    uint64   // names this server's change log, which starts anew with the process
	versions versions // replaced, never modified
	thinned  time.Duration
}

// versions maps the token of each server's change log to its version.
type versions map[uint64]uint64

type news struct {
	Token, Version  uint64
	Oldest, Horizon int64
	Thinned         time.Duration
}

var newsSince = NewCoprocessor("news", func(_ context.Context, s Share, since *versions, emit func(news) error) error {
	t := s.table
	n := news{Token: t.token(), Version: t.changes.own.latest(), Oldest: math.MinInt64, Horizon: t.Horizon(), Thinned: t.thinnedHere()}
	if version, known := (*since)[n.Token]; known {
		n.Oldest = t.changes.own.oldestSince(version)
	}
	return emit(n)
})

func (t *Table) token() uint64 {
	e := &t.elsewhere
	e.mu.Lock()
	defer e.mu.Unlock()
	for e.token == 0 {
		e.token = rand.Uint64()
	}
	return e.token
}

// Refresh makes Version, OldestChangeSince, Horizon and Lookback reflect all that
// other servers have acknowledged. A single node only makes sure that there are none.
func (t *Table) Refresh(ctx context.Context) error {
	if t.store.peers == nil {
		return t.store.mayRead()
	}
	e := &t.elsewhere
	e.mu.Lock()
	before := e.versions
	e.mu.Unlock()
	heard, thinned := versions{}, time.Duration(0)
	err := newsSince.Each(ctx, t, rowkey.AllSalts(), &before, func(n news) error {
		if n.Oldest < math.MaxInt64 {
			t.changes.all.note(n.Oldest)
		}
		t.raiseHorizon(n.Horizon)
		heard[n.Token], thinned = n.Version, max(thinned, n.Thinned)
		return nil
	})
	if err == nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.versions, e.thinned = heard, thinned
	}
	return err
}

func (t *Table) thinnedHere() (interval time.Duration) {
	for _, r := range t.regionList() {
		interval = max(interval, r.Thinned())
	}
	return interval
}

// Lookback returns how far back an instant query must look so as to bridge the
// gaps in downsampled data, or 0 if the table has none.
func (t *Table) Lookback() time.Duration {
	const usualLookback = 5 * time.Minute
	interval := t.thinnedHere()
	t.elsewhere.mu.Lock()
	defer t.elsewhere.mu.Unlock()
	if interval = max(interval, t.elsewhere.thinned); interval == 0 {
		return 0
	}
	return interval + usualLookback
}
