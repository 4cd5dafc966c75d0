package promapi

import (
	"fmt"
	"strconv"
	"time"

	"github.com/prometheus/prometheus/promql/parser"

	"github.com/halitedb/halite/query/control"
)

// parseParam parses the parameter query, under the limits of a query.
func (c *call) parseParam(kind string) (parser.Expr, error) {
	text := c.params.text("query")
	if err := checkComplexity(text); err != nil {
		return nil, invalidParam("query", err)
	}
	if err := c.start(control.Request{Kind: kind, Text: text}, text); err != nil {
		return nil, err
	}
	expr, err := c.api.parser.ParseExpr(text)
	if err != nil {
		return nil, invalidParam("query", err)
	}
	return expr, nil
}

// These are lower than the limits on a query. Formatting cannot be interrupted,
// and its time is the length times the square of the depth.
const (
	maxFormatBytes = 16 << 10
	maxFormatDepth = 256
)

func formatQuery(c *call) (reply, error) {
	if size := len(c.params.text("query")); size > maxFormatBytes {
		return reply{}, invalidParam("query", fmt.Errorf("%d bytes long, over the limit of %d for formatting", size, maxFormatBytes))
	}
	expr, err := c.parseParam("format_query")
	if err != nil {
		return reply{}, err
	}
	depth := 0
	parser.Inspect(expr, func(_ parser.Node, path []parser.Node) error {
		depth = max(depth, len(path))
		return nil
	})
	if depth > maxFormatDepth {
		return reply{}, invalidParam("query", fmt.Errorf("%d levels deep, over the limit of %d for formatting", depth, maxFormatDepth))
	}
	return jsonReply(expr.Pretty(0))
}

func parseQuery(c *call) (reply, error) {
	expr, err := c.parseParam("parse_query")
	if err != nil {
		return reply{}, err
	}
	return jsonReply(treeOf(expr))
}

// A node is an expression in the JSON that Prometheus' UI reads.
type node map[string]any

func treeOf(expr parser.Expr) node {
	switch e := expr.(type) {
	case *parser.NumberLiteral:
		return node{"type": "numberLiteral", "val": strconv.FormatFloat(e.Val, 'f', -1, 64)}
	case *parser.StringLiteral:
		return node{"type": "stringLiteral", "val": e.Val}
	case *parser.ParenExpr:
		return node{"type": "parenExpr", "expr": treeOf(e.Expr)}
	case *parser.UnaryExpr:
		return node{"type": "unaryExpr", "op": e.Op.String(), "expr": treeOf(e.Expr)}
	case *parser.BinaryExpr:
		return node{"type": "binaryExpr", "op": e.Op.String(), "bool": e.ReturnBool, "lhs": treeOf(e.LHS), "rhs": treeOf(e.RHS), "matching": matchingTree(e.VectorMatching)}
	case *parser.AggregateExpr:
		return node{"type": "aggregation", "op": e.Op.String(), "without": e.Without, "grouping": nonNil(e.Grouping), "param": treeOf(e.Param), "expr": treeOf(e.Expr)}
	case *parser.Call:
		args := make([]node, len(e.Args))
		for i, arg := range e.Args {
			args[i] = treeOf(arg)
		}
		f := e.Func
		return node{"type": "call", "args": args, "func": node{"name": f.Name, "argTypes": f.ArgTypes, "variadic": f.Variadic, "returnType": f.ReturnType}}
	case *parser.VectorSelector:
		matchers := make([]node, len(e.LabelMatchers))
		for i, m := range e.LabelMatchers {
			matchers[i] = node{"type": m.Type.String(), "name": m.Name, "value": m.Value}
		}
		n := node{"type": "vectorSelector", "name": e.Name, "matchers": matchers, "anchored": e.Anchored, "smoothed": e.Smoothed}
		return n.withDuration("offset", e.OriginalOffset, e.OriginalOffsetExpr).at(e.Timestamp, e.StartOrEnd)
	case *parser.MatrixSelector:
		n := treeOf(e.VectorSelector)
		n["type"] = "matrixSelector"
		return n.withDuration("range", e.Range, e.RangeExpr)
	case *parser.SubqueryExpr:
		n := node{"type": "subquery", "expr": treeOf(e.Expr)}.withDuration("range", e.Range, e.RangeExpr).withDuration("step", e.Step, e.StepExpr)
		return n.withDuration("offset", e.OriginalOffset, e.OriginalOffsetExpr).at(e.Timestamp, e.StartOrEnd)
	case *parser.DurationExpr:
		if e != nil {
			return node{"type": "durationExpr", "op": e.Op.String(), "wrapped": e.Wrapped, "lhs": durationTree(e.LHS), "rhs": durationTree(e.RHS)}
		}
	}
	return nil
}

func durationTree(expr parser.Expr) node {
	n := treeOf(expr)
	if number, ok := expr.(*parser.NumberLiteral); ok {
		n["duration"] = number.Duration
	}
	return n
}

func matchingTree(m *parser.VectorMatching) node {
	if m == nil {
		return nil
	}
	return node{
		"card": m.Card.String(), "on": m.On, "labels": nonNil(m.MatchingLabels), "include": nonNil(m.Include),
		"fillValues": node{"lhs": m.FillValues.LHS, "rhs": m.FillValues.RHS},
	}
}

func (n node) withDuration(name string, d time.Duration, expr *parser.DurationExpr) node {
	n[name], n[name+"Expr"] = d.Milliseconds(), treeOf(expr)
	return n
}

// at adds the modifier @.
func (n node) at(timestamp *int64, startOrEnd parser.ItemType) node {
	if n["timestamp"], n["startOrEnd"] = timestamp, nil; startOrEnd != 0 {
		n["startOrEnd"] = startOrEnd.String()
	}
	return n
}

func nonNil(list []string) []string { return append([]string{}, list...) }
