package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"math"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

func init() {
	register("opentsdb", runOpenTSDB, options{servers: []string{halite, victoria}, hosts: 100, scrapes: 60, jobs: "node"})
}

// A putStyle is one way to send OpenTSDB's points.
type putStyle struct {
	name            string
	isJSON, isGzip  bool
	points, thinned int // in one request; how many times fewer scrapes it sends
}

var (
	asLines   = putStyle{name: "lines", points: batchSamples, thinned: 1}
	putStyles = []putStyle{
		asLines,
		{name: "put", isJSON: true, points: batchSamples, thinned: 1},
		{name: "put_gzip", isJSON: true, isGzip: true, points: batchSamples, thinned: 1},
		{name: "put_small", isJSON: true, isGzip: true, points: 50, thinned: 3}, // Telegraf's sample setting
	}
)

// runOpenTSDB is runIngest in each of OpenTSDB's ways to write.
func runOpenTSDB(o options) {
	fmt.Printf("%-10s %-17s %13s %11s\n", "", "", "CPU ns/sample", "M samples/s")
	for _, style := range putStyles {
		if strings.Contains(style.name, o.only) {
			style.measure(o)
		}
	}
}

func (style putStyle) measure(o options) {
	const interval = 15_000
	fleet, _ := newFleet(o, interval)
	scrapes := max(2, o.scrapes/style.thinned)
	start := time.Now().UnixMilli() - int64(scrapes+20)*interval
	encoder := newPutEncoder(style, fleet, func(string) bool { return true })
	first, rest := encoder.encode(start, interval, 1), encoder.encode(start+interval, interval, scrapes-1)

	cpu := map[string]float64{}
	for _, name := range o.servers {
		s, address := newOpenTSDBServer(o, name)
		style.send(address, first)
		s.settle()
		created := s.cpu()
		took := timed(func() { style.send(address, rest) })
		s.settle()
		s.stop(syscall.SIGTERM)
		cpu[name] = (s.cpu() - created) * 1e9 / float64(rest.points)
		s.start()
		requireStored(s, start+int64(scrapes+1)*interval, interval, scrapes, len(fleet))
		s.discard()
		fmt.Printf("%-10s %-17s %13.0f %11.2f\n", style.name, name, cpu[name], float64(rest.points)/took.ended.Sub(took.began).Seconds()/1e6)
	}
	advantage("opentsdb_"+style.name+"_cpu", cpu)
}

// newOpenTSDBServer also returns the address that takes both lines and /api/put.
func newOpenTSDBServer(o options, name string) (s *server, address string) {
	if name != victoria {
		s = newServer(o, name)
		return s, strings.TrimPrefix(s.url, "http://")
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	must(l.Close())
	return newServer(o, name, "-opentsdbListenAddr="+l.Addr().String()), l.Addr().String()
}

// puts are the requests, or the pieces of a stream of lines, of each connection.
type puts struct {
	bodies [shards][][]byte
	points int
}

// A putEncoder has the text before and after each series' time and value; none for those left out.
type putEncoder struct {
	putStyle
	fleet []*target
	names [][][2]string
}

var outsideAlphabet = regexp.MustCompile(`[^-_./a-zA-Z0-9]|^$`)

func newPutEncoder(style putStyle, fleet []*target, wanted func(metric string) bool) *putEncoder {
	e := &putEncoder{putStyle: style, fleet: fleet}
	for _, t := range fleet {
		names := make([][2]string, len(t.shapes))
		for i := range names {
			if metric := t.shapes[i].labels["__name__"]; wanted(metric) {
				names[i] = style.namesOf(metric, t.seriesLabels(i))
			}
		}
		e.names = append(e.names, names)
	}
	return e
}

func (style putStyle) namesOf(metric string, tags map[string]string) [2]string {
	delete(tags, "__name__")
	var line string
	for _, name := range slices.Sorted(maps.Keys(tags)) {
		tags[name] = outsideAlphabet.ReplaceAllString(tags[name], "_")
		line += " " + name + "=" + tags[name]
	}
	if style.isJSON {
		return [2]string{`,{"metric":"` + metric + `","timestamp":`, `,"tags":` + key(tags) + "}"}
	}
	return [2]string{"put " + metric + " ", line + "\n"}
}

// encode returns the fleet's next scrapes, with times in seconds and whole values as integers.
func (e *putEncoder) encode(start, interval int64, scrapes int) (p puts) {
	var open [shards][]byte
	var counts [shards]int
	compressor, between := gzip.NewWriter(nil), " "
	if e.isJSON {
		between = `,"value":`
	}
	cut := func(shard int) {
		body := open[shard]
		if e.isJSON {
			body[0], body = '[', append(body, ']')
		}
		if e.isGzip {
			body = zipped(compressor, body)
		}
		p.bodies[shard], p.points = append(p.bodies[shard], bytes.Clone(body)), p.points+counts[shard]
		open[shard], counts[shard] = open[shard][:0], 0
	}
	var values []float64
	for k := range int64(scrapes) {
		for n, t := range e.fleet {
			values = slices.Grow(values[:0], len(t.shapes))[:len(t.shapes)]
			shard, at := n%shards, strconv.FormatInt(t.scrape(start+k*interval, values)/1000, 10)+between
			for i, v := range values {
				if names := &e.names[n][i]; names[0] != "" && math.Abs(v) <= math.MaxFloat64 {
					format := byte('f')
					if math.Abs(v) >= math.MaxInt64 {
						format = 'e'
					}
					open[shard] = append(strconv.AppendFloat(append(append(open[shard], names[0]...), at...), v, format, -1, 64), names[1]...)
					if counts[shard]++; counts[shard] == e.points {
						cut(shard)
					}
				}
			}
		}
	}
	for shard, count := range counts {
		if count > 0 {
			cut(shard)
		}
	}
	return p
}

func (style putStyle) send(address string, p puts) {
	var wg sync.WaitGroup
	for _, bodies := range p.bodies {
		wg.Go(func() {
			if !style.isJSON {
				must(sendLines(address, bodies))
				return
			}
			for _, body := range bodies {
				must(style.post(address, body))
			}
		})
	}
	wg.Wait()
}

// sendLines returns when the server has closed the connection too.
func sendLines(address string, pieces net.Buffers) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	pieces = slices.Clone(pieces) // writing consumes them
	if _, err := pieces.WriteTo(conn); err != nil {
		return err
	}
	if err := conn.(*net.TCPConn).CloseWrite(); err != nil {
		return err
	}
	replies, err := io.ReadAll(conn)
	if len(replies) > 0 {
		return fmt.Errorf("lines were refused: %.300s", replies)
	}
	return err
}

func (style putStyle) post(address string, body []byte) error {
	request, _ := http.NewRequest(http.MethodPost, "http://"+address+"/api/put", bytes.NewReader(body))
	if style.isGzip {
		request.Header.Set("Content-Encoding", "gzip")
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if reply, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusNoContent {
		return fmt.Errorf("/api/put: %s: %.300s", response.Status, reply)
	}
	return nil
}
