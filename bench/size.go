package main

import (
	"fmt"
	"math"
	"time"
)

func runSize(o options) {
	sizeAsScraped(o)
	sizeOfFleet(o)
}

// yesterday is 00:05 UTC of that day, so that every run meets the same window boundaries.
func yesterday() int64 {
	return time.Now().Truncate(24 * time.Hour).Add(5*time.Minute - 24*time.Hour).UnixMilli()
}

func sizeOfFleet(o options) {
	size := map[string]diskUsage{}
	for i, name := range o.servers {
		f := storeFleet(o, name, yesterday())
		if i == 0 {
			fmt.Printf("\nfleet: %d series, %d scrapes\n", f.series, f.scrapes)
		}
		f.discard()
		size[name] = f.size
		fmt.Printf("%-17s %10.0f %10.0f %9.3f\n", name, f.size.total, f.size.index, f.size.total/float64(f.series*f.scrapes))
	}
	sizeAdvantage("fleet_size", size)
}

// A storedFleet is a running server that holds a fleet's history, fully compacted.
type storedFleet struct {
	*server
	series, scrapes int
	size            diskUsage
}

// storeFleet stores a fleet that replays each recorded scrape once. A longer
// history would repeat itself, which compressors find and real hosts do not do.
func storeFleet(o options, name string, start int64) storedFleet {
	const interval = 30_000
	fleet, series := newFleet(o, interval)
	scrapes := math.MaxInt
	for _, t := range fleet {
		scrapes = min(scrapes, len(t.rec.times)-1)
	}
	s := newServer(o, name)
	backfill(s, fleet, start, interval, scrapes)
	size := s.compactedSize()
	s.start()
	requireStored(s, start+int64(scrapes+1)*interval, interval, scrapes, len(fleet))
	return storedFleet{s, series, scrapes, size}
}

// sizeAsScraped stores the recordings exactly as they were scraped, compacts,
// counts the bytes on disk, and reads every sample back.
func sizeAsScraped(o options) {
	corpus := loadCorpus(o)
	const stretch = 600_000
	first, last := corpus[0].times[0], int64(0)
	for _, rec := range corpus {
		first, last = min(first, rec.times[0]), max(last, rec.times[len(rec.times)-1])
	}
	shift := yesterday() - first

	var rounds []*round
	want, samples := answer{}, 0
	for from := first; from <= last; from += stretch {
		r := new(round)
		for _, rec := range corpus {
			for i, s := range rec.series {
				var wire []byte
				var points []point
				for k, t := range rec.times {
					if s.present[k] && t >= from && t < from+stretch {
						wire = appendSample(wire, t+shift, s.values[k])
						points = append(points, point{t + shift, s.values[k]})
					}
				}
				if len(points) > 0 {
					r.add(i%shards, encodeLabels(s.labels), wire, len(points))
					want[key(s.labels)] = append(want[key(s.labels)], points...)
					samples += len(points)
				}
			}
		}
		rounds = append(rounds, r.finish())
	}
	fmt.Printf("%d series, %d samples\n%-17s %10s %10s %9s %16s\n", len(want), samples, "", "bytes", "of index", "B/sample", "samples changed")

	size := map[string]diskUsage{}
	for _, name := range o.servers {
		s := newServer(o, name)
		for _, r := range rounds {
			r.send(s)
		}
		size[name] = s.compactedSize()
		s.start()
		got, err := instant(s, fmt.Sprintf(`{job=~".+"}[%ds]`, (last-first)/1000+60), last+shift+1000)
		must(err)
		s.discard()
		changed := got.missing(want)
		fmt.Printf("%-17s %10.0f %10.0f %9.3f %16d\n", name, size[name].total, size[name].index, size[name].total/float64(samples), changed)
		if name == halite {
			defer result("samples_changed", float64(changed))
		}
	}
	sizeAdvantage("size", size)
}
