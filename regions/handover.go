package regions

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/halitedb/halite/bucket"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/record"
	"github.com/halitedb/halite/tsdb/wal"
)

// A HeldError says that a region's record names an owner that may not be fenced.
type HeldError struct {
	Region      uint64
	Incarnation string
}

func (e *HeldError) Error() string {
	return fmt.Sprintf("region %d is held by the server %s", e.Region, e.Incarnation)
}

// OpenRegion makes a member serve a region. If its last owner did not close it,
// mayFence is asked about that incarnation, whose whole WAL is then sealed and the
// region's part replayed. A refusal is a *HeldError. A region that has been split
// or dropped is an ErrNoRegion, and the catalog is then up to date.
func (s *Store) OpenRegion(ctx context.Context, id uint64, mayFence func(incarnation string) bool) error {
	if !s.opts.Member {
		return errNoMember
	}
	if _, known := s.catalog.Load().tableOf(id); !known {
		if err := s.RefreshCatalog(ctx); err != nil {
			return err
		}
	}
	if err := s.syncTables(); err != nil {
		return err
	}
	return s.openRegion(ctx, id, mayFence)
}

func (s *Store) openRegion(ctx context.Context, id uint64, mayFence func(string) bool) error {
	return s.asOwner(ctx, func(ctx context.Context, in *incarnation) error {
		_, err, _ := s.tenancy.opening.Do(strconv.FormatUint(id, 10), func() (any, error) {
			for {
				if err := s.tryToTake(ctx, in, id, mayFence); !errors.Is(err, bucket.ErrConflict) || in.lasts.Err() != nil {
					return nil, err
				}
			}
		})
		return err
	})
}

func errNoRegion(id uint64) error {
	return errorOf(ErrNoRegion, "region %d has been split or dropped", id)
}

// tryToTake changes no record until the region is ready to serve. So a failure
// leaves no trace, and an owner that commits meanwhile causes a bucket.ErrConflict.
func (s *Store) tryToTake(ctx context.Context, in *incarnation, id uint64, mayFence func(string) bool) error {
	began := time.Now()
	tableID, known := s.catalog.Load().tableOf(id)
	t := s.tableByID(tableID)
	if !known || t == nil {
		return errNoRegion(id)
	}
	if t.region(id) != nil {
		return nil
	}
	name, c := tsdb.RecordName(id), new(tsdb.Record)
	version, err := record.Fetch(ctx, s.opts.Bucket, record.Folder+name, c)
	switch {
	case err != nil:
		return err
	case c.SplitInto != nil: // which stands, whether or not its owner lives
		if err := s.publishSplit(c.Table, id, [2]uint64(c.SplitInto)); err != nil {
			return err
		}
		return errNoRegion(id)
	case c.Log == in.name, c.Log != "" && !mayFence(c.Log):
		return &HeldError{id, c.Log}
	}

	r, inherited, err := s.load(ctx, c)
	if err != nil && !errors.Is(err, ErrUnavailable) {
		// An owner that is still flushing deletes the WAL that its new record does not need.
		if now, _ := record.Fetch(ctx, s.opts.Bucket, record.Folder+name, new(tsdb.Record)); now != version && now != bucket.Absent {
			return bucket.ErrConflict
		}
	}
	if err != nil {
		return fmt.Errorf("opening region %d: %w", id, err)
	}
	err = r.Take(in.name, inherited, func(next *tsdb.Record) error { return in.claim.Take(name, next, version) })
	if err == nil && !t.gain(r) {
		err = errNoRegion(id)
	}
	if err != nil {
		r.Drop()
		return err
	}
	s.reportDamage(t.name, r)
	s.opts.Logger.Info("opened a region", "table", t.name, "region", id, "replayed", len(inherited) > 0, "took", time.Since(began).Round(time.Millisecond))
	return nil
}

// load seals the logs that a record names, and returns the region with all that
// they hold for it, and the tails that it still needs.
func (s *Store) load(ctx context.Context, c *tsdb.Record) (r *tsdb.Region, needed []tsdb.Tail, err error) {
	tails := c.Tails()
	logs := make([]*wal.Reader, len(tails))
	for i, tail := range tails {
		// The regions of a dead server are opened together.
		log, err, _ := s.tenancy.sealing.Do(tail.Log, func() (any, error) { return wal.SealAndRead(ctx, s.opts.Bucket, tail.Log) })
		if err != nil {
			return nil, nil, err
		}
		logs[i] = log.(*wal.Reader)
	}
	if r, err = tsdb.Open(s.env, c); err != nil {
		return nil, nil, err
	}
	if r.Stats().Damage != "" {
		return r, tails, nil
	}
	for i, tail := range tails {
		records, err := c.ReplayTail(ctx, logs[i], tail.Cut, r.Inherit)
		if err != nil {
			r.Drop()
			return nil, nil, err
		}
		if records > 0 {
			needed = append(needed, tail)
		}
	}
	return r, needed, nil
}

// CloseRegion makes a member give up a region, so that any server can open it with
// nothing to replay. After an error it still serves here, or the store is fenced.
func (s *Store) CloseRegion(ctx context.Context, id uint64) error {
	if !s.opts.Member {
		return errNoMember
	}
	return s.asOwner(ctx, func(ctx context.Context, _ *incarnation) error {
		for _, t := range s.Tables() {
			if r := t.region(id); r != nil {
				return t.closeRegion(ctx, r)
			}
		}
		return nil
	})
}

func (t *Table) closeRegion(ctx context.Context, r *tsdb.Region) error {
	stopping := &t.store.tenancy.stopping
	defer t.store.pressure.noteProgress()
	err := r.Close(ctx, t.policy(), func() func(resume bool) {
		stopping.RLock()
		t.changeLayout(func(regions []*tsdb.Region) []*tsdb.Region { return without(regions, r) })
		return func(resume bool) {
			defer stopping.RUnlock()
			if resume {
				t.changeLayout(func(regions []*tsdb.Region) []*tsdb.Region { return append(regions, r) })
			}
		}
	})
	if t.dropped.Load() {
		t.dropRegions() // which missed it, if it was in no layout
	}
	return err
}

// gain adds a region that another server may have written to, unless the table has been dropped.
func (t *Table) gain(r *tsdb.Region) (gained bool) {
	t.changeLayout(func(regions []*tsdb.Region) []*tsdb.Region {
		if gained = !t.dropped.Load(); !gained {
			return regions
		}
		t.locals.Clear()
		t.changes.note(math.MinInt64)
		return append(regions, r)
	})
	return gained
}

// evictAll empties the layout, and the series cache with it.
func (t *Table) evictAll() (evicted []*tsdb.Region) {
	t.changeLayout(func(regions []*tsdb.Region) []*tsdb.Region {
		evicted = regions
		t.cache.reset()
		t.changes.note(math.MinInt64)
		return nil
	})
	return evicted
}

func without(regions []*tsdb.Region, gone *tsdb.Region) []*tsdb.Region {
	return slices.DeleteFunc(regions, func(r *tsdb.Region) bool { return r == gone })
}
