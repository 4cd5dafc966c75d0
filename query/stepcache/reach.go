package stepcache

import (
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
)

// A reach says that the step at t reads only samples from t+behind to t+ahead.
type reach struct {
	behind, ahead int64 // milliseconds; behind is mostly negative
}

// reachOf returns the reach of a query, or the reason why it cannot be cached.
func reachOf(p parser.Parser, q Query) (reach, error) {
	expr, err := p.ParseExpr(q.Text)
	if err != nil {
		return reach{}, err
	}
	if err := parser.Walk(stepwise{}, expr, nil); err != nil {
		return reach{}, err
	}
	zero, step := time.UnixMilli(0), time.Duration(q.Step)*time.Millisecond
	if expr, err = promql.PreprocessExpr(expr, zero, zero, step); err != nil { // works out durations
		return reach{}, err
	}
	behind, ahead := promql.FindMinMaxTime(&parser.EvalStmt{Expr: expr, Start: zero, End: zero, LookbackDelta: q.Lookback})
	return reach{behind, ahead}, nil
}

// stepwise refuses whatever makes a step depend on the range around it.
type stepwise struct{}

var errAt = errors.New("@ ties every step to one time")

func (v stepwise) Visit(node parser.Node, _ []parser.Node) (parser.Visitor, error) {
	switch n := node.(type) {
	case *parser.VectorSelector:
		if n.Timestamp != nil || n.StartOrEnd != 0 {
			return nil, errAt
		}
		return v, checkDurations(n.OriginalOffsetExpr)
	case *parser.MatrixSelector:
		return v, checkDurations(n.RangeExpr)
	case *parser.SubqueryExpr:
		if n.Timestamp != nil || n.StartOrEnd != 0 {
			return nil, errAt
		}
		return v, checkDurations(n.RangeExpr, n.StepExpr, n.OriginalOffsetExpr)
	case *parser.Call:
		switch n.Func.Name {
		case "start", "end", "range", "step", "info":
			return nil, fmt.Errorf("%s() depends on the whole range", n.Func.Name)
		}
	case *parser.AggregateExpr:
		if n.Op == parser.LIMITK {
			return nil, errors.New("limitk depends on the order of the series")
		}
		// An aggregation of a constant is evaluated once, at the first step, whatever its parameter.
		if n.Param != nil && len(parser.ExtractSelectors(n.Expr)) == 0 {
			return nil, fmt.Errorf("%s of a constant depends on the first step", n.Op)
		}
	}
	return v, nil
}

func checkDurations(exprs ...*parser.DurationExpr) error {
	for _, d := range exprs {
		if d == nil {
			continue
		}
		if d.Op == parser.RANGE {
			return errors.New("range() depends on the whole range")
		}
		left, _ := d.LHS.(*parser.DurationExpr)
		right, _ := d.RHS.(*parser.DurationExpr)
		if err := checkDurations(left, right); err != nil {
			return err
		}
	}
	return nil
}
