package main

import (
	"cmp"
	"slices"
	"time"
)

const liveInterval = 15_000

// A way is one interface for live writes.
type way struct {
	name      string
	encoder   func(fleet []*target) encoder
	peers     []string
	nearest   string // the way whose peers stand in
	isVariant bool   // of the way before it, so that it needs no tiny input
	thinned   int    // how many times fewer scrapes it sends
}

// An encoder returns its fleet's next scrape.
type encoder func(due int64) scrape

type scrape struct {
	requests []request
	samples  int
}

var ways = []way{
	{name: "Remote write 1.0", encoder: remoteWrite(writeTypeV1, func(r *round) *round { return r }), peers: bothPeers},
	{name: "Remote write 2.0", encoder: remoteWrite(writeTypeV2, func(r *round) *round { return r.inV2(false) }), peers: []string{prometheus}},
	{name: "Remote write 2.0 with metadata", encoder: remoteWrite(writeTypeV2, func(r *round) *round { return r.inV2(true) }), peers: []string{prometheus}, isVariant: true},
	{name: "OTLP over HTTP", encoder: otlp(postOTLP("")), peers: bothPeers},
	{name: "OTLP over HTTP with gzip", encoder: otlp(postOTLP("gzip")), peers: bothPeers, isVariant: true},
	{name: "OTLP as JSON", encoder: otlp(postOTLPJSON), peers: []string{prometheus}, isVariant: true, thinned: 3},
	// Halite adds them up, and VictoriaMetrics stores them as they come.
	{name: "OTLP with deltas", encoder: otlpDeltas, peers: []string{victoria}, isVariant: true},
	{name: "OTLP over gRPC", encoder: otlp(callOTLP), nearest: "OTLP over HTTP"},
	{name: "OpenTSDB lines", encoder: asLines.encoder, peers: []string{victoria}},
	{name: "`/api/put`", encoder: putStyle{isJSON: true, points: batchSamples}.encoder, peers: []string{victoria}},
	{name: "`/api/put` with gzip", encoder: putStyle{isJSON: true, encoding: "gzip", points: batchSamples}.encoder, peers: []string{victoria}, isVariant: true},
	// Telegraf's sample setting.
	{name: "`/api/put` with gzip, 50 points a request", encoder: putStyle{isJSON: true, encoding: "gzip", points: 50}.encoder, peers: []string{victoria}, isVariant: true, thinned: 3},
	{name: "gRPC Put", encoder: rowsPut, nearest: "Remote write 1.0"},
}

func remoteWrite(writeType string, convert func(*round) *round) func([]*target) encoder {
	return func(fleet []*target) encoder {
		return func(due int64) scrape {
			return scrape{convert(scrapeFleet(fleet, due, liveInterval, 1)).requests(writeType), seriesOf(fleet)}
		}
	}
}

func (w way) encode(fleet []*target, start, interval int64, n int) (scrapes []scrape) {
	next := w.encoder(fleet)
	for k := range int64(n) {
		scrapes = append(scrapes, next(start+k*interval))
	}
	return scrapes
}

func (w way) row(input, unit string) row {
	return row{w.name, input, unit, w.peers, row{feature: w.nearest, input: input}.name()}
}

// measure gives a fresh deployment requests of one sample, one at a time, and then the fleet's scrapes as
// fast as it takes them. Their CPU counts from after the first, which creates the series, until all are stored.
func (w way) measure(o options, t *table) {
	const tinyInterval = 2000
	tiny, large := w.row("One sample", latency), w.row("The fleet", cpuPerSample)
	wantsTiny := !w.isVariant && t.wants(tiny)
	if !wantsTiny && !t.wants(large) {
		return
	}
	ready := deployFor(o, large)
	fleet, _ := newFleet(o, liveInterval)
	n := max(2, o.scrapes/max(1, w.thinned))
	end := time.Now().UnixMilli() - 20*liveInterval
	start := end - int64(n+1)*liveInterval
	first := start - mostRepeats*tinyInterval - liveInterval
	singles := w.encode([]*target{fleet[0].onlyUp()}, first, tinyInterval, mostRepeats)
	var scrapes []scrape
	if t.wants(large) {
		scrapes = w.encode(fleet, start, liveInterval, n)
	}

	ms, cpu := costs{}, costs{}
	for _, d := range ready() {
		name, sent := d.name, len(scrapes)*len(fleet)
		var refused, refusedLarge error
		if wantsTiny {
			var took []float64
			took, refused = o.repeat(len(singles), func(i int) error { return singles[i].requests[0](d.front()) })
			ms[name], sent = median(took), sent+len(took)
		}
		if len(scrapes) > 0 {
			cpu[name], refusedLarge = d.ingest(scrapes)
		} else {
			d.persist()
		}
		if !t.accepts(large, d, cmp.Or(refused, refusedLarge, holdsUp(d.front(), first-1000, end, sent))) {
			ms[name], cpu[name] = 0, 0
		}
		d.discard()
	}
	if wantsTiny {
		t.add(tiny, ms)
	}
	if t.wants(large) {
		t.add(large, cpu)
	}
}

// ingest returns the CPU nanoseconds for each sample after the first scrape.
func (d deployment) ingest(scrapes []scrape) (float64, error) {
	err := d.send(scrapes[0].requests)
	d.front().settle()
	created, samples := d.cpu(), 0
	for i := 1; i < len(scrapes) && err == nil; i++ {
		err = d.send(scrapes[i].requests)
		samples += scrapes[i].samples
	}
	return (d.persist() - created) * 1e9 / float64(samples), err
}

// onlyUp returns a target that has no other series.
func (t *target) onlyUp() *target {
	i := slices.IndexFunc(t.shapes, func(s shape) bool { return s.labels["__name__"] == "up" })
	lone := *t
	lone.shapes, lone.totals = t.shapes[i:i+1], []float64{t.totals[i]}
	return &lone
}
