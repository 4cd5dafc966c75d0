package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/golang/snappy"
)

const (
	shards       = 8    // concurrent connections, as a Prometheus sender's shards
	batchSamples = 2000 // Prometheus' default max_samples_per_send

	writeTypeV1 = "application/x-protobuf"
)

func appendField(dst []byte, tag byte, body []byte) []byte {
	return append(binary.AppendUvarint(append(dst, tag), uint64(len(body))), body...)
}

func encodeLabels(labels map[string]string) (wire []byte) {
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		wire = appendLabel(wire, name, labels[name])
	}
	return wire
}

func appendLabel(dst []byte, name, value string) []byte {
	return appendField(dst, 0x0a, appendField(appendField(nil, 0x0a, []byte(name)), 0x12, []byte(value)))
}

// appendSample omits a zero value, as protobuf encoders do.
func appendSample(dst []byte, t int64, v float64) []byte {
	start := len(dst)
	dst = append(dst, 0x12, 0)
	if v != 0 {
		dst = binary.LittleEndian.AppendUint64(append(dst, 0x09), math.Float64bits(v))
	}
	dst = binary.AppendUvarint(append(dst, 0x10), uint64(t))
	dst[start+1] = byte(len(dst) - start - 2)
	return dst
}

// A round is the remote-write 1.0 bodies of one stretch of time, by shard.
type round struct {
	bodies  [shards][][]byte
	open    [shards][]byte
	samples [shards]int
}

func (r *round) add(shard int, labels, samples []byte, count int) {
	b := binary.AppendUvarint(append(r.open[shard], 0x0a), uint64(len(labels)+len(samples)))
	r.open[shard] = append(append(b, labels...), samples...)
	if r.samples[shard] += count; r.samples[shard] >= batchSamples {
		r.cut(shard)
	}
}

func (r *round) cut(shard int) {
	if r.samples[shard] > 0 {
		r.bodies[shard] = append(r.bodies[shard], bytes.Clone(snappy.Encode(nil, r.open[shard])))
		r.open[shard], r.samples[shard] = r.open[shard][:0], 0
	}
}

func (r *round) finish() *round {
	for shard := range shards {
		r.cut(shard)
		r.open[shard] = nil
	}
	return r
}

// A scraper encodes targets' series, reusing its memory.
type scraper struct {
	labels, samples []byte
	times           []int64
	values          []float64
}

// scrape visits each series of t with its next n samples, the first due at start.
func (s *scraper) scrape(t *target, start, interval int64, n int, visit func(labels, samples []byte)) {
	width := len(t.shapes)
	s.times, s.values = s.times[:0], slices.Grow(s.values[:0], n*width)[:n*width]
	for k := range n {
		s.times = append(s.times, t.scrape(start+int64(k)*interval, s.values[k*width:]))
	}
	for i := range width {
		s.labels, s.samples = t.appendLabels(s.labels[:0], i), s.samples[:0]
		for k, at := range s.times {
			s.samples = appendSample(s.samples, at, s.values[k*width+i])
		}
		visit(s.labels, s.samples)
	}
}

// scrapeFleet encodes the next n scrapes of every target, the first due at start.
func scrapeFleet(fleet []*target, start, interval int64, n int) *round {
	r := new(round)
	var s scraper
	id := uint32(0)
	for _, t := range fleet {
		s.scrape(t, start, interval, n, func(labels, samples []byte) {
			id++
			r.add(int(id*2654435761>>16)%shards, labels, samples, n)
		})
	}
	return r.finish()
}

// backfill sends n scrapes of every target, many samples a series in each
// request, and a part of the fleet at a time to bound the sender's memory.
func backfill(s *server, fleet []*target, start, interval int64, n int) {
	const perRequest, targets = 30, 300
	for k := 0; k < n; k += perRequest {
		for part := range slices.Chunk(fleet, targets) {
			scrapeFleet(part, start+int64(k)*interval, interval, min(perRequest, n-k)).send(s)
		}
	}
}

// send delivers a round and returns how long each request took.
func (r *round) send(s *server) (took []time.Duration) {
	var wg sync.WaitGroup
	var mu sync.Mutex
	for _, bodies := range r.bodies {
		wg.Go(func() {
			for _, body := range bodies {
				began := time.Now()
				must(writeRetrying(s, body))
				mu.Lock()
				took = append(took, time.Since(began))
				mu.Unlock()
			}
		})
	}
	wg.Wait()
	return took
}

// requests returns the round's bodies for a deployment.
func (r *round) requests(writeType string) (all []request) {
	for _, body := range slices.Concat(r.bodies[:]...) {
		all = append(all, func(s *server) error { return writeAs(s, writeType, body) })
	}
	return all
}

func writeRetrying(s *server, body []byte) error {
	return retrying(func() error { return writeAs(s, writeTypeV1, body) })
}

// write also returns the status of a refusal.
func write(s *server, body []byte) (status int, err error) {
	err = writeAs(s, writeTypeV1, body)
	return statusOf(err), err
}

func writeAs(s *server, writeType string, body []byte) error {
	err := exchange("POST", s.url+"/api/v1/write", bytes.NewReader(body), io.Discard,
		"Content-Type", writeType, "Content-Encoding", "snappy", "X-Prometheus-Remote-Write-Version", "0.1.0")
	if err != nil {
		return fmt.Errorf("%s: write: %w", s.name, err)
	}
	return nil
}
