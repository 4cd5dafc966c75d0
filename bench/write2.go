package main

import (
	"encoding/binary"
	"strings"

	"github.com/golang/snappy"
)

const writeTypeV2 = "application/x-protobuf;proto=io.prometheus.write.v2.Request"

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
