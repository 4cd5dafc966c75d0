package opentsdb

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/halitedb/halite/tsdb/sample"
)

const (
	maxNesting = 32
	maxAlias   = 1 << 10 // bytes
)

// graphiteQuery serves /api/query/gexp.
func graphiteQuery(c *call) (_ reply, err error) {
	g := graphite{call: c, request: requestOf(c.params)}
	if g.within, err = c.startQuery("gexp", &g.request.timeSpan); err != nil {
		return reply{}, err
	}
	if !c.params.Has("exp") {
		return reply{}, badRequest("Missing parameter exp")
	}
	var results []result
	for _, expression := range c.params["exp"] {
		some, err := g.evaluate(expression)
		if err != nil {
			return reply{}, err
		}
		results = append(results, some...)
	}
	if err := requireFinite(results); err != nil {
		return reply{}, err
	}
	return c.replyWith(g.request, g.within, results)
}

// graphite evaluates functions in Graphite's style. Each level of an expression has its own copy.
type graphite struct {
	*call
	request *request
	within  sample.Range
	shift   int64
	depth   int
}

var functionCall = regexp.MustCompile(`^([A-Za-z]+)\s*\((.*)\)$`)

func (g graphite) evaluate(expression string) ([]result, error) {
	expression = strings.TrimSpace(expression)
	m := functionCall.FindStringSubmatch(expression)
	if m == nil {
		q, err := parseSubQuery(expression, false)
		if err != nil {
			return nil, refuse(err)
		}
		return g.runShifted(g.request, &q, g.within, g.shift)
	}
	if g.depth++; g.depth > maxNesting {
		return nil, badRequest("The functions are nested over the limit of %d deep", maxNesting)
	}
	name := m[1]
	arguments, err := split(m[2], ',')
	if err != nil {
		return nil, refuse(err)
	}
	if operator := seriesOperators[strings.TrimSuffix(name, "Series")]; operator != nil {
		return g.fold(arguments, operator)
	}
	f, ok := graphiteFunctions[name]
	if !ok {
		return nil, badRequest("Function %.40s has not been implemented", name)
	} else if len(arguments) != 1+f.parameters {
		return nil, badRequest("Function %s takes a series and %d more arguments, not %d", name, f.parameters, len(arguments)-1)
	}
	parameter := strings.Trim(arguments[len(arguments)-1], ` '"`)
	if f.apply == nil {
		shift, err := parseShift(parameter)
		if g.shift += shift; err != nil {
			return nil, err
		}
		return g.evaluate(arguments[0])
	}
	results, err := g.evaluate(arguments[0])
	for i := 0; i < len(results) && err == nil; i++ {
		err = g.account.Reserve(maxAlias + pointBytes*int64(results[i].Points.Len()))
	}
	if err != nil {
		return nil, err
	}
	return f.apply(results, parameter)
}

var seriesOperators = map[string]func(a, b float64) float64{
	"sum": add, "diff": subtract, "difference": subtract, "multiply": multiply, "divide": divide,
}

func (g graphite) fold(arguments []string, operator func(a, b float64) float64) (_ []result, err error) {
	operands := make([]operand, len(arguments))
	for i, argument := range arguments {
		if operands[i].results, err = g.evaluate(argument); err != nil {
			return nil, err
		}
	}
	return g.combine(operands, join{}, func(values []float64) float64 {
		result := values[0]
		for _, v := range values[1:] {
			result = operator(result, v)
		}
		return result
	})
}

// A graphiteFunction takes a series and at most one parameter. One without apply shifts time.
type graphiteFunction struct {
	parameters int
	apply      func(results []result, parameter string) ([]result, error)
}

var graphiteFunctions = map[string]graphiteFunction{
	"absolute":       {0, absolute},
	"alias":          {1, alias},
	"firstDiff":      {0, firstDiff},
	"highestCurrent": {1, highest(func(_, v float64) float64 { return v })},
	"highestMax":     {1, highest(math.Max)},
	"movingAverage":  {1, movingAverage},
	"scale":          {1, scale},
	"shift":          {parameters: 1},
	"timeShift":      {parameters: 1},
}

// mapValues gives each result the floats that f appends for its points.
func mapValues(results []result, f func(dst []float64, c *sample.Column) []float64) ([]result, error) {
	for i := range results {
		c := &results[i].Points
		*c = sample.Column{Times: c.Times, Values: f(make([]float64, 0, c.Len()), c)}
	}
	return results, nil
}

func mapEach(results []result, f func(float64) float64) ([]result, error) {
	return mapValues(results, func(dst []float64, c *sample.Column) []float64 {
		for _, v := range c.Values {
			dst = append(dst, f(v))
		}
		return dst
	})
}

func absolute(results []result, _ string) ([]result, error) { return mapEach(results, math.Abs) }

func scale(results []result, parameter string) ([]result, error) {
	factor, err := strconv.ParseFloat(parameter, 64)
	if err != nil {
		return nil, badRequest("The scale factor %.40q is not a number", parameter)
	}
	return mapEach(results, func(v float64) float64 { return v * factor })
}

// firstDiff gives 0 for the first point.
func firstDiff(results []result, _ string) ([]result, error) {
	return mapValues(results, func(dst []float64, c *sample.Column) []float64 {
		for i, v := range c.Values {
			dst = append(dst, v-c.Values[max(i-1, 0)])
		}
		return dst
	})
}

// alias names each result, with @key for the value of a tag.
func alias(results []result, template string) ([]result, error) {
	tooLong := badRequest("The alias is over the limit of %d bytes", maxAlias)
	if len(template) > maxAlias {
		return nil, tooLong
	}
	for i := range results {
		var pairs []string
		for _, tag := range slices.Backward(results[i].Tags) { // so that @hostname comes before @host
			if tag.Value != "" {
				pairs = append(pairs, "@"+tag.Key, tag.Value[:min(len(tag.Value), maxAlias+1)])
			}
		}
		if results[i].metric = strings.NewReplacer(pairs...).Replace(template); len(results[i].metric) > maxAlias {
			return nil, tooLong
		}
	}
	return results, nil
}

// highest keeps the results that score best, where a score is folded from the values.
func highest(fold func(score, v float64) float64) func([]result, string) ([]result, error) {
	return func(results []result, parameter string) ([]result, error) {
		count, err := strconv.Atoi(parameter)
		if err != nil || count <= 0 {
			return nil, badRequest("The number of series %.40q is not a positive whole number", parameter)
		}
		scores, order := make([]float64, len(results)), make([]int, len(results))
		for i := range results {
			scores[i], order[i] = math.Inf(-1), i
			for _, v := range results[i].Points.Values {
				if !math.IsNaN(v) {
					scores[i] = fold(scores[i], v)
				}
			}
		}
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
		best := make([]result, min(count, len(results)))
		for i := range best {
			best[i] = results[order[i]]
		}
		return best, nil
	}
}

// movingAverage takes a window, which ends with each point, as a number of points or an interval.
func movingAverage(results []result, window string) ([]result, error) {
	count, err := strconv.Atoi(window)
	millis := int64(math.MaxInt64)
	if err != nil || count <= 0 {
		count = math.MaxInt
		if millis, err = parseShift(window); err != nil {
			return nil, err
		}
	}
	return mapValues(results, func(dst []float64, c *sample.Column) []float64 {
		// Subtracting what leaves the window would let one huge value spoil all after it.
		// So the sum is in two parts: from each point up to a pivot, and from there on.
		toPivot, fromPivot := make([]float64, c.Len()+1), 0.0
		from, pivot, numbers := 0, 0, 0
		for i, v := range c.Values {
			if !math.IsNaN(v) {
				fromPivot, numbers = fromPivot+v, numbers+1
			}
			for ; i-from >= count || c.Times[i]-c.Times[from] >= millis; from++ {
				if !math.IsNaN(c.Values[from]) {
					numbers--
				}
			}
			if from > pivot {
				pivot, fromPivot = i+1, 0
				for at := i; at >= from; at-- {
					if toPivot[at] = toPivot[at+1]; !math.IsNaN(c.Values[at]) {
						toPivot[at] += c.Values[at]
					}
				}
			}
			dst = append(dst, (toPivot[from]+fromPivot)/float64(numbers))
		}
		return dst
	})
}
