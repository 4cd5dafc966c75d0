package main

import (
	"fmt"
	"os"
	"time"
)

func init() { register("migrate", runMigrate, options{hosts: 4, scrapes: 2880, jobs: "node,etcd"}) }

func runMigrate(o options) {
	queries := loadQueries(o.queries, o.only)
	o.servers = []string{prometheus}
	h := loadHistory(o)
	migrate(o, h.servers[0], h.end, queries)
}

// migrate imports the history of a Prometheus into a fresh Halite, and then asks both every query.
func migrate(o options, source *server, end int64, queries []query) {
	s := newServer(o, halite)
	defer s.discard()
	fmt.Println()
	own, theirs, began := clientCPU(), source.cpu(), time.Now()
	must(run(os.Stdout, s.program, "import", source.url, "--url", s.url))
	fmt.Printf("CPU seconds: Halite and its command %.1f, Prometheus %.1f\n", clientCPU()-own+s.cpu(), source.cpu()-theirs)
	result("migrate_seconds", time.Since(began).Seconds())
	wrong := 0
	for i, q := range queries {
		got, _ := q.answerOf(s, end-time.Minute.Milliseconds(), i%o.hosts)
		want, _ := q.answerOf(source, end-time.Minute.Milliseconds(), i%o.hosts)
		if len(want) == 0 {
			fmt.Printf("%s: the right answer is empty\n", q.name)
		}
		if d := got.differs(want); d != "" {
			fmt.Printf("WRONG: %s: %s\n", q.name, d)
			wrong++
		}
	}
	result("migrate_wrong_answers", float64(wrong))
}
