package main

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"syscall"
)

func init() {
	register("histograms", runHistograms, options{servers: []string{halite, prometheus}, series: 4000, scrapes: 480})
}

// runHistograms sends native histograms scrape by scrape. It counts CPU until the
// server exits, and the bytes on disk after its fullest compaction.
func runHistograms(o options) {
	const interval, perTarget = 15_000, 40
	rng, start := rand.New(rand.NewPCG(o.seed, 0)), yesterday()
	all := make([]*latencies, o.series)
	for i := range all {
		all[i] = newLatencies(rng, encodeLabels(map[string]string{
			"__name__": fmt.Sprintf("request_%d_duration_seconds", i%4), "handler": fmt.Sprint("/api/", i%perTarget/4),
			"instance": hostName(i / perTarget), "job": "service",
		}))
	}
	var rounds []*round
	var message []byte
	for k := range int64(o.scrapes) {
		r := new(round)
		for i, l := range all {
			l.observe(rng)
			message = appendField(message[:0], 0x22, l.encode(start+k*interval+int64(i/perTarget)*977%interval))
			r.add(i%shards, l.labels, message, 1)
		}
		rounds = append(rounds, r.finish())
	}
	var observed, buckets float64
	for _, l := range all {
		observed, buckets = observed+float64(l.count), buckets+float64(l.filled)
	}
	samples := float64(o.series * o.scrapes)
	fmt.Printf("%d series, %d scrapes, %.0f buckets each at the end\n%-17s %13s %9s %7s\n", o.series, o.scrapes, buckets/float64(o.series), "", "CPU ns/sample", "B/sample", "RAM MB")

	cpu, size := map[string]float64{}, map[string]float64{}
	for _, name := range o.servers {
		s := newServer(o, name)
		idle := s.cpu()
		for _, r := range rounds {
			r.send(s)
		}
		s.settle()
		s.stop(syscall.SIGTERM)
		cpu[name] = (s.cpu() - idle) * 1e9 / samples
		memory := s.peakMB()
		s.start()
		got, err := instant(s, `histogram_count(sum({job="service"}))`, start+int64(o.scrapes)*interval)
		must(err)
		if points := got["{}"]; len(points) != 1 || points[0].v != observed {
			must(fmt.Errorf("%s: after a restart, the histograms count %v, want %v", name, points, observed))
		}
		size[name] = s.compactedSize().total / samples
		s.discard()
		fmt.Printf("%-17s %13.0f %9.2f %7.0f\n", name, cpu[name], size[name], memory)
	}
	if cpu[halite] > 0 && cpu[prometheus] > 0 {
		result("histogram_cpu", cpu[prometheus]/cpu[halite])
		result("histogram_size", size[prometheus]/size[halite])
	}
}

// The usual resolution of Go's client: 8 buckets for each doubling.
const (
	latencySchema = 3
	lowestBucket  = -256
)

// latencies is a native histogram of log-normal request times.
type latencies struct {
	labels         []byte
	rate           float64 // requests in a scrape interval
	median, spread float64 // as powers of two
	count          uint64
	sum            float64
	buckets        [2 * -lowestBucket]int64
	filled         int
}

// newLatencies gives from 0.1 to 1,000 requests a scrape, with an hour of them behind it.
func newLatencies(rng *rand.Rand, labels []byte) *latencies {
	l := &latencies{labels: labels, rate: math.Pow(10, 4*rng.Float64()-1), median: -2 - 8*rng.Float64(), spread: 0.3 + rng.Float64()}
	for range 240 {
		l.observe(rng)
	}
	return l
}

// observe adds the requests of one interval, which arrive at random.
func (l *latencies) observe(rng *rand.Rand) {
	for at := rng.ExpFloat64(); at < l.rate; at += rng.ExpFloat64() {
		power := l.median + l.spread*rng.NormFloat64()
		bucket := &l.buckets[int(math.Ceil(power*(1<<latencySchema)))-lowestBucket]
		if *bucket++; *bucket == 1 {
			l.filled++
		}
		l.count++
		l.sum += math.Round(math.Exp2(power)*1e9) / 1e9
	}
}

// encode returns a Histogram message. Like Go's client, it bridges gaps of up to two buckets.
func (l *latencies) encode(t int64) []byte {
	b := binary.AppendUvarint([]byte{0x08}, l.count)
	b = binary.LittleEndian.AppendUint64(append(b, 0x19), math.Float64bits(l.sum))
	b = binary.AppendVarint(append(b, 0x20), latencySchema)
	b = append(binary.LittleEndian.AppendUint64(append(b, 0x29), math.Float64bits(0x1p-128)), 0x30, 0)
	var deltas []byte
	var before int64
	end := -lowestBucket // of the last span
	for i := 0; i < len(l.buckets); i++ {
		if l.buckets[i] == 0 {
			continue
		}
		first := i
		for ; l.buckets[i]|l.buckets[i+1]|l.buckets[i+2] != 0; i++ {
			deltas, before = binary.AppendVarint(deltas, l.buckets[i]-before), l.buckets[i]
		}
		span := binary.AppendVarint([]byte{0x08}, int64(first-end))
		b, end = appendField(b, 0x5a, binary.AppendUvarint(append(span, 0x10), uint64(i-first))), i
	}
	return binary.AppendUvarint(append(appendField(b, 0x62, deltas), 0x78), uint64(t))
}
