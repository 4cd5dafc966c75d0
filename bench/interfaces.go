package main

import (
	"fmt"
	"runtime"
	"slices"
	"time"
)

func init() {
	register("interfaces", runInterfaces, options{servers: []string{halite, threeHalites, victoria, prometheus}, hosts: 16, scrapes: 40, duration: 300 * time.Millisecond})
}

var bothPeers = []string{victoria, prometheus}

// runInterfaces times every feature through every interface, with a tiny and a large input.
// -hosts and -scrapes size the live writes, and the files and the history grow with them.
func runInterfaces(o options) {
	files, past := o, o
	files.jobs, files.hosts, files.scrapes = "node,etcd", max(1, o.hosts*2/5), o.scrapes*5
	past.jobs, past.hosts, past.scrapes = "node,etcd", max(1, o.hosts/2), o.scrapes*24
	d, h := newDump(files), newHistory(past)
	series := seriesOf(h.fleet)
	fmt.Printf("The fleet is %d hosts for %d scrapes, the files hold %s samples, and the history %s of %s series.\n\n",
		o.hosts, o.scrapes, grouped(d.samples()), grouped(series*past.scrapes), grouped(series))

	t := newTable(o.only)
	for _, w := range ways {
		w.measure(o, t)
	}
	measureImports(o, t, d)

	reads := slices.DeleteFunc(h.readings(), func(r reading) bool { return !t.wants(r.row) })
	if len(reads) > 0 || slices.ContainsFunc(upkeepRows(), t.wants) {
		stores := deployHistory(o, h)
		for _, r := range reads {
			r.measure(o, t, stores)
		}
		measureUpkeep(o, t, stores, h)
	}
	t.summarise()
}

// deployHistory is loadHistory for deployments.
func deployHistory(o options, h *history) (all []deployment) {
	for _, name := range o.servers {
		all = append(all, deploy(o, name))
	}
	h.fill(func(r *round) {
		for _, d := range all {
			must(d.send(r.requests(writeTypeV1)))
		}
	}, func() {
		for _, d := range all {
			d.persist()
		}
	})
	for _, d := range all {
		d.front().settle()
	}
	return all
}

// mostRepeats bounds the requests behind a median.
const mostRepeats = 500

// repeat returns the milliseconds of each run of do. It goes on for -duration, and
// up to six times as long to get three runs.
func (o options) repeat(most int, do func(i int) error) (ms []float64, err error) {
	runtime.GC() // so that none is due
	for began := time.Now(); len(ms) < most && err == nil; {
		ms = append(ms, timed(func() { err = do(len(ms)) }).ms())
		if spent := time.Since(began); spent > o.duration && len(ms) >= 3 || spent > 6*o.duration {
			break
		}
	}
	return ms, err
}
