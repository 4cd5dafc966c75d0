package frame

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser/posrange"
	"github.com/prometheus/prometheus/util/annotations"

	"github.com/halitedb/halite/query/kernel"
)

// HistogramQuantile evaluates histogram_quantile for a valid q, on classic
// histograms or on native ones. Notes refer to the position of f's expression.
func (e Env) HistogramQuantile(f *Frame, q float64, position posrange.PositionRange) (*Frame, error) {
	out := f.derive()
	if f.hasHistograms() {
		for _, s := range f.Series {
			if err := e.nativeQuantile(out, s, q); err != nil {
				return nil, err
			}
		}
		return e.dropName(out)
	}

	c := classicQuantiles{Env: e, q: q, position: position, grid: f.Grid}
	histograms, builder := Grouping{Names: []string{labels.BucketLabel}, Without: true}, labels.NewBuilder(labels.EmptyLabels())
	for _, members := range groupBy(f.Series, histograms.key).members {
		ls := histograms.labels(builder, f.Series[members[0]].Labels)
		row, err := c.eval(f.Series, members)
		if err == nil {
			err = e.add(out, ls, row)
		}
		if err != nil {
			return nil, err
		}
	}
	c.report(&out.Notes)
	return e.dropName(out)
}

func (e Env) nativeQuantile(out *Frame, s Series, q float64) error {
	if s.HasFloats() {
		return kernel.ErrUnusual
	}
	row, err := e.blank([]kernel.Row{s.Row})
	if err != nil {
		return err
	}
	for i, h := range s.Histograms {
		if h == nil {
			continue
		}
		var notes annotations.Annotations
		if row.Values[i], notes = promql.HistogramQuantile(q, h, "", posrange.PositionRange{}); len(notes) > 0 {
			return kernel.ErrUnusual
		}
	}
	return e.add(out, s.Labels, row)
}

// classicQuantiles evaluates one classic histogram after another.
type classicQuantiles struct {
	Env
	q        float64
	position posrange.PositionRange
	grid     kernel.Grid
	buckets  promql.Buckets
	repairs  map[int][]error // by step: notes on counts that fell from one bucket to the next

	unchecked int // buckets looked at since the last Check
}

type bucketRow struct {
	bound float64
	kernel.Row
}

func (c *classicQuantiles) eval(series []Series, members []int) (kernel.Row, error) {
	rows := make([]bucketRow, len(members))
	for i, at := range members {
		bound, err := strconv.ParseFloat(series[at].Labels.Get(labels.BucketLabel), 64)
		if err != nil || math.IsNaN(bound) {
			return kernel.Row{}, kernel.ErrUnusual
		}
		rows[i] = bucketRow{bound, series[at].Row}
	}
	slices.SortStableFunc(rows, func(a, b bucketRow) int { return cmp.Compare(a.bound, b.bound) })
	out, err := c.blank(rowsOf(series, members))
	if err != nil {
		return out, err
	}
	flat := !slices.ContainsFunc(rows, func(r bucketRow) bool { return !r.Flat || len(r.Values) != len(out.Values) })
	for i := range out.Values {
		const bucketsPerCheck = 1 << 16
		if c.unchecked += len(rows); c.unchecked > bucketsPerCheck {
			if c.unchecked, err = 0, c.Check(); err != nil {
				return out, err
			}
		}
		if c.gather(rows, out.First+i); len(c.buckets) == 0 {
			continue
		}
		var ok bool
		if out.Values[i], ok = plainQuantile(c.q, c.buckets); !ok {
			if out.Values[i], err = c.repairedQuantile(series[members[0]].Labels, out.First+i); err != nil {
				return out, err
			}
		} else if flat {
			kernel.Fill(out.Values, out.Values[i])
			break
		}
	}
	return out, nil
}

func (c *classicQuantiles) gather(rows []bucketRow, step int) {
	buckets := c.buckets[:0]
	for r := range rows {
		if count := valueAt(&rows[r].Row, step); !kernel.IsAbsent(count) {
			buckets = append(buckets, promql.Bucket{UpperBound: rows[r].bound, Count: count})
		}
	}
	c.buckets = buckets
}

// plainQuantile is promql.BucketQuantile for sorted buckets that need no repair:
// the bounds are distinct and end at infinity, and counts stay or clearly rise.
func plainQuantile(q float64, buckets promql.Buckets) (quantile float64, ok bool) {
	const clearly = 1 + 1e-11 // Prometheus takes a rise under a relative 1e-12 for none
	const least = 1e-290      // and has another rule near zero
	last := len(buckets) - 1
	total := buckets[last].Count
	if last < 1 || !math.IsInf(buckets[last].UpperBound, 1) || math.IsInf(total, 0) {
		return 0, false
	}
	rank, at := q*total, 0
	below := promql.Bucket{UpperBound: math.Inf(-1)}
	for _, b := range buckets {
		plain := b.UpperBound > below.UpperBound && (b.Count == below.Count || b.Count > below.Count*clearly+least)
		if !plain {
			return 0, false
		}
		if below = b; b.Count < rank {
			at++
		}
	}
	b := buckets[at]
	switch {
	case total == 0:
		return math.NaN(), true
	case at == last:
		return buckets[last-1].UpperBound, true
	case at > 0:
		below = buckets[at-1]
	case b.UpperBound <= 0:
		return b.UpperBound, true
	default:
		below = promql.Bucket{}
	}
	return below.UpperBound + (b.UpperBound-below.UpperBound)*((rank-below.Count)/(b.Count-below.Count)), true
}

func (c *classicQuantiles) repairedQuantile(ls labels.Labels, step int) (float64, error) {
	quantile, forced, _, lowest, highest, largestFall := promql.BucketQuantile(c.q, c.buckets)
	if !forced {
		return quantile, nil
	}
	metric := ""
	if c.DelayNames {
		metric = ls.Get("__name__")
	}
	if c.repairs == nil {
		c.repairs = map[int][]error{}
	}
	note := annotations.NewHistogramQuantileForcedMonotonicityInfo(metric, c.position, c.grid.Time(step), lowest, highest, largestFall)
	c.repairs[step] = append(c.repairs[step], note)
	const noteBytes = 256
	return quantile, c.Arena.Charge(noteBytes + len(metric))
}

// report adds the repairs to notes. Their text counts how often they were merged,
// and Prometheus merges all that it has so far at every step.
func (c *classicQuantiles) report(notes *annotations.Annotations) {
	if len(c.repairs) == 0 {
		return
	}
	var soFar annotations.Annotations
	for step := range c.grid.Steps {
		for _, note := range c.repairs[step] {
			soFar.Add(note)
		}
		notes.Merge(soFar)
	}
}
