package querytest

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"

	"github.com/halitedb/halite/tsdb/sample"
)

// The data lies in Span after Start, and crosses midnight, where storage begins a new row.
const (
	Start = int64(1_700_006_400_000) - 20*60_000
	Span  = int64(45 * time.Minute / time.Millisecond)
)

// A Write is one sample of one series.
type Write struct {
	Labels labels.Labels
	sample.Sample
}

// NewData returns batches of writes, mostly in time order. It has counter resets,
// gaps, jitter, stale markers, NaN, churn, late writes, overwrites, start times,
// classic and native histograms, and series that differ only in their name.
func NewData(seed uint64) [][]Write {
	d := data{Rand: rand.New(rand.NewPCG(seed, 1))}
	for i := range 6 {
		d.addTarget(i)
	}
	slices.SortStableFunc(d.writes, func(a, b Write) int { return int(a.Time - b.Time) })

	batches := make([][]Write, 5)
	for i, w := range d.writes {
		n := i * len(batches) / len(d.writes)
		if w.Labels.Get("instance") == "i1" && d.IntN(20) == 0 {
			if w.Kind == sample.Float && !w.IsStale() && d.IntN(2) == 0 {
				batches[n] = append(batches[n], Write{w.Labels, sample.Sample{Time: w.Time, Value: -7}})
			}
			n += d.IntN(len(batches) - n)
		}
		batches[n] = append(batches[n], w)
	}
	return batches
}

type data struct {
	*rand.Rand
	writes []Write

	target []string // labels
	times  []int64
	rough  bool // series of the target have gaps of their own
}

func (d *data) addTarget(n int) {
	d.target = []string{"job", pick(d.Rand, "api", "db"), "instance", "i" + strconv.Itoa(n)}
	d.times, d.rough = d.scrapeTimes(n), n%2 == 1
	half := Start + Span/2

	for _, code := range []string{"200", "404", "500"} {
		d.add(d.counter(code != "200" && d.IntN(2) == 0), "requests_total", "code", code)
	}
	d.add(d.counter(false), "errors_total", "code", "500")
	d.add(d.withStartTimes(d.counter(false)), "started_total")
	d.add(d.gauge(n%3 == 0), "temperature")
	d.add(d.gauge(false), "memory", "kind", "used")
	d.add(constant(pick(d.Rand, 0, 1, 1024, 0.1, math.NaN(), math.Inf(1))), "memory", "kind", "total")
	d.add(func(t int64) sample.Sample { return sample.OfInt(t, d.Int64N(5)-2) }, "queue")
	d.add(during(constant(1), Start, half), "build_info", "version", "1")
	d.add(during(constant(1), half+pick[int64](d.Rand, 0, 400_000), math.MaxInt64), "build_info", "version", "2")
	d.add(during(d.counter(false), Start, half-400_000), "renamed_old")
	d.add(during(d.counter(false), half+400_000, math.MaxInt64), "renamed_new")
	if n < 2 {
		d.add(d.gauge(false), "typed", "__type__", "gauge")
		d.add(during(d.gauge(false), half, math.MaxInt64), "typed", "__unit__", "bytes")
	}
	d.addBuckets()
	d.add(d.histograms(n%2 == 0, int32(n%3), histogram.UnknownCounterReset), "latency")
	d.add(d.histograms(true, histogram.CustomBucketsSchema, histogram.UnknownCounterReset), "custom")
	d.add(d.histograms(false, 0, histogram.GaugeType), "sizes")
	if n < 3 {
		d.add(during(d.counter(false), Start, half), "mixed")
		d.add(during(d.histograms(true, 0, histogram.UnknownCounterReset), half+20_000, math.MaxInt64), "mixed")
	}
}

func (d *data) scrapeTimes(target int) (times []int64) {
	interval, jitter := pick[int64](d.Rand, 10_000, 15_000, 30_000, 60_000), pick[int64](d.Rand, 1, 1, 30, 4000)
	from, to := Start+pick(d.Rand, 0, d.Int64N(interval)), Start+Span
	if target >= 4 {
		from, to = from+d.Int64N(Span/2), to-d.Int64N(Span/3)
	}
	for t := from; t < to; t += interval {
		if d.IntN(100) == 0 {
			t += interval * d.Int64N(30)
		}
		times = append(times, min(t+d.Int64N(jitter), to))
	}
	return times
}

// A source returns a series' sample at a time, or none, whose time is 0.
type source func(t int64) sample.Sample

func (d *data) add(next source, name string, more ...string) {
	ls := labels.FromStrings(slices.Concat([]string{"__name__", name}, d.target, more)...)
	alive := false
	for _, t := range d.times {
		s := next(t)
		if d.rough && d.IntN(25) == 0 {
			s = sample.Sample{}
		}
		if s.Time != 0 {
			d.writes = append(d.writes, Write{ls, s})
		} else if alive && d.IntN(4) > 0 {
			d.writes = append(d.writes, Write{ls, sample.Sample{Time: t, Value: math.Float64frombits(value.StaleNaN)}})
		}
		alive = s.Time != 0
	}
}

func constant(v float64) source {
	return func(t int64) sample.Sample { return sample.Sample{Time: t, Value: v} }
}

func during(next source, from, to int64) source {
	return func(t int64) sample.Sample {
		if t < from || t >= to {
			return sample.Sample{}
		}
		return next(t)
	}
}

func (d *data) counter(idle bool) source {
	total, unit, resets := pick[float64](d.Rand, 0, 3, 1e9), pick(d.Rand, 1, 0.01), d.IntN(2) == 0
	if idle {
		return constant(total)
	}
	return func(t int64) sample.Sample {
		if resets && d.IntN(30) == 0 {
			total = 0
		}
		total += unit * float64(d.IntN(3)*d.IntN(50))
		return sample.Sample{Time: t, Value: total}
	}
}

func (d *data) withStartTimes(next source) source {
	var start int64
	return func(t int64) sample.Sample {
		if start == 0 || d.IntN(40) == 0 {
			start = t - 2000
		}
		s := next(t)
		s.Start = start
		return s
	}
}

func (d *data) gauge(wild bool) source {
	level := 100 * d.NormFloat64()
	return func(t int64) sample.Sample {
		if wild && d.IntN(25) == 0 {
			return sample.Sample{Time: t, Value: pick(d.Rand, math.NaN(), math.NaN(), math.Inf(1), math.Inf(-1), 0)}
		}
		level += float64(d.IntN(2)) * d.NormFloat64()
		return sample.Sample{Time: t, Value: level}
	}
}

func (d *data) addBuckets() {
	below, idle := map[int64]float64{}, d.IntN(4) == 0
	for _, bound := range []string{"0.1", "1", pick(d.Rand, "1.0", "2.5"), "10", "+Inf"} {
		own := d.counter(idle)
		d.add(func(t int64) sample.Sample {
			below[t] += own(t).Value
			return sample.Sample{Time: t, Value: below[t]}
		}, "duration_bucket", "le", bound)
	}
}

func (d *data) histograms(integers bool, schema int32, hint histogram.CounterResetHint) source {
	counts := make([]int64, 4)
	var bounds []float64
	if schema == histogram.CustomBucketsSchema {
		bounds = []float64{1, 2, pick[float64](d.Rand, 5, 5, 5, 5, 5, 8)}
	}
	return func(t int64) (s sample.Sample) {
		if hint == histogram.GaugeType || d.IntN(40) == 0 {
			clear(counts)
		}
		h := &histogram.Histogram{CounterResetHint: hint, Schema: schema, CustomValues: bounds, PositiveSpans: []histogram.Span{{Length: 4}}}
		var before int64
		for i := range counts {
			counts[i] += d.Int64N(4)
			h.PositiveBuckets, before = append(h.PositiveBuckets, counts[i]-before), counts[i]
			h.Count, h.Sum = h.Count+uint64(counts[i]), h.Sum+float64(counts[i])*(0.75+float64(i))
		}
		if integers {
			s, _ = sample.OfHistogram(nil, t, 0, h)
		} else {
			s, _ = sample.OfFloatHistogram(nil, t, 0, h.ToFloat(nil))
		}
		return s
	}
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }
