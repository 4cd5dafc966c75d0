package engine

import (
	"math"
	"slices"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/schema"

	"github.com/halitedb/halite/query/frame"
	"github.com/halitedb/halite/query/kernel"
)

func (p *planner) call(e *parser.Call, grid kernel.Grid) *operand {
	switch e.Func.Name {
	case "absent", "absent_over_time":
		return p.absent(e, grid)
	case "info": // looks at the syntax of its arguments
		return nil
	case "timestamp", "start_timestamp": // so do these, if it is a selector
		if selector, ok := e.Args[0].(*parser.VectorSelector); ok {
			if e.Func.Name != kernel.Timestamp || selector.Timestamp != nil {
				return nil
			}
			return p.selector(selector, &kernel.Call{Func: kernel.Timestamp, Grid: grid, Range: p.lookback})
		}
	case "pi":
		return p.constantOperand(math.Pi, grid)
	case "time":
		return p.timeOperand(grid)
	case "scalar":
		return p.toScalar(p.eval(&e.Args[0], grid))
	case "vector":
		return toVector(p.eval(&e.Args[0], grid))
	case "sort", "sort_desc":
		if grid.Steps > 1 || grid.Step == 1 { // otherwise upstream warns if the range ends after its only step
			o := p.eval(&e.Args[0], grid)
			return p.combine(func() (*frame.Frame, error) {
				return p.env.SortByValue(o.frame, e.Func.Name == "sort_desc", e.PosRange)
			}, o)
		}
	case "label_replace", "label_join":
		return p.relabel(e, grid)
	}

	if len(e.Args) == 0 && kernel.IsDateFunction(e.Func.Name) {
		return toVector(p.apply(p.timeOperand(grid), kernel.Stage{Op: &kernel.Op{Func: e.Func.Name}}))
	}
	return p.unaryCall(e, grid)
}

// unaryCall evaluates a function of one vector and any constants.
func (p *planner) unaryCall(e *parser.Call, grid kernel.Grid) *operand {
	at := slices.IndexFunc(e.Args, func(arg parser.Expr) bool {
		return arg.Type() == parser.ValueTypeVector || arg.Type() == parser.ValueTypeMatrix
	})
	if at < 0 {
		return nil
	}
	args, ok := constants(slices.Delete(slices.Clone(e.Args), at, at+1))
	if e.Args[at].Type() == parser.ValueTypeMatrix {
		call := &kernel.Call{Func: e.Func.Name, Args: args, Grid: grid}
		return p.rangeFunction(e.Args[at], call, ok && call.Supported())
	}
	o := p.eval(&e.Args[at], grid)
	if op := (&kernel.Op{Func: e.Func.Name, Args: args}); ok && op.Supported() {
		return p.apply(o, kernel.Stage{Op: op})
	}
	if ok && e.Func.Name == "histogram_quantile" && kernel.IsQuantile(args[0]) {
		position := e.Args[at].PositionRange()
		return p.combine(func() (*frame.Frame, error) { return p.env.HistogramQuantile(o.frame, args[0], position) }, o)
	}
	p.decline(o)
	return nil
}

func (p *planner) rangeFunction(arg parser.Expr, call *kernel.Call, supported bool) *operand {
	switch arg := arg.(type) {
	case *parser.MatrixSelector:
		if call.Range = arg.Range.Milliseconds(); !supported || !areTame(arg.Range) || call.Range <= 0 {
			return nil
		}
		return p.selector(arg.VectorSelector.(*parser.VectorSelector), call)
	case *parser.SubqueryExpr:
		inner, grid := p.subquery(arg, call)
		if supported {
			return p.apply(inner, kernel.Stage{Call: call, Inner: grid})
		}
		p.decline(inner)
	}
	return nil
}

// absent evaluates absent and absent_over_time. Upstream takes their labels from
// the syntax of a selector, so it is handed nothing in place of one.
func (p *planner) absent(e *parser.Call, grid kernel.Grid) *operand {
	var o *operand
	var selector *parser.VectorSelector
	switch arg := e.Args[0].(type) {
	case *parser.VectorSelector:
		selector, o = arg, p.selector(arg, &kernel.Call{Func: kernel.Timestamp, Grid: grid, Range: p.lookback})
	case *parser.MatrixSelector:
		selector, o = arg.VectorSelector.(*parser.VectorSelector), p.rangeFunction(arg, &kernel.Call{Func: "present_over_time", Grid: grid}, true)
	case *parser.SubqueryExpr:
		return p.rangeFunction(arg, &kernel.Call{Grid: grid}, false)
	default:
		o = p.eval(&e.Args[0], grid)
		return p.combine(func() (*frame.Frame, error) { return p.env.Absent(o.frame, labels.EmptyLabels()) }, o)
	}
	if o == nil {
		return nil
	}
	o.pending.DelayNames, o.pending.Aggregation = true, &frame.Aggregation{Op: parser.COUNT} // names are not dropped, so none collide
	f := p.run(o.pending, e)
	if f == nil {
		return nil
	}
	f, err := p.env.Absent(f, fixedLabels(selector.LabelMatchers))
	if !p.succeeded(err) {
		return nil
	}
	f.DropName = e.Func.Name == "absent_over_time"
	return &operand{frame: f}
}

// fixedLabels returns the labels whose last matcher is their only test for equality.
func fixedLabels(matchers []*labels.Matcher) labels.Labels {
	b, seen := labels.NewBuilder(labels.EmptyLabels()), map[string]bool{}
	for _, m := range matchers {
		if m.Type != labels.MatchEqual || seen[m.Name] || schema.IsMetadataLabel(m.Name) {
			b.Del(m.Name)
			continue
		}
		b.Set(m.Name, m.Value)
		seen[m.Name] = true
	}
	return b.Labels()
}
