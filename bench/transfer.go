package main

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

func init() {
	register("transfer", runTransfer, options{servers: everyServer, hosts: 8, scrapes: 200, jobs: "node,etcd"})
	register("migrate", runMigrate, options{hosts: 4, scrapes: 2880, jobs: "node,etcd"})
}

// haliteByHTTP is Halite with the client that VictoriaMetrics gets, in place of the halite command.
const haliteByHTTP = "halite, by HTTP"

// runMigrate imports the history of a Prometheus, and then asks both every query.
func runMigrate(o options) {
	queries := loadQueries(o.queries, o.only)
	o.servers = []string{prometheus}
	h := loadHistory(o)
	s := newServer(o, halite)
	source, began := h.servers[0].cpu(), time.Now()
	own := runForCPU(s.program, os.Stdout, "import", h.servers[0].url, "--url", s.url) + s.cpu()
	fmt.Printf("CPU seconds: Halite and its command %.1f, Prometheus %.1f\n", own, h.servers[0].cpu()-source)
	result("migrate_seconds", time.Since(began).Seconds())
	o.servers, h.servers = []string{halite, prometheus}, []*server{s, h.servers[0]}
	compareQueries(o, h, queries)
}

// runTransfer imports the same files into each server, and exports what the last of them gave.
// It counts the CPU of client and server, and for an import until the server has exited.
func runTransfer(o options) {
	dir, err := os.MkdirTemp("", "halite-bench-")
	must(err)
	started = append(started, &server{home: dir})
	d := newDump(o)
	fmt.Printf("%d series, %d scrapes; CPU ns/sample\n", len(d.series), o.scrapes)
	var loaded []*server
	for _, f := range d.files(dir) {
		if !strings.Contains(f.format, o.only) {
			continue
		}
		for _, s := range loaded {
			s.discard()
		}
		loaded = importEverywhere(o, d, f)
		must(os.Remove(f.path))
	}
	for _, s := range loaded {
		if s.name != prometheus {
			s.start()
			s.settle()
		}
	}
	for _, format := range []string{"jsonl", "openmetrics", "csv"} {
		exportEverywhere(loaded, d, format)
	}
}

// importEverywhere returns the stopped servers.
func importEverywhere(o options, d *dump, f dumpFile) (loaded []*server) {
	f.write()
	cost := map[string]float64{}
	measure := func(name, as string, load func(*server) float64) *server {
		s := newServer(o, name)
		idle := s.cpu()
		client := load(s)
		if name != prometheus {
			s.settle()
		}
		s.stop(syscall.SIGTERM)
		cost[as] = (s.cpu() - idle + client) * 1e9 / float64(f.samples)
		s.start()
		requireStored(s, d.end, historyInterval, o.scrapes, f.targets)
		s.stop(syscall.SIGTERM)
		return s
	}
	for _, name := range o.servers {
		switch {
		case name == halite:
			loaded = append(loaded, measure(name, name, func(s *server) float64 { return runForCPU(s.program, nil, "import", f.path, "--url", s.url) }))
			measure(name, haliteByHTTP, func(s *server) float64 { return upload(s, "/api/v1/import", f.path) }).discard()
		case name == victoria:
			loaded = append(loaded, measure(name, name, func(s *server) float64 { return upload(s, f.victoriaPath, f.path) }))
		case f.format == "openmetrics":
			loaded = append(loaded, measure(name, name, func(s *server) float64 {
				return runForCPU(promtoolOf(s), nil, "tsdb", "create-blocks-from", "openmetrics", f.path, s.dataDir())
			}))
		}
	}
	reportTransfer("import_"+f.format, cost)
	return loaded
}

func exportEverywhere(servers []*server, d *dump, format string) {
	const repeats = 4 // a server's CPU time comes in steps of 10 ms
	all := url.Values{"match[]": {`{__name__=~".+"}`}, "start": {"1"}}
	cost := map[string]float64{}
	measure := func(s *server, as string, times int, export func() float64) {
		cpu := -s.cpu()
		for range times {
			cpu += export()
		}
		cost[as] = (cpu + s.cpu()) * 1e9 / float64(times*d.samples())
	}
	for _, s := range servers {
		switch {
		case s.name == halite:
			all.Set("format", format)
			measure(s, halite, repeats, func() float64 { return runForCPU(s.program, nil, "export", "-o", format, "--url", s.url) })
			measure(s, haliteByHTTP, repeats, func() float64 { return download(s, "/api/v1/export", all, d.samples()) })
		case s.name == victoria:
			path := map[string]string{"csv": "/api/v1/export/csv"}[format]
			all.Set("format", map[string]string{"openmetrics": "prometheus", "csv": strings.Join(d.labelNames(), ",") + ",__timestamp__:rfc3339,__value__"}[format])
			measure(s, victoria, repeats, func() float64 { return download(s, cmp.Or(path, "/api/v1/export"), all, d.samples()) })
		case format == "openmetrics":
			measure(s, prometheus, 1, func() float64 { return runForCPU(promtoolOf(s), nil, "tsdb", "dump-openmetrics", s.dataDir()) })
		}
	}
	reportTransfer("export_"+format, cost)
}

func reportTransfer(name string, cost map[string]float64) {
	fmt.Printf("%-19s", name)
	for _, who := range []string{halite, haliteByHTTP, victoria, prometheus} {
		if cost[who] > 0 {
			fmt.Printf("  %s %.0f;", who, cost[who])
		}
	}
	fmt.Println()
	if peer := min(cost[victoria], cmp.Or(cost[prometheus], cost[victoria])); peer > 0 && cost[halite] > 0 {
		result(name+"_cpu", peer/cost[halite])
		result(name+"_http_cpu", peer/cost[haliteByHTTP])
	}
}

func promtoolOf(s *server) string { return filepath.Join(filepath.Dir(s.program), "promtool") }

// runForCPU runs a program and returns its CPU seconds. Its output goes to the null device if out is nil.
func runForCPU(program string, out io.Writer, args ...string) float64 {
	var said strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr = out, &said
	if err := cmd.Run(); err != nil {
		must(fmt.Errorf("%s: %w: %s", cmd, err, &said))
	}
	return (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
}

// asClient sends a request and drops the reply. It returns the CPU seconds that took here, and the reply's length.
func asClient(request *http.Request) (cpu float64, bytes int64) {
	used := func() float64 {
		var usage syscall.Rusage
		must(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
	}
	runtime.GC() // so that none is due
	before := used()
	response, err := client.Do(request)
	must(err)
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		text, _ := io.ReadAll(response.Body)
		must(fmt.Errorf("%s: %s: %.300s", request.URL.Path, response.Status, text))
	}
	bytes, err = io.CopyBuffer(struct{ io.Writer }{io.Discard}, response.Body, make([]byte, 256<<10))
	must(err)
	return used() - before, bytes
}

func upload(s *server, path, file string) float64 {
	body, err := os.Open(file)
	must(err)
	info, err := body.Stat()
	must(err)
	request, err := http.NewRequest(http.MethodPost, s.url+path, body)
	must(err)
	request.ContentLength = info.Size()
	cpu, _ := asClient(request)
	return cpu
}

func download(s *server, path string, form url.Values, samples int) float64 {
	request, err := http.NewRequest(http.MethodGet, s.url+path+"?"+form.Encode(), nil)
	must(err)
	cpu, bytes := asClient(request)
	if bytes < int64(samples*len("1700000000000")) {
		must(fmt.Errorf("%s exported only %d bytes for %d samples", s.name, bytes, samples))
	}
	return cpu
}
