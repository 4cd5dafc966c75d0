package frame

import (
	"math"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/halitedb/halite/query/kernel"
)

// An Aggregation describes an aggregation operator with a constant parameter.
type Aggregation struct {
	Op    parser.ItemType
	Param float64 // k or the quantile
	Grouping
}

// Ranks reports whether a is topk or bottomk.
func (a *Aggregation) Ranks() bool { return a.Op == parser.TOPK || a.Op == parser.BOTTOMK }

// Supported reports whether a can be evaluated here.
func (a *Aggregation) Supported() bool {
	switch a.Op {
	case parser.TOPK, parser.BOTTOMK:
		return 1 <= a.Param && a.Param <= math.MaxInt32
	case parser.QUANTILE:
		return kernel.IsQuantile(a.Param)
	default:
		return a.Op == parser.STDDEV || a.Op == parser.STDVAR || kernel.Accumulates(a.Op)
	}
}

// Ranking returns the empty state of one group of topk or bottomk.
func (a *Aggregation) Ranking(grid kernel.Grid) kernel.Ranking {
	return kernel.Ranking{K: int(a.Param), Bottom: a.Op == parser.BOTTOMK, Steps: grid.Steps}
}

// Aggregate evaluates an aggregation. Among equal results, earlier series rank first.
func (e Env) Aggregate(f *Frame, a *Aggregation) (*Frame, error) {
	out, builder := f.derive(), labels.NewBuilder(labels.EmptyLabels())
	for _, members := range groupBy(f.Series, a.key).members {
		if a.Ranks() {
			if err := e.rank(out, f.Series, members, a); err != nil {
				return nil, err
			}
			continue
		}
		row, err := e.reduce(rowsOf(f.Series, members), a, f.Grid)
		if err == nil {
			err = e.add(out, a.labels(builder, f.Series[members[0]].Labels), row)
		}
		if err != nil {
			return nil, err
		}
	}
	return out, nil
}

func (e Env) rank(out *Frame, series []Series, members []int, a *Aggregation) error {
	ranking := a.Ranking(out.Grid)
	for _, at := range members {
		if err := ranking.Add(e.Arena, uint64(at), series[at].Row); err != nil {
			return err
		}
	}
	winners, err := ranking.Winners(e.Arena)
	for i := 0; i < len(winners) && err == nil; i++ {
		err = e.add(out, series[winners[i].Series].Labels, winners[i].Row)
	}
	return err
}

func (e Env) reduce(rows []kernel.Row, a *Aggregation, grid kernel.Grid) (kernel.Row, error) {
	switch a.Op {
	case parser.QUANTILE:
		return e.reduceSteps(rows, func(values []float64) float64 { return kernel.Quantile(a.Param, values) })
	case parser.STDVAR:
		return e.reduceSteps(rows, variance)
	case parser.STDDEV:
		return e.reduceSteps(rows, func(values []float64) float64 { return math.Sqrt(variance(values)) })
	}
	state := kernel.Accumulator{Op: a.Op, Steps: grid.Steps}
	for _, row := range rows {
		if err := state.Add(e.Arena, row); err != nil {
			return kernel.Row{}, err
		}
	}
	return state.Result(e.Arena)
}

// reduceSteps calls reduce with the floats of each step that has any.
func (e Env) reduceSteps(rows []kernel.Row, reduce func([]float64) float64) (kernel.Row, error) {
	out, err := e.blank(rows)
	values := make([]float64, 0, len(rows))
	for i := 0; i < len(out.Values) && err == nil; i++ {
		values = values[:0]
		for r := range rows {
			if rows[r].Histograms != nil {
				return out, kernel.ErrUnusual
			}
			if v := valueAt(&rows[r], out.First+i); !kernel.IsAbsent(v) {
				values = append(values, v)
			}
		}
		if len(values) > 0 {
			out.Values[i] = reduce(values)
		}
		err = e.Check()
	}
	return out, err
}

// variance is Welford's method.
func variance(values []float64) float64 {
	var mean, squares float64
	for i, v := range values {
		distance := v - mean
		mean += distance / float64(i+1)
		squares += distance * (v - mean)
	}
	return squares / float64(len(values))
}

// Scalar returns, for each step, the only float in f, or else NaN.
func (e Env) Scalar(f *Frame) ([]float64, error) {
	values, err := e.Arena.Filled(f.Grid.Steps, kernel.Absent())
	if err != nil {
		return nil, err
	}
	for _, s := range f.Series {
		for i, v := range s.Values {
			switch at := s.First + i; {
			case kernel.IsAbsent(v) || s.HistogramAt(i) != nil:
			case kernel.IsAbsent(values[at]):
				values[at] = v
			default:
				values[at] = math.NaN()
			}
		}
	}
	for i, v := range values {
		if kernel.IsAbsent(v) {
			values[i] = math.NaN()
		}
	}
	return values, nil
}
