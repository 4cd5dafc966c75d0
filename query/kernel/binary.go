package kernel

import (
	"math"

	"github.com/prometheus/prometheus/promql/parser"
)

// IsBinary reports whether [Binary] knows the operator.
func IsBinary(op parser.ItemType) bool {
	switch op {
	case parser.ADD, parser.SUB, parser.MUL, parser.DIV, parser.POW, parser.MOD, parser.ATAN2:
		return true
	default:
		return op.IsComparisonOperator()
	}
}

// Binary sets dst[i] to left[i] op right[i], or to Absent if either is. A
// comparison gives 0 or 1 if asBool, and otherwise keeps left[i] where it holds.
func Binary(op parser.ItemType, asBool bool, dst, left, right []float64) {
	left, right = left[:len(dst)], right[:len(dst)]
	switch op {
	case parser.ADD:
		combine(dst, left, right, func(a, b float64) float64 { return a + b })
	case parser.SUB:
		combine(dst, left, right, func(a, b float64) float64 { return a - b })
	case parser.MUL:
		combine(dst, left, right, func(a, b float64) float64 { return a * b })
	case parser.DIV:
		combine(dst, left, right, func(a, b float64) float64 { return a / b })
	case parser.POW:
		combine(dst, left, right, math.Pow)
	case parser.MOD:
		combine(dst, left, right, math.Mod)
	case parser.ATAN2:
		combine(dst, left, right, math.Atan2)
	default:
		compare(op, asBool, dst, left, right)
	}
}

// combine is small enough to be inlined together with f.
func combine(dst, left, right []float64, f func(a, b float64) float64) {
	for i, a := range left {
		if b := right[i]; IsAbsent(b) {
			a = b
		} else if !IsAbsent(a) {
			a = f(a, b)
		}
		dst[i] = a
	}
}

func compare(op parser.ItemType, asBool bool, dst, left, right []float64) {
	ifLess := op == parser.LSS || op == parser.LTE || op == parser.NEQ
	ifEqual := op == parser.EQLC || op == parser.LTE || op == parser.GTE
	ifGreater := op == parser.GTR || op == parser.GTE || op == parser.NEQ
	for i, a := range left {
		b := right[i]
		holds := op == parser.NEQ // the answer for NaN
		switch {
		case a < b:
			holds = ifLess
		case a == b:
			holds = ifEqual
		case a > b:
			holds = ifGreater
		case IsAbsent(a) || IsAbsent(b):
			dst[i] = Absent()
			continue
		}
		switch {
		case asBool && holds:
			dst[i] = 1
		case asBool:
			dst[i] = 0
		case holds:
			dst[i] = a
		default:
			dst[i] = Absent()
		}
	}
}

// mirrored returns the comparison that holds with the operands exchanged.
func mirrored(op parser.ItemType) parser.ItemType {
	switch op {
	case parser.LSS:
		return parser.GTR
	case parser.GTR:
		return parser.LSS
	case parser.LTE:
		return parser.GTE
	case parser.GTE:
		return parser.LTE
	default:
		return op
	}
}
