package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"time"
)

func init() {
	register("opentsdb-query", runOpenTSDBQuery, options{hosts: 100, scrapes: 2880, jobs: "node"})
}

// A twin is a PromQL query, and the OpenTSDB query that asks the most nearly the same.
type twin struct {
	query
	m string
}

func twins() []twin {
	const cpu, free, network = "node_cpu_seconds_total", "node_memory_MemFree_bytes", "node_network_receive_bytes_total"
	of := func(name string, span, step time.Duration, m, expr string) twin {
		return twin{query{name, expr, span, step}, m}
	}
	const hour, minute = time.Hour, time.Minute
	return []twin{
		of("one series, 1h", hour, 30*time.Second, "sum:"+free+"{host=$host}", "sum("+free+`{host="$host"})`),
		of("one host's rates, 6h", 6*hour, minute, "sum:1m-avg:rate{counter}:"+cpu+"{mode=*}{host=$host}", "sum by (mode) (rate("+cpu+`{host="$host"}[2m]))`),
		of("fleet's rates, 15m", 15*minute, minute, "sum:1m-avg:rate{counter}:"+cpu+"{mode=*}", "sum by (mode) (rate("+cpu+"[2m]))"),
		of("fleet's rates, 1h", hour, minute, "sum:1m-avg:rate{counter}:"+cpu+"{mode=*}", "sum by (mode) (rate("+cpu+"[2m]))"),
		of("fleet's rates, 23h", 23*hour, 5*minute, "sum:5m-max:rate{dropcounter}:"+cpu+"{mode=*}", "sum by (mode) (rate("+cpu+"[5m]))"),
		of("average, 6h", 6*hour, 5*minute, "avg:5m-avg:"+free, "avg(avg_over_time("+free+"[5m]))"),
		of("each host, 23h", 23*hour, 5*minute, "max:5m-max:"+free+"{host=*}", "max by (host) (max_over_time("+free+"[5m]))"),
		of("filtered, filled, 6h", 6*hour, minute, "sum:1m-sum-zero:"+network+"{rack=*}{host=host-00*}", "sum by (rack) (sum_over_time("+network+`{host=~"host-00.*"}[1m]))`),
		of("percentile, 6h", 6*hour, 5*minute, "p95:5m-avg:"+free, "quantile(0.95, avg_over_time("+free+"[5m]))"),
		of("total, 23h", 23*hour, 0, "sum:0all-avg:"+cpu+"{mode=*}", "sum by (mode) (avg_over_time("+cpu+"[23h]))"),
		of("interpolated, 1h", hour, time.Second, "sum:"+free, "sum("+free+")"),
		of("many results, 15m", 15*minute, 5*minute, "none:5m-avg:"+cpu, "avg_over_time("+cpu+"[5m])"),
		of("raw points, 6h", 6*hour, 0, "none:"+network, network+"[6h]"),
	}
}

// runOpenTSDBQuery asks Halite each pair of queries by turns, on a history that was written as lines.
func runOpenTSDBQuery(o options) {
	const interval, live, perStream, repeats = historyInterval, liveScrapes, 240, 101
	all := twins()
	fleet, _ := newFleet(o, interval)
	encoder := newPutEncoder(asLines, fleet, func(metric string) bool {
		return slices.ContainsFunc(all, func(t twin) bool { return strings.Contains(t.m, ":"+metric) })
	})
	d := deploy(o, halite)
	s := d.front()
	end := time.Now().UnixMilli() - time.Hour.Milliseconds()
	for k := o.scrapes; k > live; k -= perStream {
		must(d.send(encoder.encode(end-int64(k)*interval, interval, min(perStream, k-live)).requests))
	}
	s.restart()
	must(d.send(encoder.encode(end-live*interval, interval, live).requests))
	s.settle()

	fmt.Printf("%-24s %9s %9s %9s\n", "ms: median", "OpenTSDB", "PromQL", "points")
	rng := rand.New(rand.NewPCG(o.seed, 0))
	var ratios []float64
	for _, t := range all {
		if !chosen(t.name, o.only) {
			continue
		}
		var ours, theirs []float64
		for range repeats {
			at, host := end-1000*rng.Int64N(3600), rng.IntN(o.hosts) // OpenTSDB reads whole hours, so every minute of one
			_, ms, err := t.ask(s, at, host)
			must(err)
			theirs = append(theirs, ms)
			_, ms = t.askOpenTSDB(s, at, host)
			ours = append(ours, ms)
		}
		t.mustAsk(s, end, 0)
		body, _ := t.askOpenTSDB(s, end, 0)
		ratios = append(ratios, median(ours)/median(theirs))
		fmt.Printf("%-24s %9.2f %9.2f %9d  %5.2fx\n", t.name, median(ours), median(theirs), countPoints(body), ratios[len(ratios)-1])
	}
	result("opentsdb_query_geomean", geomean(ratios))
	result("opentsdb_query_worst", slices.Max(ratios))
}

func (t twin) askOpenTSDB(s *server, end int64, host int) (body []byte, ms float64) {
	form := url.Values{"start": {seconds(end - t.span.Milliseconds())}, "end": {seconds(end)}, "m": {strings.ReplaceAll(t.m, "$host", hostName(host))}}
	began := time.Now()
	body, err := s.call("GET", "/api/query", form)
	must(err)
	return body, time.Since(began).Seconds() * 1e3
}

func countPoints(body []byte) (points int) {
	var results []struct{ Dps map[string]float64 }
	must(json.Unmarshal(body, &results))
	for _, r := range results {
		points += len(r.Dps)
	}
	if points == 0 {
		must(fmt.Errorf("the answer is empty: %.200s", body))
	}
	return points
}
