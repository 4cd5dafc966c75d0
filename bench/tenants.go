package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/golang/snappy"
)

func init() {
	register("tenants", runTenants, options{servers: []string{halite}, hosts: 10, scrapes: 120, rate: 50, jobs: "node", memory: "1GB"})
}

// runTenants measures what tenants cost each other, and what a small one costs the server.
// With -only open, the flood has no limits.
func runTenants(o options) {
	if o.only == "" || o.only == "limited" {
		measureFlood(o, "limited", "--max-active-series=100000", "--max-samples-per-second=100000", "--max-query-memory=64MiB", "--max-query-concurrency=1")
	}
	if o.only == "open" {
		measureFlood(o, "open")
	}
	if o.only == "" || o.only == "small" {
		measureSmallTables(o)
	}
}

// table returns s as the sender of a table sees it.
func (s *server) table(name string) *server { return &server{name: s.name, url: s.url + "/t/" + name} }

// measureFlood times a quiet tenant, alone and beside one with some limits that floods the server.
func measureFlood(o options, name string, limits ...string) {
	const interval, readsPerSecond = 15_000, 50
	s, fleet, end := loadPast(o, halite, interval)
	defer s.discard()
	s.command(append([]string{"table", "create", "flood"}, limits...)...)
	var writes, reads journal
	stopReads := reads.pace(readsPerSecond, dashboardReads(s, end-interval, o.hosts))
	stopWrites := writes.paceWrites(s, fleet, end, interval, o.rate)
	time.Sleep(o.duration / 10)
	alone := timed(func() { time.Sleep(o.duration) })
	var f flood
	stopFlood := f.start(s.table("flood"))
	beside := timed(func() { time.Sleep(o.duration) })
	stopFlood()
	stopWrites()
	stopReads()

	fmt.Printf("the flood sent %d new series and %d queries; peak %.0f MB\n%-8s %14s %14s\n", f.series.Load(), f.queries.Load(), s.peakMB(), "p99 ms", "alone", "beside it")
	for kind, j := range map[string]*journal{"write": &writes, "query": &reads} {
		usual, disturbed := percentileMs(j.during(alone), 99), percentileMs(j.during(beside), 99)
		fmt.Printf("%-8s %14.2f %14.2f\n", kind, usual, disturbed)
		defer result("tenants_"+name+"_"+kind+"_p99_ratio", disturbed/usual)
	}
	result("tenants_"+name+"_failed_requests", writes.failed("writes")+reads.failed("queries"))
	if f.faults.failed("requests of the flood") > 0 {
		must(errors.New("the flood met an error that names no limit"))
	}
}

func dashboardReads(s *server, end int64, hosts int) func() func() error {
	const span, step = 30 * time.Minute, 15 * time.Second
	panels := []query{
		{expr: `sum by (mode) (rate(node_cpu_seconds_total{instance="$host"}[5m]))`, span: span, step: step},
		{expr: `sum by (instance) (rate(node_network_receive_bytes_total[5m]))`, span: span, step: step},
		{expr: `node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes`},
	}
	asked := 0
	return func() func() error {
		asked++
		path, form := panels[asked%len(panels)].request(end, asked%hosts)
		form.Set("nocache", "1")
		return func() error { return fetch(s, path, form) }
	}
}

// A flood is senders of nothing but new series, and readers of everything. None waits before its next request.
type flood struct {
	series, queries atomic.Int64
	faults          journal
}

func (f *flood) start(s *server) (stop func()) {
	const senders, readers = 2, 8
	var stops []func()
	for i := range senders + readers {
		step := func() error { return f.read(s) }
		if i < senders {
			step = func() error { return f.write(s) }
		}
		stops = append(stops, background(func(ctx context.Context) {
			for ctx.Err() == nil {
				f.faults.record(step)
			}
		}))
	}
	return func() {
		for _, stop := range stops {
			go stop() // all at once, as each waits behind the others
		}
		for _, stop := range stops {
			stop()
		}
	}
}

func (f *flood) write(s *server) error {
	first := int(f.series.Add(batchSamples)) - batchSamples
	if status, err := write(s, newSeriesBody("flood_total", first, batchSamples)); status != http.StatusBadRequest && status != http.StatusServiceUnavailable {
		return err
	}
	return nil
}

func (f *flood) read(s *server) error {
	everything := []query{
		{expr: `{__name__=~".+"}`},
		{expr: `count by (__name__) ({__name__=~".+"})`, span: time.Hour, step: time.Minute},
		{expr: `/api/v1/series {__name__=~".+"}`, span: time.Hour},
	}
	path, form := everything[int(f.queries.Add(1))%len(everything)].request(time.Now().UnixMilli(), 0)
	form.Set("nocache", "1")
	err := fetch(s, path, form)
	if r, refused := errors.AsType[*refusal](err); refused && limitWords.MatchString(r.body) {
		return nil
	}
	return err
}

// newSeriesBody returns a remote write request with a sample, now, of n numbered series.
func newSeriesBody(metric string, first, n int) []byte {
	// Only the digits differ, which keeps the sender from taking the server's CPU.
	const blank = "0000000000"
	series := appendField(nil, 0x0a, appendSample(appendLabel(appendLabel(nil, "__name__", metric), "id", blank), time.Now().UnixMilli(), 1))
	message, end := bytes.Repeat(series, n), bytes.Index(series, []byte(blank))+len(blank)
	for i := range n {
		for at, id := i*len(series)+end-1, first+i; id > 0; at, id = at-1, id/10 {
			message[at] += byte(id % 10)
		}
	}
	return snappy.Encode(nil, message)
}

// measureSmallTables writes, flushes, writes again and queries in each of many tables.
func measureSmallTables(o options) {
	const tables, series = 1000, 100
	o.memory = "" // a small budget would hold the figure down
	s := newServer(o, halite)
	defer s.discard()
	time.Sleep(time.Second / 2)
	empty := s.peakMB()
	each := func(do func(name string)) {
		for i := range tables {
			do("small" + strconv.Itoa(i))
		}
	}
	feed := func(name string) { must(writeRetrying(s.table(name), newSeriesBody("small", 0, series))) }
	each(func(name string) {
		_, err := s.call("POST", "/api/v1/admin/tables/"+name, nil)
		must(err)
		feed(name)
	})
	_, err := s.call("POST", "/api/v1/admin/flush", nil)
	must(err)
	each(func(name string) {
		feed(name)
		got, err := instant(s.table(name), "sum(count_over_time(small[1h]))", time.Now().UnixMilli())
		if p := got["{}"]; err != nil || len(p) != 1 || p[0].v != 2*series {
			must(errors.Join(fmt.Errorf("table %s holds %v samples", name, p), err))
		}
	})
	cpu := s.cpu()
	const idle = 10 * time.Second
	time.Sleep(idle)
	fmt.Printf("%d tables of %d series: peak %.0f MB, from %.0f MB; %.1f%% of a core when idle\n", tables, series, s.peakMB(), empty, 100*(s.cpu()-cpu)/idle.Seconds())
	result("tenants_small_table_mb", (s.peakMB()-empty)/tables)
}
