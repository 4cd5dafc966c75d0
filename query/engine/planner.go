package engine

import (
	"context"
	"errors"

	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/schema"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/fragment"
	"github.com/halitedb/halite/query/frame"
	"github.com/halitedb/halite/query/kernel"
)

// A planner evaluates a tree from the leaves up. Its methods return a nil
// operand for a subtree that they leave to the upstream engine, having handed
// that engine whatever they could evaluate further down.
type planner struct {
	*query
	ctx      context.Context
	account  *control.Query
	env      frame.Env
	lookback int64
	ranked   bool  // there is a topk or bottomk above the current node
	err      error // the first failure; after it, everything is declined
}

// An operand is the value of a subtree. A scalar is one series without labels or gaps.
type operand struct {
	slot    *parser.Expr       // where the subtree hangs
	pending *fragment.Fragment // has not run yet, so that more can be added to it
	frame   *frame.Frame       // otherwise
	// dataless says that the subtree reads no series, so handing it off would save nothing.
	dataless bool
	combined bool // an operator has just made the frame, which the plan does not show yet
}

// answer returns the result of a statement, or nil if upstream has to finish it.
func (p *planner) answer(stmt *parser.EvalStmt, grid kernel.Grid) (*promql.Result, error) {
	if selector, ok := stmt.Expr.(*parser.MatrixSelector); ok {
		return p.rawSamples(selector, grid)
	}
	root := p.eval(&stmt.Expr, grid)
	if !p.force(root) {
		return nil, p.err
	}
	f := root.frame
	if p.env.DelayNames && f.DropName {
		var err error
		if f, err = p.env.RemoveNames(f); !p.succeeded(err) {
			p.decline(root)
			return nil, p.err
		}
	}
	defer timeStage(p.account, "result")()
	value, err := p.points.value(f, stmt)
	return &promql.Result{Value: value, Warnings: f.Notes}, err
}

func (p *planner) eval(slot *parser.Expr, grid kernel.Grid) *operand {
	if p.err != nil {
		return nil
	}
	var o *operand
	switch e := (*slot).(type) {
	case *parser.NumberLiteral:
		o = p.constantOperand(e.Val, grid)
	case *parser.VectorSelector:
		o = p.selector(e, &kernel.Call{Func: kernel.Selector, Grid: grid, Range: p.lookback})
	case *parser.ParenExpr:
		o = p.eval(&e.Expr, grid)
	case *parser.UnaryExpr:
		if o = p.eval(&e.Expr, grid); e.Op == parser.SUB {
			o = p.apply(o, kernel.Stage{Op: &kernel.Op{Func: kernel.Negate}})
		}
	case *parser.StepInvariantExpr:
		o = p.stepInvariant(e, grid)
	case *parser.BinaryExpr:
		o = p.binary(e, grid)
	case *parser.AggregateExpr:
		o = p.aggregate(e, grid)
	case *parser.Call:
		o = p.call(e, grid)
	case *parser.SubqueryExpr:
		inner, _ := p.subquery(e, &kernel.Call{Grid: grid})
		p.decline(inner)
	}
	if o != nil {
		if o.combined && !o.dataless && p.account.Explaining() {
			p.explain(*slot)
		}
		o.slot, o.combined = slot, false
	}
	return o
}

// explain records a node that was evaluated on frames.
func (p *planner) explain(e parser.Expr) {
	switch e := e.(type) {
	case *parser.Call:
		p.account.AddPlan("on columns: " + e.Func.Name)
	case *parser.BinaryExpr:
		p.account.AddPlan("on columns: " + e.ShortString())
	case *parser.AggregateExpr:
		p.account.AddPlan("on columns: " + e.ShortString())
	}
}

// succeeded reports whether err is nil, and keeps it if it has to end the query.
func (p *planner) succeeded(err error) bool {
	if p.err == nil && !errors.Is(err, kernel.ErrUnusual) {
		p.err = err
	}
	return err == nil && p.err == nil
}

// force reports whether o has a frame, after running its fragment if need be.
func (p *planner) force(o *operand) bool {
	if o == nil || p.err != nil {
		return false
	}
	if o.pending != nil {
		o.frame, o.pending = p.run(o.pending, *o.slot), nil
	}
	return o.frame != nil
}

// run returns the result of the fragment for an expression, or nil.
func (p *planner) run(f *fragment.Fragment, e parser.Expr) *frame.Frame {
	partials, err := p.scan(f)
	var result *frame.Frame
	if err == nil {
		end := timeStage(p.account, "merge")
		result, err = f.Merge(p.env, partials)
		end()
	}
	if p.account.Explaining() {
		if errors.Is(err, kernel.ErrUnusual) {
			p.account.AddPlan("given up in the regions: " + e.String())
		} else {
			p.account.AddPlan("in the regions: " + e.String())
		}
	}
	if !p.succeeded(err) {
		return nil
	}
	return result
}

// combine applies an operator to the frames of one or two operands.
func (p *planner) combine(operator func() (*frame.Frame, error), operands ...*operand) *operand {
	dataless := true
	for _, o := range operands {
		if !p.force(o) {
			p.decline(operands...)
			return nil
		}
		dataless = dataless && o.dataless
	}
	defer timeStage(p.account, "operators")()
	f, err := operator()
	if !p.succeeded(err) {
		p.decline(operands...)
		return nil
	}
	return &operand{frame: f, dataless: dataless, combined: true}
}

// decline leaves an operator to the upstream engine, and hands it the operands.
func (p *planner) decline(operands ...*operand) {
	for _, o := range operands {
		// A counter histogram's reset hint depends on the sample before it, which only the Queryable reads.
		if p.force(o) && !o.dataless && !o.frame.HasCounterHistograms() {
			matrix, err := p.points.matrix(o.frame)
			if p.succeeded(err) && p.succeeded(p.points.reserve(o.frame, roomBytes(o.frame.Grid.Steps))) { // upstream makes a copy
				*o.slot = p.handOff.add(*o.slot, matrix, o.frame.Notes)
			}
		}
	}
}

// apply adds a stage to the fragment of o, or else applies it to the frame.
func (p *planner) apply(o *operand, stage kernel.Stage) *operand {
	if o != nil && o.pending != nil {
		o.pending.Stages = append(o.pending.Stages, stage)
		return o
	}
	return p.combine(func() (*frame.Frame, error) {
		if err := expect(p.account, stage.Work(len(o.frame.Series))); err != nil {
			return nil, err
		}
		return p.env.Transform(o.frame, stage)
	}, o)
}

// selector returns the fragment that applies a call, whose offset it sets, to a selector.
func (p *planner) selector(e *parser.VectorSelector, call *kernel.Call) *operand {
	var ok bool
	if call.Offset, ok = offsetOf(e.OriginalOffset, e.Timestamp, call.Grid); !ok || e.Anchored || e.Smoothed {
		return nil
	}
	call.StartTimes, call.StatsOnly = p.startTimes, e.SkipHistogramBuckets
	return &operand{pending: &fragment.Fragment{
		Matchers: e.LabelMatchers, Position: e.PositionRange(),
		Stages: []kernel.Stage{{Call: call}}, DelayNames: p.env.DelayNames,
	}}
}

// subquery evaluates the inside of a subquery, and sets the window of the call that reads it.
func (p *planner) subquery(e *parser.SubqueryExpr, call *kernel.Call) (*operand, kernel.Grid) {
	var ok bool
	call.Range = e.Range.Milliseconds()
	call.Offset, ok = offsetOf(e.OriginalOffset, e.Timestamp, call.Grid)
	if !ok || !areTame(e.Range, e.Step) || usesAt(e.Expr) {
		return nil, kernel.Grid{}
	}
	inner := subqueryGrid(call, e.Step)
	if inner.Steps == 0 || !isTame(inner.Start) || !isTame(inner.End()) {
		return nil, inner
	}
	return p.eval(&e.Expr, inner), inner
}

// usesAt reports whether there is an @ modifier in a subtree. Inside a subquery,
// upstream gives it a meaning that depends on how the grids happen to align.
func usesAt(node parser.Node) bool {
	switch n := node.(type) {
	case *parser.VectorSelector:
		return n.Timestamp != nil
	case *parser.SubqueryExpr:
		if n.Timestamp != nil {
			return true
		}
	}
	for child := range parser.ChildrenIter(node) {
		if usesAt(child) {
			return true
		}
	}
	return false
}

func (p *planner) stepInvariant(e *parser.StepInvariantExpr, grid kernel.Grid) *operand {
	o := p.eval(&e.Expr, kernel.Grid{Start: grid.Start, Step: grid.Step, Steps: 1})
	if grid.Steps == 1 {
		return o
	}
	return p.combine(func() (*frame.Frame, error) { return p.env.Repeat(o.frame, grid) }, o)
}

func (p *planner) aggregate(e *parser.AggregateExpr, grid kernel.Grid) *operand {
	a := &frame.Aggregation{Op: e.Op, Grouping: frame.NewGrouping(e.Grouping, e.Without)}
	ranked := p.ranked
	p.ranked = ranked || a.Ranks()
	o := p.eval(&e.Expr, grid)
	p.ranked = ranked
	if label, ok := e.Param.(*parser.StringLiteral); ok && isLabelName(label.Val) && !schema.IsMetadataLabel(label.Val) {
		return p.combine(func() (*frame.Frame, error) { return p.env.CountValues(o.frame, label.Val, a.Grouping) }, o)
	}
	ok := true
	if e.Param != nil {
		a.Param, ok = constant(e.Param)
	}
	if !ok || !a.Supported() {
		p.decline(o)
		return nil
	}
	if o != nil && o.pending != nil && fragment.Reduces(a) {
		reduced := *o.pending
		reduced.Aggregation, reduced.Ordered = a, ranked
		if f := p.run(&reduced, e); f != nil {
			return &operand{frame: f}
		}
	}
	return p.combine(func() (*frame.Frame, error) { return p.env.Aggregate(o.frame, a) }, o)
}

func (p *planner) binary(e *parser.BinaryExpr, grid kernel.Grid) *operand {
	left, right := p.eval(&e.LHS, grid), p.eval(&e.RHS, grid)
	scalarLeft, scalarRight := e.LHS.Type() == parser.ValueTypeScalar, e.RHS.Type() == parser.ValueTypeScalar
	if !scalarLeft && !scalarRight {
		return p.combine(func() (*frame.Frame, error) {
			return p.env.Binary(left.frame, right.frame, e.Op, e.ReturnBool, e.VectorMatching)
		}, left, right)
	}

	op := &kernel.Op{Operator: e.Op, AsBool: e.ReturnBool, ScalarLeft: !scalarRight}
	vector, scalar := left, right
	if op.ScalarLeft {
		vector, scalar = right, left
	}
	if vector == nil || scalar == nil || !op.Supported() || len(scalar.frame.Notes) > 0 {
		p.decline(left, right)
		return nil
	}
	op.Scalar = scalar.frame.Series[0].Values
	o := p.apply(vector, kernel.Stage{Op: op})
	if o != nil {
		o.dataless = o.dataless && scalar.dataless
	}
	return o
}
