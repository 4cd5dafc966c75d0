package rows

import (
	"context"

	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
)

// Counts are the size of what a filter chooses.
type Counts struct{ Series, Rows, Cells uint64 }

var countRegions = regions.NewCoprocessor("rows.count", countShare)

// Count counts what a scan would return. It decodes values only to compare them,
// or where writes overlap or are deleted; otherwise tiles' headers name the times.
func (r Reader) Count(ctx context.Context, req *rowsv1.CountRequest) (total Counts, _ error) {
	err := r.asQuery(ctx, describe("rows_count", req.Filter), func(ctx context.Context, account *control.Query) error {
		f, err := parseFilter(account, req.Filter)
		if err != nil {
			return err
		}
		return countRegions.Each(ctx, r.Table, f.Salts, &f, func(c Counts) error {
			total = Counts{total.Series + c.Series, total.Rows + c.Rows, total.Cells + c.Cells}
			return nil
		})
	})
	return total, err
}

func countShare(ctx context.Context, share regions.Share, f *filter, emit func(Counts) error) error {
	all, err := openSources(ctx, share, f, func(req *tsdb.Request) { req.TimesOnly = len(f.Comparisons) == 0 })
	defer all.close()
	var total Counts
	for i := 0; i < len(all) && err == nil; i++ {
		err = total.add(ctx, all[i], f)
	}
	if err != nil {
		return err
	}
	return emit(total)
}

func (c *Counts) add(ctx context.Context, s *source, f *filter) error {
	account := control.FromContext(ctx)
	if err := account.Expect(s.Cost()); err != nil {
		return err
	}
	decoded := decodedCellBytes * s.Cost() / int64(max(s.Len(), 1))
	if err := account.Reserve(decoded); err != nil {
		return err
	}
	defer account.Release(decoded)
	sieve := sieve{comparisons: f.Comparisons}
	for part := range s.Parts() {
		within := f.rangeOf(s.MetricOf(part))
		if within.IsEmpty() {
			continue
		}
		err := s.Scan(ctx, part, func(series *tsdb.Series) error {
			if cells := sieve.passing(s.family, series.Between(within)); cells.Len() > 0 && s.isAskedFor(series.ID) {
				c.Series++
				c.Cells += uint64(cells.Len())
				for range byDay(cells) {
					c.Rows++
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
