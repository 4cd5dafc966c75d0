package regions

import (
	"context"
	"errors"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/sample"
)

type deletion struct {
	Selectors tsdb.Selectors
	Range     sample.Range
}

// Delete hides what has been written so far, in a time range, to the series that
// match any of the matcher sets. After an error it may have reached only some
// regions, and should be repeated.
func (t *Table) Delete(ctx context.Context, matcherSets [][]*labels.Matcher, within sample.Range) error {
	if len(matcherSets) == 0 {
		return errorOf(ErrInvalid, "a delete needs a selector")
	}
	if within.IsEmpty() {
		return errorOf(ErrInvalid, "the range to delete ends before it starts")
	}
	_, err := deleter.Call(ctx, t, rowkey.AllSalts(), &deletion{matcherSets, within})
	return err
}

var deleter = NewCoprocessor("delete", func(ctx context.Context, s Share, d *deletion, _ func(bool) error) error {
	t := s.table
	return t.store.do(ctx, func(ctx context.Context) error {
		defer t.changes.note(d.Range.Min)
		return s.withRegions(func(regions []*tsdb.Region) (err error) {
			for _, r := range regions {
				err = errors.Join(err, r.Delete(ctx, d.Selectors, d.Range, t.policy()))
			}
			return err
		})
	})
})
