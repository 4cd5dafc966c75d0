package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/halitedb/halite/cluster/master"
	"github.com/halitedb/halite/cluster/registry"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/rowkey"
)

// routes are what this server knows of the cluster at one moment: the registry
// and the catalog, either of which may be ahead of the other.
type routes struct {
	view    *registry.View
	catalog regions.Catalog
	self    master.ServerID
	stale   chan struct{} // closed once there are newer ones

	locations sync.Map // table id -> []regions.Location, made on first use
}

func newRoutes(view *registry.View, catalog regions.Catalog, self master.ServerID) *routes {
	return &routes{view: view, catalog: catalog, self: self, stale: make(chan struct{})}
}

// publishCatalog brings the routes up to the store's catalog.
func (n *Node) publishCatalog() { n.publish(nil, "") }

// publish replaces the routes. A zero argument leaves its part as it is.
func (n *Node) publish(view *registry.View, self master.ServerID) {
	n.publishMu.Lock()
	defer n.publishMu.Unlock()
	old := n.routes.Load()
	catalog, _ := n.store.Catalog()
	n.routes.Store(newRoutes(cmp.Or(view, old.view), catalog, cmp.Or(self, old.self)))
	close(old.stale)
	if view != nil {
		live := map[string]bool{}
		for _, s := range view.Servers {
			live[s.Address] = true
		}
		n.relay.Retain(live)
	}
}

// await tries a condition on each version of the routes, until it holds or fails.
func (n *Node) await(ctx context.Context, holds func(*routes) (bool, error)) error {
	for {
		r := n.routes.Load()
		if done, err := holds(r); done || err != nil {
			return err
		}
		select {
		case <-r.stale:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Locations implements relay.Map.
func (n *Node) Locations(table uint64) ([]regions.Location, <-chan struct{}) {
	r := n.routes.Load()
	locations, ok := r.locations.Load(table)
	if !ok {
		locations, _ = r.locations.LoadOrStore(table, r.locate(table))
	}
	return locations.([]regions.Location), r.stale
}

func wholeTable(id uint64) master.Range { return master.Range{Table: id, Span: rowkey.AllSalts()} }

func (r *routes) locate(table uint64) (locations []regions.Location) {
	for _, a := range r.view.Overlapping(wholeTable(table)) {
		var at regions.Location
		if owner, live := r.view.Server(a.Owner); live && a.State != master.Opening {
			at.Address, at.Local = owner.Address, a.Owner == r.self
		}
		_, ids, spans := regionsAt(r.catalog, a.Range)
		if len(ids) == 0 {
			ids, spans = []uint64{0}, []rowkey.Span{a.Span}
		}
		for i, span := range spans {
			at.Region, at.Span = ids[i], rowkey.Span{First: max(span.First, a.Span.First), Last: min(span.Last, a.Span.Last)}
			locations = append(locations, at)
		}
	}
	return locations
}

// regionsAt returns the regions of a catalog that overlap a range, in order.
func regionsAt(c regions.Catalog, at master.Range) (table regions.CatalogTable, ids []uint64, spans []rowkey.Span) {
	i := slices.IndexFunc(c.Tables, func(t regions.CatalogTable) bool { return t.ID == at.Table })
	if i < 0 {
		return table, nil, nil
	}
	table = c.Tables[i]
	holding := func(salt rowkey.Salt) int {
		n, _ := slices.BinarySearchFunc(table.Spans, salt, func(s rowkey.Span, salt rowkey.Salt) int { return cmp.Compare(s.Last, salt) })
		return n
	}
	from, to := holding(at.Span.First), holding(at.Span.Last)+1
	return table, table.Regions[from:to], table.Spans[from:to]
}

// ranges returns the catalog's regions, in order.
func (r *routes) ranges() (all []master.Range) {
	for _, t := range r.catalog.Tables {
		for _, span := range t.Spans {
			all = append(all, master.Range{Table: t.ID, Span: span})
		}
	}
	slices.SortFunc(all, master.Range.Compare)
	return all
}

// ownerOf returns the assignment that covers a range, and its server if that has a lease.
func (r *routes) ownerOf(at master.Range) (a master.Assignment, owner master.Server, ok bool) {
	if found := r.view.Overlapping(at); len(found) == 1 && found[0].Covers(at) {
		a = found[0]
		owner, ok = r.view.Server(a.Owner)
	}
	return a, owner, ok
}

// isServed reports whether all of a range is open on live servers.
func (r *routes) isServed(at master.Range) bool {
	salts := 0
	for _, a := range r.view.Overlapping(at) {
		if _, live := r.view.Server(a.Owner); live && a.State == master.Open {
			salts += a.Span.Width()
		}
	}
	return salts >= at.Span.Width()
}

func (r *routes) unserved() (n int) {
	for _, at := range r.ranges() {
		if !r.isServed(at) {
			n++
		}
	}
	return n
}

func (r *routes) hasOtherTaker() bool {
	return slices.ContainsFunc(r.view.Servers, func(s master.Server) bool { return s.ID != r.self && s.Willing() })
}

// readRegistry is for operations that must not go by old news.
func (n *Node) readRegistry(ctx context.Context) (*registry.View, error) {
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	view, err := n.registry.Read(ctx)
	if err != nil {
		return nil, regions.Unavailable(fmt.Errorf("reading from etcd: %w", err))
	}
	return view, nil
}
