package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/halitedb/halite/cluster/activity"
	"github.com/halitedb/halite/cluster/master"
	"github.com/halitedb/halite/regions"
)

const (
	// askTimeout is how long a server has to answer a question.
	askTimeout = 3 * time.Second
	// ownerTimeout is how long an operation waits for a region to get a server. It outlasts a failover.
	ownerTimeout = 15 * time.Second
	mostCalls    = 64
)

// An Admin carries out operations on all of a cluster, or on a server that stands alone.
type Admin struct {
	store    *regions.Store
	activity *activity.Recorder
	node     *Node
}

// NewAdmin takes a nil node outside a cluster.
func NewAdmin(store *regions.Store, recorder *activity.Recorder, node *Node) *Admin {
	return &Admin{store, recorder, node}
}

// An outcome is one server's part of an operation.
type outcome struct {
	server master.Server
	response
	err error
}

// callAll has every server carry out a request.
func (a *Admin) callAll(ctx context.Context, req request) []outcome {
	if a.node == nil {
		r, err := answer(ctx, a.store, a.activity, nil, req)
		return []outcome{{response: r, err: err}}
	}
	return a.callEach(ctx, a.node.routes.Load().view.Servers, req)
}

func (a *Admin) callEach(ctx context.Context, servers []master.Server, req request) []outcome {
	outcomes := make([]outcome, len(servers))
	var group errgroup.Group
	group.SetLimit(mostCalls)
	for i, server := range servers {
		group.Go(func() error {
			r, err := a.node.call(ctx, server, req)
			outcomes[i] = outcome{server, r, err}
			return nil
		})
	}
	_ = group.Wait()
	return outcomes
}

func (a *Admin) askAll(ctx context.Context, req request) []outcome {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	return a.callAll(ctx, req)
}

func failures(outcomes []outcome) (err error) {
	for _, o := range outcomes {
		err = errors.Join(err, o.err)
	}
	return err
}

// Flush is Store.Flush for all regions.
func (a *Admin) Flush(ctx context.Context) error { return a.onAllRegions(ctx, request{Op: opFlush}) }

// Compact is Store.Compact for all regions.
func (a *Admin) Compact(ctx context.Context) error {
	return a.onAllRegions(ctx, request{Op: opCompact})
}

// ConfirmClock is Store.ConfirmClock on all servers.
func (a *Admin) ConfirmClock(ctx context.Context) error {
	return failures(a.askAll(ctx, request{Op: opConfirmClock}))
}

// onAllRegions calls servers until each range has been with one for the whole of a call.
func (a *Admin) onAllRegions(ctx context.Context, req request) error {
	if a.node == nil {
		return failures(a.callAll(ctx, req))
	}
	if err := a.store.RefreshCatalog(ctx); err != nil {
		return err
	}
	a.node.publishCatalog()
	for todo := a.node.routes.Load().ranges(); len(todo) > 0; {
		before, err := a.awaitService(ctx, todo...)
		if err != nil {
			return err
		}
		owners := map[master.ServerID]bool{}
		for _, at := range todo {
			for _, assignment := range before.view.Overlapping(at) {
				owners[assignment.Owner] = true
			}
		}
		servers := slices.DeleteFunc(slices.Clone(before.view.Servers), func(s master.Server) bool { return !owners[s.ID] })
		if err := failures(a.callEach(ctx, servers, req)); err != nil {
			return err
		}
		after, err := a.node.readRegistry(ctx)
		if err != nil {
			return err
		}
		todo = slices.DeleteFunc(todo, func(at master.Range) bool {
			return slices.Equal(before.view.Overlapping(at), after.Overlapping(at))
		})
	}
	return nil
}

// awaitService returns routes in which some ranges are all open, unless their table is gone.
func (a *Admin) awaitService(ctx context.Context, ranges ...master.Range) (r *routes, err error) {
	ctx, cancel := context.WithTimeout(ctx, ownerTimeout)
	defer cancel()
	missing := 0
	err = a.node.await(ctx, func(latest *routes) (bool, error) {
		r, missing = latest, slices.IndexFunc(ranges, func(at master.Range) bool {
			if latest.isServed(at) {
				return false
			}
			_, ids, _ := regionsAt(latest.catalog, at)
			return len(ids) > 0
		})
		return missing < 0, nil
	})
	if err != nil {
		table, _, _ := regionsAt(r.catalog, ranges[missing])
		return nil, regions.Unavailable(fmt.Errorf("region %s of table %s has no server at present", ranges[missing].Span, table.Name))
	}
	return r, nil
}

// AnnounceCatalog has all servers within reach read the catalog now. The others do so every few seconds.
func (a *Admin) AnnounceCatalog(ctx context.Context) {
	if a.node != nil {
		a.askAll(ctx, request{Op: opRefresh})
	}
}

// Split halves a region, on whichever server has it.
func (a *Admin) Split(ctx context.Context, t *regions.Table, region uint64) error {
	if a.node == nil {
		return t.Split(ctx, region)
	}
	assignment, owner, err := a.find(ctx, t, region)
	if err != nil {
		return err
	}
	if _, err = a.node.call(ctx, owner, request{Op: opSplit, Range: assignment.Range}); err == nil {
		a.AnnounceCatalog(ctx)
	}
	return err
}

var errNoCluster = regions.Invalid(errors.New("this server is not in a cluster: it was started without --etcd"))

// find waits until a region is open and has an assignment of its own.
func (a *Admin) find(ctx context.Context, t *regions.Table, region uint64) (assignment master.Assignment, owner master.Server, err error) {
	if a.node == nil {
		return assignment, owner, errNoCluster
	}
	if err := a.store.RefreshCatalog(ctx); err != nil {
		return assignment, owner, err
	}
	latest, err := a.node.readRegistry(ctx)
	if err != nil {
		return assignment, owner, err
	}
	a.node.publishCatalog()
	ctx, cancel := context.WithTimeoutCause(ctx, ownerTimeout, regions.Unavailable(fmt.Errorf("region %d has no server at present", region)))
	defer cancel()
	err = a.node.await(ctx, func(r *routes) (live bool, _ error) {
		_, ids, spans := regionsAt(r.catalog, wholeTable(t.ID()))
		i := slices.Index(ids, region)
		if i < 0 {
			return false, regions.Invalid(fmt.Errorf("table %s has no region %d; `halite region list` shows them", t.Name(), region))
		}
		assignment, owner, live = r.ownerOf(master.Range{Table: t.ID(), Span: spans[i]})
		isCurrent := !slices.ContainsFunc(latest.Overlapping(assignment.Range), func(l master.Assignment) bool { return l.Revision > assignment.Revision })
		return live && isCurrent && assignment.State == master.Open && assignment.Span == spans[i], nil
	})
	return assignment, owner, err
}

// serverAt finds a server by its address, or this one by none.
func (a *Admin) serverAt(address string) (master.Server, error) {
	if a.node == nil {
		return master.Server{}, errNoCluster
	}
	if address == "" {
		address = a.node.opts.Address
	}
	// Just after a crash, the old incarnation is still listed before the new.
	for _, s := range slices.Backward(a.node.routes.Load().view.Servers) {
		if s.Address == address {
			return s, nil
		}
	}
	return master.Server{}, regions.Invalid(fmt.Errorf("the cluster has no server at %.80q; `halite status` lists them", address))
}

// Move returns once a region is open on a server. The balancer then leaves it there.
func (a *Admin) Move(ctx context.Context, t *regions.Table, region uint64, address string) error {
	to, err := a.serverAt(address)
	if err != nil {
		return err
	}
	if !to.Willing() {
		return regions.Invalid(fmt.Errorf("server %s takes no regions: it is %s", to.Address, stateOf(to)))
	}
	asked, err := a.reassign(ctx, t, region, func(old master.Assignment) master.Assignment {
		if old.Cause = master.Operator; old.Owner == to.ID {
			return old
		}
		return old.MovedTo(to.ID, master.Operator)
	})
	if err != nil {
		return err
	}
	return a.node.await(ctx, func(r *routes) (bool, error) {
		now := r.view.Overlapping(asked.Range)
		switch {
		case len(now) == 0:
			return false, regions.Invalid(fmt.Errorf("table %s was dropped", t.Name()))
		case now[0].Revision == asked.Revision || !r.isServed(asked.Range):
			return false, nil
		case now[0].Owner != to.ID:
			return false, regions.Unavailable(fmt.Errorf("region %d went to another server, since %s has failed or is leaving", region, to.Address))
		}
		return true, nil
	})
}

// Release lets the balancer move a region again.
func (a *Admin) Release(ctx context.Context, t *regions.Table, region uint64) error {
	_, err := a.reassign(ctx, t, region, func(old master.Assignment) master.Assignment {
		old.Cause = master.Balance
		return old
	})
	return err
}

// reassign changes the assignment of an open region, and returns the one that it replaced.
func (a *Admin) reassign(ctx context.Context, t *regions.Table, region uint64, change func(master.Assignment) master.Assignment) (master.Assignment, error) {
	for {
		old, _, err := a.find(ctx, t, region)
		if err != nil {
			return old, err
		}
		writing, cancel := context.WithTimeout(ctx, etcdTimeout)
		stored, err := a.node.registry.Update(writing, change(old))
		if cancel(); err != nil {
			return old, regions.Unavailable(fmt.Errorf("writing to etcd: %w", err))
		}
		if stored {
			return old, nil
		}
	}
}

// Drain returns once others serve all the regions of the server at an address, or
// of this one. It goes on answering requests, and takes no regions until Undrain or its restart.
func (a *Admin) Drain(ctx context.Context, address string) error {
	return a.callAt(ctx, address, request{Op: opDrain})
}

// Undrain lets a server take its share again.
func (a *Admin) Undrain(ctx context.Context, address string) error {
	return a.callAt(ctx, address, request{Op: opUndrain})
}

func (a *Admin) callAt(ctx context.Context, address string, req request) error {
	server, err := a.serverAt(address)
	if err == nil {
		_, err = a.node.call(ctx, server, req)
	}
	return err
}
