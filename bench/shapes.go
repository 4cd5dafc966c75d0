package main

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"net/url"
	"strconv"
	"time"
)

// An oddShape is a load unlike the fleet. Its series are all named m, and each
// scrape gives each of them one sample, unless the fields say otherwise.
type oddShape struct {
	name            string
	series, scrapes int
	interval        int64
	perEntry        int // samples of one series that are sent together

	alone     bool // each entry is a request of its own
	random    bool // values are random floats, not small counters
	irregular bool // no two series share timestamps
	shuffled  bool // series come in a new order each time
	backwards bool // the newest scrapes are sent first
	padding   int  // bytes of an extra label
	lifetime  int  // scrapes after which a series is replaced
}

const shapeGroups = 10 // values of the label by which the query sums

var oddShapes = []oddShape{
	{name: "one-sample-a-request", series: 100, scrapes: 300, interval: 15_000, alone: true},
	{name: "one-long-series", series: 1, scrapes: 50_000_000, interval: 10, perEntry: 2000},
	{name: "random-floats", series: 20_000, scrapes: 500, interval: 15_000, random: true},
	{name: "irregular-times", series: 20_000, scrapes: 500, interval: 15_000, irregular: true},
	{name: "shuffled-series", series: 250_000, scrapes: 40, interval: 15_000, shuffled: true},
	{name: "newest-first", series: 20_000, scrapes: 500, interval: 15_000, backwards: true},
	{name: "long-labels", series: 20_000, scrapes: 100, interval: 15_000, padding: 1000},
	{name: "heavy-churn", series: 50_000, scrapes: 100, interval: 15_000, lifetime: 5},
	{name: "sparse-year", series: 1000, scrapes: 365 * 24, interval: 3_600_000, perEntry: 24},
}

// runShapes measures what Halite was not tuned on: the CPU to store each shape, its
// size once compacted, and a query over all of it, from fresh and from compacted data.
// -series and -scrapes set the most of each.
func runShapes(o options) {
	fmt.Printf("%-22s %-17s %13s %11s %8s %9s %9s %13s\n", "", "", "CPU ns/sample", "M samples/s", "peak MB", "B/sample", "fresh ms", "compacted ms")
	for _, shape := range oddShapes {
		if !chosen(shape.name, o.only) {
			continue
		}
		shape.series, shape.scrapes = min(shape.series, cmp.Or(o.series, math.MaxInt)), min(shape.scrapes, cmp.Or(o.scrapes, math.MaxInt))
		end := time.Now().UnixMilli() - 3_600_000
		rounds := shape.rounds(rand.New(rand.NewPCG(o.seed, 0)), end)
		for _, name := range o.servers {
			if name == threeHalites {
				shape.measureCluster(o, rounds, end)
			} else {
				shape.measure(o, name, rounds, end)
			}
		}
	}
}

func (shape oddShape) measure(o options, name string, rounds []*round, end int64) {
	samples := float64(shape.series * shape.scrapes)
	flags := map[string][]string{victoria: {"-search.maxSamplesPerSeries=1000000000"}} // its default refuses the long series
	s := newServer(o, name, flags[name]...)
	defer s.discard()
	wall := timed(func() {
		for _, r := range rounds {
			r.send(s)
		}
	})
	s.settle()
	peak, beforeQuery := s.peakMB(), s.cpu()
	fresh := shape.query(s, end)
	queryCPU := s.cpu() - beforeQuery
	s.restart()
	cpu := s.cpu() - queryCPU
	size := s.compactedSize()
	s.start()
	fmt.Printf("%-22s %-17s %13.0f %11.2f %8.0f %9.3f %9.1f %13.1f\n", shape.name, name,
		cpu*1e9/samples, samples/wall.ms()/1e3, peak, size.total/samples, fresh, shape.query(s, end))
}

// measureCluster does not wait between rounds, as each wait would last a WAL upload. So some samples arrive out of order.
func (shape oddShape) measureCluster(o options, rounds []*round, end int64) {
	samples := float64(shape.series * shape.scrapes)
	var requests []request
	for _, r := range rounds {
		requests = append(requests, r.requests(writeTypeV1)...)
	}
	d := deploy(o, threeHalites)
	defer d.discard()
	idle := d.cpu()
	wall := timed(func() { must(d.send(requests)) })
	d.front().settle()
	peak, beforeQuery := 0.0, d.cpu()
	for _, s := range d.servers {
		peak += s.peakMB()
	}
	fresh := shape.query(d.front(), end)
	queryCPU := d.cpu() - beforeQuery
	cpu := d.persist() - queryCPU - idle
	d.front().compact()
	fmt.Printf("%-22s %-17s %13.0f %11.2f %8.0f %9s %9.1f %13.1f\n", shape.name, d.name,
		cpu*1e9/samples, samples/wall.ms()/1e3, peak, "", fresh, shape.query(d.front(), end))
}

func (shape oddShape) rounds(rng *rand.Rand, end int64) (rounds []*round) {
	perEntry := max(1, shape.perEntry)
	totals, order := make([]float64, shape.series), rng.Perm(shape.series)
	for first := 0; first < shape.scrapes; first += perEntry {
		if shape.shuffled {
			order = rng.Perm(shape.series)
		}
		r := new(round)
		for _, i := range order {
			var samples []byte
			for k := first; k < min(first+perEntry, shape.scrapes); k++ {
				age := int64(shape.scrapes - k)
				if shape.backwards {
					age = int64(k + 1)
				}
				t := end - age*shape.interval
				if shape.irregular {
					t += rng.Int64N(shape.interval)
				}
				if totals[i] += float64(rng.IntN(10)); shape.random {
					totals[i] = rng.Float64()
				}
				samples = appendSample(samples, t, totals[i])
			}
			if r.add(i%shards, shape.labels(i, first), samples, perEntry); shape.alone {
				r.cut(i % shards)
			}
		}
		rounds = append(rounds, r.finish())
	}
	return rounds
}

func (shape oddShape) labels(series, scrape int) []byte {
	labels := appendLabel(appendLabel(nil, "__name__", "m"), "group", strconv.Itoa(series%shapeGroups))
	if shape.lifetime > 0 {
		series += scrape / shape.lifetime * shape.series
	}
	labels = appendLabel(labels, "id", strconv.Itoa(series))
	if shape.padding > 0 {
		labels = appendLabel(labels, "text", fmt.Sprintf("%0*d", shape.padding, series))
	}
	return labels
}

// query returns the median milliseconds of an aggregation over all samples.
func (shape oddShape) query(s *server, end int64) float64 {
	const steps, repeats = 100, 3
	step := int64(shape.scrapes) * shape.interval / steps
	form := url.Values{
		"query": {fmt.Sprintf("sum by (group) (max_over_time(m[%dms]))", step)}, "nocache": {"1"},
		"start": {seconds(end - (steps-1)*step)}, "end": {seconds(end)}, "step": {seconds(step)},
	}
	var took []float64
	for range repeats {
		var body []byte
		var err error
		took = append(took, timed(func() { body, err = s.call("GET", "/api/v1/query_range", form) }).ms())
		got, malformed := parseAnswer(body)
		must(cmp.Or(err, malformed))
		if groups := min(shape.series, shapeGroups); len(got) != groups {
			must(fmt.Errorf("%s: %s: %d groups, want %d", s.name, shape.name, len(got), groups))
		}
	}
	return median(took)
}
