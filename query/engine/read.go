package engine

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/prometheus/promql"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/fragment"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
)

// A read is one selector's open selections, one for each region of a server.
type read []*tsdb.Selection

func openRead(ctx context.Context, s regions.Share, req tsdb.Request) (read, error) {
	defer timeStage(control.FromContext(ctx), "select")()
	selections, err := s.Select(ctx, req)
	return selections, storageError(err)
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

// errStorage stands for a promql.ErrStorage, which hides its cause, on the way out of a coprocessor.
var errStorage = errors.New("storage")

type storageFailure struct{ error }

func (f storageFailure) Unwrap() []error { return []error{f.error, errStorage} }

func storageError(err error) error {
	if wrapped, ok := errors.AsType[promql.ErrStorage](fragment.StorageError(err)); ok {
		return storageFailure{wrapped.Err}
	}
	return err
}

// newReader defines a coprocessor whose errors keep their kind between servers.
func newReader[Q, A any](name string, run func(context.Context, regions.Share, *Q, func(A) error) error) reader[Q, A] {
	return reader[Q, A]{regions.NewCoprocessor(name, func(ctx context.Context, s regions.Share, q *Q, emit func(A) error) error {
		err := run(ctx, s, q, emit)
		if wrapped, ok := errors.AsType[promql.ErrStorage](err); ok {
			return storageFailure{wrapped.Err}
		}
		return err
	})}
}

type reader[Q, A any] struct{ coprocessor *regions.Coprocessor[Q, A] }

// each runs r on the whole table. What fails in storage is a promql.ErrStorage.
func (r reader[Q, A]) each(ctx context.Context, table *regions.Table, question *Q, visit func(A) error) error {
	err := r.coprocessor.Each(ctx, table, rowkey.AllSalts(), question, visit)
	if errors.Is(err, errStorage) || errors.Is(err, regions.ErrUnavailable) || errors.Is(err, regions.ErrNoTable) {
		return fragment.StorageError(err)
	}
	return err
}

// timeStage starts a stage of an explained query, and returns the function that ends it.
func timeStage(account *control.Query, name string) (end func()) {
	if !account.Explaining() {
		return func() {}
	}
	began := time.Now()
	return func() { account.AddStage(name, time.Since(began)) }
}
