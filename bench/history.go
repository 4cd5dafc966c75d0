package main

import (
	"context"
	"fmt"
	"sync"
	"syscall"
	"time"
)

const (
	historyInterval = 30_000
	liveScrapes     = 30 // at the end of a history
)

// A history is one fleet's past.
type history struct {
	servers    []*server // that loadHistory has stored it in
	fleet      []*target
	start, end int64 // when the first scrape was due, and the next is
}

// newHistory ends an hour ago.
func newHistory(o options) *history {
	fleet, _ := newFleet(o, historyInterval)
	end := time.Now().UnixMilli() - 3_600_000
	end -= end % historyInterval
	return &history{fleet: fleet, start: end - int64(o.scrapes)*historyInterval, end: end}
}

func (h *history) scrapes() int { return int((h.end - h.start) / historyInterval) }

// fill sends the history as a backfill, calls restart, and then sends the last 15 minutes
// scrape by scrape, so that queries meet both stored and fresh data.
func (h *history) fill(send func(*round), restart func()) {
	const perRequest = 30
	scrape := func(k, n int) *round {
		return scrapeFleet(h.fleet, h.start+int64(k)*historyInterval, historyInterval, n)
	}
	old := h.scrapes() - liveScrapes
	var sending sync.WaitGroup
	for k := 0; k < old; k += perRequest {
		r := scrape(k, min(perRequest, old-k)) // while the one before is sent
		sending.Wait()
		sending.Go(func() { send(r) })
	}
	sending.Wait()
	restart()
	for k := old; k < h.scrapes(); k++ {
		send(scrape(k, 1))
	}
}

// loadHistory stores a history in every server.
func loadHistory(o options) *history {
	h := newHistory(o)
	for _, name := range o.servers {
		h.servers = append(h.servers, newServer(o, name))
	}
	series := seriesOf(h.fleet)
	fmt.Printf("%d series, %d scrapes\n", series, o.scrapes)
	h.fill(h.send, func() {
		cpu := map[string]float64{}
		eachAtOnce(h.servers, (*server).settle)
		for _, s := range h.servers {
			s.stop(syscall.SIGTERM)
			cpu[s.name] = s.cpu() * 1e9 / float64(series*(o.scrapes-liveScrapes))
			fmt.Printf("%-17s backfill: %.0f CPU ns/sample, %d MiB RAM\n", s.name, cpu[s.name], s.peakMemory.Swap(0)>>20)
			s.start()
		}
		advantage("backfill_cpu", cpu)
	})
	eachAtOnce(h.servers, (*server).settle)
	return h
}

func (h *history) send(r *round) {
	for _, s := range h.servers {
		r.send(s)
	}
}

// scrape sends every server the given targets' scrape that is due at h.end.
func (h *history) scrape(targets []*target) {
	h.send(scrapeFleet(targets, h.end, historyInterval, 1))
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
