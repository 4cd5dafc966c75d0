package compute

import "math"

// totals are the state of an operation that folds, for each time of a grid.
type totals[T number] struct {
	Values []T
	Counts []int32 // of the values that were not NaN
}

const totalsBytes = 8 + 4 // for each time

func newTotals[T number](op operation, times int) totals[T] {
	t := totals[T]{make([]T, times), make([]int32, times)}
	if start := neutralOf[T](op); start != 0 {
		for i := range t.Values {
			t.Values[i] = start
		}
	}
	return t
}

// add folds in a series' values for the times from first on.
func (t *totals[T]) add(op operation, first int, row []T) {
	values, counts := t.Values[first:][:len(row)], t.Counts[first:][:len(row)]
	switch op {
	case opSum, opAvg, opCount:
		for i, v := range row {
			if !isNaN(v) {
				values[i] += v
				counts[i]++
			}
		}
	case opProduct:
		for i, v := range row {
			values[i] *= v
			counts[i]++
		}
	default:
		for i, v := range row {
			if isNaN(v) {
				continue
			}
			if counts[i]++; op == opSquares {
				values[i] += v * v
			} else if op == opMin && v < values[i] || op == opMax && v > values[i] {
				values[i] = v
			}
		}
	}
}

func (t *totals[T]) merge(op operation, other *totals[T]) {
	for i, v := range other.Values {
		switch t.Counts[i] += other.Counts[i]; op {
		case opMin:
			t.Values[i] = min(t.Values[i], v)
		case opMax:
			t.Values[i] = max(t.Values[i], v)
		case opProduct:
			t.Values[i] *= v
		default:
			t.Values[i] += v
		}
	}
}

// results turns t.Values into the results, and returns them.
func (t *totals[T]) results(op operation) []T {
	for i, count := range t.Counts {
		switch {
		case op == opCount:
			t.Values[i] = T(count)
		case count == 0:
			t.Values[i] = T(math.NaN()) // for integers, only at times that are not used
		case op == opAvg:
			t.Values[i] /= T(count)
		}
	}
	return t.Values
}
