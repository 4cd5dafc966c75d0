package regions

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/halitedb/halite/bucket"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/record"
	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/wal"
)

const (
	// CacheDir is all that a store with a bucket has in its directory. It is emptied at each start.
	CacheDir = "cache"

	// mostMoves is how many regions a store opens or closes at a time.
	mostMoves = 8
	// leavePatience is how long Close tries to flush, within a supervisor's usual 30 s.
	leavePatience = 20 * time.Second
)

// connect is recover for a store with a bucket.
func (s *Store) connect(ctx context.Context) error {
	if _, err := s.opts.FS.Stat(s.path(RecordsDir)); err == nil {
		return fmt.Errorf("%s holds data of its own, which a server with a bucket would not serve; "+
			"choose another data directory, and move the data with `halite backup` and `halite restore --bucket`", s.opts.Dir)
	}
	if err := bucket.Probe(ctx, s.opts.Bucket); err != nil {
		return err
	}
	if !s.opts.Member {
		if err := refuseNewer(ctx, s.opts.Bucket); err != nil {
			return err
		}
	}
	if err := s.openCache(); err != nil {
		return err
	}
	log := wal.NewRemote(s.opts.Bucket, tsdb.LogKey, s.logOptions())
	s.tenancy = &tenancy{log: log, runs: s.env.Runs}
	s.log, s.env.Log, s.env.Records, s.env.Publish = log, log, s.tenancy, s.tenancy.publish
	s.incarnate()
	err := s.enterCatalog(ctx)
	for errors.Is(err, bucket.ErrConflict) {
		err = s.enterCatalog(ctx)
	}
	if err == nil {
		err = s.syncTablesWith(nil)
	}
	if err == nil && !s.opts.Member {
		var fenced atomic.Bool
		if err = s.openAll(ctx, func(string) bool { fenced.Store(true); return true }); err == nil && fenced.Load() {
			s.outwaitReadLease()
		}
	}
	if err != nil {
		return err
	}
	return s.ensureDefaultTable()
}

// refuseNewer keeps a lone node from fencing a later release whose data it could
// not take over. Any other trouble is left to the opening, which can tell more.
func refuseNewer(ctx context.Context, b bucket.Bucket) error {
	m, err := ReadManifest(ctx, b)
	if errors.Is(err, record.ErrNewer) {
		return err
	} else if err != nil {
		return nil
	}
	seen := map[string]bool{}
	for _, c := range m.Records {
		for _, tail := range c.Tails() {
			if !seen[tail.Log] && wal.IsNewer(ctx, b, tail.Log) {
				return fmt.Errorf("the format of %s/%s%s is unknown to this release: %w", b, wal.Folder, tail.Log, record.ErrNewer)
			}
			seen[tail.Log] = true
		}
	}
	return nil
}

func (s *Store) openCache() (err error) {
	files, dir := s.opts.FS, s.path(CacheDir)
	if err := files.RemoveAll(dir); err != nil {
		return err
	}
	if err := files.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	remote := run.Remote{Bucket: s.opts.Bucket, CacheSize: s.opts.CacheSize, UploadTimeout: GarbageGrace / 2}
	if usage, err := files.GetDiskUsage(dir); err == nil {
		remote.CacheSize = min(remote.CacheSize, int64(usage.AvailBytes/2)) // new runs pass through the disk too
	}
	s.env.Runs, err = run.OpenRemote(files, dir, remote, s.opts.BlockCacheSize, s.opts.Logger)
	return err
}

// enterCatalog reads the catalog, or creates it. A lone node rewrites it, so that an earlier instance cannot.
func (s *Store) enterCatalog(ctx context.Context) error {
	b := s.opts.Bucket
	var c Catalog
	version, err := record.Fetch(ctx, b, record.Folder+CatalogName, &c)
	if errors.Is(err, fs.ErrNotExist) {
		var runs []bucket.Object
		if runs, err = b.List(ctx, run.Folder); len(runs) > 0 {
			return fmt.Errorf("%s has runs but no catalog; if it is a backup, restore it to another prefix with `halite restore --bucket`", b)
		}
		c = s.newCatalog()
	}
	switch {
	case err != nil:
		return err
	case c.Restoring:
		return errRestoring(b.String())
	case !s.opts.Member:
		c.Revision++
		err = s.tenancy.current.Load().claim.Take(CatalogName, c, version)
	case version == bucket.Absent:
		version, err = s.swapCatalog(c, version)
	}
	if err == nil {
		s.startFrom(c, version)
	}
	return err
}

// openAll takes every region from whichever instance had it.
func (s *Store) openAll(ctx context.Context, mayFence func(string) bool) error {
	var group errgroup.Group
	group.SetLimit(mostMoves)
	revision := s.catalog.Load().Revision
	for _, t := range s.catalog.Load().Tables {
		for _, id := range t.Regions {
			group.Go(func() error {
				if err := s.openRegion(ctx, id, mayFence); !errors.Is(err, ErrNoRegion) {
					return err
				}
				return nil
			})
		}
	}
	if err := group.Wait(); err != nil || s.catalog.Load().Revision == revision {
		return err
	}
	return s.openAll(ctx, mayFence) // for the daughters of a split that it has finished
}

// leave closes all regions, and seals the WAL. A fenced store has nothing to close.
func (s *Store) leave() error {
	in := s.tenancy.current.Load()
	if in.lasts.Err() != nil {
		return nil
	}
	var err error
	if !s.opts.Member {
		err = s.touchCatalog()
	}
	err = errors.Join(err, s.eachRegionOn(mostMoves, func(t *Table, r *tsdb.Region) error { return t.closeRegion(in.lasts, r) }))
	if err == nil {
		err = s.truncateLog()
	}
	if err == nil {
		err = s.tenancy.log.Seal(in.lasts)
	}
	return errors.Join(err, in.fenceCause())
}
