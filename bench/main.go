// Bench measures Halite beside VictoriaMetrics and Prometheus from the
// outside: the same requests go to each server, on loopback, in one run.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// The programs under measurement, by the names of their binaries.
const (
	halite     = "halite"
	victoria   = "victoria-metrics"
	prometheus = "prometheus"
)

type options struct {
	servers        []string
	bin, corpus    string
	jobs, queries  string
	only, memory   string
	profile        string
	hosts, scrapes int
	series, rate   int
	duration       time.Duration
	seed           uint64
}

var everyServer = []string{halite, victoria, prometheus}

// A scenario has its own defaults, which flags override.
type scenario struct {
	run      func(options)
	defaults options
}

// register adds a scenario. It is for init functions.
func register(name string, run func(options), defaults options) {
	scenarios[name] = scenario{run, defaults}
}

var scenarios = map[string]scenario{
	"ingest":     {runIngest, options{servers: everyServer, hosts: 350, scrapes: 40}},
	"size":       {runSize, options{servers: everyServer, hosts: 16}},
	"query":      {runQuery, options{servers: everyServer, hosts: 40, scrapes: 2880, jobs: "node,etcd"}},
	"crash":      {runCrash, options{servers: everyServer, hosts: 4, scrapes: 10, jobs: "node"}},
	"dashboards": {runDashboards, options{servers: []string{halite, victoria}, hosts: 40, scrapes: 2880, jobs: "node,etcd"}},
	"read":       {runRead, options{servers: everyServer, hosts: 40, scrapes: 2880, jobs: "node,etcd"}},
	"shapes":     {runShapes, options{servers: []string{halite, victoria}}},
	"thin":       {runThin, options{servers: []string{halite}, hosts: 16}},
	"lookup":     {runLookup, options{servers: []string{halite}, series: 5_000_000, scrapes: 20}},
	"scale":      {runScale, options{servers: []string{halite}, series: 10_000_000, scrapes: 20, memory: "4GB"}},
	"disturb":    {runDisturb, options{servers: []string{halite}, hosts: 100, scrapes: 480, rate: 100}},
	"overload":   {runOverload, options{servers: []string{halite}, hosts: 100, scrapes: 240, rate: 25, memory: "512MB"}},
}

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 || scenarios[os.Args[1]].run == nil {
		log.Fatalf("usage: bench %s [flags]", strings.Join(slices.Sorted(maps.Keys(scenarios)), "|"))
	}
	defer killAll()
	interrupt := make(chan os.Signal, 1)
	signal.Notify(interrupt, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-interrupt
		must(errors.New("interrupted"))
	}()
	sc := scenarios[os.Args[1]]
	o := parseFlags(os.Args[1], os.Args[2:], sc.defaults)
	sc.run(o)
	if o.profile != "" {
		for _, s := range started {
			s.finishProfile()
		}
		writeProfile(o.profile)
	}
}

func parseFlags(name string, args []string, o options) options {
	fs := flag.NewFlagSet(name, flag.ExitOnError)
	servers := fs.String("servers", strings.Join(o.servers, ","), "programs to measure")
	fs.StringVar(&o.bin, "bin", "", "folders that hold those programs, as in PATH")
	fs.StringVar(&o.corpus, "corpus", "corpus", "folder of recorded scrapes")
	fs.StringVar(&o.jobs, "jobs", o.jobs, "recordings to use (empty: all)")
	fs.StringVar(&o.queries, "queries", "queries.tsv", "query list")
	fs.StringVar(&o.only, "only", "", "run only the queries, shapes or rows whose name contains one of these words, between commas")
	fs.StringVar(&o.memory, "memory", o.memory, "memory budget of the servers (empty: their default)")
	fs.IntVar(&o.hosts, "hosts", o.hosts, "hosts in the fleet")
	fs.IntVar(&o.scrapes, "scrapes", o.scrapes, "scrapes of each host (crash: kills)")
	fs.IntVar(&o.series, "series", o.series, "lookup, scale: series in the larger fleet")
	fs.IntVar(&o.rate, "rate", o.rate, "disturb, overload: write requests a second")
	fs.DurationVar(&o.duration, "duration", cmp.Or(o.duration, 20*time.Second), "length of a timed phase")
	fs.StringVar(&o.profile, "profile", o.profile, "file for the CPU profile of all Halite servers")
	fs.Uint64Var(&o.seed, "seed", 1, "seed of the fleet")
	must(fs.Parse(args))
	o.servers = strings.Split(*servers, ",")
	return o
}

// result prints a figure in the one form that scripts read.
func result(name string, value float64) { fmt.Printf("RESULT %s %.4g\n", name, value) }

// advantage reports how many times lower Halite's cost is than VictoriaMetrics'.
func advantage(name string, cost map[string]float64) {
	if h, vm := cost[halite], cost[victoria]; h > 0 && vm > 0 {
		result(name, vm/h)
	}
}

// figure prints a result that describes Halite alone.
func (s *server) figure(name string, value float64) {
	if s.name == halite {
		result(name, value)
	}
}

func must(err error) {
	if err != nil {
		killAll()
		log.Fatal(err)
	}
}
