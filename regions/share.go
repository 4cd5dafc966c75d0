package regions

import (
	"context"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/sample"
)

// A Share is the part of a table that one server answers for in a call to a
// Coprocessor: its regions that overlap some spans.
type Share struct {
	table *Table
	spans []rowkey.Span

	// These are nil on a single node.
	read   *readExtent
	tenure *tenure
}

func (t *Table) share(spans []rowkey.Span) Share { return Share{table: t, spans: spans} }

// A tenure is a stretch of time in which a server has gained no region of a table.
type tenure struct{ _ byte }

// lasts reports whether the tenure is the current one.
func (since *tenure) lasts(t *Table) bool {
	return since == nil || since == Local[tenure](Share{table: t})
}

// Table returns the table that s is a part of.
func (s Share) Table() *Table { return s.table }

// Spans returns the salts that s answers for. The caller must not change them.
func (s Share) Spans() []rowkey.Span { return s.spans }

// withRegions is Table.withRegions for the regions of s. It fails unless all are here.
func (s Share) withRegions(try func([]*tsdb.Region) error) error {
	// The lease comes first: one taken after a fence says nothing of earlier regions.
	if err := s.table.store.mayRead(); err != nil {
		return err
	}
	return s.table.withRegions(func(all []*tsdb.Region) error {
		regions := make([]*tsdb.Region, 0, len(all))
		missing := 0
		for _, span := range s.spans {
			missing += span.Width()
		}
		for _, r := range all {
			before, held := missing, r.Span()
			for _, span := range s.spans {
				missing -= max(0, int(min(span.Last, held.Last))-int(max(span.First, held.First))+1)
			}
			if missing < before {
				regions = append(regions, r)
			}
		}
		if missing != 0 {
			return errMoved
		}
		return try(regions)
	})
}

// Select finds the series of a request in each region, in order of salt. The
// caller closes each selection.
func (s Share) Select(ctx context.Context, req tsdb.Request) ([]*tsdb.Selection, error) {
	s.table.store.throttle.noteRequest()
	policy := s.table.policy()
	var selections []*tsdb.Selection
	err := s.withRegions(func(regions []*tsdb.Region) error {
		selections = make([]*tsdb.Selection, 0, len(regions))
		for _, r := range regions {
			selection, err := r.Select(req, policy)
			if err == nil {
				selections, err = append(selections, selection), ctx.Err()
			}
			if err != nil {
				for _, s := range selections {
					s.Close()
				}
				selections = nil
				return err
			}
		}
		return nil
	})
	s.read.include(req.Range, selections)
	s.noteRead(req, selections)
	return selections, err
}

// Present returns, for each region, the series that match any of the matcher sets
// (or all, if there is none) and have samples in the hours that a range touches.
func (s Share) Present(ctx context.Context, matcherSets [][]*labels.Matcher, within sample.Range) ([]tsdb.SeriesSet, error) {
	s.read.includeAll() // it sees whole hours
	policy := s.table.policy()
	var sets []tsdb.SeriesSet
	err := s.withRegions(func(regions []*tsdb.Region) (err error) {
		sets = make([]tsdb.SeriesSet, len(regions))
		for i := 0; i < len(regions) && err == nil; i++ {
			sets[i], err = regions[i].Present(ctx, matcherSets, within, policy)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return sets, nil
}

// Local returns the T that this server keeps in memory for the table. It is a new
// zero value whenever the server has gained a region since, for another server
// may have written to that meanwhile. T must be safe for concurrent use.
func Local[T any](s Share) *T {
	key := (*T)(nil)
	state, ok := s.table.locals.Load(key)
	if !ok {
		state, _ = s.table.locals.LoadOrStore(key, new(T))
	}
	return state.(*T)
}
