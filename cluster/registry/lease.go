package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/halitedb/halite/cluster/master"
)

// ErrLeaseEnded says that a server is no longer registered, and never will be under that ID.
var ErrLeaseEnded = errors.New("the server's lease in etcd has ended")

// A Lease is one server's place in the registry.
//
// Etcd counts a lease's life from some time after we sent the last renewal that
// it answered. We count from the sending, and a tenth less, so we stop first.
// A lease that has lapsed here may still be renewed, as when etcd restarts: it
// then never ended there, so nobody has taken the server's regions.
type Lease struct {
	registry *Registry
	server   master.ServerID
	id       clientv3.LeaseID
	life     time.Duration
	until    atomic.Pointer[time.Time]
}

// Register adds a server, for as long as its lease is kept. After an error it
// may be registered until the life has passed, and must not use that ID again.
func (r *Registry) Register(ctx context.Context, s master.Server, life time.Duration) (*Lease, error) {
	sent := time.Now()
	granted, err := r.etcd.Grant(ctx, int64(life/time.Second))
	if err != nil {
		return nil, err
	}
	l := &Lease{registry: r, server: s.ID, id: granted.ID, life: time.Duration(granted.TTL) * time.Second}
	l.extendFrom(sent)
	r.revision.Store(0)
	if _, err := r.etcd.Do(ctx, put(r.serverKey(s.ID), s, clientv3.WithLease(l.id))); err != nil {
		return nil, err
	}
	return l, nil
}

func (l *Lease) extendFrom(sent time.Time) { l.until.Store(new(sent.Add(l.life - l.life/10))) }

// Valid reports whether the lease is sure not to have ended.
func (l *Lease) Valid() bool {
	now, until := time.Now(), *l.until.Load()
	// The monotonic clock stands still while a machine sleeps, and the wall clock can be set back.
	return now.Before(until) && now.UnixNano() < until.UnixNano()
}

// Keep renews the lease until ctx or the lease ends. It tells failed of each try that fails.
func (l *Lease) Keep(ctx context.Context, failed func(error)) error {
	for {
		err := l.renewOnOneStream(ctx)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, ErrLeaseEnded):
			return err
		}
		failed(err)
		select {
		case <-time.After(l.life / 40):
		case <-ctx.Done():
		}
	}
}

// renewOnOneStream stands in for the client's KeepAlive, which does not tell when
// it sent a renewal, and its KeepAliveOnce, which has a password hashed each time.
func (l *Lease) renewOnOneStream(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(clientv3.WithRequireLeader(ctx))
	defer cancel(nil)
	patience := l.life / 3
	overdue := time.AfterFunc(patience, func() { cancel(errors.New("etcd does not answer")) })
	defer overdue.Stop()

	stream, err := etcdserverpb.NewLeaseClient(l.registry.etcd.ActiveConnection()).LeaseKeepAlive(ctx)
	for err == nil {
		if err = l.renew(ctx, stream); err == nil {
			overdue.Reset(l.life/8 + patience)
			select {
			case <-time.After(l.life / 8):
			case <-ctx.Done():
			}
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (l *Lease) renew(ctx context.Context, stream etcdserverpb.Lease_LeaseKeepAliveClient) error {
	sent := time.Now()
	if err := stream.Send(&etcdserverpb.LeaseKeepAliveRequest{ID: int64(l.id)}); err != nil && !errors.Is(err, io.EOF) {
		return err // after EOF, Recv has the cause
	}
	reply, err := stream.Recv()
	if err != nil {
		return err
	}
	// Etcd renews without a quorum, and can do so as it revokes. The read needs a quorum, but may go
	// to another member: it shows that the key is still there, not that a true leader has renewed it.
	known := l.registry.revision.Load()
	own, err := l.registry.etcd.Get(ctx, l.registry.serverKey(l.server), clientv3.WithCountOnly())
	switch {
	case err != nil:
		return err
	case own.Count == 0 || reply.TTL <= 0:
		return ErrLeaseEnded
	case own.Header.Revision < known:
		return fmt.Errorf("%w: etcd has gone back to an earlier state", ErrLeaseEnded)
	}
	l.extendFrom(sent)
	return nil
}

// Describe replaces what the registry says of the server.
func (l *Lease) Describe(ctx context.Context, s master.Server) error {
	r := l.registry
	reply, err := r.etcd.Txn(ctx).If(r.isRegistered(l.server)).Then(put(r.serverKey(l.server), s, clientv3.WithLease(l.id))).Commit()
	if err == nil && !reply.Succeeded {
		return ErrLeaseEnded
	}
	return err
}

// End gives the lease up, so that others need not wait for it. Keep must have returned.
// If etcd does not hear of it, the lease runs out by itself.
func (l *Lease) End() {
	l.until.Store(new(time.Time))
	ctx, cancel := context.WithTimeout(context.Background(), l.life/3)
	defer cancel()
	_, _ = l.registry.etcd.Revoke(ctx, l.id)
}
