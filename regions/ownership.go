package regions

import (
	"context"
	"time"
)

// A lone node has no lease from etcd, so the bucket gives it one. It answers reads
// for readLease from each time that it has asked whether it is fenced, and a node
// that fences it waits longer than that before it takes a write.
const (
	fenceCheckInterval = time.Second
	readLease          = 2 * fenceCheckInterval
)

// readLease is 0 without background work: each read then asks for itself.
func (s *Store) readLease() time.Duration {
	if s.opts.Manual {
		return 0
	}
	return readLease
}

// confirmOwnership returns nil only if no other server had fenced this one when it was called.
func (s *Store) confirmOwnership(ctx context.Context) error {
	began := time.Now()
	err := s.tenancy.log.Confirm(ctx)
	if cause := s.FenceCause(); cause != nil {
		return cause
	} else if err != nil {
		return errorOf(ErrUnavailable, "asking the bucket whether another server has taken over: %w", err)
	}
	s.tenancy.confirmed.Store(&began)
	return nil
}

// checkFence is a chore. Being fenced is not its failure.
func (s *Store) checkFence(ctx context.Context) error {
	if s.FenceCause() != nil {
		return nil
	}
	if err := s.confirmOwnership(ctx); s.FenceCause() == nil {
		return err
	}
	return nil
}

// mayRead returns nil only if no other server has acknowledged a write to this one's regions.
func (s *Store) mayRead() error {
	if s.tenancy == nil || s.opts.Member {
		return s.serving()
	}
	if since := s.tenancy.confirmed.Load(); since != nil {
		// The monotonic clock stands still while a machine sleeps, and the wall clock can be set back.
		if max(time.Since(*since), time.Since(since.Round(0))) < s.readLease() {
			return nil
		}
	}
	return s.confirmOwnership(s.closing)
}

// outwaitReadLease allows for a clock that runs a tenth faster than the fenced node's.
func (s *Store) outwaitReadLease() { time.Sleep(s.readLease() * 11 / 10) }
