package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/halitedb/halite/cluster/master"
)

// A View is the registry at one revision. It is never modified.
type View struct {
	Revision    int64
	Servers     []master.Server     // oldest first
	Assignments []master.Assignment // in order

	byID    map[master.ServerID]int
	planned int64 // the revision of a master's last change
}

// Master returns the elected server, or the zero one if there are no servers.
func (v *View) Master() master.Server {
	if len(v.Servers) == 0 {
		return master.Server{}
	}
	return v.Servers[0]
}

// Server finds a server that has a lease.
func (v *View) Server(id master.ServerID) (master.Server, bool) {
	if i, ok := v.byID[id]; ok {
		return v.Servers[i], true
	}
	return master.Server{}, false
}

// Overlapping returns the assignments that share a salt with a range.
func (v *View) Overlapping(r master.Range) []master.Assignment {
	from, _ := slices.BinarySearchFunc(v.Assignments, r, master.Assignment.Compare)
	to := from
	for to < len(v.Assignments) && v.Assignments[to].Compare(r) == 0 {
		to++
	}
	return v.Assignments[from:to]
}

// Read returns the current view.
func (r *Registry) Read(ctx context.Context) (*View, error) {
	reply, err := r.etcd.Get(ctx, r.prefix, clientv3.WithPrefix())
	if err != nil {
		return nil, err
	}
	slices.SortFunc(reply.Kvs, func(a, b *mvccpb.KeyValue) int { return cmp.Compare(a.CreateRevision, b.CreateRevision) })
	events := make([]*clientv3.Event, len(reply.Kvs))
	for i, kv := range reply.Kvs {
		events[i] = &clientv3.Event{Type: mvccpb.PUT, Kv: kv}
	}
	return r.after(&View{}, events, reply.Header.Revision)
}

// Follow calls seen with each view after v, until ctx ends or the watch breaks.
func (r *Registry) Follow(ctx context.Context, v *View, seen func(*View)) (err error) {
	// A member of etcd that is cut off from the others would fall silent.
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
	defer cancel()
	// A watch waits in silence for a revision that a restored etcd has not reached, so renewals must know of it.
	r.revision.Store(max(r.revision.Load(), v.Revision))
	for news := range r.etcd.Watch(ctx, r.prefix, clientv3.WithPrefix(), clientv3.WithRev(v.Revision+1)) {
		if err := news.Err(); err != nil {
			return err
		}
		if n := len(news.Events); n > 0 {
			if v, err = r.after(v, news.Events, news.Events[n-1].Kv.ModRevision); err != nil {
				return err
			}
			r.revision.Store(v.Revision)
			seen(v)
		}
	}
	return cmp.Or(ctx.Err(), errors.New("etcd has ended the watch"))
}

func (r *Registry) after(old *View, events []*clientv3.Event, revision int64) (*View, error) {
	v := &View{Revision: revision, Servers: slices.Clone(old.Servers), Assignments: slices.Clone(old.Assignments), planned: old.planned}
	for _, e := range events {
		var err error
		switch name := strings.TrimPrefix(string(e.Kv.Key), r.prefix); {
		case name == planName && e.Type == mvccpb.DELETE:
			v.planned = 0
		case name == planName:
			v.planned = e.Kv.ModRevision
		case strings.HasPrefix(name, serversDir):
			err = v.noteServer(master.ServerID(name[len(serversDir):]), e)
		case strings.HasPrefix(name, rangesDir):
			err = v.noteAssignment(name[len(rangesDir):], e)
		}
		if err != nil {
			return nil, fmt.Errorf("etcd's key %s: %w", e.Kv.Key, err)
		}
	}
	v.byID = make(map[master.ServerID]int, len(v.Servers))
	for i, s := range v.Servers {
		v.byID[s.ID] = i
	}
	return v, nil
}

func (v *View) noteServer(id master.ServerID, e *clientv3.Event) error {
	i := slices.IndexFunc(v.Servers, func(s master.Server) bool { return s.ID == id })
	if i < 0 {
		i, v.Servers = len(v.Servers), append(v.Servers, master.Server{})
	}
	if e.Type == mvccpb.DELETE {
		v.Servers = slices.Delete(v.Servers, i, i+1)
		return nil
	}
	v.Servers[i] = master.Server{}
	err := json.Unmarshal(e.Kv.Value, &v.Servers[i])
	if err == nil && v.Servers[i].ID != id {
		return errMisplaced
	}
	return err
}

// errMisplaced refuses a value that no later event of its key would find again.
var errMisplaced = errors.New("its value does not fit its name")

func (v *View) noteAssignment(name string, e *clientv3.Event) error {
	var key master.Range
	if _, err := fmt.Sscanf(name, "%d/%x", &key.Table, &key.Span.First); err != nil {
		return err
	}
	i, found := slices.BinarySearchFunc(v.Assignments, key, func(a master.Assignment, key master.Range) int {
		return cmp.Or(cmp.Compare(a.Table, key.Table), cmp.Compare(a.Span.First, key.Span.First))
	})
	if !found {
		v.Assignments = slices.Insert(v.Assignments, i, master.Assignment{})
	}
	if e.Type == mvccpb.DELETE {
		v.Assignments = slices.Delete(v.Assignments, i, i+1)
		return nil
	}
	v.Assignments[i] = master.Assignment{Revision: e.Kv.ModRevision}
	err := json.Unmarshal(e.Kv.Value, &v.Assignments[i])
	if at := v.Assignments[i].Range; err == nil && (rangeName(at) != name || at.Span.Last < at.Span.First) {
		return errMisplaced
	}
	return err
}
