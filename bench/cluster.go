package main

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"
)

func init() { register("cluster", runCluster, options{series: 100_000, scrapes: 40, rate: 20}) }

const clusterInterval = 15_000

// runCluster measures what a cluster costs beside one node, and what its clients
// feel when it grows, restarts and loses its master.
func runCluster(o options) {
	services := startServices()
	fleet, series := newFleet(o.sized(o.series), clusterInterval)
	// Paced writes run the fleet's clock fast, for up to ten minutes beyond -duration.
	toCome := int64(o.duration.Seconds()+600) * int64(o.rate*batchSamples) / int64(series)
	start := time.Now().UnixMilli() - (int64(o.scrapes)+toCome)*clusterInterval
	var rounds []*round
	for k := range o.scrapes {
		rounds = append(rounds, scrapeFleet(fleet, start+int64(k)*clusterInterval, clusterInterval, 1))
	}
	end := start + int64(o.scrapes)*clusterInterval
	fmt.Printf("%d series, %d scrapes\n", series, o.scrapes)

	fmt.Printf("%-8s %14s %14s %22s %12s %18s\n", "servers", "CPU ns/series", "CPU ns/sample", "etcd and S3 ns/sample", "M samples/s", "uploads/s, busiest")
	cpu := map[int]float64{}
	var c *cluster
	var queryTimes string
	for _, n := range []int{1, 6, 3} {
		c.discard()
		c = newCluster(o, services, n)
		cpu[n] = c.measureIngest(rounds, series)
		requireStored(c.any(), end+clusterInterval, clusterInterval, o.scrapes, len(fleet))
		if n < 6 {
			queryTimes += c.measureQueryTimes(fleet, end, 5*o.rate)
		}
	}
	result("cluster_cpu_3_over_1", cpu[3]/cpu[1])
	result("cluster_cpu_6_over_3", cpu[6]/cpu[3])
	fmt.Printf("%-8s %10s %10s  query of the present, under %d writes a second\n%s", "servers", "median ms", "p90 ms", 5*o.rate, queryTimes)
	c.measureQueryBytes(end)

	var writes, reads journal
	sums := c.checkedSums(end)
	stopReads := reads.pace(5, sums)
	stopWrites := c.paceWrites(&writes, fleet, end, o.rate)
	c.measureGrowth()
	c.remove(c.live[3], syscall.SIGTERM)
	rolling := timed(func() {
		for _, s := range slices.Clone(c.live) {
			c.remove(s, syscall.SIGTERM)
			c.add()
			c.await("the regions to spread", c.isSpread)
		}
	})
	stopReads()
	result("rolling_restart_longest_request_s", percentileMs(append(writes.during(rolling), reads.during(rolling)...), 100)/1000)
	result("rolling_restart_failed_requests", writes.failed("writes")+reads.failed("reads"))

	// The WAL that must be replayed grows with -duration.
	time.Sleep(o.duration)
	c.measureFailover(rounds[0].bodies[0][0])
	stopWrites()
	must(sums()())
}

// sendAll gives each request of a round a connection of its own, about the 50
// that Prometheus grows to, and spreads the requests over the servers.
func (c *cluster) sendAll(rounds []*round) {
	var senders sync.WaitGroup
	for shard := range shards {
		for i := range rounds[0].bodies[shard] {
			senders.Go(func() {
				for _, r := range rounds {
					must(writeRetrying(c.any(), r.bodies[shard][i]))
				}
			})
		}
	}
	senders.Wait()
}

// introduce sends a first scrape to each server, since each must once learn every series that passes through it.
func (c *cluster) introduce(first *round) {
	for _, s := range c.live {
		first.send(s)
	}
}

// measureIngest returns the servers' CPU for a sample, its flush included.
func (c *cluster) measureIngest(rounds []*round, series int) float64 {
	const uploads = "halite_wal_syncs_total"
	idle := cpuOf(c.live)
	c.introduce(rounds[0])
	c.flush()
	create := (cpuOf(c.live) - idle) * 1e9 / float64(series)
	samples := float64(series * (len(rounds) - 1))
	own, services := cpuOf(c.live), cpuOf(c.services.all)
	began, before := time.Now(), c.metrics(uploads)
	c.sendAll(rounds[1:])
	after, took := c.metrics(uploads), time.Since(began).Seconds()
	c.flush()
	own, services = (cpuOf(c.live)-own)*1e9/samples, (cpuOf(c.services.all)-services)*1e9/samples

	if len(c.live) == 1 {
		fmt.Printf("%-8d %14.0f %14.0f %22s %12.2f\n", 1, create, own, "", samples/took/1e6)
		return own
	}
	busiest := 0.0
	for i := range after {
		busiest = max(busiest, (after[i]-before[i])/took)
	}
	fmt.Printf("%-8d %14.0f %14.0f %22.0f %12.2f %18.1f\n", len(c.live), create, own, services, samples/took/1e6, busiest)
	result(fmt.Sprint("wal_uploads_per_s_", len(c.live)), busiest)
	return own
}

// measureQueryTimes returns the rows of a table. The queries reach past the newest write, so they may have to wait for the WAL.
func (c *cluster) measureQueryTimes(fleet []*target, end int64, writesPerSecond int) (rows string) {
	defer c.flush() // or one might come during the next measurement
	var writes journal
	defer c.paceWrites(&writes, fleet, end, writesPerSecond)()
	for _, expr := range []string{
		`node_load1{host="host-0001"}`,
		`sum by (mode) (rate(node_cpu_seconds_total[5m]))`,
		`node_load1 / node_load5 + node_load15`,
		`count({job="node"})`,
	} {
		form := url.Values{"query": {expr}, "time": {seconds(end + 4*60_000)}}
		var reads journal
		took := timed(func() {
			defer reads.pace(25, func() func() error { return func() error { return fetch(c.any(), "/api/v1/query", form) } })()
			time.Sleep(1500 * time.Millisecond)
		})
		must(errors.Join(reads.failures...))
		rows += fmt.Sprintf("%-8d %10.2f %10.2f  %s\n", len(c.live), percentileMs(reads.during(took), 50), percentileMs(reads.during(took), 90), expr)
	}
	return rows
}

var writtenBytes = regexp.MustCompile(`wchar: (\d+)`)

// measureQueryBytes counts all that the other servers write, to any socket or file, while one is asked.
func (c *cluster) measureQueryBytes(end int64) {
	const repeats = 100
	written := func() (sum float64) {
		for _, s := range c.live[1:] {
			n, err := strconv.ParseFloat(writtenBytes.FindStringSubmatch(proc(s.cmd.Process.Pid, "io"))[1], 64)
			must(err)
			sum += n
		}
		return sum
	}
	var perQuery []float64
	for _, selector := range []string{`node_cpu_seconds_total{host=~"host-000[0-2]"}`, `node_cpu_seconds_total`} {
		count, err := instant(c.live[0], "count("+selector+")", end)
		must(err)
		form := url.Values{"query": {"sum(rate(" + selector + "[2m]))"}, "start": {seconds(end - 300_000)}, "end": {seconds(end)}, "step": {"15"}, "nocache": {"1"}}
		var before float64
		for i := -5; i < repeats; i++ { // the first few fill the caches
			if i == 0 {
				before = written()
			}
			must(fetch(c.live[0], "/api/v1/query_range", form))
		}
		perQuery = append(perQuery, (written()-before)/repeats)
		fmt.Printf("sum(rate(...)) of %.0f series moves %.0f bytes\n", count["{}"][0].v, perQuery[len(perQuery)-1])
	}
	result("query_bytes_growth", perQuery[1]/perQuery[0])
}

// checkedSums returns a source of queries, which fail unless they get the answer that they get now.
func (c *cluster) checkedSums(end int64) func() func() error {
	const expr = `sum by (mode) (rate(node_cpu_seconds_total[2m]))`
	want, err := instant(c.any(), expr, end-clusterInterval)
	must(err)
	return func() func() error {
		return func() error {
			got, err := instant(c.any(), expr, end-clusterInterval)
			if d := got.differs(want); err == nil && d != "" {
				err = errors.New("the answer has changed: " + d)
			}
			return err
		}
	}
}

// paceWrites is journal.paceWrites to whichever server is next.
func (c *cluster) paceWrites(j *journal, fleet []*target, start int64, perSecond int) (stop func()) {
	var bodies [][]byte
	return j.pace(perSecond, func() func() error {
		if len(bodies) == 0 {
			bodies = slices.Concat(scrapeFleet(fleet, start, clusterInterval, 1).bodies[:]...)
			start += clusterInterval
		}
		body := bodies[0]
		bodies = bodies[1:]
		return func() error {
			_, err := write(c.any(), body)
			return err
		}
	})
}

// measureGrowth adds a fourth server. Each series takes the same rate, so their count is a server's load.
func (c *cluster) measureGrowth() {
	compacted := func() (sum float64) {
		for _, bytes := range c.metrics("halite_compacted_bytes_total") {
			sum += bytes
		}
		return sum
	}
	before, skew := compacted(), 0.0
	growth := timed(func() {
		c.add()
		giveUp := time.Now().Add(2 * time.Minute)
		c.await("an even load", func(s clusterStatus) bool {
			skew = 0
			for _, server := range s.Servers {
				skew = max(skew, math.Abs(float64(server.Series*len(s.Servers))/float64(s.Series)-1))
			}
			return c.isSpread(s) && (skew <= 0.15 || time.Now().After(giveUp))
		})
	})
	result("fourth_server_s", growth.ended.Sub(growth.began).Seconds())
	result("fourth_server_percent_from_even", 100*skew)
	result("fourth_server_bytes_rewritten", compacted()-before)
}

// measureFailover kills the master, and times the first write that was sent after that and succeeds.
func (c *cluster) measureFailover(body []byte) {
	status := c.status()
	master := status.Servers[slices.IndexFunc(status.Servers, func(s serverStatus) bool { return s.Master })]
	killed := time.Now()
	c.remove(c.live[slices.IndexFunc(c.live, func(s *server) bool { return s.url == "http://"+master.Address })], syscall.SIGKILL)
	must(writeRetrying(c.any(), body))
	fmt.Printf("the master had %d series and %.1f MB of WAL\n", master.Series, float64(master.WALBytes)/1e6)
	result("failover_s", time.Since(killed).Seconds())
}
