package regions

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
)

// firstMajorDelay leaves the first minute after a start to queries and to senders catching up.
const firstMajorDelay = time.Minute

// majorSchedule says when the next major pass is due.
type majorSchedule struct {
	next    time.Time
	openDay rowkey.Day // when the last one began
}

func openDayAt(now int64) rowkey.Day { return rowkey.DayOf(now - dayGrace.Milliseconds()) }

// compactMinor gives each region a turn until none has a minor compaction due.
func (s *Store) compactMinor(ctx context.Context) (err error) {
	for again := true; again; {
		again = false
		err = errors.Join(err, s.eachRegion(func(t *Table, r *tsdb.Region) error {
			did, err := t.compactMinor(ctx, r)
			again = again || did
			return err
		}))
	}
	return err
}

// compactMinor does one job in a region, if one is due.
func (t *Table) compactMinor(ctx context.Context, r *tsdb.Region) (did bool, err error) {
	s := t.store
	if r.RunDepth() < s.opts.CompactionThreshold {
		return false, nil
	}
	defer s.pressure.noteProgress()
	did, err = r.CompactMinor(ctx, t.compaction(r, false), s.opts.CompactionThreshold, s.opts.BlockingRuns)
	if errors.Is(err, tsdb.ErrInterrupted) {
		return false, nil
	}
	return did, err
}

func (s *Store) compactMajorDue(ctx context.Context) error {
	now := s.opts.Now()
	openDay := openDayAt(now.UnixMilli())
	if now.Before(s.major.next) && openDay == s.major.openDay {
		return nil
	}
	s.major = majorSchedule{now.Add(s.opts.MajorInterval), openDay}
	return s.compactMajor(ctx, false)
}

// compactMajor makes one pass over all days of all regions. A job that fails
// does not keep the later ones from running.
func (s *Store) compactMajor(ctx context.Context, force bool) error {
	return s.eachRegion(func(t *Table, r *tsdb.Region) (errs error) {
		for pass := (tsdb.MajorPass{Force: force}); !pass.Done() && ctx.Err() == nil; {
			before := pass
			switch err := r.CompactMajor(ctx, t.compaction(r, force), &pass); {
			case errors.Is(err, tsdb.ErrInterrupted):
				pass = before
			case errors.Is(err, ErrNoTable):
				return err
			default:
				errs = errors.Join(errs, err)
			}
			s.pressure.noteProgress()
			// A pass can hold the region for hours, so it makes way for what cannot wait.
			_, expiryErr := r.Expire(t.policy())
			_, minorErr := t.compactMinor(ctx, r)
			errs = errors.Join(errs, expiryErr, minorErr)
		}
		return errors.Join(errs, ctx.Err())
	})
}

var errAltered = fmt.Errorf("%w, because the table was altered", tsdb.ErrInterrupted)

// compaction returns the terms of one job. The job is given up as soon as they no
// longer hold, since a retention rule that has been withdrawn must destroy nothing.
func (t *Table) compaction(r *tsdb.Region, forced bool) tsdb.Terms {
	s, schema := t.store, t.schema.Load()
	pace := s.throttle.newPace()
	return tsdb.Terms{Policy: t.policy(), Pace: func(ctx context.Context, written int) error {
		switch low := s.lowSpace.Load(); {
		case t.dropped.Load():
			return errNoTable(t.name)
		case s.FenceCause() != nil:
			return s.FenceCause()
		case t.schema.Load() != schema:
			return errAltered
		case low != nil && !forced:
			return *low
		}
		if r.RunDepth() >= s.opts.BlockingRuns/2 {
			return nil // it is on its way to pushing writers back
		}
		pace.rest()
		return s.throttle.spend(ctx, written)
	}}
}
