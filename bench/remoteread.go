package main

import (
	"bytes"
	"encoding/binary"
	"io"
	"time"

	"github.com/golang/snappy"
)

func (h *history) remoteReads() (all []reading) {
	const cpu, whole = "node_cpu_seconds_total", 1000 * time.Hour
	reads := []struct {
		input, unit string
		span        time.Duration
		matchers    []string
	}{
		{"One series, 1 h", latency, time.Hour, []string{"__name__", "node_load1", "host", hostName(0)}},
		{"One metric, 1 h", cpuPerSample, time.Hour, []string{"__name__", cpu}},
		{"One metric", cpuPerSample, whole, []string{"__name__", cpu}},
		{"One host", cpuPerSample, whole, []string{"host", hostName(0)}},
		{"Every series, 5 min", cpuPerSample, 5 * time.Minute, []string{"job", ".+"}},
		{"Every series, 2 h", cpuPerSample, 2 * time.Hour, []string{"job", ".+"}},
	}
	for kind, kindName := range []string{"sampled", "streamed"} {
		for _, read := range reads {
			body := readRequest(read.matchers, h.end-read.span.Milliseconds(), h.end, kind)
			all = append(all, reading{
				row: row{"Remote read, " + kindName, read.input, read.unit, []string{prometheus}, ""},
				ask: func(s *server, reply io.Writer) error {
					return exchange("POST", s.url+"/api/v1/read", bytes.NewReader(body), reply, "Content-Type", "application/x-protobuf")
				},
				parse: counting([]func([]byte) int{countSampled, countStreamed}[kind]),
			})
		}
	}
	return all
}

// readRequest takes pairs of a label and a pattern.
func readRequest(matchers []string, start, end int64, responseType int) []byte {
	const matchRegexp = 2
	query := binary.AppendUvarint(append(binary.AppendUvarint([]byte{0x08}, uint64(start)), 0x10), uint64(end))
	for i := 0; i < len(matchers); i += 2 {
		query = appendField(query, 0x1a, appendField(appendField([]byte{0x08, matchRegexp}, 0x12, []byte(matchers[i])), 0x1a, []byte(matchers[i+1])))
	}
	return snappy.Encode(nil, append(appendField(nil, 0x0a, query), 0x10, byte(responseType)))
}

// eachAt visits the delimited fields that a path of tags leads to, in a valid protobuf message.
func eachAt(message []byte, visit func([]byte), path ...byte) {
	for len(message) > 0 {
		tag := message[0]
		size, n := binary.Uvarint(message[1:])
		switch tag & 7 {
		case 0: // varint
			size = 0
		case 1: // fixed64
			size, n = 8, 0
		}
		value := message[1+n:][:size]
		if message = message[1+n+len(value):]; tag == path[0] && len(path) == 1 {
			visit(value)
		} else if tag == path[0] {
			eachAt(value, visit, path[1:]...)
		}
	}
}

func countSampled(reply []byte) (samples int) {
	message, err := snappy.Decode(nil, reply)
	must(err)
	eachAt(message, func([]byte) { samples++ }, 0x0a, 0x0a, 0x12)
	return samples
}

func countStreamed(reply []byte) (samples int) {
	for len(reply) > 0 {
		size, n := binary.Uvarint(reply)
		eachAt(reply[n+4:][:size], func(chunk []byte) { samples += int(binary.BigEndian.Uint16(chunk)) }, 0x0a, 0x12, 0x22)
		reply = reply[n+4+int(size):]
	}
	return samples
}
