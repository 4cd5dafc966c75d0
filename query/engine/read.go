package engine

import (
	"context"
	"time"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/fragment"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
)

// A read is one selector's open selections, one for each region of a server.
type read []*tsdb.Selection

func openRead(ctx context.Context, s regions.Share, req tsdb.Request) (read, error) {
	defer timeStage(control.FromContext(ctx), "select")()
	selections, err := s.Select(ctx, req)
	return selections, fragment.StorageError(err)
}

func (r read) samples() (n int64) {
	for _, s := range r {
		n += s.Cost()
	}
	return n
}

func (r read) series() (n int) {
	for _, s := range r {
		n += s.Len()
	}
	return n
}

// A tally says what a read did.
type tally struct {
	Regions, Selected int
	Scan              tsdb.ScanStats
	Thinned           time.Duration
}

func (r read) close() tally {
	t := tally{Regions: len(r), Selected: r.series()}
	for _, s := range r {
		if s.Len() > 0 {
			t.Thinned = max(t.Thinned, s.Thinned())
		}
		t.Scan.Add(s.Stats())
		s.Close()
	}
	return t
}

func (t tally) report(account *control.Query) {
	if t.Thinned > 0 {
		account.NoteThinned(t.Thinned)
	}
	if account.Explaining() {
		account.AddScan(t.Regions, t.Scan)
	}
}

// timeStage starts a stage of an explained query, and returns the function that ends it.
func timeStage(account *control.Query, name string) (end func()) {
	if !account.Explaining() {
		return func() {}
	}
	began := time.Now()
	return func() { account.AddStage(name, time.Since(began)) }
}
