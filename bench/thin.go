package main

import (
	"fmt"
	"time"
)

// runThin stores the size scenario's fleet in Halite, turns downsampling on, and compacts again.
func runThin(o options) {
	const day = 24 * time.Hour
	start := yesterday() - 2*day.Milliseconds()
	f := storeFleet(o, halite, start)
	f.command("table", "alter", "default", "--downsample-after", "1d", "--downsample-interval", "5m")
	thinned := f.compactedSize().total
	f.start()
	// Deleting everything would save the most.
	left, _ := query{name: "series left", expr: `count(last_over_time({job=~".+"}[10m]))`}.mustAsk(f.server, start+time.Hour.Milliseconds(), 0)
	if got := left["{}"][0].v; got != float64(f.series) {
		must(fmt.Errorf("%v series are left after thinning, want %d", got, f.series))
	}
	f.discard()
	fmt.Printf("%d series, %d scrapes: %.0f bytes, %.0f when thinned to 5 minutes\n", f.series, f.scrapes, f.size.total, thinned)
	result("thinning_saved", 1-thinned/f.size.total)
}
