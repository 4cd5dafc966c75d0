package cluster

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/halitedb/halite/cluster/activity"
	"github.com/halitedb/halite/cluster/master"
	"github.com/halitedb/halite/cluster/registry"
)

const (
	stepInterval   = 500 * time.Millisecond
	reportInterval = 5 * time.Second
	// steadyAfter is how long a region's rates must have been measured to count.
	steadyAfter = 20 * time.Second
)

// A term is this server's time as master: the I/O around a master.Master.
type term struct {
	*session
	master     *master.Master
	asked      map[master.ServerID]time.Time // when each server's next report is due
	reports    chan loadReport
	errands    sync.WaitGroup
	collecting atomic.Bool
}

type loadReport struct {
	from  master.ServerID
	loads map[master.Range]master.Load
}

// standForMaster serves a term once this server is the oldest, which it stays until the session ends.
func (s *session) standForMaster(ctx context.Context) error {
	if err := s.await(ctx, func(r *routes) (bool, error) { return r.view.Master().ID == s.id, nil }); err != nil {
		return err
	}
	// An older catalog might lack a table that the last master has assigned, which would look dropped.
	for s.readCatalog(ctx) != nil {
		if !pause(ctx, retryPause) {
			return ctx.Err()
		}
	}
	s.publishCatalog()
	s.opts.Logger.Info("this server is now the master")

	t := &term{session: s, master: master.New(time.Now()), asked: map[master.ServerID]time.Time{}, reports: make(chan loadReport)}
	defer t.errands.Wait()
	for ctx.Err() == nil {
		r := s.routes.Load()
		if r.view.Master().ID != s.id {
			// The watch can tell before a renewal does, and Apply would go by the next master's key.
			return registry.ErrLeaseEnded
		}
		t.askForReports(ctx, r)
		t.step(ctx, r)
		t.takeReports(ctx, r.stale)
	}
	return ctx.Err()
}

func (t *term) step(ctx context.Context, r *routes) {
	plan := t.master.Step(time.Now(), master.View{Servers: r.view.Servers, Assignments: r.view.Assignments, Regions: r.ranges()})
	for _, a := range plan.Splits {
		if owner, live := r.view.Server(a.Owner); live {
			t.errands.Go(func() {
				if _, err := t.call(ctx, owner, request{Op: opSplitIfEven, Range: a.Range}); err != nil && ctx.Err() == nil {
					t.opts.Logger.Warn("a split for balance has failed", "range", a.Range, "err", err)
				}
			})
		}
	}
	if plan.Collect && t.collecting.CompareAndSwap(false, true) {
		t.errands.Go(func() {
			defer t.collecting.Store(false)
			if err := t.store.CollectGarbage(ctx); err != nil && ctx.Err() == nil {
				t.opts.Logger.Warn("collecting garbage has failed, and will be tried again", "err", err)
			}
		})
	}
	if len(plan.Changes) == 0 {
		return
	}
	writing, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	revision, err := t.registry.Apply(writing, r.view, plan.Changes)
	if err != nil {
		t.etcdFailed(ctx, "assigning regions", err)
	}
	// A plan from a view without these changes would only be refused.
	_ = t.await(writing, func(r *routes) (bool, error) { return r.view.Revision >= revision, nil })
}

// askForReports calls each server directly: loads change too often to be kept in etcd.
func (t *term) askForReports(ctx context.Context, r *routes) {
	now := time.Now()
	maps.DeleteFunc(t.asked, func(_ master.ServerID, next time.Time) bool { return now.After(next) })
	for _, server := range r.view.Servers {
		if _, asked := t.asked[server.ID]; asked {
			continue
		}
		t.asked[server.ID] = now.Add(reportInterval)
		t.errands.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, reportInterval)
			defer cancel()
			for { // a new server has a lease a moment before it answers
				if got, err := t.call(ctx, server, request{Op: opReport}); err == nil {
					select {
					case t.reports <- loadReport{server.ID, loadsOf(got.Regions)}:
					case <-ctx.Done():
					}
					return
				}
				if !pause(ctx, 2*retryPause) {
					return
				}
			}
		})
	}
}

// takeReports passes reports on until the next step is due.
func (t *term) takeReports(ctx context.Context, news <-chan struct{}) {
	for due := time.After(stepInterval); ; {
		select {
		case report := <-t.reports:
			t.master.Report(time.Now(), report.from, report.loads)
		case <-news:
			return
		case <-due:
			return
		case <-ctx.Done():
			return
		}
	}
}

func loadsOf(held []activity.Region) map[master.Range]master.Load {
	loads := make(map[master.Range]master.Load, len(held))
	for _, r := range held {
		loads[master.Range{Table: r.Table, Span: r.Span}] = master.Load{
			Writes: r.Writes, Reads: r.Reads, Series: float64(r.Series), Bytes: float64(r.RunBytes), Fresh: r.Measured < steadyAfter,
		}
	}
	return loads
}
