package opentsdb

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/halitedb/halite/query/opentsdb/compute"
	"github.com/halitedb/halite/tsdb/sample"
)

// An operand is the results of a sub-query or an expression, as the input of another.
type operand struct {
	results []result
	missing float64 // stands for a series or a point that it lacks
}

// A join pairs the results of operands that have the same tags.
type join struct {
	Operator     text `json:"operator"`     // union, the default, or intersection
	UseQueryTags flag `json:"useQueryTags"` // compare only the tags that were grouped by
}

func (j join) keyOf(r *result) string {
	if j.UseQueryTags {
		return r.Key
	}
	var key strings.Builder
	for _, tag := range r.Tags {
		if tag.Value != "" {
			key.WriteString(tag.Key + compute.KeyEnd + tag.Value + compute.KeyEnd)
		}
	}
	return key.String()
}

// combine computes a result for each set of joined series, at every time that any of them has.
// What is not finite, as after a division by zero, becomes a gap.
func (c *call) combine(operands []operand, j join, calculate func(values []float64) float64) (combined []result, _ error) {
	isIntersection := strings.EqualFold(string(j.Operator), "intersection")
	if !isIntersection && j.Operator != "" && !strings.EqualFold(string(j.Operator), "union") {
		return nil, badRequest("Unknown join operator %.40q: use union or intersection", j.Operator)
	}
	sets := map[string][]*result{}
	for i, o := range operands {
		for n := range o.results {
			key := j.keyOf(&o.results[n])
			if sets[key] == nil {
				if err := c.account.Reserve(int64(512 + len(key) + 8*len(operands))); err != nil {
					return nil, err
				}
				sets[key] = make([]*result, len(operands))
			}
			if sets[key][i] != nil {
				return nil, badRequest("Two results for %.100s have the same tags, so they cannot be joined", o.results[n].metric)
			}
			sets[key][i] = &o.results[n]
		}
	}
	values := make([]float64, len(operands))
	for _, key := range slices.Sorted(maps.Keys(sets)) {
		set := sets[key]
		if isIntersection && slices.Contains(set, nil) {
			continue
		}
		r := *set[slices.IndexFunc(set, func(r *result) bool { return r != nil })]
		r.Points = sample.Column{}
		err := c.align(set, func(t int64, at []int) {
			for i := range values {
				if values[i] = operands[i].missing; at[i] >= 0 && !math.IsNaN(set[i].Points.Values[at[i]]) {
					values[i] = set[i].Points.Values[at[i]]
				}
			}
			v := calculate(values)
			if math.IsInf(v, 0) {
				v = math.NaN()
			}
			r.Points.AppendFloat(t, v)
		})
		if err == nil {
			err = c.account.Reserve(pointBytes * int64(r.Points.Len()))
		}
		if err != nil {
			return nil, err
		}
		combined = append(combined, r)
	}
	return combined, nil
}

// pointBytes is the memory of a computed point, with what growing a column leaves unused.
const pointBytes = 24

// align visits each time at which any result has a point, with the position of
// that in each, or -1. A result may be nil.
func (c *call) align(results []*result, visit func(t int64, at []int)) error {
	next, at := make([]int, len(results)), make([]int, len(results))
	for c.ctx.Err() == nil {
		t := int64(math.MaxInt64)
		for i, r := range results {
			if r != nil && next[i] < r.Points.Len() {
				t = min(t, r.Points.Times[next[i]])
			}
		}
		if t == math.MaxInt64 {
			return nil
		}
		for i, r := range results {
			if at[i] = -1; r != nil && next[i] < r.Points.Len() && r.Points.Times[next[i]] == t {
				at[i] = next[i]
				next[i]++
			}
		}
		visit(t, at)
	}
	return c.ctx.Err()
}

// runShifted evaluates a sub-query so many milliseconds earlier, and moves its results into the range.
func (c *call) runShifted(r *request, q *subQuery, within sample.Range, shift int64) ([]result, error) {
	j, err := c.prepare(r, q, sample.Range{Min: within.Min - shift, Max: within.Max - shift})
	if err != nil {
		return nil, err
	}
	j.Seconds = false
	results, err := c.run(j)
	for i := 0; i < len(results) && shift != 0 && err == nil; i++ {
		points := &results[i].Points
		err = c.account.Reserve(8 * int64(points.Len()))
		points.Times = slices.Clone(points.Times) // they may be shared
		for at := range points.Times {
			points.Times[at] += shift
		}
	}
	return results, err
}

// parseShift reads an interval such as 1d or 1d-ago.
func parseShift(spelled string) (int64, error) {
	interval, err := compute.ParseInterval(strings.TrimSuffix(spelled, "-ago"))
	return interval.Millis(), refuse(err)
}
