package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

func init() {
	register("soak", runSoak, options{servers: []string{halite}, series: 100_000, scrapes: 1200, memory: "600MB"})
}

// A soak is a server under mixed work, in which every sample is known in advance.
// It lasts for -scrapes seconds, and its senders write once in each.
type soak struct {
	options
	server  *server
	current atomic.Pointer[server] // only the address of this life, for any goroutine
	start   int64                  // the time of tick 0
	dying   sync.RWMutex           // held while the server is down

	feeds   []*feed
	churned atomic.Int64 // the churn before this tick has been deleted
	faults  journal
	asked   atomic.Int64
}

// runSoak kills the server often in the first and last fifth of the time. The life
// between is long enough to show a leak.
func runSoak(o options) {
	s := &soak{options: o, start: time.Now().UnixMilli()}
	s.server = newServer(o, halite, "--flush-age=15s", "--block-cache-size=8MiB")
	s.current.Store(&server{name: halite, url: s.server.url})
	s.feeds = s.newFeeds()
	length, rng := time.Duration(o.scrapes)*time.Second, rand.New(rand.NewPCG(o.seed, 0))
	at := func(part float64) time.Time {
		return time.UnixMilli(s.start).Add(time.Duration(part * float64(length)))
	}

	var feeding sync.WaitGroup
	for _, f := range s.feeds {
		feeding.Go(func() { s.run(f) })
	}
	stops := []func(){
		s.every(time.Second/20, s.query), s.every(length/120, s.deleteChurn),
		s.every(length/30, s.compact), s.every(length/9, s.split),
	}
	kills := 0
	killUntil := func(end time.Time) {
		for ; time.Now().Before(end); kills++ {
			time.Sleep(min(time.Until(end), time.Duration(rng.Float64()*float64(max(length/30, 5*time.Second)))))
			s.kill()
		}
	}
	killUntil(at(0.2))
	cpu, began := s.server.cpu(), time.Now()
	vitals := s.watchVitals(at(0.8))
	cpu = (s.server.cpu() - cpu) / time.Since(began).Seconds()
	killUntil(at(1))
	feeding.Wait()
	for _, stop := range stops {
		stop()
	}
	s.kill()

	acknowledged, wrong := s.verify()
	s.server.stop(syscall.SIGTERM)
	s.readLog()
	said, checkErr := exec.Command(s.server.program, "check", s.server.dataDir()).CombinedOutput()
	fmt.Printf("%d kills, %d queries, %d samples; the long life took %.2f cores\nhalite check: %s", kills+1, s.asked.Load(), acknowledged, cpu, said)
	grown, failed := vitals.report(), s.faults.failed("steps")
	result("soak_wrong_series", float64(wrong))
	result("soak_failed_steps", failed)
	if wrong > 0 || failed > 0 || len(grown) > 0 || checkErr != nil {
		must(errors.Join(fmt.Errorf("the soak failed; grown: %v", grown), checkErr))
	}
}

func (s *soak) kill() {
	_ = s.server.cmd.Process.Kill() // before the lock, so that it meets calls under way
	s.dying.Lock()
	defer s.dying.Unlock()
	s.server.stop(syscall.SIGKILL)
	s.readLog()
	s.server.start()
	s.current.Store(&server{name: halite, url: s.server.url})
}

// readLog counts the errors that the last life logged as faults.
func (s *soak) readLog() {
	text, err := os.ReadFile(filepath.Join(s.server.home, "log"))
	must(err)
	for line := range strings.Lines(string(text)) {
		if strings.Contains(line, "level=ERROR") || strings.HasPrefix(line, "panic") || strings.HasPrefix(line, "fatal error") {
			s.fault(errors.New(line))
		}
	}
}

func (s *soak) fault(err error) {
	fmt.Printf("at %s: %v\n", time.Since(time.UnixMilli(s.start)).Round(time.Second), err)
	s.faults.record(func() error { return err })
}

// insist repeats a call that a kill has broken. Any other failure is a fault.
func (s *soak) insist(call func(*server) error) {
	for {
		s.dying.RLock()
		life := s.current.Load()
		s.dying.RUnlock()
		err := call(life)
		if err == nil {
			return
		}
		if _, down := life.call("GET", "/-/ready", nil); down == nil {
			s.fault(err)
			return
		}
		for deadline := time.Now().Add(3 * time.Minute); s.current.Load() == life; time.Sleep(20 * time.Millisecond) {
			if time.Now().After(deadline) {
				must(fmt.Errorf("the server died unasked: %w", err))
			}
		}
	}
}

func (s *soak) every(interval time.Duration, step func(*server) error) (stop func()) {
	return background(func(ctx context.Context) {
		for sleepUntil(ctx, time.Now().Add(interval)) {
			s.insist(step)
		}
	})
}

// query asks one of a dashboard's questions, or checks a sender's last acknowledged tick.
func (s *soak) query(to *server) error {
	const minute = time.Minute
	others := []query{
		{expr: `sum by (group) (rate(soak_steady{group="7"}[1m]))`, span: 5 * minute, step: 15 * time.Second},
		{expr: `topk(3, max_over_time(soak_late[1m]))`},
		{expr: `count(soak_churn)`, span: minute, step: 5 * time.Second},
		{expr: `/api/v1/series soak_otlp`, span: minute},
		{expr: `/api/v1/label/born/values`, span: 5 * minute},
		{expr: `/api/v1/export soak_rows{id="3"}`, span: 5 * minute},
	}
	n := int(s.asked.Add(1)) % (len(others) + len(s.feeds))
	if n < len(others) {
		path, form := others[n].request(time.Now().Unix()/15*15_000, 0)
		_, err := to.call("GET", path, form)
		return err
	}
	f := s.feeds[n-len(others)]
	tick := f.acknowledged.Load() - 1
	if tick < 0 {
		return nil
	}
	got, err := instant(to, fmt.Sprintf("sum(sum_over_time(%s[1ms]))", f.metric), s.timeOf(f, tick))
	want := 0.0
	for id := range f.series {
		want += valueOf(id, tick)
	}
	mayBeDeleted := f.churns && tick < s.churned.Load()+churnTicks
	if p := got["{}"]; err == nil && (len(p) != 1 || p[0].v != want) && !mayBeDeleted {
		err = fmt.Errorf("tick %d of %s sums to %v, not %v", tick, f.metric, p, want)
	}
	return err
}

// deleteChurn deletes the oldest generation of the churn, once it has ended and been checked.
func (s *soak) deleteChurn(from *server) error {
	f := s.feeds[0]
	for born := s.churned.Load(); born+3*churnTicks <= f.acknowledged.Load(); born = s.churned.Load() {
		selector := fmt.Sprintf(`%s{born="%d"}`, f.metric, born)
		if f.checked <= born { // or else a kill has broken the delete
			if wrong, err := s.wrongSeries(from, f, selector, born, born+churnTicks); err != nil {
				return err
			} else if f.checked = born + churnTicks; wrong > 0 {
				s.fault(fmt.Errorf("%d wrong series in %s", wrong, selector))
			}
		}
		if _, err := from.call("POST", "/api/v1/admin/tsdb/delete_series", url.Values{"match[]": {selector}}); err != nil {
			return err
		}
		s.churned.Add(churnTicks)
	}
	return nil
}

func (*soak) compact(on *server) error {
	_, err := on.call(http.MethodPost, "/api/v1/admin/compact", nil)
	return err
}

// split halves the oldest region, which is one of the widest.
func (*soak) split(on *server) error {
	body, err := on.call("GET", "/api/v1/admin/regions", nil)
	var list struct{ Data []struct{ ID uint64 } }
	if err != nil {
		return err
	} else if err := json.Unmarshal(body, &list); err != nil {
		return err
	}
	oldest := list.Data[0].ID
	for _, region := range list.Data {
		oldest = min(oldest, region.ID)
	}
	_, err = on.call(http.MethodPost, fmt.Sprintf("/api/v1/admin/regions/%d/split", oldest), nil)
	return err
}

// verify returns how many samples were acknowledged, and how many series are not as they should be.
func (s *soak) verify() (acknowledged int64, wrong int) {
	count := func(n int, err error) {
		must(err)
		wrong += n
	}
	for _, f := range s.feeds {
		ticks := f.acknowledged.Load()
		acknowledged += ticks * int64(f.series)
		if !f.churns {
			count(s.wrongSeries(s.server, f, f.metric, 0, ticks))
			continue
		}
		for born := int64(0); born < ticks; born += churnTicks {
			end := min(born+churnTicks, ticks)
			if born < s.churned.Load() {
				end = born
			}
			count(s.wrongSeries(s.server, f, fmt.Sprintf(`%s{born="%d"}`, f.metric, born), born, end))
		}
	}
	return acknowledged, wrong
}

// wrongSeries counts the series whose number or sum of samples is not that of some ticks.
func (s *soak) wrongSeries(on *server, f *feed, selector string, from, to int64) (wrong int, _ error) {
	const countWeight = 1 << 24 // above any sum
	now := time.Now().UnixMilli() + time.Minute.Milliseconds()
	all := fmt.Sprintf("%s[%dms]", selector, now-s.start+2*lateBy.Milliseconds())
	got, err := instant(on, fmt.Sprintf("sum by (id) (count_over_time(%s) * %d + sum_over_time(%[1]s))", all, countWeight), now)
	if err != nil || from == to {
		return len(got), err
	}
	for id := range f.series {
		want := float64((to - from) * countWeight)
		for tick := from; tick < to; tick++ {
			want += valueOf(id, tick)
		}
		if p := got[fmt.Sprintf(`{"id":"%d"}`, id)]; len(p) != 1 || p[0].v != want {
			wrong++
		}
	}
	return wrong + max(0, len(got)-f.series), nil
}
