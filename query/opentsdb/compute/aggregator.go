package compute

import (
	"fmt"
	"maps"
	"math"
	"slices"
)

// An Aggregator is the name of a way to make one value of many.
type Aggregator string

// None leaves each series a result of its own.
const None Aggregator = "none"

type number interface{ int64 | float64 }

func isNaN[T number](v T) bool { return math.IsNaN(float64(v)) }

type operation uint8

const (
	// These can be folded one series at a time.
	opSum operation = iota
	opAvg
	opCount
	opSquares
	opMin
	opMax
	opProduct

	opDev
	opMedian
	opDiff
	opFirst
	opLast
	opPercentile   // at rank p(n+1), interpolated
	opPercentileR3 // at rank np, rounded
	opPercentileR7 // at rank 1+p(n-1), interpolated
)

func (op operation) folds() bool { return op <= opProduct }

// keepsOne reports whether a lone value is its own result.
func (op operation) keepsOne() bool {
	return op != opCount && op != opSquares && op != opDev && op != opDiff
}

// A standIn is what a series contributes between two of its points.
type standIn uint8

const (
	linear  standIn = iota
	neutral         // zero, or what never wins a minimum or a maximum
	previous
)

type rule struct {
	op       operation
	standIn  standIn
	permille int // of a percentile
}

var rules = func() map[Aggregator]rule {
	all := map[Aggregator]rule{
		"sum": {op: opSum}, "min": {op: opMin}, "max": {op: opMax}, "avg": {op: opAvg}, "mult": {op: opProduct},
		"dev": {op: opDev}, "median": {op: opMedian}, "diff": {op: opDiff}, None: {op: opSum},
		"pfsum": {op: opSum, standIn: previous},
	}
	for name, op := range map[Aggregator]operation{
		"zimsum": opSum, "squareSum": opSquares, "count": opCount, "first": opFirst, "last": opLast, "mimmin": opMin, "mimmax": opMax,
	} {
		all[name] = rule{op: op, standIn: neutral}
	}
	for level, permille := range map[Aggregator]int{"50": 500, "75": 750, "90": 900, "95": 950, "99": 990, "999": 999} {
		all["p"+level] = rule{op: opPercentile, permille: permille}
		all["ep"+level+"r3"] = rule{op: opPercentileR3, permille: permille}
		all["ep"+level+"r7"] = rule{op: opPercentileR7, permille: permille}
	}
	return all
}()

// Aggregators returns all names, sorted.
func Aggregators() []Aggregator { return slices.Sorted(maps.Keys(rules)) }

// ParseAggregator checks a name.
func ParseAggregator(name string) (Aggregator, error) {
	if _, ok := rules[Aggregator(name)]; !ok {
		return "", fmt.Errorf("no such aggregation function: %.40q; /api/aggregators lists them", name)
	}
	return Aggregator(name), nil
}

// neutralOf returns the value that leaves the result of op as it is.
func neutralOf[T number](op operation) T {
	highest, lowest := T(math.MaxInt64), T(math.MinInt64)
	if isFloat := T(1)/2 != 0; isFloat {
		highest, lowest = T(math.Inf(1)), T(math.Inf(-1))
	}
	switch op {
	case opMin:
		return highest
	case opMax:
		return lowest
	case opProduct:
		return 1
	}
	return 0
}

// reduce aggregates one or more values, none of them NaN. It may reorder them if r.sorts.
func reduce[T number](r rule, values []T) T {
	result := values[0]
	switch r.op {
	case opSum, opAvg:
		for _, v := range values[1:] {
			result += v
		}
		if r.op == opAvg {
			result /= T(len(values))
		}
	case opCount:
		result = T(len(values))
	case opSquares:
		result = 0
		for _, v := range values {
			result += v * v
		}
	case opMin:
		for _, v := range values[1:] {
			if v < result {
				result = v
			}
		}
	case opMax:
		for _, v := range values[1:] {
			if v > result {
				result = v
			}
		}
	case opProduct:
		for _, v := range values[1:] {
			result *= v
		}
	case opDev:
		result = T(deviation(values))
	case opDiff:
		result = values[len(values)-1] - result
	case opFirst:
	case opLast:
		result = values[len(values)-1]
	default:
		result = percentile(r, values)
	}
	return result
}

func (r rule) sorts() bool { return r.op == opMedian || r.op >= opPercentile }

// deviation is that of the whole population. It measures from the first value, so
// that a large common part costs no precision.
func deviation[T number](values []T) float64 {
	var mean, squares float64
	first, n := float64(values[0]), float64(len(values))
	for _, v := range values {
		mean += float64(v) - first
	}
	mean /= n
	for _, v := range values {
		off := float64(v) - first - mean
		squares += off * off
	}
	return math.Sqrt(squares / n)
}

func percentile[T number](r rule, values []T) T {
	n := len(values)
	var rank int // in thousandths, where the least value has 1000
	switch r.op {
	case opPercentile:
		rank = r.permille * (n + 1)
	case opPercentileR3:
		rank = 1000 * int(math.RoundToEven(float64(r.permille*n)/1000))
	case opPercentileR7:
		rank = 1000 + r.permille*(n-1)
	default:
		rank = 1000 * (n/2 + 1)
	}
	rank = min(max(rank, 1000), 1000*n)
	slices.Sort(values)
	result := values[rank/1000-1]
	if rank%1000 == 0 {
		return result
	}
	step := (float64(values[rank/1000]) - float64(result)) * float64(rank%1000) / 1000
	if result += T(step); result < 0 && float64(T(step)) < step {
		result++ // an integer is cut toward zero
	}
	return result
}

// reduceWithGaps is reduce for values that may be NaN. It overwrites them.
func reduceWithGaps[T number](r rule, values []T) T {
	first, last := values[0], values[len(values)-1]
	switch {
	case r.op == opFirst:
		return first
	case r.op == opLast, r.op == opDiff && isNaN(last):
		return last
	}
	if values = slices.DeleteFunc(values, isNaN); len(values) == 0 {
		return first
	}
	return reduce(r, values)
}
