package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/url"
	"slices"
	"time"

	rows "github.com/halitedb/halite/client"
)

// A reading is one read of the history.
type reading struct {
	row
	ask        asker
	parse      func(reply []byte) content
	withClient bool // the client's CPU counts too
}

type asker func(s *server, reply io.Writer) error

// content is what servers must agree on: a number of samples or of series, and for some reads the answer itself.
type content struct {
	size   int
	answer answer
}

func counting(count func([]byte) int) func([]byte) content {
	return func(reply []byte) content { return content{size: count(reply)} }
}

// against holds c against the first server's. VictoriaMetrics drops NaNs and has a dialect of its own.
func (c content) against(first content, name string) error {
	switch {
	case c.size == 0:
		return errors.New("the answer is empty")
	case name == victoria && math.Abs(float64(c.size-first.size)) <= 0.01*float64(first.size):
	case c.size != first.size:
		return fmt.Errorf("a size of %d, where the first server's is %d", c.size, first.size)
	case c.answer.differs(first.answer) != "":
		return errors.New(c.answer.differs(first.answer))
	}
	return nil
}

// measure checks each deployment's answer, which also warms its caches, and then repeats the read.
func (r reading) measure(o options, t *table, stores []deployment) {
	cost := costs{}
	var first content
	for _, d := range stores {
		if !r.has(d.name) {
			continue
		}
		var reply bytes.Buffer
		if !t.accepts(r.row, d, r.ask(d.front(), &reply)) {
			continue
		}
		got := r.parse(reply.Bytes())
		if first.size == 0 {
			first = got
		}
		if !t.accepts(r.row, d, got.against(first, d.name)) {
			continue
		}
		used := func() float64 {
			if r.withClient {
				return d.cpu() + clientCPU()
			}
			return d.cpu()
		}
		var before float64
		ms, err := o.repeat(mostRepeats, func(i int) error {
			if i == 0 && r.unit == cpuPerSample {
				before = used()
			}
			return r.ask(d.front(), io.Discard)
		})
		if !t.accepts(r.row, d, err) {
			continue
		}
		if cost[d.name] = median(ms); r.unit == cpuPerSample {
			cost[d.name] = (used() - before) * 1e9 / float64(len(ms)*got.size)
		}
	}
	t.add(r.row, cost)
}

// readings lists the reads of h, once it is stored. A row comes after the one that stands in for its peers.
func (h *history) readings() []reading {
	const (
		load    = `node_load1{host="$host"}`
		all     = `{job=~".+"}`
		handled = "grpc_server_handled_total"
	)
	span := time.Duration(h.end-h.start) * time.Millisecond
	api := func(feature, input, expr string, span, step time.Duration) reading {
		path, form := query{expr: expr, span: span, step: step}.request(h.end, 0)
		form.Set("nocache", "1")
		return reading{row: row{feature, input, latency, bothPeers, ""}, ask: getting(path, form), parse: func(reply []byte) content {
			a, err := parseAnswer(reply)
			must(err)
			return content{len(a), a}
		}}
	}
	latest := api("PromQL instant", "One series", load, 0, 0)
	line := api("PromQL range", "One series, 1 h", load, time.Hour, 30*time.Second)
	rates := api("PromQL range", "Summed rates of the largest metric", "sum by (grpc_code) (rate("+handled+"[5m]))", span, 5*time.Minute)
	openTSDB := func(twin reading, m string, span time.Duration) reading {
		form := url.Values{"start": {seconds(h.end - span.Milliseconds())}, "end": {seconds(h.end)}, "m": {m}}
		return reading{row: row{"OpenTSDB query", twin.input, latency, nil, twin.name()}, ask: getting("/api/query", form), parse: counting(countPoints)}
	}
	oneExport := h.export(jsonLines, "One series", latency, fmt.Sprintf("node_load1{host=%q}", hostName(0)))
	wholeExport := h.export(jsonLines, "The history", latency, all)

	return slices.Concat([]reading{
		latest,
		api("PromQL instant", "Every series", all, 0, 0),
		line,
		rates,
		api("PromQL range", "Every series of one host, 1 h", `{host="$host"}`, time.Hour, 30*time.Second),
		openTSDB(line, "sum:node_load1{host="+hostName(0)+"}", time.Hour),
		openTSDB(rates, "sum:5m-max:rate{dropcounter}:"+handled+"{grpc_code=*}", span),
		api("Label names", "Of one series", "/api/v1/labels "+load, span, 0),
		api("Label names", "All, with no selector", "/api/v1/labels", span, 0),
		api("Label names", "Of every series", "/api/v1/labels "+all, span, 0),
		api("Label values", "Of one series", "/api/v1/label/rack/values "+load, span, 0),
		api("Label values", "All metrics, with no selector", "/api/v1/label/__name__/values", span, 0),
		api("Label values", "Hosts of every series", "/api/v1/label/host/values "+all, span, 0),
		api("Series", "One series", "/api/v1/series "+load, span, 0),
		api("Series", "Every series", "/api/v1/series "+all, span, 0),
		oneExport,
		wholeExport,
	}, h.exports(), h.remoteReads(), h.rowsReads(latest.row, oneExport.row, wholeExport.row))
}

func getting(path string, form url.Values) asker {
	path += "?" + form.Encode()
	return func(s *server, reply io.Writer) error { return exchange("GET", s.url+path, nil, reply) }
}

// rowsReads use the Go client. They count its samples themselves, and so have no reply.
func (h *history) rowsReads(latest, oneExport, wholeExport row) []reading {
	t := h.fleet[slices.IndexFunc(h.fleet, func(t *target) bool { return t.rec.job == "node" })]
	labels := rows.Labels(t.seriesLabels(slices.IndexFunc(t.shapes, func(s shape) bool { return s.labels["__name__"] == "node_load1" })))
	scrapes := h.scrapes()
	of := func(feature, input string, nearest row, want int, count func(*rows.Client) int) reading {
		return reading{
			row: row{feature, input, latency, nil, nearest.name()},
			ask: func(s *server, _ io.Writer) error {
				if got := count(s.grpc().rows); got != want {
					return fmt.Errorf("%d samples, want %d", got, want)
				}
				return nil
			},
			parse: counting(func([]byte) int { return want }),
		}
	}
	get := func(all bool) func(*rows.Client) int {
		return func(c *rows.Client) (samples int) {
			found, err := c.Get(context.Background(), rows.Get{Labels: labels, All: all})
			must(err)
			for _, row := range found {
				samples += row.Cells.Len()
			}
			return samples
		}
	}
	return []reading{
		of("gRPC Get", "The latest value", latest, 1, get(false)),
		of("gRPC Get", "One series", oneExport, scrapes, get(true)),
		of("gRPC Scan", "One series", oneExport, scrapes, func(c *rows.Client) int { return countScanned(c, labels.String()) }),
		of("gRPC Scan", "The history", wholeExport, scrapes*seriesOf(h.fleet), func(c *rows.Client) int { return countScanned(c, "") }),
	}
}
