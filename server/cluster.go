package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/halitedb/halite/cluster"
	"github.com/halitedb/halite/cluster/activity"
	"github.com/halitedb/halite/cluster/registry"
	"github.com/halitedb/halite/cluster/relay"
	"github.com/halitedb/halite/regions"
)

// ClusterOptions make a server one of several on its store's bucket, if they name an etcd.
type ClusterOptions struct {
	Etcd      registry.Options
	Advertise string // host:port, if others cannot reach the address that it listens on
	Lease     time.Duration
}

// clusterState is what opening the store leaves for the APIs.
type clusterState struct {
	activity *activity.Recorder
	node     *cluster.Node // nil for a server on its own
}

// openStore opens the store, and returns the function that closes it. It waits for etcd until ctx ends.
func (s *Server) openStore(ctx context.Context, opts regions.Options) (*regions.Store, func() error, error) {
	var member cluster.Options
	if opts.Member = len(s.opts.Cluster.Etcd.Endpoints) > 0; opts.Member {
		var err error
		if member, err = s.memberOptions(); err != nil {
			return nil, nil, err
		}
		opts.PreSplit = cmp.Or(opts.PreSplit, cluster.DefaultPreSplit)
	}
	store, err := regions.Open(opts)
	if err != nil {
		return nil, nil, err
	}
	s.cluster = &clusterState{activity: activity.NewRecorder(store, time.Now)}
	if !opts.Member {
		return store, store.Close, nil
	}
	if s.cluster.node, err = cluster.Join(ctx, store, s.cluster.activity, member); err != nil {
		return nil, nil, errors.Join(err, store.Close())
	}
	return store, s.cluster.node.Close, nil
}

func (s *Server) memberOptions() (cluster.Options, error) {
	c := s.opts.Cluster
	opts := cluster.Options{Etcd: c.Etcd, Address: cmp.Or(c.Advertise, s.Addr().String()), Lease: c.Lease, Logger: s.opts.Logger, Registerer: s.registry}
	host, port, err := net.SplitHostPort(opts.Address)
	if err != nil || host == "" || port == "" || net.ParseIP(host).IsUnspecified() {
		return opts, fmt.Errorf("other servers cannot call %q: pass --advertise with a HOST:PORT at which they reach this one", opts.Address)
	}
	opts.Dial, err = s.peerDialOptions()
	return opts, err
}

func mountCluster(m *mount) error {
	m.tasks = append(m.tasks, m.cluster.activity.Run)
	node := m.cluster.node
	if node == nil {
		m.tasks = append(m.tasks, m.stopIfReplaced)
		return nil
	}
	m.service(&relay.ServiceDesc, relay.NewService(m.store, m.queries.Control()), map[string]access{relay.Method: peer})
	m.service(&cluster.ServiceDesc, node, map[string]access{cluster.Method: peer})
	m.beforeDrain = append(m.beforeDrain, node.HandOver)
	return nil
}

// stopIfReplaced ends a lone server whose bucket another has opened.
func (m *mount) stopIfReplaced(ctx context.Context) {
	select {
	case <-m.store.Fenced():
		m.fail(m.store.FenceCause())
	case <-ctx.Done():
	}
}
