package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"

	"github.com/halitedb/halite/cluster/activity"
	"github.com/halitedb/halite/cluster/master"
	"github.com/halitedb/halite/cluster/registry"
	"github.com/halitedb/halite/cluster/relay"
	"github.com/halitedb/halite/regions"
)

const (
	// DefaultLease is how long the cluster waits for a silent server.
	DefaultLease = 4 * time.Second
	// DefaultPreSplit is the region count of a new cluster's default table.
	DefaultPreSplit = 16

	// etcdTimeout bounds one call, so that a retry can go to another member of etcd.
	etcdTimeout = 3 * time.Second
	retryPause  = 250 * time.Millisecond
)

// Options configure a Node.
type Options struct {
	Etcd registry.Options
	// Address is where other servers reach this one, and Dial how this one calls them.
	Address string
	Dial    []grpc.DialOption
	Lease   time.Duration // in whole seconds

	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

// A Node is a store's membership of a cluster. It is safe for concurrent use.
type Node struct {
	opts     Options
	store    *regions.Store
	activity *activity.Recorder
	registry *registry.Registry
	relay    *relay.Relay
	metrics  *metrics
	// Trouble with etcd comes several times a second, for as long as it lasts.
	etcdWarnings rate.Sometimes

	lease     atomic.Pointer[registry.Lease] // nil between sessions
	routes    atomic.Pointer[routes]
	publishMu sync.Mutex

	self struct {
		sync.Mutex // held while etcd is told
		master.Server
	}

	stop    context.CancelFunc
	stopped chan struct{}
}

// Join registers a store that was opened as a member, and waits for etcd until
// ctx ends. If it succeeds, the store is closed through the node.
func Join(ctx context.Context, store *regions.Store, recorder *activity.Recorder, opts Options) (*Node, error) {
	opts.Lease = cmp.Or(opts.Lease, DefaultLease)
	catalog, _ := store.Catalog()
	reg, err := openRegistry(ctx, opts, catalog.ID)
	if err != nil {
		return nil, err
	}
	n := &Node{opts: opts, store: store, activity: recorder, registry: reg, stopped: make(chan struct{})}
	n.etcdWarnings.Interval = 10 * time.Second
	n.self.Server = master.Server{Address: opts.Address, Mode: master.Active}
	n.routes.Store(newRoutes(new(registry.View), catalog, ""))
	n.metrics, n.relay = newMetrics(n), relay.New(n, opts.Dial...)
	first, err := n.enrol(ctx, registry.IsRefusal)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("joining the cluster in etcd: %w", err), reg.Close())
	}
	store.SetPeers(n.relay)

	ctx, n.stop = context.WithCancel(context.WithoutCancel(ctx))
	go n.run(ctx, first)
	return n, nil
}

// openRegistry tries until ctx ends or etcd refuses: with a password, its client has to log in at once.
func openRegistry(ctx context.Context, opts Options, cluster string) (*registry.Registry, error) {
	for {
		reg, err := registry.Open(opts.Etcd, cluster)
		if err == nil || registry.IsRefusal(err) {
			return reg, err
		}
		opts.Logger.Warn("etcd has failed, and will be tried again", "while", "logging in", "err", err)
		if !pause(ctx, time.Second) {
			return nil, ctx.Err()
		}
	}
}

// enrol starts a session. It tries until ctx ends, or an error is final.
func (n *Node) enrol(ctx context.Context, isFinal func(error) bool) (*session, error) {
	for {
		s, err := n.register(ctx)
		if err == nil || isFinal(err) {
			return s, err
		}
		n.etcdFailed(ctx, "joining the cluster", err)
		if !pause(ctx, retryPause) {
			return nil, ctx.Err()
		}
	}
}

func (n *Node) register(ctx context.Context) (*session, error) {
	ctx, cancel := context.WithTimeout(ctx, n.opts.Lease)
	defer cancel()
	if _, err := n.registry.IsGone(ctx, ""); err != nil {
		return nil, err // before an incarnation is spent
	}
	n.self.Lock()
	defer n.self.Unlock()
	n.self.ID, n.self.CutOff = master.ServerID(n.store.Incarnation()), false
	lease, err := n.registry.Register(ctx, n.self.Server, n.opts.Lease)
	var view *registry.View
	if err == nil {
		view, err = n.registry.Read(ctx)
	}
	if err != nil {
		// The ID may have been registered, and may yet be declared dead.
		return nil, errors.Join(err, n.store.Rejoin())
	}
	n.publish(view, n.self.ID)
	n.lease.Store(lease)
	n.opts.Logger.Info("joined the cluster", "incarnation", n.self.ID, "address", n.opts.Address, "servers", len(view.Servers))
	return &session{Node: n, id: n.self.ID, lease: lease}, nil
}

// run has one session follow another, until ctx ends.
func (n *Node) run(ctx context.Context, s *session) {
	defer close(n.stopped)
	for s != nil {
		cause := s.run(ctx)
		if ctx.Err() != nil {
			return
		}
		n.opts.Logger.Warn("this server has given up its regions, and will join again", "cause", cause)
		n.metrics.rejoins.Inc()
		n.lease.Store(nil)
		s.lease.End()
		// It would be given regions that it cannot open.
		for n.store.Rejoin() != nil || n.probeBucket(ctx) != nil {
			if !pause(ctx, time.Second) {
				return
			}
		}
		s, _ = n.enrol(ctx, func(error) bool { return false })
	}
}

var errNoLease = regions.Unavailable(errors.New("this server has no valid lease from etcd"))

// Serving implements relay.Map.
func (n *Node) Serving() error {
	if lease := n.lease.Load(); lease == nil || !lease.Valid() {
		return errNoLease
	}
	return nil
}

// describe changes what this server says of itself.
func (n *Node) describe(ctx context.Context, change func(*master.Server)) error {
	n.self.Lock()
	defer n.self.Unlock()
	next, lease := n.self.Server, n.lease.Load()
	if change(&next); lease == nil || !lease.Valid() {
		return errNoLease
	}
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	if err := lease.Describe(ctx, next); err != nil {
		return regions.Unavailable(fmt.Errorf("writing to etcd: %w", err))
	}
	n.self.Server = next
	return nil
}

// HandOver gives this server's regions to others, if there are any to take them, and takes no more.
func (n *Node) HandOver(ctx context.Context) {
	if err := n.shed(ctx, master.Leaving); err != nil && !errors.Is(err, errNoTaker) {
		n.opts.Logger.Warn("not all regions were handed over; others will take them once they are closed", "err", err)
	}
}

var errNoTaker = regions.Unavailable(errors.New("there is no other server to take the regions"))

// shed takes a mode that wants no regions, and waits until the last is open elsewhere.
func (n *Node) shed(ctx context.Context, mode master.Mode) error {
	if err := n.setMode(ctx, mode); err != nil {
		return err
	}
	given, begun := map[master.Range]bool{}, false
	return n.await(ctx, func(r *routes) (bool, error) {
		self, _ := r.view.Server(r.self)
		if begun && self.Mode == master.Active {
			return false, regions.Invalid(errors.New("the drain has been undone"))
		}
		begun = self.Mode != master.Active // once its own write has come back
		waiting := !begun
		for _, a := range r.view.Assignments {
			if a.Owner == r.self || a.Next == r.self {
				given[a.Range] = true
			}
			waiting = waiting || given[a.Range] && (a.Owner == r.self || a.State != master.Open)
		}
		if waiting && !r.hasOtherTaker() {
			return false, errNoTaker
		}
		return !waiting, nil
	})
}

func (n *Node) setMode(ctx context.Context, mode master.Mode) error {
	return n.describe(ctx, func(s *master.Server) {
		if s.Mode != master.Leaving {
			s.Mode = mode
		}
	})
}

// Close closes the store, and only then gives up the lease: whoever takes the
// regions next finds them closed, with no WAL to replay.
func (n *Node) Close() error {
	n.stop()
	closing, closed := context.WithCancel(context.Background())
	var keeper sync.WaitGroup
	if lease := n.lease.Load(); lease != nil { // or others would seal the WAL in mid-flush
		keeper.Go(func() { _ = lease.Keep(closing, func(error) {}) })
	}
	err := n.store.Close()
	closed()
	keeper.Wait()
	<-n.stopped
	if lease := n.lease.Swap(nil); lease != nil {
		lease.End()
	}
	return errors.Join(err, n.relay.Close(), n.registry.Close())
}

func (n *Node) etcdFailed(ctx context.Context, doing string, err error) {
	if ctx.Err() == nil {
		n.metrics.etcdFailures.Inc()
		n.etcdWarnings.Do(func() { n.opts.Logger.Warn("etcd has failed, and will be tried again", "while", doing, "err", err) })
	}
}

// pause reports whether d passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
