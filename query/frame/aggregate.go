package frame

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/halitedb/halite/query/kernel"
)

// An Aggregation describes an aggregation operator with a constant parameter.
type Aggregation struct {
	Op    parser.ItemType
	Param float64 // k or the quantile
	Grouping
	AnyOrder bool // as in kernel.Ranking, with the position in the frame as the number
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
	return kernel.Ranking{K: int(a.Param), Bottom: a.Op == parser.BOTTOMK, Steps: grid.Steps, AnyOrder: a.AnyOrder}
}

// Aggregate evaluates an aggregation. Groups come in the order of their first series.
func (e Env) Aggregate(f *Frame, a *Aggregation) (*Frame, error) {
	if !kernel.Accumulates(a.Op) && f.hasHistograms() {
		return nil, kernel.ErrUnusual
	}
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
		return e.quantile(rows, a.Param)
	case parser.STDVAR, parser.STDDEV:
		return e.variance(rows, a.Op == parser.STDDEV)
	}
	state := kernel.Accumulator{Op: a.Op, Steps: grid.Steps}
	for _, row := range rows {
		if err := state.Add(e.Arena, row); err != nil {
			return kernel.Row{}, err
		}
	}
	return state.Result(e.Arena)
}

func (e Env) quantile(rows []kernel.Row, q float64) (kernel.Row, error) {
	out, err := e.blank(rows)
	values := make([]float64, 0, len(rows))
	for i := 0; i < len(out.Values) && err == nil; i++ {
		values = values[:0]
		for r := range rows {
			if v := valueAt(&rows[r], out.First+i); !kernel.IsAbsent(v) {
				values = append(values, v)
			}
		}
		if len(values) > 0 {
			out.Values[i] = kernel.Quantile(q, values)
		}
		err = e.Check()
	}
	return out, err
}

// variance is Welford's method, at all steps at once.
func (e Env) variance(rows []kernel.Row, root bool) (kernel.Row, error) {
	out, err := e.blank(rows)
	if err != nil {
		return out, err
	}
	states := make([]struct{ n, mean, squares float64 }, len(out.Values))
	for _, row := range rows {
		for i, v := range row.Values {
			if s := &states[row.First-out.First+i]; !kernel.IsAbsent(v) {
				distance := v - s.mean
				s.n++
				s.mean += distance / s.n
				s.squares += distance * (v - s.mean)
			}
		}
	}
	for i, s := range states {
		if s.n > 0 && root {
			out.Values[i] = math.Sqrt(s.squares / s.n)
		} else if s.n > 0 {
			out.Values[i] = s.squares / s.n
		}
	}
	return out, nil
}

// CountValues evaluates count_values, which puts the values in the named label.
func (e Env) CountValues(f *Frame, name string, g Grouping) (*Frame, error) {
	if f.hasHistograms() || g.Without && slices.Contains(g.Names, name) {
		return nil, kernel.ErrUnusual
	}
	if g.Without {
		g = NewGrouping(append(g.Names, name), true)
	} else {
		g.Names = slices.DeleteFunc(slices.Clone(g.Names), func(other string) bool { return other == name })
	}
	out, builder := f.derive(), labels.NewBuilder(labels.EmptyLabels())
	out.DropName = false
	for _, members := range groupBy(f.Series, g.key).members {
		values, counts, err := e.countRuns(rowsOf(f.Series, members), f.Grid)
		if err != nil {
			return nil, err
		}
		group := g.labels(builder, f.Series[members[0]].Labels)
		for i, v := range values {
			builder.Reset(group)
			row, err := counts[i].Result(e.Arena)
			if err == nil {
				err = e.add(out, builder.Set(name, strconv.FormatFloat(v, 'f', -1, 64)).Labels(), row)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return out, nil
}

// countRuns returns the distinct values of the rows, and how often each occurs at each step.
func (e Env) countRuns(rows []kernel.Row, grid kernel.Grid) (values []float64, counts []kernel.Accumulator, err error) {
	places := map[uint64]int{}
	for _, row := range rows {
		for from, to := 0, 0; from < len(row.Values) && err == nil; from = to {
			v := row.Values[from]
			for to < len(row.Values) && math.Float64bits(row.Values[to]) == math.Float64bits(v) {
				to++
			}
			if kernel.IsAbsent(v) {
				continue
			}
			if math.IsNaN(v) {
				v = math.NaN()
			}
			at, ok := places[math.Float64bits(v)]
			if !ok {
				at, places[math.Float64bits(v)] = len(values), len(values)
				values, counts = append(values, v), append(counts, kernel.Accumulator{Op: parser.COUNT, Steps: grid.Steps})
				err = e.Arena.Charge(2 * Bytes(labels.EmptyLabels()))
			}
			err = cmp.Or(err, counts[at].Add(e.Arena, row.Between(row.First+from, row.First+to)))
		}
	}
	return values, counts, err
}

// Absent returns a series with these labels that is 1 wherever f has no result.
func (e Env) Absent(f *Frame, ls labels.Labels) (*Frame, error) {
	ones, err := e.Arena.Filled(f.Grid.Steps, 1)
	if err != nil {
		return nil, err
	}
	out := f.derive()
	out.DropName = false
	return out, e.filter(out, []Series{{ls, kernel.Row{Values: ones}}}, f.Series, Grouping{}, false)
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
