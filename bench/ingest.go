package main

import (
	"fmt"
	"syscall"
	"time"
)

// runIngest replays live scraping as fast as the server takes it: one sample a
// series in each request. CPU is counted until the process exits, so work that
// a server defers is paid for.
func runIngest(o options) {
	const interval = 15_000
	fleet, series := newFleet(o, interval)
	start := time.Now().UnixMilli() - int64(o.scrapes+20)*interval
	var rounds []*round
	for k := range o.scrapes {
		rounds = append(rounds, scrapeFleet(fleet, start+int64(k)*interval, interval, 1))
	}
	samples := float64(series * (o.scrapes - 1))
	fmt.Printf("%d series, %d scrapes\n", series, o.scrapes)
	fmt.Printf("%-17s %13s %13s %11s %8s %12s %9s\n", "", "CPU ns/series", "CPU ns/sample", "M samples/s", "p99 ms", "RAM B/series", "restart s")

	create, cpu, wall, memory := map[string]float64{}, map[string]float64{}, map[string]float64{}, map[string]float64{}
	for _, name := range o.servers {
		s := newServer(o, name)
		idle := s.cpu()
		rounds[0].send(s)
		s.settle()
		created, began := s.cpu(), time.Now()
		var took []time.Duration
		for _, r := range rounds[1:] {
			took = append(took, r.send(s)...)
		}
		wall[name] = time.Since(began).Seconds()
		s.settle()
		s.stop(syscall.SIGTERM)
		create[name] = (created - idle) * 1e9 / float64(series)
		cpu[name] = (s.cpu() - created) * 1e9 / samples
		memory[name] = float64(s.peakMemory.Load()) / float64(series)
		restart := s.start()
		requireStored(s, start+int64(o.scrapes+1)*interval, interval, o.scrapes, len(fleet))
		s.discard()

		fmt.Printf("%-17s %13.0f %13.0f %11.2f %8.1f %12.0f %9.2f\n", name, create[name], cpu[name],
			samples/wall[name]/1e6, percentileMs(took, 99), memory[name], restart.Seconds())
	}
	advantage("new_series_cpu", create)
	advantage("ingest_cpu", cpu)
	advantage("ingest_throughput", wall)
	advantage("ingest_memory", memory)
}

// requireStored checks that every scrape of every target can be read back.
func requireStored(s *server, end, interval int64, scrapes, targets int) {
	must(holdsUp(s, end-int64(scrapes+3)*interval, end, scrapes*targets))
}

// holdsUp counts the samples of up in a time range.
func holdsUp(s *server, from, to int64, want int) error {
	got, err := instant(s, fmt.Sprintf("sum(count_over_time(up[%dms]))", to-from), to)
	if points := got["{}"]; err == nil && (len(points) != 1 || points[0].v != float64(want)) {
		return fmt.Errorf("%s: up has %v samples, want %d", s.name, points, want)
	}
	return err
}
