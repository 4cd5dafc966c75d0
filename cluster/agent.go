package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/halitedb/halite/cluster/master"
	"github.com/halitedb/halite/regions"
)

const (
	// mostJobs is how many ranges are opened and closed at once.
	mostJobs      = 16
	tidyInterval  = 2 * time.Second
	mostJobPause  = 5 * time.Second
	firstJobPause = 20 * time.Millisecond
)

// An agent does what the assignments ask of this server.
//
// It starts no job on a range that overlaps a running one's. Otherwise a slow
// opening of a whole range could undo the closing of one of its halves.
type agent struct {
	*session
	running  []master.Range
	finished chan master.Range
	jobs     sync.WaitGroup
}

func (s *session) hostRegions(ctx context.Context) error {
	a := agent{session: s, finished: make(chan master.Range, mostJobs)}
	defer a.jobs.Wait()
	tidy := time.NewTicker(tidyInterval)
	defer tidy.Stop()
	for {
		r := s.routes.Load()
		for _, job := range r.view.Assignments {
			if job.Owner == s.id && job.State != master.Open {
				a.start(job.Range, func() { a.carryOut(ctx, job) })
			}
		}
		select {
		case <-r.stale:
		case at := <-a.finished:
			a.running = slices.DeleteFunc(a.running, func(other master.Range) bool { return other == at })
		case <-tidy.C:
			a.closeStrays(ctx)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (a *agent) start(at master.Range, job func()) {
	if len(a.running) < mostJobs && !slices.ContainsFunc(a.running, func(other master.Range) bool { return other.Compare(at) == 0 }) {
		a.running = append(a.running, at)
		a.jobs.Go(func() {
			job()
			a.finished <- at
		})
	}
}

// carryOut works on an assignment until the routes show a newer one.
func (a *agent) carryOut(ctx context.Context, job master.Assignment) {
	superseded := func(r *routes) (bool, error) { return !slices.Contains(r.view.Overlapping(job.Range), job), nil }
	for wait := firstJobPause; ctx.Err() == nil; wait = min(2*wait, mostJobPause) {
		if err := a.try(ctx, job); err == nil {
			wait = mostJobPause // only for the news to come back
		} else if ctx.Err() == nil && a.Serving() == nil {
			a.opts.Logger.Warn("a hand-over has failed, and will be tried again", "range", job.Range, "state", job.State, "err", err)
			a.metrics.failedHandOvers.Inc()
		}
		waiting, cancel := context.WithTimeout(ctx, wait)
		err := a.await(waiting, superseded)
		if cancel(); err == nil {
			return
		}
	}
}

func (a *agent) try(ctx context.Context, job master.Assignment) error {
	err := a.Serving()
	switch {
	case err != nil:
	case job.State == master.Opening:
		err = a.open(ctx, job)
	default:
		err = a.close(ctx, job.Range)
	}
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	_, err = a.registry.Update(ctx, job.Done())
	return err
}

func (a *agent) open(ctx context.Context, job master.Assignment) error {
	err := a.openAsKnown(ctx, job)
	if errors.Is(err, regions.ErrNoRegion) {
		if err = a.readCatalog(ctx); err == nil {
			err = a.openAsKnown(ctx, job)
		}
	}
	return err
}

// openAsKnown goes by this server's copy of the catalog.
func (a *agent) openAsKnown(ctx context.Context, job master.Assignment) error {
	catalog, _ := a.store.Catalog()
	table, ids, spans := regionsAt(catalog, job.Range)
	if len(ids) == 0 || !job.Span.Covers(spans[0]) {
		return fmt.Errorf("the catalog has no regions that make up the range: %w", regions.ErrNoRegion)
	}
	held := a.heldAt(job.Range)
	for i, id := range ids {
		if slices.ContainsFunc(held, func(h regions.HeldRegion) bool { return h.ID == id }) {
			continue
		}
		if err := a.store.OpenRegion(ctx, id, a.mayFence(ctx)); err != nil {
			return err
		}
		a.metrics.opened.WithLabelValues(string(job.Cause)).Inc()
		if job.Cause != master.Creation {
			a.activity.NoteArrival(table, id, spans[i], string(job.Cause))
		}
	}
	return nil
}

// mayFence asks etcd each time. A server that wakes from a pause may think that
// a job is still its own, and must not fence the region's present owner.
func (n *Node) mayFence(ctx context.Context) func(incarnation string) bool {
	return func(incarnation string) bool {
		ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
		defer cancel()
		gone, _ := n.registry.IsGone(ctx, master.ServerID(incarnation))
		return gone
	}
}

// close looks again after each round, since a region may have split meanwhile.
func (a *agent) close(ctx context.Context, at master.Range) error {
	for held := a.heldAt(at); len(held) > 0; held = a.heldAt(at) {
		for _, h := range held {
			if !at.Span.Covers(h.Span) {
				return fmt.Errorf("region %d has not finished splitting", h.ID)
			}
			if err := a.store.CloseRegion(ctx, h.ID); err != nil {
				return err
			}
		}
	}
	// A fenced store holds nothing, but has closed nothing either.
	return a.store.FenceCause()
}

func rangeOf(h regions.HeldRegion) master.Range { return master.Range{Table: h.Table, Span: h.Span} }

func (n *Node) heldAt(at master.Range) []regions.HeldRegion {
	return slices.DeleteFunc(n.store.Held(), func(h regions.HeldRegion) bool { return rangeOf(h).Compare(at) != 0 })
}

// closeStrays frees the regions that are held without an assignment, as when
// someone has deleted keys from etcd. Their new owners are waiting for them.
func (a *agent) closeStrays(ctx context.Context) {
	r := a.routes.Load()
	for _, h := range a.store.Held() {
		at := rangeOf(h)
		if !slices.ContainsFunc(r.view.Overlapping(at), func(o master.Assignment) bool { return o.Owner == a.id }) {
			a.start(at, func() { _ = a.close(ctx, at) }) // or in the next round
		}
	}
}

// splitRegions splits the regions that have grown too large or too hot. It needs no master.
func (s *session) splitRegions(ctx context.Context) error {
	const interval = 10 * time.Second
	for pause(ctx, interval) {
		for _, h := range s.store.Held() {
			if h.SplitDue {
				if err := splitHeld(ctx, s.store, h); err != nil && ctx.Err() == nil {
					s.opts.Logger.Warn("a split has failed, and will be tried again", "region", h.ID, "err", err)
				}
			}
		}
	}
	return ctx.Err()
}

func splitHeld(ctx context.Context, store *regions.Store, h regions.HeldRegion) error {
	for _, t := range store.Tables() {
		if t.ID() == h.Table {
			return t.Split(ctx, h.ID)
		}
	}
	return regions.ErrNoTable
}
