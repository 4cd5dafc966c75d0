package main

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

const upkeepRepeats = 5

// A store is a deployment with what it should hold.
type store struct {
	deployment
	options options
	check   func(*server) error
}

// A chore is an operator's task on a whole store. It returns its median milliseconds.
type chore struct {
	name string
	time func(store) (float64, error)
}

var (
	chores     = []chore{{"Backup", store.timeBackup}, {"Restore", store.timeRestore}, {"Start-up", store.timeStart}}
	tinyDelete = row{"Delete", "One series", latency, bothPeers, ""}
	jobDelete  = row{"Delete", "The larger job", latency, bothPeers, ""}
)

func (c chore) rows() (tiny, large row) {
	return row{c.name, "One sample", latency, bothPeers, ""}, row{c.name, "The history", latency, bothPeers, ""}
}

func upkeepRows() []row {
	all := []row{tinyDelete, jobDelete}
	for _, c := range chores {
		tiny, large := c.rows()
		all = append(all, tiny, large)
	}
	return all
}

// measureUpkeep ends by deleting most of the history.
func measureUpkeep(o options, t *table, loaded []deployment, h *history) {
	measure := func(r row, stores []store, time func(store) (float64, error)) {
		if !t.wants(r) {
			return
		}
		cost := costs{}
		for _, s := range stores {
			if ms, fault := time(s); t.accepts(r, s.deployment, fault) {
				cost[s.name] = ms
			}
		}
		t.add(r, cost)
	}
	holding := func(d deployment, ups int) store {
		return store{d, o, func(s *server) error { return holdsUp(s, h.start-1000, h.end+historyInterval, ups) }}
	}
	var small, large []store
	for _, d := range loaded {
		large = append(large, holding(d, len(h.fleet)*h.scrapes()))
	}
	sample := scrapeFleet([]*target{h.fleet[0].onlyUp()}, h.end, historyInterval, 1).requests(writeTypeV1)
	for _, c := range chores {
		tiny, whole := c.rows()
		for i := len(small); i < len(loaded) && t.wants(tiny); i++ {
			d := deploy(o, loaded[i].name)
			must(d.send(sample))
			d.persist()
			small = append(small, holding(d, 1))
		}
		measure(tiny, small, c.time)
		measure(whole, large, c.time)
	}

	var counters []string
	node := h.fleet[slices.IndexFunc(h.fleet, func(t *target) bool { return t.rec.job == "node" })]
	for i, s := range node.shapes {
		if s.labels["__name__"] == "node_cpu_seconds_total" {
			counters = append(counters, exposed(node.seriesLabels(i)))
		}
	}
	measure(tinyDelete, large, func(s store) (float64, error) { return s.timeDeletes(h.end, counters...) })
	measure(jobDelete, large, func(s store) (float64, error) { return s.timeDeletes(h.end, `{job="etcd"}`) })
}

// backUp makes a full backup in a new directory.
func (st store) backUp(dir string) error {
	s := st.front()
	switch s.name {
	case halite:
		return run(io.Discard, s.program, "backup", dir, "--url", s.url)
	case victoria:
		return run(io.Discard, s.sibling("vmbackup"), "-httpListenAddr=", "-storageDataPath="+s.dataDir(), "-snapshot.createURL="+s.url+"/snapshot/create", "-dst=fs://"+dir)
	}
	body, err := s.call("POST", "/api/v1/admin/tsdb/snapshot", nil)
	var reply struct{ Data struct{ Name string } }
	if err = cmp.Or(err, json.Unmarshal(body, &reply)); err != nil {
		return err
	}
	return copyDurably(filepath.Join(s.dataDir(), "snapshots", reply.Data.Name), dir)
}

func copyDurably(from, to string) error {
	return cmp.Or(run(io.Discard, "cp", "-r", from, to), run(io.Discard, "find", to, "-exec", "sync", "{}", "+"))
}

// restore returns a server that has not started yet. A cluster's backup goes into a new prefix of its bucket.
func (st store) restore(dir string) (*server, error) {
	s := prepareServer(st.options, st.front().name)
	switch st.name {
	case halite:
		return s, run(io.Discard, s.program, "restore", dir, "--data-dir", s.dataDir())
	case threeHalites:
		s.flags = []string{"--bucket", "s3://bench/" + rand.Text(), "--s3-endpoint", sharedServices().s3}
		return s, run(io.Discard, s.program, append([]string{"restore", dir}, s.flags...)...)
	case victoria:
		return s, run(io.Discard, s.sibling("vmrestore"), "-httpListenAddr=", "-src=fs://"+dir, "-storageDataPath="+s.dataDir())
	}
	return s, copyDurably(dir, s.dataDir())
}

// checkRestored takes what restore returns.
func (st store) checkRestored(s *server, err error) error {
	defer s.discard()
	if err != nil {
		return err
	}
	s.start()
	return st.check(s)
}

func (st store) timeBackup() (float64, error) {
	dir := scratchDir()
	took, err := st.options.repeat(upkeepRepeats, func(i int) error { return st.backUp(filepath.Join(dir, fmt.Sprint(i))) })
	return median(took), cmp.Or(err, st.checkRestored(st.restore(filepath.Join(dir, "0"))))
}

func (st store) timeRestore() (float64, error) {
	dir := filepath.Join(scratchDir(), "backup")
	if err := st.backUp(dir); err != nil {
		return 0, err
	}
	var last *server
	took, err := st.options.repeat(upkeepRepeats, func(int) (err error) {
		last, err = st.restore(dir)
		return err
	})
	return median(took), st.checkRestored(last, err)
}

// timeStart stops all servers cleanly, and times them from their start to the first right answer.
func (st store) timeStart() (ms float64, fault error) {
	var took []float64
	for began := time.Now(); len(took) < upkeepRepeats && time.Since(began) < 6*st.options.duration && fault == nil; {
		eachAtOnce(st.servers, func(s *server) { s.stop(syscall.SIGTERM) })
		took = append(took, timed(func() {
			eachAtOnce(st.servers, func(s *server) { s.start() })
			poll(30*time.Second, func() bool {
				fault = st.check(st.front())
				return fault == nil
			})
		}).ms())
	}
	return median(took), fault
}

// timeDeletes checks that each selector finds series before its delete and none after, and that others remain.
func (st store) timeDeletes(at int64, selectors ...string) (float64, error) {
	s := st.front()
	finds := func(selector string) bool {
		got, err := instant(s, "count("+selector+")", at)
		must(err)
		return len(got) > 0
	}
	var took []float64
	for _, selector := range selectors {
		found := finds(selector)
		took = append(took, timed(func() {
			_, err := s.call("POST", "/api/v1/admin/tsdb/delete_series", url.Values{"match[]": {selector}})
			must(err)
		}).ms())
		if !found || finds(selector) || !finds("up") {
			return 0, errors.New("wrong series around the delete of " + selector)
		}
	}
	return median(took), nil
}
