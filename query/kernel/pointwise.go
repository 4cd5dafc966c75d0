package kernel

import (
	"math"
	"time"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/promql/parser"
)

// Negate is the Func of the unary minus.
const Negate = "-"

// An Op describes a function or operator that works on each result by itself.
type Op struct {
	Func string    // a PromQL function or Negate; empty for an operator
	Args []float64 // the function's constant arguments

	Operator   parser.ItemType
	Scalar     []float64 // the other operand at each step of the grid
	ScalarLeft bool
	AsBool     bool
}

var floatFunctions = map[string]func(float64) float64{
	"abs": math.Abs, "ceil": math.Ceil, "floor": math.Floor, "sqrt": math.Sqrt,
	"exp": math.Exp, "ln": math.Log, "log2": math.Log2, "log10": math.Log10,
	"sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "asin": math.Asin, "acos": math.Acos, "atan": math.Atan,
	"sinh": math.Sinh, "cosh": math.Cosh, "tanh": math.Tanh, "asinh": math.Asinh, "acosh": math.Acosh, "atanh": math.Atanh,
	"deg":  func(v float64) float64 { return v * (180 / math.Pi) },
	"rad":  func(v float64) float64 { return v * (math.Pi / 180) },
	Negate: func(v float64) float64 { return -v },
	"sgn": func(v float64) float64 {
		if v == 0 || math.IsNaN(v) {
			return v
		}
		return math.Copysign(1, v)
	},
}

// dateFunctions take seconds since the Unix epoch.
var dateFunctions = map[string]func(time.Time) int{
	"minute": time.Time.Minute, "hour": time.Time.Hour, "year": time.Time.Year,
	"day_of_month": time.Time.Day, "day_of_year": time.Time.YearDay,
	"day_of_week":   func(t time.Time) int { return int(t.Weekday()) },
	"month":         func(t time.Time) int { return int(t.Month()) },
	"days_in_month": func(t time.Time) int { return time.Date(t.Year(), t.Month()+1, 0, 0, 0, 0, 0, time.UTC).Day() },
}

// IsDateFunction reports whether a function reads the step's time when it has no argument.
func IsDateFunction(name string) bool { return dateFunctions[name] != nil }

var histogramFunctions = map[string]func(*histogram.FloatHistogram) float64{
	"histogram_count": func(h *histogram.FloatHistogram) float64 { return h.Count },
	"histogram_sum":   func(h *histogram.FloatHistogram) float64 { return h.Sum },
	"histogram_avg":   func(h *histogram.FloatHistogram) float64 { return h.Sum / h.Count },
}

// Supported reports whether o can be evaluated here.
func (o *Op) Supported() bool {
	if o.Func == "" {
		return IsBinary(o.Operator)
	}
	return o.floatFunction() != nil || histogramFunctions[o.Func] != nil
}

// DropsName reports whether o's results lose the metric name. Only filters keep it.
func (o *Op) DropsName() bool { return o.AsBool || !o.Operator.IsComparisonOperator() }

func (o *Op) floatFunction() func(float64) float64 {
	switch o.Func {
	case "clamp":
		return clamp(o.Args[0], o.Args[1])
	case "clamp_min":
		return clamp(o.Args[0], math.Inf(1))
	case "clamp_max":
		return clamp(math.Inf(-1), o.Args[0])
	case "round":
		perUnit := 1.0
		if len(o.Args) > 0 {
			perUnit /= o.Args[0]
		}
		return func(v float64) float64 { return math.Floor(v*perUnit+0.5) / perUnit }
	}
	if field := dateFunctions[o.Func]; field != nil {
		return func(v float64) float64 { return float64(field(time.Unix(int64(v), 0).UTC())) }
	}
	return floatFunctions[o.Func]
}

// clamp returns nil for an empty interval, which has no results at all.
func clamp(least, most float64) func(float64) float64 {
	if most < least {
		return nil
	}
	return func(v float64) float64 {
		if least < v && v < most {
			return v
		}
		return math.Max(least, math.Min(most, v))
	}
}

// pointwise applies an Op.
type pointwise struct {
	*Op
	ofFloat     func(float64) float64
	ofHistogram func(*histogram.FloatHistogram) float64
	results     []float64
}

func newPointwise(o *Op) *pointwise {
	return &pointwise{Op: o, ofFloat: o.floatFunction(), ofHistogram: histogramFunctions[o.Func]}
}

func (p *pointwise) Apply(in Row) (Row, error) {
	p.results = resized(p.results, len(in.Values))
	out := Row{First: in.First, Values: p.results}
	switch {
	case in.Histograms != nil && (p.Func == "" || p.Func == Negate):
		return p.scaleHistograms(out, in)
	case p.Func == "":
		p.applyOperator(out.Values, in)
	default:
		p.applyFunction(out.Values, in)
	}
	return out.Trimmed(), nil
}

func (p *pointwise) applyOperator(dst []float64, in Row) {
	switch scalar := p.Scalar[in.First:]; {
	case !p.ScalarLeft:
		Binary(p.Operator, p.AsBool, dst, in.Values, scalar)
	case p.Operator.IsComparisonOperator(): // a filter keeps the vector's value on either side
		Binary(mirrored(p.Operator), p.AsBool, dst, in.Values, scalar)
	default:
		Binary(p.Operator, false, dst, scalar, in.Values)
	}
}

// applyFunction drops the results of the type that the function is not for.
func (p *pointwise) applyFunction(dst []float64, in Row) {
	for i, v := range in.Values {
		switch h := in.HistogramAt(i); {
		case h == nil && p.ofFloat != nil && !IsAbsent(v):
			if dst[i] = p.ofFloat(v); IsAbsent(dst[i]) {
				dst[i] = math.NaN() // a change of sign made the marker out of another NaN
			}
		case h != nil && p.ofHistogram != nil:
			dst[i] = p.ofHistogram(h)
		default:
			dst[i] = Absent()
		}
	}
}

func (p *pointwise) scaleHistograms(out, in Row) (Row, error) {
	for i, h := range in.Histograms {
		switch {
		case IsAbsent(in.Values[i]):
			out.Values[i] = Absent()
		case h != nil && p.Operator == parser.MUL:
			out.setHistogram(i, h.Copy().Mul(p.Scalar[in.First+i]).Compact(0))
		case h != nil && p.Operator == parser.DIV && !p.ScalarLeft:
			out.setHistogram(i, h.Copy().Div(p.Scalar[in.First+i]).Compact(0))
		default:
			return Row{}, ErrUnusual
		}
	}
	return out, nil
}
