package main

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// runLookup times a one-series query in a small store and in a large one. Each
// asks for a random host's series, which has stored and fresh samples.
func runLookup(o options) {
	const interval, smallSeries, repeats = 15_000, 10_000, 501
	q := query{"one-series", `node_load1{host="$host"}`, time.Duration(o.scrapes) * interval * time.Millisecond, interval * time.Millisecond}
	start := time.Now().UnixMilli() - int64(o.scrapes+20)*interval
	last := start + int64(o.scrapes-1)*interval
	fmt.Printf("%-17s %10s %10s\n", "", "series", "median ms")
	for _, name := range o.servers {
		var stores [2]struct {
			*server
			hosts, series int
			took          []float64
		}
		for i, size := range []int{smallSeries, o.series} {
			sized := o.sized(size)
			fleet, series := newFleet(sized, interval)
			s := newServer(o, name)
			backfill(s, fleet, start, interval, o.scrapes-1)
			s.restart()
			backfill(s, fleet, last, interval, 1)
			s.settle()
			stores[i].server, stores[i].hosts, stores[i].series = s, sized.hosts, series
		}
		rng := rand.New(rand.NewPCG(o.seed, 0))
		for i := range repeats * len(stores) {
			store := &stores[i%len(stores)]
			_, ms := q.mustAsk(store.server, last+interval, rng.IntN(store.hosts))
			store.took = append(store.took, ms)
		}
		for _, store := range stores {
			store.discard()
			fmt.Printf("%-17s %10d %10.3f\n", name, store.series, median(store.took))
		}
		stores[1].figure("lookup_growth", median(stores[1].took)/median(stores[0].took))
	}
}
