package regions

import (
	"context"
	"time"
)

// A chore is work that the store does by itself. Each has a goroutine, so that a
// long major compaction holds up neither flushes nor the minor ones.
type chore struct {
	name     string
	interval time.Duration
	woken    <-chan struct{} // makes it due early
	do       func(context.Context) error
}

func (s *Store) chores() []chore {
	chores := []chore{
		{"flush", time.Second, s.pressure.wakeFlusher, s.flushDue},
		{"expiry", 10 * time.Second, nil, func(context.Context) error { return s.expire() }},
		{"minor compaction", 10 * time.Second, s.pressure.wakeCompactor, s.compactMinor},
		{"major compaction", 10 * time.Second, nil, s.compactMajorDue},
		{"split", 10 * time.Second, nil, s.splitDue},
	}
	if s.tenancy == nil {
		return chores
	}
	chores = append(chores, chore{"fence check", fenceCheckInterval, nil, s.checkFence}, chore{"snapshot renewal", GarbageGrace / 20, nil, s.renewPins})
	if s.opts.Member {
		return append(chores, chore{"catalog refresh", 2 * time.Second, nil, s.RefreshCatalog})
	}
	return append(chores, chore{"garbage collection", GarbageGrace / 10, nil, s.CollectGarbage})
}

// repeat does a chore until Close.
func (s *Store) repeat(c chore) {
	timer := time.NewTimer(c.interval)
	defer timer.Stop()
	for woken := c.woken; ; {
		select {
		case <-s.closing.Done():
			return
		case <-timer.C:
		case <-woken:
		}
		pause := c.interval
		if err := c.do(s.closing); err == nil || s.closing.Err() != nil {
			woken = c.woken
		} else {
			s.opts.Logger.Error(c.name+" failed, and will be tried again", "err", err)
			s.metrics.failures.WithLabelValues(c.name).Inc()
			const backOff = 3
			pause, woken = backOff*c.interval, nil
		}
		timer.Reset(pause)
	}
}
