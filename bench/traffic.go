package main

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// A period is the wall time that a request or an operation took.
type period struct {
	began, ended time.Time
}

func (p period) ms() float64 { return p.ended.Sub(p.began).Seconds() * 1e3 }

func timed(work func()) period {
	began := time.Now()
	work()
	return period{began, time.Now()}
}

// A journal records the time and outcome of concurrent requests.
type journal struct {
	mu       sync.Mutex
	requests []period
	failures []error
}

func (j *journal) record(request func() error) {
	var err error
	p := timed(func() { err = request() })
	j.mu.Lock()
	defer j.mu.Unlock()
	j.requests = append(j.requests, p)
	if err != nil {
		j.failures = append(j.failures, err)
	}
}

// during returns the latency of each request that was under way at some time in p.
func (j *journal) during(p period) (took []time.Duration) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, r := range j.requests {
		if r.began.Before(p.ended) && r.ended.After(p.began) {
			took = append(took, r.ended.Sub(r.began))
		}
	}
	return took
}

// failed prints the first failure, if any, and returns how many there were.
func (j *journal) failed(kind string) float64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.failures) > 0 {
		fmt.Printf("%d of %d %s failed, the first with: %v\n", len(j.failures), len(j.requests), kind, j.failures[0])
	}
	return float64(len(j.failures))
}

// background runs work until stop, which waits for it, is called.
func background(work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() { work(ctx) })
	return func() {
		cancel()
		wg.Wait()
	}
}

// sleepUntil reports whether t came before ctx ended.
func sleepUntil(ctx context.Context, t time.Time) bool {
	select {
	case <-time.After(time.Until(t)):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// pace starts the requests that next returns at a fixed rate. It does not wait
// for replies, so a stall counts against every request that falls due in it.
func (j *journal) pace(perSecond int, next func() func() error) (stop func()) {
	return background(func(ctx context.Context) {
		var wg sync.WaitGroup
		defer wg.Wait()
		for due := time.Now(); ; due = due.Add(time.Second / time.Duration(perSecond)) {
			request := next()
			if !sleepUntil(ctx, due) {
				return
			}
			wg.Go(func() { j.record(request) })
		}
	})
}

// paceWrites sends the fleet's scrapes from start on, one request at a time and
// without retries. The fleet's clock runs as fast as the rate makes it.
func (j *journal) paceWrites(s *server, fleet []*target, start, interval int64, perSecond int) (stop func()) {
	var r round
	var scraper scraper
	scraped := 0
	return j.pace(perSecond, func() func() error {
		// Encoding one target at a time keeps the sender's own pauses short.
		for ; len(r.bodies[0]) == 0; scraped++ {
			due := start + int64(scraped/len(fleet))*interval
			scraper.scrape(fleet[scraped%len(fleet)], due, interval, 1, func(labels, samples []byte) {
				r.add(0, labels, samples, 1)
			})
		}
		body := r.bodies[0][0]
		r.bodies[0] = r.bodies[0][1:]
		return func() error {
			_, err := write(s, body)
			return err
		}
	})
}

// loadPast starts one server and backfills a fleet whose next scrape is due at
// end, which is far enough back for paced writes to run ahead of real time.
func loadPast(o options, name string, interval int64) (s *server, fleet []*target, end int64) {
	const mostPhases = 5
	fleet, series := newFleet(o, interval)
	fmt.Printf("%d series, %d scrapes; then %d samples/s\n", series, o.scrapes, o.rate*batchSamples)
	toCome := int64(mostPhases*o.duration.Seconds()) * int64(o.rate*batchSamples) / int64(series)
	end = time.Now().UnixMilli() - (toCome+1)*interval
	s = newServer(o, name)
	backfill(s, fleet, end-int64(o.scrapes)*interval, interval, o.scrapes)
	s.settle()
	return s, fleet, end
}
