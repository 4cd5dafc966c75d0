package main

import (
	"encoding/binary"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/golang/snappy"
)

func init() {
	register("write2", runWrite2, options{servers: []string{halite}, hosts: 50, scrapes: 60})
}

const writeTypeV2 = "application/x-protobuf;proto=io.prometheus.write.v2.Request"

// runWrite2 sends the same live scrapes in each version of remote write, to a
// server each. They take turns scrape by scrape, so a busy moment hits all alike.
func runWrite2(o options) {
	const interval = 15_000
	fleet, series := newFleet(o, interval)
	start := time.Now().UnixMilli() - int64(o.scrapes+20)*interval
	forms := []struct {
		name, writeType string
		convert         func(*round) *round
		server          *server
		created, bytes  float64
	}{
		{name: "1.0", convert: func(r *round) *round { return r }},
		{name: "2.0", writeType: writeTypeV2, convert: func(r *round) *round { return r.inV2(false) }},
		{name: "2.0 with metadata", writeType: writeTypeV2, convert: func(r *round) *round { return r.inV2(true) }},
	}
	for k := range o.scrapes {
		scraped := scrapeFleet(fleet, start+int64(k)*interval, interval, 1)
		for i := range forms {
			f := &forms[i]
			r := f.convert(scraped)
			if k == 0 {
				f.server = newServer(o, halite)
				f.server.writeType = f.writeType
				r.send(f.server)
				f.server.settle()
				f.created = f.server.cpu()
				continue
			}
			r.send(f.server)
			for _, bodies := range r.bodies {
				for _, body := range bodies {
					f.bytes += float64(len(body))
				}
			}
		}
	}
	fmt.Printf("%d series, %d scrapes\n%-18s %13s %9s\n", series, o.scrapes, "", "CPU ns/sample", "B/sample")
	samples := float64(series * (o.scrapes - 1))
	var cpu []float64
	for _, f := range forms {
		requireStored(f.server, start+int64(o.scrapes+1)*interval, interval, o.scrapes, len(fleet))
		f.server.stop(syscall.SIGTERM)
		cpu = append(cpu, (f.server.cpu()-f.created)*1e9/samples)
		fmt.Printf("%-18s %13.0f %9.1f\n", f.name, cpu[len(cpu)-1], f.bytes/samples)
	}
	result("write2_cpu", cpu[0]/cpu[1])
	result("write2_with_metadata_cpu", cpu[0]/cpu[2])
}

// inV2 returns the same requests of floats in remote write 2.0.
func (r *round) inV2(withMetadata bool) *round {
	converted := new(round)
	for shard, bodies := range r.bodies {
		for _, body := range bodies {
			message, err := snappy.Decode(nil, body)
			must(err)
			converted.bodies[shard] = append(converted.bodies[shard], snappy.Encode(nil, messageV2(message, withMetadata)))
		}
	}
	return converted
}

func messageV2(v1 []byte, withMetadata bool) []byte {
	var all, series, refs []byte
	symbols, numbers := appendField(nil, 0x22, nil), map[string]uint64{"": 0}
	appendRef := func(dst, symbol []byte) []byte {
		number, known := numbers[string(symbol)]
		if !known {
			number, symbols = uint64(len(numbers)), appendField(symbols, 0x22, symbol)
			numbers[string(symbol)] = number
		}
		return binary.AppendUvarint(dst, number)
	}
	metadataOf := map[string][]byte{}
	eachAt(v1, func(old []byte) {
		var metric []byte
		refs = refs[:0]
		eachAt(old, func(label []byte) {
			var name, value []byte
			eachAt(label, func(b []byte) { name = b }, 0x0a)
			eachAt(label, func(b []byte) { value = b }, 0x12)
			if refs = appendRef(appendRef(refs, name), value); string(name) == "__name__" {
				metric = value
			}
		}, 0x0a)
		series = appendField(series[:0], 0x0a, refs)
		eachAt(old, func(sample []byte) { series = appendField(series, 0x12, sample) }, 0x12)
		if withMetadata && metadataOf[string(metric)] == nil {
			// The recordings have no help, so each metric gets a text of the usual length.
			const gauge = 2
			help := "The value of " + strings.ReplaceAll(string(metric), "_", " ") + " as last seen."
			metadataOf[string(metric)] = appendRef([]byte{0x08, gauge, 0x18}, []byte(help))
		}
		all = appendField(all, 0x2a, appendField(series, 0x2a, metadataOf[string(metric)]))
	}, 0x0a)
	return append(symbols, all...)
}
