package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

const viewers = 16

// loadDashboards returns the panels of each dashboard.
func loadDashboards() (dashboards [][]query) {
	for _, name := range []string{"host/", "fleet/", "etcd/"} {
		dashboards = append(dashboards, loadQueries("dashboards.tsv", name))
	}
	return dashboards
}

func runDashboards(o options) {
	dashboards, h := loadDashboards(), loadHistory(o)
	compareColdStarts(o, h, dashboards)
	compareViewers(o, h, dashboards)
}

// runRead is the query, migrate and dashboards scenarios on one load of their history.
func runRead(o options) {
	queries, dashboards := loadQueries(o.queries, o.only), loadDashboards()
	h := loadHistory(o)
	compareQueries(o, h, queries)
	// Prometheus was there to judge the answers, and has no result cache.
	if i := slices.Index(o.servers, prometheus); i >= 0 {
		migrate(o, h.servers[i], h.end, queries)
		h.servers[i].discard()
		h.servers = slices.Delete(h.servers, i, i+1)
	}
	compareColdStarts(o, h, dashboards)
	compareViewers(o, h, dashboards)
}

// compareColdStarts asks for each dashboard's first panel as the first query
// after a clean restart. The operating system's page cache stays warm.
func compareColdStarts(o options, h *history, dashboards [][]query) {
	const repeats = 5
	fmt.Printf("\n%-26s", "cold ms: query (start)")
	for _, s := range h.servers {
		fmt.Printf(" %20s", s.name)
	}
	fmt.Println()
	rng := rand.New(rand.NewPCG(o.seed, 1))
	var ratios []float64
	for _, panels := range dashboards {
		first, ready := map[string][]float64{}, map[string][]float64{}
		for range repeats {
			host := rng.IntN(o.hosts)
			for _, s := range h.servers {
				ready[s.name] = append(ready[s.name], s.restart().Seconds()*1e3)
				_, ms := panels[0].mustAsk(s, h.end, host)
				first[s.name] = append(first[s.name], ms)
			}
		}
		fmt.Printf("%-26s", panels[0].name)
		for _, s := range h.servers {
			fmt.Printf(" %10.2f (%7.1f)", median(first[s.name]), median(ready[s.name]))
		}
		fmt.Println()
		if first[halite] != nil && first[victoria] != nil {
			ratios = append(ratios, median(first[victoria])/median(first[halite]))
		}
	}
	if len(ratios) > 0 {
		result("cold_query_worst", slices.Min(ratios))
	}
}

// compareViewers brings the history up to the present and keeps it there while
// viewers refresh their dashboards, on one server after the other.
func compareViewers(o options, h *history, dashboards [][]query) {
	h.catchUp()
	stop := h.follow()
	eachAtOnce(h.servers, (*server).settle)
	fmt.Printf("\n%-17s %10s %8s %8s %13s\n", fmt.Sprint(viewers, " viewers"), "queries/s", "p50 ms", "p99 ms", "CPU ms/query")
	perQuery, p99 := map[string]float64{}, map[string]float64{}
	for _, s := range h.servers {
		took, cpu := view(o, s, dashboards)
		perQuery[s.name], p99[s.name] = o.duration.Seconds()/float64(len(took)), percentileMs(took, 99)
		fmt.Printf("%-17s %10.0f %8.2f %8.2f %13.3f\n", s.name, 1/perQuery[s.name], percentileMs(took, 50), p99[s.name], cpu*1e3/float64(len(took)))
	}
	stop()
	advantage("dashboard_throughput", perQuery)
	advantage("dashboard_p99", p99)
	for _, s := range h.servers {
		if s.name == halite {
			result("dashboard_stale_answers", float64(staleAnswers(o, s, dashboards)))
		}
	}
}

// view lets every viewer open its dashboard, then refresh it without a pause.
// It returns the refreshes' latencies and the CPU seconds that they cost s.
func view(o options, s *server, dashboards [][]query) (took []time.Duration, cpu float64) {
	var j journal
	var opened sync.WaitGroup
	opened.Add(viewers)
	stop := background(func(ctx context.Context) {
		var wg sync.WaitGroup
		for v := range viewers {
			panels := dashboards[v%len(dashboards)]
			refresh := func() {
				for _, q := range panels {
					path, form := q.request(q.alignedNow(), v%o.hosts)
					j.record(func() error { return fetch(s, path, form) })
				}
			}
			wg.Go(func() {
				refresh()
				opened.Done()
				for ctx.Err() == nil {
					refresh()
				}
			})
		}
		wg.Wait()
	})
	opened.Wait()
	before := s.cpu()
	p := timed(func() { time.Sleep(o.duration) })
	cpu = s.cpu() - before
	stop()
	if j.failed("queries") > 0 {
		must(fmt.Errorf("%s failed its viewers", s.name))
	}
	return j.during(p), cpu
}

// alignedNow is the present, rounded down to a step as Grafana rounds a panel's range.
func (q query) alignedNow() int64 {
	now := time.Now().UnixMilli()
	return now - now%max(q.step.Milliseconds(), 1)
}

// staleAnswers counts the viewers' panels whose answer differs with the result cache off.
func staleAnswers(o options, s *server, dashboards [][]query) (stale int) {
	for v := range viewers {
		for _, q := range dashboards[v%len(dashboards)] {
			end, host := q.alignedNow(), v%o.hosts
			path, form := q.request(end, host)
			body, err := s.call("GET", path, form)
			must(err)
			cached, err := parseAnswer(body)
			must(err)
			fresh, _ := q.mustAsk(s, end, host)
			if d := cached.differs(fresh); d != "" {
				fmt.Printf("STALE: %s: %s\n", q.name, d)
				stale++
			}
		}
	}
	return stale
}
