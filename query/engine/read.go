package engine

import (
	"context"
	"time"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/fragment"
	"github.com/halitedb/halite/query/kernel"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
)

// A read is one selector's open selections, one for each region.
type read struct {
	selections []*tsdb.Selection
	account    *control.Query
}

func openRead(ctx context.Context, table *regions.Table, req tsdb.Request) (read, error) {
	account := control.FromContext(ctx)
	defer timeStage(account, "select")()
	selections, err := table.Select(ctx, req)
	return read{selections, account}, fragment.StorageError(err)
}

// EachSeries visits all series of a request, on this goroutine. It waits its
// turn as a query that makes this many passes over the samples.
func EachSeries(ctx context.Context, table *regions.Table, req tsdb.Request, passes int64, visit func(labels.Labels, *tsdb.Series) error) error {
	if req.Range.IsEmpty() {
		return nil
	}
	r, err := openRead(ctx, table, req)
	if err != nil {
		return err
	}
	defer r.close()
	err = expect(r.account, float64(r.samples())*float64(passes))
	arena, buffer := kernel.NewArena(r.account), kernel.Scratch{}
	defer arena.Free()
	for _, selection := range r.selections {
		if err == nil {
			err = buffer.Fit(arena, pointBytes*fragment.UsualSamples(selection))
		}
		for part := 0; part < selection.Parts() && err == nil; part++ {
			err = fragment.Scan(ctx, selection, part, func(s *tsdb.Series) error { return visit(selection.Index().Labels(s.ID), s) })
		}
	}
	return err
}

func (r read) samples() (n int64) {
	for _, s := range r.selections {
		n += s.Cost()
	}
	return n
}

func (r read) series() (n int) {
	for _, s := range r.selections {
		n += s.Len()
	}
	return n
}

func (r read) thinned() (interval time.Duration) {
	for _, s := range r.selections {
		if s.Len() > 0 {
			interval = max(interval, s.Thinned())
		}
	}
	return interval
}

// close ends the read and reports what it did.
func (r read) close() (stats tsdb.ScanStats) {
	if interval := r.thinned(); interval > 0 {
		r.account.NoteThinned(interval)
	}
	for _, s := range r.selections {
		stats.Add(s.Stats())
		s.Close()
	}
	if r.account.Explaining() {
		r.account.AddScan(len(r.selections), stats)
	}
	return stats
}

// timeStage starts a stage of an explained query, and returns the function that ends it.
func timeStage(account *control.Query, name string) (end func()) {
	if !account.Explaining() {
		return func() {}
	}
	began := time.Now()
	return func() { account.AddStage(name, time.Since(began)) }
}
