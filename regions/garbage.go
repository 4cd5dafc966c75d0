package regions

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/halitedb/halite/bucket"
	"github.com/halitedb/halite/tsdb/record"
	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/wal"
)

// GarbageGrace is how long an unused object stays in a bucket. Uploads and queries
// must take less than half of it.
const GarbageGrace = time.Hour

// garbage is what a collector remembers between its passes.
type garbage struct {
	mu sync.Mutex
	// unusedSince has the objects that every pass since some time has found unused.
	// The times are this server's, so no two clocks need agree.
	unusedSince map[objectVersion]time.Time
	// incarnation made those passes. Between two terms as master, an object may have been in use.
	incarnation string
}

type objectVersion struct {
	name    string
	version bucket.Version
}

// A collection is one pass.
type collection struct {
	*Store
	now         time.Time
	unusedSince map[objectVersion]time.Time
	named       map[string]bool // objects
	doomed      []string
}

// CollectGarbage deletes from the bucket the runs and logs that no record or
// snapshot has named in any of this store's calls for GarbageGrace. That
// outlasts a run's way from upload to commit, and any query that still reads it.
// Records and seals stay forever. Any number of servers may collect at once.
//
// On a member it also applies Options.RetentionSize, to the whole cluster.
func (s *Store) CollectGarbage(ctx context.Context) error {
	if s.tenancy == nil {
		return nil
	}
	return s.do(ctx, func(ctx context.Context) error {
		g := &s.tenancy.garbage
		g.mu.Lock()
		defer g.mu.Unlock()
		if now := s.Incarnation(); now != g.incarnation {
			g.incarnation, g.unusedSince = now, nil
		}
		// A pass that is held up must not count that time against what it saw before.
		c := collection{Store: s, now: s.opts.Now(), unusedSince: map[objectVersion]time.Time{}, named: map[string]bool{}}
		m, err := ReadManifest(ctx, s.opts.Bucket)
		if err != nil {
			return err
		}
		for _, f := range m.Files() {
			c.named[run.Folder+f.ID.FileName()] = true
		}
		for _, step := range []func(context.Context, *Manifest) error{c.findPins, c.findRuns, c.findLogs, c.findProbes} {
			if err := step(ctx, m); err != nil {
				return err
			}
		}
		g.unusedSince = c.unusedSince
		if err := s.opts.Bucket.Delete(ctx, c.doomed...); err != nil {
			return err
		}
		s.metrics.collected.Add(float64(len(c.doomed)))
		if s.opts.Member {
			return s.moveSharedSizeFloor(m)
		}
		return nil
	})
}

// noteUnused dooms an object once its grace is over, and reports whether it did.
func (c *collection) noteUnused(o bucket.Object) bool {
	key := objectVersion{o.Name, o.Version}
	since, seen := c.tenancy.garbage.unusedSince[key]
	if !seen {
		since = c.opts.Now()
	}
	c.unusedSince[key] = since
	if !seen || c.now.Sub(since) < GarbageGrace {
		return false
	}
	c.doomed = append(c.doomed, o.Name)
	return true
}

// findPins dooms the pins that are no longer renewed, and names the runs of the others.
func (c *collection) findPins(ctx context.Context, _ *Manifest) error {
	objects, err := c.opts.Bucket.List(ctx, pinsFolder)
	for _, o := range objects {
		if c.noteUnused(o) {
			continue
		}
		var p pin
		if _, err := record.Fetch(ctx, c.opts.Bucket, o.Name, &p); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for _, id := range p.Runs {
			c.named[run.Folder+id.FileName()] = true
		}
	}
	return err
}

func (c *collection) findRuns(ctx context.Context, _ *Manifest) error {
	objects, err := c.opts.Bucket.List(ctx, run.Folder)
	for _, o := range objects {
		if id, isRun := run.ParseFileName(o.Name[len(run.Folder):]); isRun && !c.named[o.Name] && !c.env.Runs.Holds(id) {
			c.noteUnused(o)
		}
	}
	return err
}

// findLogs dooms the objects of the logs that no record names. A live server empties
// such a log by itself, so one that keeps its records is a dead server's, and is sealed.
func (c *collection) findLogs(ctx context.Context, m *Manifest) error {
	objects, err := c.opts.Bucket.List(ctx, wal.Folder)
	if err != nil {
		return err
	}
	needed, sealed, abandoned := map[string]bool{c.Incarnation(): true}, map[string]bool{}, map[string]bool{}
	for _, r := range m.Records {
		for _, tail := range r.Tails() {
			needed[tail.Log] = true
		}
	}
	for _, o := range slices.Backward(objects) { // a seal comes last
		switch log, kind := wal.Describe(o); {
		case kind == wal.IsSeal:
			sealed[log] = true
		case kind == wal.IsForeign || needed[log]:
		case sealed[log]:
			c.noteUnused(o)
		case kind == wal.HasRecords && c.noteUnused(o):
			abandoned[log] = true
		}
	}
	for log := range abandoned {
		if err := wal.Seal(ctx, c.opts.Bucket, log); err != nil {
			return err
		}
	}
	return nil
}

func (c *collection) findProbes(ctx context.Context, _ *Manifest) error {
	objects, err := c.opts.Bucket.List(ctx, bucket.ProbeFolder)
	for _, o := range objects {
		c.noteUnused(o)
	}
	return err
}
