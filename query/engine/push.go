package engine

import (
	"context"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/fragment"
	"github.com/halitedb/halite/query/kernel"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/rowkey"
)

// A push is a fragment on its way to the regions.
type push struct {
	Fragment *fragment.Fragment
	arena    *kernel.Arena // for the results; nil on other servers than the query's
}

// A pushed is one server's results.
type pushed struct {
	Tally    tally
	Packed   []fragment.Packed
	partials []fragment.Partial // in place of Packed, on the query's own server
}

var pusher = regions.NewCoprocessor("fragment", func(ctx context.Context, s regions.Share, p *push, emit func(pushed) error) error {
	arena := p.arena
	if arena == nil {
		arena = kernel.NewArena(control.FromContext(ctx))
		defer arena.Free()
	}
	result, err := runFragment(ctx, s, *p.Fragment, arena)
	if err != nil {
		return err
	}
	for i := 0; i < len(result.partials) && p.arena == nil; i++ {
		result.Packed = append(result.Packed, result.partials[i].Pack(s.Spans()[0].First))
	}
	return emit(result)
})

func runFragment(ctx context.Context, s regions.Share, f fragment.Fragment, arena *kernel.Arena) (result pushed, _ error) {
	req := f.Request()
	req.Longest = fragment.Longest
	r, err := openRead(ctx, s, req)
	if err != nil {
		return result, err
	}
	defer func() { result.Tally = r.close() }()
	account := control.FromContext(ctx)
	if err := expect(account, f.Work(r.series(), r.samples())); err != nil {
		return result, err
	}
	defer timeStage(account, "scan and kernels")()
	f.Fit(r.series())
	result.partials, err = f.Run(ctx, r, arena, fragment.SharedPool())
	return result, err
}

// scan runs a fragment in all regions, and fits it for the merge.
func (p *planner) scan(f *fragment.Fragment) (partials []fragment.Partial, _ error) {
	selected, counts := 0, p.Stats().Samples
	err := pusher.Each(p.ctx, p.table, rowkey.AllSalts(), &push{f, p.env.Arena}, func(result pushed) error {
		result.Tally.report(p.account)
		selected += result.Tally.Selected
		counts.TotalSamples += result.Tally.Scan.Samples
		counts.SamplesRead += result.Tally.Scan.Samples
		counts.IncrementSeries(result.Tally.Scan.Series)
		partials = append(partials, result.partials...)
		for i := range result.Packed {
			partial, err := result.Packed[i].Unpack(p.env.Arena)
			if err != nil {
				return err
			}
			partials = append(partials, partial)
		}
		return nil
	})
	f.Fit(selected)
	return partials, err
}
