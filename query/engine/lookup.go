package engine

import (
	"context"
	"strings"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/fragment"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

const (
	// samplesPerSeries is about how many samples a scan reads in the time that a lookup spends on one series.
	samplesPerSeries = 16
	stringBytes      = 16 // of a string's header
)

// A Lookup is a question that the index answers. It is about the series that match
// any of the selectors (or all, if there is none) and have samples in the hours
// that the range touches. The memory of its results stays charged to the query.
type Lookup struct {
	Selectors tsdb.Selectors
	Range     sample.Range
	// Limit, if positive, says that only so many results are needed. There may be more.
	Limit int
}

func (l *Lookup) find(ctx context.Context, s regions.Share) (sets []tsdb.SeriesSet, count int, err error) {
	if sets, err = s.Present(ctx, l.Selectors, l.Range); err != nil {
		return nil, 0, fragment.StorageError(err)
	}
	var bytes uint64
	for _, set := range sets {
		bytes, count = bytes+set.IDs.GetSizeInBytes(), count+int(set.IDs.GetCardinality())
	}
	account := control.FromContext(ctx)
	if err := account.Reserve(int64(bytes)); err != nil {
		return nil, 0, err
	}
	return sets, count, account.Expect(samplesPerSeries * int64(count))
}

// LabelNames returns the names of the series' labels, sorted.
func (l Lookup) LabelNames(ctx context.Context, table *regions.Table) ([]string, error) {
	return listing{Lookup: l, Names: true}.union(ctx, table)
}

// LabelValues returns the values of one of the series' labels, sorted.
func (l Lookup) LabelValues(ctx context.Context, table *regions.Table, name string) ([]string, error) {
	return listing{Lookup: l, ValuesOf: name}.union(ctx, table)
}

type listing struct {
	Lookup
	Names    bool
	ValuesOf string
}

// lister gives a sorted list for each region.
var lister = regions.NewCoprocessor("labels", func(ctx context.Context, s regions.Share, l *listing, emit func([]string) error) error {
	sets, _, err := l.find(ctx, s)
	for i := 0; i < len(sets) && err == nil; i++ {
		if set := sets[i]; l.Names {
			err = emit(set.Index.LabelNames(set.IDs))
		} else {
			err = emit(set.Index.LabelValues(l.ValuesOf, set.IDs, l.Limit))
		}
	}
	return err
})

func (l listing) union(ctx context.Context, table *regions.Table) (all []string, _ error) {
	err := lister.Each(ctx, table, rowkey.AllSalts(), &l, func(list []string) error {
		bytes := 2 * stringBytes * len(list) // here, and in the union
		for _, s := range list {
			bytes += len(s)
		}
		if err := control.FromContext(ctx).Reserve(int64(bytes)); err != nil {
			return err
		}
		all = mergeSorted(all, list)
		return ctx.Err()
	})
	return all, err
}

// mergeSorted returns the union of two ascending lists.
func mergeSorted(a, b []string) []string {
	merged := make([]string, 0, max(len(a), len(b)))
	for len(a) > 0 && len(b) > 0 {
		order := strings.Compare(a[0], b[0])
		next := b[0]
		if order <= 0 {
			next, a = a[0], a[1:]
		}
		if order >= 0 {
			b = b[1:]
		}
		merged = append(merged, next)
	}
	return append(append(merged, a...), b...)
}

// Found is the series of a Lookup, in no order. Those of this server stay in its index, and take no memory.
type Found struct {
	Count  int // whatever the limit
	Labels []labelset.Set
	here   []tsdb.SeriesSet
}

// All yields the labels of each series, which are valid until the next.
func (f *Found) All(yield func(labelset.Set) bool) {
	var buf labelset.Set
	more := true
	for i := 0; i < len(f.here) && more; i++ {
		f.here[i].IDs.Iterate(func(id uint32) bool {
			buf = f.here[i].Index.AppendSet(buf[:0], id)
			more = yield(buf)
			return more
		})
	}
	for i := 0; i < len(f.Labels) && more; i++ {
		more = yield(f.Labels[i])
	}
}

type seriesLookup struct {
	Lookup
	isHere bool
}

var finder = regions.NewCoprocessor("lookup", func(ctx context.Context, s regions.Share, l *seriesLookup, emit func(Found) error) error {
	sets, count, err := l.find(ctx, s)
	if err != nil {
		return err
	}
	found := Found{Count: count, here: sets}
	if l.isHere {
		return emit(found)
	}
	batch, bytes, sent := Found{Count: count}, 0, 0
	for set := range found.All {
		batch.Labels, bytes = append(batch.Labels, append(labelset.Set(nil), set...)), bytes+len(set)
		if sent++; sent == l.Limit {
			break
		}
		if bytes > batchBytes {
			if err := emit(batch); err != nil {
				return err
			}
			batch, bytes = Found{}, 0
		}
	}
	return emit(batch)
})

// Series finds the series.
func (l Lookup) Series(ctx context.Context, table *regions.Table) (*Found, error) {
	all := new(Found)
	return all, finder.Each(ctx, table, rowkey.AllSalts(), &seriesLookup{l, true}, func(part Found) error {
		all.Count, all.Labels, all.here = all.Count+part.Count, append(all.Labels, part.Labels...), append(all.here, part.here...)
		bytes := 0
		for _, set := range part.Labels {
			bytes += 2*stringBytes + len(set)
		}
		return control.FromContext(ctx).Reserve(int64(bytes))
	})
}
