package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/halitedb/halite/cluster/master"
	"github.com/halitedb/halite/cluster/registry"
	"github.com/halitedb/halite/regions"
)

// A session is the life of one incarnation.
type session struct {
	*Node
	id    master.ServerID
	lease *registry.Lease
}

// run returns why the session has ended. Unless that is ctx, the store is fenced by then.
func (s *session) run(ctx context.Context) error {
	group, running := errgroup.WithContext(ctx)
	for _, duty := range []func(context.Context) error{s.keepLease, s.followRegistry, s.followStore, s.watchBucket, s.hostRegions, s.splitRegions, s.standForMaster} {
		group.Go(func() error {
			err := duty(running)
			if ctx.Err() == nil && running.Err() == nil {
				s.store.Fence(err) // at once, for the other duties may be stuck on the bucket
			}
			return err
		})
	}
	return group.Wait()
}

func (s *session) keepLease(ctx context.Context) error {
	return s.lease.Keep(ctx, func(err error) { s.etcdFailed(ctx, "renewing the lease", err) })
}

func (s *session) followRegistry(ctx context.Context) error {
	for {
		known := s.routes.Load().view
		err := s.registry.Follow(ctx, known, func(v *registry.View) { s.publish(v, s.id) })
		s.etcdFailed(ctx, "watching the cluster", err)
		if !pause(ctx, retryPause) {
			return ctx.Err()
		}
		// The history that the watch needs may have been compacted.
		reading, cancel := context.WithTimeout(ctx, etcdTimeout)
		if v, err := s.registry.Read(reading); err == nil {
			s.publish(v, s.id)
		}
		cancel()
	}
}

func (s *session) followStore(ctx context.Context) error {
	for fenced := s.store.Fenced(); ; {
		_, changed := s.store.Catalog()
		s.publishCatalog()
		select {
		case <-changed:
		case <-fenced:
			return s.store.FenceCause()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// watchBucket ends the session if this server has lost the bucket and others have
// not. Each first says that it is cut off, and waits for the others to say so
// too: when the bucket itself is down, all stay and serve the reads that they can.
func (s *session) watchBucket(ctx context.Context) error {
	var failingSince time.Time
	for pause(ctx, s.opts.Lease/2) {
		began := time.Now()
		err := s.probeBucket(ctx)
		if err == nil {
			failingSince = time.Time{}
		} else if failingSince.IsZero() {
			failingSince = began
		}
		routes := s.routes.Load()
		cutOff := err != nil && time.Since(failingSince) >= s.opts.Lease
		if self, _ := routes.view.Server(s.id); self.CutOff != cutOff {
			_ = s.describe(ctx, func(self *master.Server) { self.CutOff = cutOff }) // or in the next round
		} else if cutOff && time.Since(failingSince) >= 3*s.opts.Lease && routes.hasOtherTaker() && s.lease.Valid() {
			return fmt.Errorf("other servers can use the bucket, and this one cannot: %w", err)
		}
	}
	return ctx.Err()
}

func (n *Node) probeBucket(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, n.opts.Lease)
	defer cancel()
	if err := n.readCatalog(ctx); err != nil {
		return err
	}
	if trouble := n.store.Status().ReadOnly; trouble != "" {
		return errors.New(trouble)
	}
	return nil
}

// readCatalog fails only if the bucket does. A table that this version cannot
// serve, as during an upgrade, must not keep the server from the others.
func (n *Node) readCatalog(ctx context.Context) error {
	if err := n.store.RefreshCatalog(ctx); errors.Is(err, regions.ErrUnavailable) {
		return err
	}
	return nil
}
