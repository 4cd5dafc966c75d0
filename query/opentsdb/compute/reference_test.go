package compute

import (
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/halitedb/halite/tsdb/sample"
)

// This file is OpenTSDB's evaluation in the plainest way: a point at a time, with
// nothing shared, folded or skipped. It knows no calendar.

type plainSeries []sample.Sample

func float(t int64, v float64) sample.Sample { return sample.Sample{Time: t, Value: v} }

func roundDown(t, step int64) int64 { return t - (t%step+step)%step }

func plainWindow(q *Query) (from, before int64) {
	from, e := q.Range.Min, roundDown(q.Range.Max, 1000)+1000
	if q.Downsampler == nil || q.Downsampler.Interval.Count == 0 {
		return roundDown(from, hour), roundDown(e, hour) + hour
	}
	step := q.Downsampler.Interval.Millis()
	return roundDown(roundDown(from, step), hour), roundDown(roundDown(e, step)+step+hour-1, hour)
}

// plainPoints returns what a query sees of a series.
func plainPoints(q *Query, all plainSeries) plainSeries {
	from, before := plainWindow(q)
	return slices.DeleteFunc(slices.Clone(all), func(s sample.Sample) bool {
		return s.Time < from || s.Time >= before || math.IsNaN(s.Value)
	})
}

func plainDownsample(q *Query, points plainSeries) (buckets plainSeries) {
	d, values := q.Downsampler, map[int64][]float64{}
	var starts []int64
	for _, s := range points {
		start := q.Range.Min
		if d.Interval.Count > 0 {
			start = roundDown(s.Time, d.Interval.Millis())
		} else if s.Time < q.Range.Min || s.Time >= q.Range.Max {
			continue
		}
		starts, values[start] = append(starts, start), append(values[start], s.Value)
	}
	if from, before := plainWindow(q); d.Fill != FillNone {
		starts = nil
		for start := roundDown(from, d.Interval.Millis()); start < before; start += d.Interval.Millis() {
			starts = append(starts, start)
		}
	}
	for _, start := range slices.Compact(starts) {
		switch {
		case len(values[start]) > 0:
			buckets = append(buckets, float(start, plainFloats(d.Aggregator, values[start])))
		case d.Fill == FillZero:
			buckets = append(buckets, float(start, 0))
		default:
			buckets = append(buckets, float(start, math.NaN()))
		}
	}
	return buckets
}

func plainRate(r *Rate, points plainSeries) (rates plainSeries) {
	for i := 1; i < len(points); i++ {
		a, b := points[i-1], points[i]
		change, wrapped := b.Value-a.Value, float64(r.CounterMax)-a.Value+b.Value
		if a.Kind == sample.Int && b.Kind == sample.Int {
			exact := new(big.Int).Sub(big.NewInt(b.Int), big.NewInt(a.Int))
			change, _ = exact.Float64()
			wrapped, _ = exact.Add(exact, big.NewInt(r.CounterMax)).Float64()
		}
		seconds := float64(b.Time-a.Time) / 1000
		switch {
		case !r.Counter || change >= 0 || math.IsNaN(change):
			rates = append(rates, float(b.Time, change/seconds))
		case r.DropResets:
		case r.ResetValue > 0 && wrapped/seconds > float64(r.ResetValue):
			rates = append(rates, float(b.Time, 0))
		default:
			rates = append(rates, float(b.Time, wrapped/seconds))
		}
	}
	return rates
}

// plainGroup evaluates one group, whose series are in order of their labels.
func plainGroup(q *Query, group []plainSeries) (result plainSeries) {
	var times []int64
	for i := range group {
		if q.Downsampler != nil {
			group[i] = plainDownsample(q, group[i])
		}
		if q.Rate != nil {
			group[i] = plainRate(q.Rate, group[i])
		}
		for _, s := range group[i] {
			if q.Range.Contains(s.Time) {
				times = append(times, s.Time)
			}
		}
	}
	slices.Sort(times)
	for _, t := range slices.Compact(times) {
		result = append(result, plainAt(q, group, t))
	}
	return result
}

func plainAt(q *Query, group []plainSeries, t int64) sample.Sample {
	var floats []float64
	var ints []int64
	inIntegers := true
	for _, points := range group {
		next, isReal := slices.BinarySearchFunc(points, t, func(s sample.Sample, t int64) int { return int(s.Time - t) })
		if isReal {
			next++
		}
		inIntegers = inIntegers && (next == len(points) || points[next].Kind == sample.Int)
		if next == 0 || next == len(points) && !isReal {
			continue
		}
		v := points[next-1]
		inIntegers = inIntegers && v.Kind == sample.Int
		switch name := string(q.Aggregator); {
		case isReal, q.Rate != nil, name == "pfsum":
		case name == "mimmin" || name == "mimmax":
			continue
		case slices.Contains([]string{"zimsum", "squareSum", "count", "first", "last"}, name):
			v = sample.Sample{}
		default:
			to := points[next]
			v.Value += float64(t-v.Time) * (to.Value - v.Value) / float64(to.Time-v.Time)
			v.Int += (t - v.Time) * (to.Int - v.Int) / (to.Time - v.Time)
		}
		floats, ints = append(floats, v.Value), append(ints, v.Int)
	}
	if inIntegers {
		return sample.OfInt(t, plainInts(q.Aggregator, ints))
	}
	return float(t, plainFloats(q.Aggregator, floats))
}

func plainInts(name Aggregator, values []int64) int64 {
	var sum, squares int64
	product, floats := int64(1), []float64(nil)
	for _, v := range values {
		sum, squares, product, floats = sum+v, squares+v*v, product*v, append(floats, float64(v))
	}
	switch name {
	case "sum", "zimsum", "pfsum", "none":
		return sum
	case "avg":
		return sum / int64(len(values))
	case "squareSum":
		return squares
	case "mult":
		return product
	}
	v := plainFloats(name, floats)
	if math.Abs(v-math.Round(v)) < 1e-9 {
		return int64(math.Round(v))
	}
	return int64(v)
}

func plainFloats(name Aggregator, all []float64) float64 {
	values := slices.DeleteFunc(slices.Clone(all), math.IsNaN)
	var sum, squares, spread float64
	product, n := 1.0, float64(len(values))
	for _, v := range all {
		product *= v
	}
	for _, v := range values {
		sum, squares = sum+v, squares+v*v
	}
	for _, v := range values {
		spread += (v - sum/n) * (v - sum/n)
	}
	switch {
	case name == "count":
		return n
	case name == "mult":
		return product
	case name == "first":
		return all[0]
	case name == "last":
		return all[len(all)-1]
	case n == 0:
		return math.NaN()
	case name == "diff":
		return all[len(all)-1] - values[0]
	}
	slices.Sort(values)
	if v, ok := map[Aggregator]float64{
		"sum": sum, "zimsum": sum, "pfsum": sum, "none": sum, "avg": sum / n, "squareSum": squares, "dev": math.Sqrt(spread / n),
		"min": values[0], "mimmin": values[0], "max": values[len(values)-1], "mimmax": values[len(values)-1], "median": values[len(values)/2],
	}[name]; ok {
		return v
	}
	level, method, _ := strings.Cut(strings.TrimLeft(string(name), "ep"), "r")
	p, _ := strconv.ParseFloat("0."+level, 64)
	rank := map[string]float64{"": p * (n + 1), "3": math.RoundToEven(n * p), "7": 1 + p*(n-1)}[method]
	rank = min(max(rank, 1), n)
	lower, upper := values[int(rank)-1], values[int(math.Ceil(rank))-1]
	return lower + (rank-math.Floor(rank))*(upper-lower)
}
