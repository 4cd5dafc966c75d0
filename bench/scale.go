package main

import (
	"fmt"
	"sync"
	"syscall"
	"time"
)

const scaleInterval = 15_000

// runScale scrapes a very large fleet under a memory budget, kills the server
// after its last acknowledgement and times its return. A fleet a tenth the size
// gives the CPU per sample to compare with.
func runScale(o options) {
	for _, name := range o.servers {
		fmt.Printf("%-17s %10s %13s %13s %11s %8s %10s %6s\n",
			"", "series", "CPU ns/series", "CPU ns/sample", "M samples/s", "peak MB", "recovery s", "lost")
		small := scrapeAndKill(o.sized(o.series/10), name)
		large := scrapeAndKill(o.sized(o.series), name)
		if name == halite {
			result("scale_peak_mb", large.peakMB)
			result("scale_cpu_growth", large.cpuPerSample/small.cpuPerSample)
			result("scale_recovery_seconds", large.recovery.Seconds())
			result("scale_samples_lost", float64(small.lost+large.lost))
		}
	}
}

type scaleOutcome struct {
	cpuPerSample, peakMB float64
	recovery             time.Duration
	lost                 int
}

func scrapeAndKill(o options, name string) (out scaleOutcome) {
	fleet, series := newFleet(o, scaleInterval)
	start := time.Now().UnixMilli() - int64(o.scrapes+20)*scaleInterval
	scrape := func(k int) *round { return scrapeFleet(fleet, start+int64(k)*scaleInterval, scaleInterval, 1) }
	s := newServer(o, name)
	defer s.discard()
	idle := s.cpu()
	scrape(0).send(s)
	s.settle()
	created, began := s.cpu(), time.Now()

	// All scrapes at once would not fit in memory: each is encoded while the one before is sent.
	var sending sync.WaitGroup
	for k := 1; k < o.scrapes; k++ {
		r := scrape(k)
		sending.Wait()
		sending.Go(func() { r.send(s) })
	}
	sending.Wait()
	wall := time.Since(began).Seconds()
	s.stop(syscall.SIGKILL)
	cpu := s.cpu() - created

	next := start + int64(o.scrapes)*scaleInterval
	out.recovery, out.lost = recoverFromKill(s, fleet, next)

	// The flush that the kill put off is part of the samples' cost; the replay is not.
	recovered := s.cpu()
	s.settle()
	s.stop(syscall.SIGTERM)
	samples := float64(series * (o.scrapes - 1))
	out.cpuPerSample, out.peakMB = (cpu+s.cpu()-recovered)*1e9/samples, s.peakMB()
	fmt.Printf("%-17s %10d %13.0f %13.0f %11.2f %8.0f %10.2f %6d\n", name, series, (created-idle)*1e9/float64(series),
		out.cpuPerSample, samples/wall/1e6, out.peakMB, out.recovery.Seconds(), out.lost)
	return out
}

// recoverFromKill starts s and times it until it has taken a write and returned
// the last scrape of some targets, among them the last to be acknowledged.
func recoverFromKill(s *server, fleet []*target, next int64) (took time.Duration, lost int) {
	const checked = 10
	want := map[string]answer{}
	for i := len(fleet) - 1; i >= 0; i -= len(fleet)/checked + 1 {
		want[fleet[i].labels["instance"]] = fleet[i].lastScrape()
	}
	fresh := scrapeFleet(fleet[:1], next, scaleInterval, 1)

	began := time.Now()
	s.start()
	fresh.send(s)
	for instance, samples := range want {
		got, err := instant(s, fmt.Sprintf(`{instance=%q}[%dms]`, instance, 3*scaleInterval), next+scaleInterval)
		must(err)
		lost += got.missing(samples)
	}
	return time.Since(began), lost
}
