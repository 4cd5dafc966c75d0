package engine

import (
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/halitedb/halite/query/frame"
	"github.com/halitedb/halite/query/kernel"
)

// constant returns the value of arithmetic on number literals.
func constant(e parser.Expr) (float64, bool) {
	switch e := e.(type) {
	case *parser.NumberLiteral:
		return e.Val, true
	case *parser.ParenExpr:
		return constant(e.Expr)
	case *parser.StepInvariantExpr:
		return constant(e.Expr)
	case *parser.UnaryExpr:
		v, ok := constant(e.Expr)
		if e.Op == parser.SUB {
			v = -v
		}
		return v, ok
	case *parser.BinaryExpr:
		v, ok := constants(parser.Expressions{e.LHS, e.RHS})
		if ok && kernel.IsBinary(e.Op) {
			kernel.Binary(e.Op, true, v[:1], v[:1], v[1:])
			return v[0], true
		}
	}
	return 0, false
}

func constants(list parser.Expressions) (values []float64, ok bool) {
	for _, e := range list {
		v, ok := constant(e)
		if !ok {
			return nil, false
		}
		values = append(values, v)
	}
	return values, true
}

func scalarFrame(grid kernel.Grid, values []float64) *frame.Frame {
	return &frame.Frame{Grid: grid, Series: []frame.Series{{Row: kernel.Row{Values: values}}}}
}

func (p *planner) constantOperand(v float64, grid kernel.Grid) *operand {
	values, err := p.env.Arena.Filled(grid.Steps, v)
	if !p.succeeded(err) {
		return nil
	}
	return &operand{frame: scalarFrame(grid, values), dataless: true}
}

func (p *planner) timeOperand(grid kernel.Grid) *operand {
	o := p.constantOperand(0, grid)
	if o != nil {
		for step := range grid.Steps {
			o.frame.Series[0].Values[step] = float64(grid.Time(step)) / 1000
		}
	}
	return o
}

func toVector(scalar *operand) *operand {
	if scalar != nil {
		scalar.frame.DropName = false
	}
	return scalar
}

func (p *planner) toScalar(vector *operand) *operand {
	return p.combine(func() (*frame.Frame, error) {
		values, err := p.env.Scalar(vector.frame)
		f := scalarFrame(vector.frame.Grid, values)
		f.Notes = vector.frame.Notes
		return f, err
	}, vector)
}
