package main

import (
	"context"
	"fmt"
	"syscall"
	"time"
)

const historyInterval = 30_000

// A history is one fleet's past, stored in every server.
type history struct {
	servers []*server
	fleet   []*target
	end     int64 // when the fleet's next scrape is due
}

// loadHistory backfills the fleet's history into every server and restarts each,
// then sends the last 15 minutes scrape by scrape, so that queries meet both
// stored and fresh data.
func loadHistory(o options) *history {
	const interval, perRequest, live = historyInterval, 30, 30
	fleet, series := newFleet(o, interval)
	end := time.Now().UnixMilli() - 3_600_000
	end -= end % interval
	start := end - int64(o.scrapes)*interval
	var servers []*server
	for _, name := range o.servers {
		servers = append(servers, newServer(o, name))
	}
	send := func(k, n int) {
		r := scrapeFleet(fleet, start+int64(k)*interval, interval, n)
		for _, s := range servers {
			r.send(s)
		}
	}
	old := o.scrapes - live
	for k := 0; k < old; k += perRequest {
		send(k, min(perRequest, old-k))
	}
	fmt.Printf("%d series, %d scrapes\n", series, o.scrapes)
	cpu := map[string]float64{}
	for _, s := range servers {
		s.settle()
		s.stop(syscall.SIGTERM)
		cpu[s.name] = s.cpu() * 1e9 / float64(series*old)
		fmt.Printf("%-17s backfill: %.0f CPU ns/sample, %d MiB RAM\n", s.name, cpu[s.name], s.peakMemory.Swap(0)>>20)
		s.start()
	}
	advantage("backfill_cpu", cpu)
	for k := old; k < o.scrapes; k++ {
		send(k, 1)
	}
	for _, s := range servers {
		s.settle()
	}
	return &history{servers, fleet, end}
}

// scrape sends every server the given targets' scrape that is due at h.end.
func (h *history) scrape(targets []*target) {
	r := scrapeFleet(targets, h.end, historyInterval, 1)
	for _, s := range h.servers {
		r.send(s)
	}
}

// catchUp extends the history to the present.
func (h *history) catchUp() {
	for ; h.end+historyInterval < time.Now().UnixMilli(); h.end += historyInterval {
		h.scrape(h.fleet)
	}
}

// follow goes on scraping in real time, each target at its own offset, until stop is called.
func (h *history) follow() (stop func()) {
	return background(func(ctx context.Context) {
		for ; ; h.end += historyInterval {
			for i, t := range h.fleet {
				if !sleepUntil(ctx, time.UnixMilli(h.end+t.phase)) {
					return
				}
				h.scrape(h.fleet[i : i+1])
			}
		}
	})
}
