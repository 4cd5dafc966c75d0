package regions

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
)

// firstMajorDelay leaves the first minute after a start to queries and to senders catching up.
const firstMajorDelay = time.Minute

// compactor is the state of the work that rewrites and removes runs.
type compactor struct {
	limiter *rate.Limiter

	mu        sync.Mutex // held by compactDue
	nextMajor time.Time
	openDay   rowkey.Day // when the last major pass began
	loads     map[*tsdb.Region]loadSample
}

func (c *compactor) init(opts Options) {
	c.limiter = rate.NewLimiter(rate.Limit(opts.CompactionRate), int(opts.CompactionRate/4+1))
	c.nextMajor = opts.Now().Add(firstMajorDelay)
	c.openDay = openDayAt(opts.Now())
}

func openDayAt(now time.Time) rowkey.Day { return rowkey.DayOf(now.Add(-dayGrace).UnixMilli()) }

// compactDue expires, compacts and splits what is due, the most urgent first.
func (s *Store) compactDue(ctx context.Context) error {
	c := &s.compactor
	c.mu.Lock()
	defer c.mu.Unlock()
	var urgentErr error
	urgent := func() { urgentErr = errors.Join(s.expire(), s.compactMinor(ctx)) }
	urgent()

	var majorErr error
	if now := s.opts.Now(); !now.Before(c.nextMajor) || openDayAt(now) != c.openDay {
		c.nextMajor, c.openDay = now.Add(s.opts.MajorInterval), openDayAt(now)
		majorErr = s.compactMajor(ctx, false, urgent)
	}
	return errors.Join(urgentErr, majorErr, s.splitDue(ctx))
}

// compactMinor gives each region a turn until none has a minor compaction due.
func (s *Store) compactMinor(ctx context.Context) (err error) {
	for again := true; again && err == nil; {
		again = false
		err = s.eachRegion(func(t *Table, r *tsdb.Region) error {
			if r.RunDepth() < s.opts.CompactionThreshold {
				return nil
			}
			defer s.pressure.noteProgress()
			did, err := r.CompactMinor(ctx, t.policy(), s.opts.CompactionThreshold, s.opts.BlockingRuns, s.pacer(r))
			again = again || did
			return err
		})
	}
	return err
}

func (s *Store) compactMajor(ctx context.Context, force bool, between func()) error {
	return s.eachRegion(func(t *Table, r *tsdb.Region) error {
		defer s.pressure.noteProgress()
		return r.CompactMajor(ctx, t.policy(), force, s.pacer(r), between)
	})
}

// pacer holds a compaction to the configured rate, unless the region is on its
// way to pushing writers back.
func (s *Store) pacer(r *tsdb.Region) tsdb.Pacer {
	if s.opts.Manual {
		return nil
	}
	limiter := s.compactor.limiter
	return func(ctx context.Context, written int) error {
		for ; written > 0 && r.RunDepth() < s.opts.BlockingRuns/2; written -= limiter.Burst() {
			if err := limiter.WaitN(ctx, min(written, limiter.Burst())); err != nil {
				return err
			}
		}
		return nil
	}
}
