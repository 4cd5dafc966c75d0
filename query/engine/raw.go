package engine

import (
	"slices"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/halitedb/halite/query/frame"
	"github.com/halitedb/halite/query/kernel"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/sample"
)

// rawSamples answers a query that is one range selector, unless it meets a histogram.
func (p *planner) rawSamples(e *parser.MatrixSelector, grid kernel.Grid) (*promql.Result, error) {
	o := p.rangeFunction(e, &kernel.Call{Func: "last_over_time", Grid: grid}, true)
	if o == nil {
		return nil, nil
	}
	matrix, reserved := promql.Matrix{}, int64(0)
	err := EachSeries(p.ctx, p.table, o.pending.Request(), 1, func(ls labels.Labels, s *tsdb.Series) error {
		if slices.ContainsFunc(s.Kinds, sample.Kind.IsHistogram) {
			return kernel.ErrUnusual
		}
		bytes := int64(frame.Bytes(ls) + pointBytes*s.Len())
		if err := p.account.Reserve(bytes); err != nil {
			return err
		}
		reserved += bytes
		floats := p.points.take(s.Len())[:0]
		for i, v := range s.Values {
			if !kernel.IsAbsent(v) {
				floats = append(floats, promql.FPoint{T: s.Times[i], F: v})
			}
		}
		if len(floats) > 0 {
			matrix = append(matrix, promql.Series{Metric: ls, Floats: floats})
		}
		return nil
	})
	if !p.succeeded(err) {
		p.points.free()
		p.account.Release(reserved)
		return nil, p.err
	}
	if p.account.Explaining() {
		p.account.AddPlan("in the regions: " + e.String())
	}
	p.Stats().Samples.TotalSamples = int64(matrix.TotalSamples())
	return &promql.Result{Value: promql.Matrix(frame.Sorted(matrix, func(s *promql.Series) labels.Labels { return s.Metric }, p.account.Pace))}, nil
}
