package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// runDisturb holds a steady load of writes and reads on a server while it is
// quiet, while it splits regions and while it runs a major compaction. Only the
// requests that overlap an operation count towards its figure.
func runDisturb(o options) {
	const interval, readsPerSecond = 15_000, 10
	for _, name := range o.servers {
		s, fleet, end := loadPast(o, name, interval)
		var writes, reads journal
		stopReads := reads.pace(readsPerSecond, checkedReads(o, s, end-interval))
		stopWrites := writes.paceWrites(s, fleet, end, interval, o.rate)
		time.Sleep(o.duration / 10) // opens the connections
		type phase struct {
			name string
			period
		}
		phases := []phase{{"quiet", timed(func() { time.Sleep(o.duration) })}}
		if name == halite {
			phases = append(phases, phase{"split", timed(s.splitRegionsTwice)})
		}
		phases = append(phases, phase{"compaction", timed(s.compact)})
		stopWrites()
		stopReads()
		s.discard()

		fmt.Printf("%-17s %8s %8s %8s %8s %8s %8s %12s\n", name, "seconds", "writes", "p50 ms", "p99 ms", "max ms", "reads", "read p99 ms")
		for _, p := range phases {
			w, r := writes.during(p.period), reads.during(p.period)
			fmt.Printf("%-17s %8.2f %8d %8.2f %8.2f %8.2f %8d %12.2f\n", p.name, p.ended.Sub(p.began).Seconds(),
				len(w), percentileMs(w, 50), percentileMs(w, 99), percentileMs(w, 100), len(r), percentileMs(r, 99))
		}
		quiet := percentileMs(writes.during(phases[0].period), 99)
		for _, p := range phases[1:] {
			s.figure(p.name+"_p99_growth", percentileMs(writes.during(p.period), 99)/quiet)
		}
		s.figure("disturb_failed_requests", writes.failed("writes")+reads.failed("reads"))
	}
}

// checkedReads returns a source of queries about the time before end, which
// fail unless they get the answer that s gives now.
func checkedReads(o options, s *server, end int64) func() func() error {
	queries := []query{
		{"targets", `count by (job) (up)`, 30 * time.Minute, time.Minute},
		{"host", `sum by (mode) (rate(node_cpu_seconds_total{host="$host"}[2m]))`, time.Hour, time.Minute},
		{"fleet", `sum by (cluster) (rate(node_context_switches_total[5m]))`, time.Hour, time.Minute},
	}
	var checks []func() error
	for host := range min(o.hosts, 8) {
		for _, q := range queries {
			want, _ := q.mustAsk(s, end, host)
			checks = append(checks, func() error {
				body, _, err := q.ask(s, end, host)
				got, malformed := parseAnswer(body)
				if d := got.differs(want); err == nil && d != "" {
					err = fmt.Errorf("%s changed its answer: %s", q.name, d)
				}
				return errors.Join(err, malformed)
			})
		}
	}
	asked := 0
	return func() func() error {
		asked++
		return checks[asked%len(checks)]
	}
}

// splitRegionsTwice halves every region of Halite's default table, one at a time, and then their daughters.
func (s *server) splitRegionsTwice() {
	for range 2 {
		body, err := s.call("GET", "/api/v1/admin/regions", nil)
		must(err)
		var list struct{ Data []struct{ ID uint64 } }
		must(json.Unmarshal(body, &list))
		if len(list.Data) == 0 {
			must(fmt.Errorf("no regions in %.200s", body))
		}
		for _, region := range list.Data {
			_, err := s.call("POST", fmt.Sprintf("/api/v1/admin/regions/%d/split", region.ID), nil)
			must(err)
		}
	}
}
