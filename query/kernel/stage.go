package kernel

import (
	"strings"

	"github.com/halitedb/halite/tsdb/sample"
)

// A Stage describes one step from a series' Row to its next: an Op, or a Call on
// a subquery whose results lie on the grid Inner.
type Stage struct {
	Op    *Op
	Call  *Call
	Inner Grid
}

// A Transform applies a Stage to one series after another.
type Transform interface {
	// Apply takes a Row that is not empty, and leaves it as it is. The result is
	// trimmed, must not be modified, and is valid until the next call.
	Apply(Row) (Row, error)
}

// Transform returns a new Transform for s. For check, see NewEvaluator.
func (s Stage) Transform(check func() error) Transform {
	if s.Op != nil {
		return newPointwise(s.Op)
	}
	return &subquery{inner: s.Inner, evaluator: NewEvaluator(s.Call, check)}
}

// Work estimates the samples that a Call on a subquery reads for this many series.
func (s Stage) Work(series int) float64 {
	if s.Call == nil {
		return 0
	}
	return float64(series) * float64(s.Inner.Steps) * float64(s.Call.Passes())
}

// DropsName reports whether the results of s lose the metric name.
func (s Stage) DropsName() bool {
	if s.Op != nil {
		return s.Op.DropsName()
	}
	return s.Call.DropsName()
}

// DoubtsCounter reports whether Prometheus remarks, when s has float results for
// this metric, that it might not be a counter.
func (s Stage) DoubtsCounter(metric string) bool {
	if s.Call == nil || s.Call.Func != "rate" && s.Call.Func != "increase" || metric == "" {
		return false
	}
	for _, suffix := range [...]string{"_total", "_sum", "_count", "_bucket"} {
		if strings.HasSuffix(metric, suffix) {
			return false
		}
	}
	return true
}

// subquery presents a Row as the samples of a series.
type subquery struct {
	inner     Grid
	evaluator *Evaluator
	column    sample.Column
	steps     struct{ first, end int } // of column.Times
}

func (s *subquery) Apply(row Row) (Row, error) {
	if row.Histograms != nil {
		return Row{}, ErrUnusual
	}
	// The evaluator skips Absent values, which it takes for stale markers.
	sameTimes := s.steps.first == row.First && s.steps.end == row.End()
	if !sameTimes {
		s.column.Times = resized(s.column.Times, len(row.Values))
		for i := range s.column.Times {
			s.column.Times[i] = s.inner.Time(row.First + i)
		}
		s.steps.first, s.steps.end = row.First, row.End()
	}
	s.column.Values = row.Values
	return s.evaluator.Eval(Input{Column: &s.column, SameTimes: sameTimes, Constant: row.Flat})
}
