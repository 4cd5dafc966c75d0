package main

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"
)

// limitWords tells a refusal that names a limit from any other error.
var limitWords = regexp.MustCompile(`(?i)limit|exceed|too many`)

// runOverload sends waves of twenty queries that match every series to a server
// with a small memory budget, under a steady write load.
func runOverload(o options) {
	const interval, wave = 15_000, 20
	const everything = `{__name__=~".+"}`
	span := time.Duration(o.scrapes) * interval * time.Millisecond
	queries := []query{
		{"lines", everything, span, interval * time.Millisecond},
		{"raw", fmt.Sprintf("%s[%dms]", everything, span.Milliseconds()), 0, 0},
		{"latest", everything, 0, 0},
		{"series", "/api/v1/series " + everything, span, 0},
		{"count", "count by (__name__) (" + everything + ")", span, time.Minute},
		{"quantile", "quantile by (job) (0.9, " + everything + ")", span, time.Minute},
		{"sort", "sort_desc(" + everything + ")", 0, 0},
	}
	for _, name := range o.servers {
		s, fleet, end := loadPast(o, name, interval)
		fmt.Printf("%-17s %.0f MB at the peak of loading\n", name, s.peakMB())
		var writes, reads journal
		tally := refusalTally{answered: map[string]int{}, refused: map[string]int{}, last: map[string]string{}}
		stop := writes.paceWrites(s, fleet, end, interval, o.rate)
		p := timed(func() {
			for began := time.Now(); time.Since(began) < o.duration; {
				var wg sync.WaitGroup
				for i := range wave {
					q := queries[i%len(queries)]
					path, form := q.request(end, 0)
					form.Set("nocache", "1")
					wg.Go(func() { reads.record(func() error { return tally.add(q.name, fetch(s, path, form)) }) })
				}
				wg.Wait()
			}
		})
		stop()
		// A server that refuses everything from then on has not survived.
		query{name: "afterwards", expr: "count(up)"}.mustAsk(s, end, 0)
		s.discard()

		fmt.Printf("%-17s %8s %8s  %s\n", "", "answered", "refused", "last refusal")
		for _, q := range queries {
			fmt.Printf("%-17s %8d %8d  %s\n", q.name, tally.answered[q.name], tally.refused[q.name], tally.last[q.name])
		}
		took := writes.during(p)
		fmt.Printf("%-17s %d writes, p99 %.1f ms; peak %.0f MB\n", name, len(took), percentileMs(took, 99), s.peakMB())
		s.figure("overload_failed_queries", reads.failed("queries"))
		s.figure("overload_failed_writes", writes.failed("writes"))
		s.figure("overload_peak_mb", s.peakMB())
	}
}

// A refusalTally counts answers and limit errors by query.
type refusalTally struct {
	mu                sync.Mutex
	answered, refused map[string]int
	last              map[string]string
}

// add counts an outcome, and returns err unless it is a limit error.
func (t *refusalTally) add(name string, err error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	r, refused := errors.AsType[*refusal](err)
	switch {
	case err == nil:
		t.answered[name]++
	case refused && r.status != http.StatusInternalServerError && limitWords.MatchString(r.body):
		t.refused[name]++
		t.last[name] = strings.Join(strings.Fields(r.Error()), " ")
	default:
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
