package cluster

import (
	"cmp"
	"context"
	"slices"

	"github.com/halitedb/halite/cluster/activity"
	"github.com/halitedb/halite/cluster/master"
	"github.com/halitedb/halite/regions"
)

// Status is the state of a store, summed over the servers that answered.
type Status struct {
	regions.Status
	// The rest is empty outside a cluster.
	Servers         []ServerStatus `json:"servers,omitempty"`
	UnservedRegions int            `json:"unservedRegions,omitzero"`
	// NoLease is set if this server has lost etcd, and so may tell old news.
	NoLease bool `json:"noLease,omitzero"`
}

// ServerStatus describes one member of a cluster.
type ServerStatus struct {
	Address string `json:"address"`
	Master  bool   `json:"master"`
	// State is active, draining, leaving, "cut off from the bucket" or unreachable.
	State string `json:"state"`
	Error string `json:"error,omitempty"` // why it is unreachable
	activity.Rates
	regions.Status
}

func stateOf(s master.Server) string {
	if s.CutOff {
		return "cut off from the bucket"
	}
	return string(s.Mode)
}

// Status asks all servers for theirs.
func (a *Admin) Status(ctx context.Context) Status {
	if a.node == nil {
		return Status{Status: a.store.Status()}
	}
	outcomes, r := a.askAll(ctx, request{Op: opStatus}), a.node.routes.Load()
	total := Status{UnservedRegions: r.unserved(), NoLease: a.node.Serving() != nil}
	total.Tables, total.Regions = len(r.catalog.Tables), len(r.ranges())
	for _, o := range outcomes {
		server := ServerStatus{Address: o.server.Address, Master: o.server.ID == r.view.Master().ID, State: stateOf(o.server), Status: o.Status}
		if o.err != nil {
			server.State, server.Error = "unreachable", o.err.Error()
		}
		for _, region := range o.Regions {
			server.Writes += region.Writes
			server.Reads += region.Reads
		}
		total.add(server)
	}
	slices.SortStableFunc(total.Servers, func(x, y ServerStatus) int { return cmp.Compare(x.Address, y.Address) })
	return total
}

func (t *Status) add(s ServerStatus) {
	t.Servers = append(t.Servers, s)
	if t.ReadOnly == "" && s.ReadOnly != "" {
		t.ReadOnly = "on " + s.Address + ": " + s.ReadOnly
	}
	if t.Clock == "" && s.Clock != "" {
		t.Clock = "on " + s.Address + ": " + s.Clock
	}
	if s.SizeFloor.After(t.SizeFloor) {
		t.SizeFloor = s.SizeFloor
	}
	t.Series += s.Series
	t.Runs += s.Runs
	t.MemoryBudget += s.MemoryBudget
	t.IndexBytes += s.IndexBytes
	t.MemStoreBytes += s.MemStoreBytes
	t.RunBytes += s.RunBytes
	t.WALBytes += s.WALBytes
	t.FlushedBytes += s.FlushedBytes
	t.CompactedBytes += s.CompactedBytes
}

// A Region describes one, wherever it is. It has figures only if its owner has reported them.
type Region struct {
	regions.RegionInfo
	// State is serving, damaged, opening, closing, unassigned or unreachable.
	State string `json:"state"`
	Owner string `json:"owner,omitempty"`
	// Pinned is set if an operator has placed it.
	Pinned bool `json:"pinned,omitzero"`
	activity.Rates
	History []activity.Point `json:"history,omitempty"`
}

// Regions describes the regions of a table, or of all if that is nil. They are
// listed by the table's ID, in order of salt.
func (a *Admin) Regions(ctx context.Context, t *regions.Table, withHistory bool) map[uint64][]Region {
	req := request{Op: opReport}
	if withHistory {
		req.Op = opHistory
	}
	if t != nil {
		req.Range.Table = t.ID()
	}
	type place struct {
		server master.ServerID
		region uint64
	}
	reported, lists := map[place]Region{}, map[uint64][]Region{}
	for _, o := range a.askAll(ctx, req) {
		for _, r := range o.Regions {
			region := Region{RegionInfo: r.RegionInfo, State: "serving", Rates: r.Rates, History: r.History}
			if r.Damage != "" {
				region.State = "damaged"
			}
			reported[place{o.server.ID, r.ID}], lists[r.Table] = region, append(lists[r.Table], region)
		}
	}
	if a.node == nil {
		for _, list := range lists {
			slices.SortFunc(list, func(x, y Region) int { return cmp.Compare(x.Span.First, y.Span.First) })
		}
		return lists
	}

	clear(lists)
	a.node.publishCatalog()
	r := a.node.routes.Load()
	for _, table := range r.catalog.Tables {
		for i := 0; i < len(table.Regions) && (t == nil || t.ID() == table.ID); i++ {
			assignment, owner, live := r.ownerOf(master.Range{Table: table.ID, Span: table.Spans[i]})
			region, answered := reported[place{owner.ID, table.Regions[i]}]
			region.ID, region.Span = table.Regions[i], table.Spans[i]
			region.Owner, region.Pinned = owner.Address, assignment.Cause == master.Operator
			switch {
			case !live:
				region.State = "unassigned"
			case assignment.State != master.Open:
				region.State = string(assignment.State)
			case !answered:
				region.State = "unreachable"
			}
			lists[table.ID] = append(lists[table.ID], region)
		}
	}
	return lists
}

// Events returns the latest events on the servers that answer, newest first.
func (a *Admin) Events(ctx context.Context) []activity.Event {
	events := []activity.Event{}
	for _, o := range a.askAll(ctx, request{Op: opEvents}) {
		for _, e := range slices.Backward(o.Events) {
			e.Server = o.server.Address
			events = append(events, e)
		}
	}
	slices.SortStableFunc(events, func(x, y activity.Event) int { return y.Time.Compare(x.Time) })
	return events[:min(len(events), activity.MostEvents)]
}
