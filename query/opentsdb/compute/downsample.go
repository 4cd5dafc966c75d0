package compute

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/halitedb/halite/tsdb/sample"
)

// A Fill says what an empty bucket becomes.
type Fill string

// The fill policies. FillNaN and FillNull differ only in how they are printed.
const (
	FillNone Fill = "none"
	FillZero Fill = "zero"
	FillNaN  Fill = "nan"
	FillNull Fill = "null"
)

// ParseFill reads a policy in any letter case. An empty one is FillNone.
func ParseFill(text string) (Fill, error) {
	switch fill := Fill(strings.ToLower(text)); fill {
	case "":
		return FillNone, nil
	case FillNone, FillZero, FillNaN, FillNull:
		return fill, nil
	}
	return "", fmt.Errorf("unrecognized fill policy %.40q: use none, zero, nan or null", text)
}

// A Downsampler makes one point of each bucket of a series.
type Downsampler struct {
	Interval   Interval // zero for one bucket over the whole range
	Calendar   bool
	Aggregator Aggregator
	Fill       Fill
}

// ParseDownsampler reads <interval>[c]-<aggregator>[-<fill>].
func ParseDownsampler(text string) (*Downsampler, error) {
	interval, rest, hasAggregator := strings.Cut(text, "-")
	aggregator, fill, _ := strings.Cut(rest, "-")
	if !hasAggregator {
		return nil, fmt.Errorf("invalid downsampling specifier %.60q: it must be like 5m-avg or 1dc-sum-zero", text)
	}
	var d Downsampler
	var err error
	if d.Aggregator, err = ParseAggregator(aggregator); err != nil {
		return nil, err
	} else if d.Aggregator == None {
		return nil, errors.New("cannot use the none aggregator for downsampling")
	}
	if d.Fill, err = ParseFill(fill); err != nil {
		return nil, err
	}
	if strings.TrimLeft(interval, "0123456789") == "all" {
		d.Fill = FillNone
		return &d, nil
	}
	interval, d.Calendar = strings.CutSuffix(interval, "c")
	d.Interval, err = ParseInterval(interval)
	return &d, err
}

func (d *Downsampler) isAll() bool { return d.Interval.Count == 0 }

// A downsampling is a Downsampler at work on one series after another.
type downsampling struct {
	rule rule

	// These depend on the times alone, so series that share theirs are cut once.
	starts []int64 // of the buckets that have points
	ends   []int32 // of those buckets' points

	values, sorted []float64
	filled         sample.Column
}

func (d *downsampling) cut(b *buckets, times []int64) {
	d.starts, d.ends = d.starts[:0], d.ends[:0]
	index, end, usual := int64(0), int64(math.MinInt64), 1
	for i := 0; i < len(times); {
		start := end
		if index++; i > 0 {
			end = b.start(index + 1)
		}
		if times[i] >= end {
			index = b.indexOf(times[i])
			start, end = b.start(index), b.start(index+1)
		}
		// A bucket mostly has as many points as the one before.
		j := min(i+usual, len(times))
		for times[j-1] >= end {
			j--
		}
		for j < len(times) && times[j] < end {
			j++
		}
		d.starts, d.ends = append(d.starts, start), append(d.ends, int32(j))
		i, usual = j, j-i
	}
}

// reduce returns the buckets of the last cut, given the values of those times.
func (d *downsampling) reduce(values []float64) sample.Column {
	d.values = slices.Grow(d.values[:0], len(d.ends))[:len(d.ends)]
	results := sample.Column{Times: d.starts, Values: d.values}
	if d.rule.op <= opAvg { // by far the most usual, and cheaper than a call for each bucket
		addUp(d.values, d.ends, values, d.rule.op == opAvg)
		return results
	}
	from := int32(0)
	for i, to := range d.ends {
		bucket := values[from:to]
		if from = to; d.rule.sorts() {
			d.sorted = append(d.sorted[:0], bucket...)
			bucket = d.sorted
		}
		d.values[i] = reduce(d.rule, bucket)
	}
	return results
}

func addUp(sums []float64, ends []int32, values []float64, averages bool) {
	from := 0
	for i, end := range ends[:len(sums)] {
		bucket := values[from:end]
		sum := bucket[0]
		for j := 1; j < len(bucket); j++ {
			sum += bucket[j]
		}
		if averages {
			sum /= float64(len(bucket))
		}
		sums[i], from = sum, int(end)
	}
}

// fill returns c with a point for each of count buckets.
func (d *downsampling) fill(c sample.Column, b *buckets, first int64, count int, policy Fill) sample.Column {
	empty := math.NaN()
	if policy == FillZero {
		empty = 0
	}
	f := &d.filled
	f.Times, f.Values = b.appendStarts(f.Times[:0], first, count), slices.Grow(f.Values[:0], count)[:count]
	at := 0
	for i, t := range f.Times {
		if f.Values[i] = empty; at < len(c.Times) && c.Times[at] == t {
			f.Values[i] = c.Values[at]
			at++
		}
	}
	return *f
}
