package opentsdb

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"math"
	"slices"
	"strconv"
	"strings"
)

const maxFormulaBytes = 4 << 10

// A term computes a value from those of a formula's variables.
type term func(variables []float64) float64

// A formula is the arithmetic of /api/query/exp. Its syntax is a part of Go's.
type formula struct {
	variables []string
	calculate term
}

func parseFormula(spelled string) (*formula, error) {
	if len(spelled) > maxFormulaBytes {
		return nil, fmt.Errorf("it is over the limit of %d bytes", maxFormulaBytes)
	}
	tree, err := parser.ParseExpr(strings.Join(strings.Fields(spelled), " ")) // a line's end would end Go's expression
	if err != nil {
		return nil, err
	}
	f := new(formula)
	f.calculate, err = f.compile(tree)
	return f, err
}

func add(a, b float64) float64      { return a + b }
func subtract(a, b float64) float64 { return a - b }
func multiply(a, b float64) float64 { return a * b }
func divide(a, b float64) float64   { return a / b }

// truth makes an operator that gives 1 or 0, and keeps a gap a gap.
func truth(holds func(a, b float64) bool) func(a, b float64) float64 {
	return func(a, b float64) float64 {
		switch {
		case math.IsNaN(a) || math.IsNaN(b):
			return math.NaN()
		case holds(a, b):
			return 1
		}
		return 0
	}
}

var (
	binaryOperators = map[token.Token]func(a, b float64) float64{
		token.ADD: add, token.SUB: subtract, token.MUL: multiply, token.QUO: divide, token.REM: math.Mod,
		token.EQL:  truth(func(a, b float64) bool { return a == b }),
		token.NEQ:  truth(func(a, b float64) bool { return a != b }),
		token.LSS:  truth(func(a, b float64) bool { return a < b }),
		token.LEQ:  truth(func(a, b float64) bool { return a <= b }),
		token.GTR:  truth(func(a, b float64) bool { return a > b }),
		token.GEQ:  truth(func(a, b float64) bool { return a >= b }),
		token.LAND: truth(func(a, b float64) bool { return a != 0 && b != 0 }),
		token.LOR:  truth(func(a, b float64) bool { return a != 0 || b != 0 }),
	}
	// A unary operator is a binary one with 0 on its left.
	unaryOperators = map[token.Token]token.Token{token.ADD: token.ADD, token.SUB: token.SUB, token.NOT: token.EQL}
)

func (f *formula) compile(node ast.Expr) (term, error) {
	switch n := node.(type) {
	case *ast.ParenExpr:
		return f.compile(n.X)
	case *ast.Ident:
		i := slices.Index(f.variables, n.Name)
		if i < 0 {
			i, f.variables = len(f.variables), append(f.variables, n.Name)
		}
		return func(variables []float64) float64 { return variables[i] }, nil
	case *ast.BasicLit:
		v, err := strconv.ParseFloat(n.Value, 64)
		return func([]float64) float64 { return v }, err
	case *ast.UnaryExpr:
		return f.compile(&ast.BinaryExpr{X: &ast.BasicLit{ValuePos: n.OpPos, Value: "0"}, Op: unaryOperators[n.Op], Y: n.X})
	case *ast.BinaryExpr:
		if operator := binaryOperators[n.Op]; operator != nil {
			left, err := f.compile(n.X)
			if err != nil {
				return nil, err
			}
			right, err := f.compile(n.Y)
			return func(variables []float64) float64 { return operator(left(variables), right(variables)) }, err
		}
	}
	return nil, fmt.Errorf("at character %d: only numbers, ids, brackets and + - * / %% == != < <= > >= && || ! are supported", node.Pos())
}
