package main

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
)

// A shape is a recorded series in the form that a simulated host replays.
type shape struct {
	labels  map[string]string
	values  []float64 // gaps filled; times scale
	counter bool
	scale   float64 // the power of ten that makes a counter whole, else 1
	// wire is the encoded labels that sort before, between and after the host's.
	wire [len(hostLabels) + 1][]byte
}

// hostLabels are the names, in order, of the labels that each host sets for itself.
var hostLabels = [...]string{"cluster", "host", "instance", "rack"}

func hostName(host int) string { return fmt.Sprintf("host-%04d", host) }

// A target replays one recording as one host would: short runs of scrapes in
// its own random order, gauges as recorded, counters by their increments. It
// repeats no scrape until it has used them all.
type target struct {
	rec    *recording
	shapes []shape
	labels map[string]string       // hostLabels
	wire   [len(hostLabels)][]byte // the same, encoded
	totals []float64
	rng    *rand.Rand
	phase  int64
	deck   []int // the rows still to replay
	row    int   // of the last scrape
	at     int64 // its timestamp
}

func newFleet(o options, interval int64) (fleet []*target, series int) {
	for j, rec := range loadCorpus(o) {
		shapes := rec.shapes
		for h := range o.hosts {
			t := &target{rec: rec, shapes: shapes, rng: rand.New(rand.NewPCG(o.seed, uint64(h*64+j)))}
			t.phase = t.rng.Int64N(interval)
			age := float64(t.rng.IntN(200))
			t.labels = map[string]string{
				"cluster":  fmt.Sprintf("prod-%d", h%4),
				"host":     hostName(h),
				"instance": fmt.Sprintf("%s:%d", hostName(h), 9100+j),
				"rack":     fmt.Sprintf("rack-%03d", h/8),
			}
			for i, name := range hostLabels {
				t.wire[i] = appendLabel(nil, name, t.labels[name])
			}
			for _, s := range shapes {
				t.totals = append(t.totals, s.values[0]+age*(s.values[len(s.values)-1]-s.values[0]))
			}
			fleet, series = append(fleet, t), series+len(shapes)
		}
	}
	slices.SortStableFunc(fleet, func(a, b *target) int { return int(a.phase - b.phase) })
	return fleet, series
}

func seriesOf(fleet []*target) (series int) {
	for _, t := range fleet {
		series += len(t.shapes)
	}
	return series
}

// sized returns o with the fewest hosts that have the given number of series.
func (o options) sized(series int) options {
	perHost := 0
	for _, rec := range loadCorpus(o) {
		perHost += len(rec.series)
	}
	o.hosts = (series + perHost - 1) / perHost
	return o
}

func newShape(s recorded) shape {
	sh := shape{labels: s.labels, values: slices.Clone(s.values), counter: true, scale: 1}
	for _, name := range slices.Sorted(maps.Keys(s.labels)) {
		if i, replaced := slices.BinarySearch(hostLabels[:], name); !replaced {
			sh.wire[i] = appendLabel(sh.wire[i], name, s.labels[name])
		}
	}
	last := s.values[slices.Index(s.present, true)]
	for i := range sh.values {
		if !s.present[i] {
			sh.values[i] = last
		}
		sh.counter = sh.counter && sh.values[i] >= last && !math.IsInf(last, 0)
		last = sh.values[i]
	}
	for scale := 1.0; sh.counter && scale <= 1e9; scale *= 10 {
		inexact := func(v float64) bool { return math.Round(v*scale)/scale != v }
		if !slices.ContainsFunc(sh.values, inexact) {
			for i, v := range sh.values {
				sh.values[i] = math.Round(v * scale)
			}
			sh.scale = scale
			break
		}
	}
	return sh
}

// appendLabels appends the encoded labels of one series. They are put together
// for each request, as ten million of them would take gigabytes to keep.
func (t *target) appendLabels(dst []byte, series int) []byte {
	recorded := &t.shapes[series].wire
	for i, own := range t.wire {
		dst = append(append(dst, recorded[i]...), own...)
	}
	return append(dst, recorded[len(hostLabels)]...)
}

func (t *target) seriesLabels(series int) map[string]string {
	labels := maps.Clone(t.shapes[series].labels)
	maps.Copy(labels, t.labels)
	return labels
}

// lastScrape returns the samples of the target's last scrape.
func (t *target) lastScrape() answer {
	a := answer{}
	for i := range t.shapes {
		a[key(t.seriesLabels(i))] = []point{{t.at, t.value(i)}}
	}
	return a
}

func (t *target) value(series int) float64 {
	s := &t.shapes[series]
	if s.counter {
		return t.totals[series] / s.scale
	}
	return s.values[t.row]
}

// scrape fills values with the target's next scrape, due at the given time,
// and returns its timestamp, which carries the recording's jitter.
func (t *target) scrape(due int64, values []float64) int64 {
	times := t.rec.times
	if len(t.deck) == 0 {
		t.shuffle()
	}
	t.row, t.deck = t.deck[0], t.deck[1:]
	for i := range t.shapes {
		if s := &t.shapes[i]; s.counter {
			t.totals[i] += s.values[t.row] - s.values[t.row-1]
		}
		values[i] = t.value(i)
	}
	const recordedInterval = 5000
	jitter := (times[t.row]-times[0]+recordedInterval/2)%recordedInterval - recordedInterval/2
	t.at = due + t.phase + jitter
	return t.at
}

func (t *target) shuffle() {
	var runs [][]int
	for row := 1; row < len(t.rec.times); {
		var run []int
		for end := min(row+4+t.rng.IntN(28), len(t.rec.times)); row < end; row++ {
			run = append(run, row)
		}
		runs = append(runs, run)
	}
	t.rng.Shuffle(len(runs), func(i, j int) { runs[i], runs[j] = runs[j], runs[i] })
	t.deck = slices.Concat(runs...)
}
