package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// A format is a kind of file, by its name in the docs and in Halite.
type format struct{ title, name string }

var (
	jsonLines      = format{"JSON lines", "jsonl"}
	prometheusText = format{"Prometheus text", "prometheus"}
	openMetrics    = format{"OpenMetrics", "openmetrics"}
	csv            = format{"CSV", "csv"}
)

// peers are those that read and write the format. Prometheus does it by promtool.
func (f format) peers() []string {
	if f == openMetrics {
		return bothPeers
	}
	return []string{victoria}
}

// byCommand is r with the halite command in place of a plain HTTP client.
func (r row) byCommand() row {
	return row{r.feature + " by the command", r.input, r.unit, nil, r.name()}
}

// measureImports gives each file to fresh deployments. CPU is the client's and the servers', until all is stored.
func measureImports(o options, t *table, dump *dump) {
	measureTinyImport(o, t, dump.end)
	for _, f := range dump.files(scratchDir()) {
		byHTTP := row{"Import of " + f.title, "A file", cpuPerSample, f.peers(), ""}
		write := sync.OnceFunc(f.write)
		measure := func(r row, load func(*server) error) {
			if !t.wants(r) {
				return
			}
			cost, ready := costs{}, deployFor(o, r)
			write()
			for _, d := range ready() {
				runtime.GC() // so that none is due
				idle, before := d.cpu(), clientCPU()
				err := load(d.front())
				client := clientCPU() - before
				cpu := d.persist() - idle + client
				if t.accepts(r, d, cmp.Or(err, holdsUp(d.front(), dump.start-1000, dump.end, f.targets*dump.scrapes()))) {
					cost[d.name] = cpu * 1e9 / float64(f.samples)
				}
				d.discard()
			}
			t.add(r, cost)
		}
		measure(byHTTP, f.upload)
		measure(byHTTP.byCommand(), func(s *server) error { return run(io.Discard, s.program, "import", f.path, "--url", s.url) })
		must(os.RemoveAll(f.path))
	}
}

func measureTinyImport(o options, t *table, start int64) {
	r, cost := row{"Import of " + jsonLines.title, "One sample", latency, jsonLines.peers(), ""}, costs{}
	if !t.wants(r) {
		return
	}
	for _, d := range deployFor(o, r)() {
		took, err := o.repeat(mostRepeats, func(i int) error {
			line := fmt.Sprintf(`{"metric":{"__name__":"up"},"values":[1],"timestamps":[%d]}`+"\n", start+int64(i)*1000)
			return exchange("POST", d.front().url+"/api/v1/import", strings.NewReader(line), io.Discard)
		})
		d.persist()
		if t.accepts(r, d, cmp.Or(err, holdsUp(d.front(), start-1000, start+mostRepeats*1000, len(took)))) {
			cost[d.name] = median(took)
		}
		d.discard()
	}
	t.add(r, cost)
}

func (f dumpFile) upload(s *server) error {
	path := "/api/v1/import"
	switch s.name {
	case victoria:
		path = f.victoriaPath
	case prometheus:
		return run(io.Discard, s.sibling("promtool"), "tsdb", "create-blocks-from", "openmetrics", f.path, s.dataDir())
	}
	body, err := os.Open(f.path)
	must(err)
	return exchange("POST", s.url+path, body, io.Discard)
}

// exports are those of one host in each format. CPU is the client's and the servers'.
func (h *history) exports() (all []reading) {
	selector := fmt.Sprintf("{host=%q}", hostName(0))
	for _, f := range []format{jsonLines, openMetrics, csv} {
		byHTTP := h.export(f, "One host", cpuPerSample, selector)
		all = append(all, byHTTP, reading{byHTTP.byCommand(), func(s *server, reply io.Writer) error {
			return run(reply, s.program, "export", selector, "-o", f.name, "--url", s.url)
		}, byHTTP.parse, true})
	}
	return all
}

func (h *history) export(f format, input, unit, selector string) reading {
	ask := func(path, format string) asker {
		return getting(path, url.Values{"match[]": {selector}, "start": {seconds(h.start - 1000)}, "format": {format}})
	}
	asks := map[string]asker{
		halite:   ask("/api/v1/export", f.name),
		victoria: ask("/api/v1/export", map[format]string{openMetrics: "prometheus"}[f]),
		prometheus: func(s *server, reply io.Writer) error {
			return run(reply, s.sibling("promtool"), "tsdb", "dump-openmetrics", "--match", selector, s.dataDir())
		},
	}
	count := countSampleLines
	switch f {
	case csv:
		asks[victoria] = ask("/api/v1/export/csv", strings.Join(h.labelNames(), ",")+",__timestamp__:rfc3339,__value__")
		count = func(reply []byte) int { return countSampleLines(reply) - 1 }
	case jsonLines:
		count = func(reply []byte) int { return countValues(bytes.NewReader(reply)) }
	}
	return reading{row{"Export as " + f.title, input, unit, f.peers(), ""}, func(s *server, reply io.Writer) error { return asks[s.name](s, reply) }, counting(count), true}
}

func (h *history) labelNames() []string {
	names := map[string]string{}
	for _, t := range h.fleet {
		maps.Copy(names, t.labels)
		for _, s := range t.shapes {
			maps.Copy(names, s.labels)
		}
	}
	return slices.Sorted(maps.Keys(names))
}

func countSampleLines(text []byte) (samples int) {
	for line := range bytes.Lines(text) {
		if line[0] != '#' {
			samples++
		}
	}
	return samples
}

// sibling returns the path of a program that is installed beside the server's.
func (s *server) sibling(name string) string { return filepath.Join(filepath.Dir(s.program), name) }

// clientCPU is the seconds used by this process and by the programs that it has seen exit.
func clientCPU() (seconds float64) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		must(syscall.Getrusage(who, &usage))
		seconds += float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
	}
	return seconds
}
