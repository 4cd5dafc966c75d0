package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/google/pprof/profile"
)

func init() {
	register("profile", runProfile, options{hosts: 200, scrapes: 40, duration: 12 * time.Second, profile: "../cmd/halite/default.pgo"})
}

// runProfile is the load for profile-guided optimisation: mostly remote write and PromQL,
// and some of every other way in and out.
func runProfile(o options) {
	o.servers = []string{halite}
	sized := func(jobs string, hosts, scrapes int) options {
		o := o
		o.jobs, o.hosts, o.scrapes = jobs, max(1, hosts), scrapes
		return o
	}
	d := deploy(o, halite)
	due := time.Now().UnixMilli() - int64((len(ways)+1)*o.scrapes)*liveInterval
	for i, w := range ways {
		part := sized(o.jobs, o.hosts/25, max(2, o.scrapes/2/max(1, w.thinned)))
		if i == 0 {
			part = o
		}
		fleet, _ := newFleet(part, liveInterval)
		next := w.encoder(fleet)
		for range part.scrapes {
			must(d.send(next(due).requests))
			due += liveInterval
		}
	}
	for _, f := range newDump(sized("node,etcd", o.hosts/50, o.scrapes*3)).files(scratchDir()) {
		f.write()
		must(f.upload(d.front()))
	}
	d.front().compact()
	d.discard()

	past := sized("node,etcd", o.hosts/15, o.scrapes*50)
	h := loadHistory(past)
	s, queries := h.servers[0], loadQueries(o.queries, "")
	for i, began := 0, time.Now(); time.Since(began) < o.duration; i++ {
		path, form := queries[i%len(queries)].request(h.end-int64(i%600)*1000, i%past.hosts)
		form.Set("nocache", "1")
		must(getting(path, form)(s, io.Discard))
	}
	readings := h.readings()
	for _, r := range readings {
		for began := time.Now(); time.Since(began) < o.duration/time.Duration(2*len(readings)); {
			must(r.ask(s, io.Discard))
		}
	}
	s.compact()
}

// profiles are those of every Halite server so far.
var profiles struct {
	sync.Mutex
	all []*profile.Profile
}

// collectProfiles fetches one short CPU profile after another, as the server wants the length of each in advance.
func collectProfiles(address string) (stop func()) {
	s := &server{name: halite, url: address}
	return background(func(ctx context.Context) {
		for ctx.Err() == nil {
			body, err := s.call("GET", "/debug/pprof/profile", url.Values{"seconds": {"2"}})
			if err != nil {
				fmt.Println("the profile of a server ends early:", err)
				return
			}
			if p, err := profile.ParseData(body); err == nil {
				profiles.Lock()
				profiles.all = append(profiles.all, p)
				profiles.Unlock()
			}
		}
	})
}

// writeProfile merges them into one that keeps only functions and lines, which is all that the compiler reads.
func writeProfile(path string) {
	if len(profiles.all) == 0 {
		must(errors.New("no Halite server gave a profile"))
	}
	merged, err := profile.Merge(profiles.all)
	must(err)
	const inlined, functions, files, lines, columns, addresses = true, true, false, true, false, false
	must(merged.Aggregate(inlined, functions, files, lines, columns, addresses))
	merged.Mapping = nil
	for _, l := range merged.Location {
		l.Mapping = nil
	}
	var cpu time.Duration
	for _, s := range merged.Sample {
		s.Label, cpu = nil, cpu+time.Duration(s.Value[len(s.Value)-1])
	}
	var out bytes.Buffer
	must(merged.Compact().Write(&out))
	must(os.WriteFile(path, out.Bytes(), 0o644))
	fmt.Printf("%s: %v of CPU in %d bytes\n", path, cpu, out.Len())
}
