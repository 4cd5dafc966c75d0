package querytest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"time"

	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/storage"
)

// A Query is an expression and its times.
type Query struct {
	Text       string
	Start, End time.Time
	Step       time.Duration // 0 for an instant query
	// Ties says that the result is that of topk or bottomk, so that of series
	// with equal values any may appear.
	Ties bool
}

func (q Query) String() string {
	return fmt.Sprintf("%s from %d to %d every %s", q.Text, q.Start.UnixMilli(), q.End.UnixMilli(), q.Step)
}

// Run executes q, and leaves it open so that the result stays valid.
func (q Query) Run(ctx context.Context, e promql.QueryEngine, source storage.Queryable) *promql.Result {
	var query promql.Query
	var err error
	if q.Step == 0 {
		query, err = e.NewInstantQuery(ctx, source, nil, q.Text, q.End)
	} else {
		query, err = e.NewRangeQuery(ctx, source, nil, q.Text, q.Start, q.End, q.Step)
	}
	if err != nil {
		return &promql.Result{Err: err}
	}
	return query.Exec(ctx)
}

// A Generator makes random queries over the data of NewData. They need ParserOptions.
type Generator struct {
	*rand.Rand
}

// NewGenerator returns the generator for a seed.
func NewGenerator(seed uint64) Generator { return Generator{rand.New(rand.NewPCG(seed, 2))} }

// alike matches the selectors of series that differ only in name and exist at the same time.
var alike = regexp.MustCompile(`typed|\||\*_total`)

// Query returns the next query. A third are instant queries.
func (g Generator) Query() Query {
	at := Start - 60_000 + g.Int64N(Span+120_000)
	at -= at % pick[int64](g.Rand, 1, 5000, 60_000)
	q := Query{Text: g.vector(1+g.IntN(3), true), Start: time.UnixMilli(at), End: time.UnixMilli(at)}
	switch g.IntN(12) {
	case 0:
		// If series that differ only in name are tied, the pick decides whether the query fails.
		if operand := g.vector(g.IntN(3), false); !alike.MatchString(operand) {
			q.Text, q.Ties = fmt.Sprintf("%s %s (%d, %s)", g.one("topk bottomk"), g.grouping(), g.IntN(7), operand), true
		}
	case 1:
		q.Text = g.scalar(2)
	case 2:
		if g.IntN(3) == 0 {
			q.Text = g.window(1)
			return q
		}
	}
	if g.IntN(3) > 0 {
		q.Step = pick(g.Rand, 7001*time.Millisecond, 15*time.Second, 30*time.Second, time.Minute, 7*time.Minute)
		q.Start = q.End.Add(-q.Step * time.Duration(g.IntN(60))).Add(-pick(g.Rand, 0, 0, time.Second))
	}
	return q
}

func (g Generator) one(words string) string { return pick(g.Rand, strings.Fields(words)...) }

// maybe returns text once in n times.
func (g Generator) maybe(n int, text string) string {
	if g.IntN(n) == 0 {
		return text
	}
	return ""
}

func (g Generator) series() string {
	if g.IntN(8) == 0 {
		return `{__name__=~"` + g.one(`renamed_.* renamed_.* .*_total memory|queue latency|temperature requests_total|memory`) + `"}`
	}
	name := g.one(`requests_total requests_total requests_total errors_total started_total temperature temperature
		memory memory queue build_info duration_bucket typed missing`)
	if g.IntN(8) == 0 {
		name = g.one("latency latency custom sizes mixed")
	}
	return name + g.maybe(3, "{"+g.one(`job="api" instance=~"i[0-2]" instance="i3" code!="200" instance!="i1"`)+"}")
}

func (g Generator) modifiers() string {
	at := g.one(fmt.Sprint("start() end() ", (Start+g.Int64N(Span))/1000))
	return g.maybe(15, " @ "+at) + g.maybe(6, " offset "+g.one("1m 7m -2m 1500ms"))
}

func (g Generator) window(depth int) string {
	width := g.one("20s 1m 2m 5m 5m 15m 40m")
	if depth > 0 && g.IntN(3) == 0 {
		return fmt.Sprintf("(%s)[%s:%s]%s", g.vector(depth-1, false), width, pick(g.Rand, "", "20s", "47s", "3m"), g.modifiers())
	}
	return fmt.Sprintf("%s[%s]%s", g.series(), width, g.modifiers())
}

func (g Generator) grouping() string {
	return g.maybe(2, g.one("by by without")+" ("+g.one("job instance code job,code le kind __name__ __name__,job nothing")+")")
}

// vector returns an expression of about the given depth. Unless it is loose, it
// leaves out what may differ from upstream in the last bits, which the operators
// above could magnify.
func (g Generator) vector(depth int, loose bool) string {
	if depth == 0 {
		if g.IntN(2) == 0 {
			return g.series() + g.modifiers()
		}
		return g.rangeFunction(0, loose)
	}
	switch g.IntN(12) {
	case 0, 1:
		return g.rangeFunction(depth, loose)
	case 2, 3, 4:
		return g.aggregation(depth, loose)
	case 5, 6:
		return g.matching(depth)
	case 7, 8:
		operands := []string{"(" + g.vector(depth-1, false) + ")", g.scalar(depth - 1)}
		first := g.IntN(2)
		return operands[first] + g.operator() + operands[1-first]
	case 9:
		return g.histogramFunction(depth, loose)
	default:
		return g.function(g.vector(depth-1, false))
	}
}

func (g Generator) rangeFunction(depth int, loose bool) string {
	w := g.window(depth)
	switch n := g.IntN(12); {
	case n < 4:
		return g.one("rate rate increase irate delta idelta") + "(" + w + ")"
	case n == 4:
		return "quantile_over_time(" + g.one("0 0.5 0.9 0.9 1 1.5") + ", " + w + ")"
	case n == 5 && loose:
		return pick(g.Rand, "predict_linear("+w+", 600)", "deriv("+w+")")
	case n == 5:
		return "double_exponential_smoothing(" + w + ", 0.3, 0.5)"
	case n == 6:
		return g.one("changes resets") + "(" + w + ")"
	case n == 7 && loose:
		return g.one("avg stddev stdvar") + "_over_time(" + w + ")"
	default:
		return g.one("sum sum min min max max count last first present absent mad ts_of_max ts_of_last") + "_over_time(" + w + ")"
	}
}

func (g Generator) aggregation(depth int, loose bool) string {
	operand := g.vector(depth-1, false)
	switch n := g.IntN(12); {
	case n == 0:
		return fmt.Sprintf("quantile %s (%s, %s)", g.grouping(), g.one("0 0.3 0.5 1 -1"), operand)
	case n == 1: // the values that topk picks do not depend on ties
		return fmt.Sprintf("%s(%s(%d, %s))", g.one("count min max"), g.one("topk bottomk"), 1+g.IntN(6), operand)
	case n == 2:
		return fmt.Sprintf("count_values %s (%q, sgn(%s) + 0)", g.grouping(), g.one("value value code"), operand)
	case n < 6 && loose:
		if g.IntN(2) == 0 { // far from zero, upstream's own variance depends on the order of the series
			return fmt.Sprintf("%s %s ((%s) %% 1000)", g.one("stddev stdvar"), g.grouping(), operand)
		}
		return fmt.Sprintf("avg %s (%s)", g.grouping(), operand)
	default:
		return fmt.Sprintf("%s %s (%s)", g.one("sum sum sum min max count group"), g.grouping(), operand)
	}
}

func (g Generator) operator() string {
	if g.IntN(3) == 0 {
		return " " + g.one("== != < > <= >=") + g.maybe(3, " bool") + " "
	}
	return " " + g.one("+ - * * / / % ^") + " "
}

func (g Generator) matching(depth int) string {
	left, right := g.vector(depth-1, false), g.vector(depth-1, false)
	clause := g.one("on(instance) on(job,instance) ignoring(code) ignoring(code,kind,version) on() on(__name__,instance)")
	switch g.IntN(7) {
	case 0, 1:
		return fmt.Sprintf("(%s) %s %s (%s)", left, g.one("and or unless"), g.maybe(2, clause), right)
	case 2:
		one := pick(g.Rand, "build_info", "queue", "max by (instance, job) ("+right+")")
		if g.IntN(2) == 0 {
			return fmt.Sprintf("(%s)%son(instance) group_left(version) %s", left, g.operator(), one)
		}
		return fmt.Sprintf("%s%son(instance) group_right(job) (%s)", one, g.operator(), left)
	case 3:
		return fmt.Sprintf("sum by (job) (%s)%ssum by (job) (%s)", left, g.operator(), right)
	case 4:
		return fmt.Sprintf("(%s)%s(%s)", left, g.operator(), strings.Replace(left, "m]", "m1s]", 1))
	default:
		return fmt.Sprintf("(%s)%s%s (%s)", left, g.operator(), g.maybe(2, clause), right)
	}
}

func (g Generator) histogramFunction(depth int, loose bool) string {
	q, width := g.one("0 0.5 0.9 0.99 1 2"), g.one("1m 5m")
	buckets, native := "rate(duration_bucket["+width+"])", g.one("rate increase irate")+"("+g.one("latency latency custom mixed")+"["+width+"])"
	if loose && g.IntN(2) == 0 {
		native = "sum " + g.grouping() + " (" + native + g.maybe(3, g.one("*2 /3")) + ")"
	}
	switch g.IntN(6) {
	case 0:
		return "histogram_quantile(" + q + ", " + pick(g.Rand, buckets, "duration_bucket", g.vector(depth-1, false)) + ")"
	case 1, 2:
		return "histogram_quantile(" + q + ", sum by (le" + g.maybe(2, ", job") + ") (" + buckets + "))"
	case 3:
		return pick(g.Rand, "histogram_quantile(0.77, ", "histogram_fraction(0, 3, ") + native + ")"
	case 4:
		return native
	default:
		return "histogram_" + g.one("count sum avg") + "(" + pick(g.Rand, native, native, "latency", "sum(sizes)") + ")"
	}
}

func (g Generator) function(operand string) string {
	return fmt.Sprintf(pick(g.Rand,
		"abs(%s)", "ceil(%s)", "floor(%s)", "sqrt(%s)", "ln(%s)", "sgn(%s)", "deg(%s)", "atan(%s)", "-(%s)", "round(%s)", "round(%s, 0.25)",
		"clamp(%s, -1, 2 * 5)", "clamp(%s, 1, 0)", "clamp_min(%s, 3)", "clamp_max(%s, 50)",
		"timestamp(%s)", "absent(%s)", "sort_desc(%s)", "sort(%s)", "(%s) and on() minute() > 50", "day_of_week(%s)", "(%s) or vector(0)",
		`label_replace(%s, "host", "h$1", "instance", "i([0-3])")`, `label_replace(%s, "instance", "", "job", "db")`,
		`label_replace(%s, "__name__", "new", "job", "api")`, `label_join(%s, "both", "-", "job", "__name__")`,
	), operand)
}

func (g Generator) scalar(depth int) string {
	switch n := g.IntN(8); {
	case n == 0:
		return "time()"
	case n == 1:
		return "scalar(" + pick(g.Rand, "count("+g.vector(depth, false)+")", `queue{instance="i2"}`, "errors_total") + ")"
	case n == 2 && depth > 0:
		return "(" + g.scalar(depth-1) + pick(g.Rand, " + ", " / ", " > bool ") + g.scalar(depth-1) + ")"
	default:
		return g.one("0 1 1 2 0.5 100 (-3) NaN")
	}
}
