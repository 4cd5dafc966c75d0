package main

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"math"
	"net"
	"regexp"
	"slices"
	"strconv"
)

// A putStyle is one way to send OpenTSDB's points.
type putStyle struct {
	isJSON   bool
	encoding string
	points   int // in one request
}

// asLines has one stream on each connection.
var asLines = putStyle{points: math.MaxInt}

func (style putStyle) encoder(fleet []*target) encoder {
	e := newPutEncoder(style, fleet, func(string) bool { return true })
	return func(due int64) scrape { return e.encode(due, liveInterval, 1) }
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
func (e *putEncoder) encode(start, interval int64, scrapes int) (all scrape) {
	var open [shards][]byte
	var counts [shards]int
	between := " "
	if e.isJSON {
		between = `,"value":`
	}
	cut := func(shard int) {
		body := open[shard]
		if e.isJSON {
			body[0], body = '[', append(body, ']')
		}
		all.requests, all.samples = append(all.requests, e.request(encoded(body, e.encoding))), all.samples+counts[shard]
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
	return all
}

func (style putStyle) request(body []byte) request {
	return func(s *server) error {
		if !style.isJSON {
			return sendLines(s.putAddress, body)
		}
		return exchange("POST", "http://"+s.putAddress+"/api/put", bytes.NewReader(body), io.Discard, "Content-Encoding", style.encoding)
	}
}

// sendLines returns when the server has closed the connection too.
func sendLines(address string, lines []byte) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	if _, err := conn.Write(lines); err != nil {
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
