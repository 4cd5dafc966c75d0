package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/golang/snappy"
)

func init() {
	register("remote-read", runRemoteRead, options{servers: []string{halite, prometheus}, hosts: 10, scrapes: 960, jobs: "node,etcd"})
}

// runRemoteRead measures the servers' CPU for each sample that remote read returns.
func runRemoteRead(o options) {
	h := loadHistory(o)
	reads := []struct {
		name, label, pattern string
		span                 time.Duration
	}{
		{"one_metric_1h", "__name__", "node_cpu_seconds_total", time.Hour},
		{"one_metric_all", "__name__", "node_cpu_seconds_total", 1000 * time.Hour},
		{"one_host_all", "host", hostName(1), 1000 * time.Hour},
		{"everything_5m", "job", ".+", 5 * time.Minute},
		{"everything_2h", "job", ".+", 2 * time.Hour},
	}
	fmt.Printf("%-24s %10s %-17s %13s %9s\n", "", "samples", "", "CPU ns/sample", "B/sample")
	for kind, kindName := range []string{"sampled", "streamed"} {
		var leads []float64
		for _, read := range reads {
			if !strings.Contains(kindName+"_"+read.name, o.only) {
				continue
			}
			request := readRequest(read.label, read.pattern, h.end-read.span.Milliseconds(), h.end, kind)
			cpu, want := map[string]float64{}, 0
			for _, s := range h.servers {
				var reply bytes.Buffer
				remoteRead(s, request, &reply)
				samples := []func([]byte) int{countSampled, countStreamed}[kind](reply.Bytes())
				if samples == 0 || want > 0 && samples != want {
					must(fmt.Errorf("%s: %s returns %d samples, and the server before it %d", read.name, s.name, samples, want))
				}
				const leastSeconds = 1 // the CPU clock ticks in hundredths
				before, runs := s.cpu(), 0
				for ; s.cpu()-before < leastSeconds; runs++ {
					remoteRead(s, request, io.Discard)
				}
				want, cpu[s.name] = samples, (s.cpu()-before)*1e9/float64(runs*samples)
				fmt.Printf("%-24s %10d %-17s %13.1f %9.2f\n", kindName+"_"+read.name, samples, s.name, cpu[s.name], float64(reply.Len())/float64(samples))
			}
			if cpu[halite] > 0 && cpu[prometheus] > 0 {
				leads = append(leads, cpu[prometheus]/cpu[halite])
			}
		}
		if len(leads) > 0 {
			result("remote_read_"+kindName+"_cpu", geomean(leads))
			result("remote_read_"+kindName+"_cpu_least", slices.Min(leads))
		}
	}
}

func readRequest(label, pattern string, start, end int64, responseType int) []byte {
	const matchRegexp = 2
	matcher := appendField(appendField([]byte{0x08, matchRegexp}, 0x12, []byte(label)), 0x1a, []byte(pattern))
	query := binary.AppendUvarint(append(binary.AppendUvarint([]byte{0x08}, uint64(start)), 0x10), uint64(end))
	return snappy.Encode(nil, append(appendField(nil, 0x0a, appendField(query, 0x1a, matcher)), 0x10, byte(responseType)))
}

func remoteRead(s *server, request []byte, reply io.Writer) {
	resp, err := client.Post(s.url+"/api/v1/read", "application/x-protobuf", bytes.NewReader(request))
	must(err)
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		said, _ := io.ReadAll(resp.Body)
		must(fmt.Errorf("%s: read: %s: %.300s", s.name, resp.Status, said))
	}
	_, err = io.Copy(reply, resp.Body)
	must(err)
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
