package regions

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/halitedb/halite/bucket"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/record"
	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/wal"
)

// Open locks a data directory, creating it if need be, and recovers its state.
// An existing store opens without any free space.
//
// With a bucket the state is there. Unless the store is a member, it fences any
// earlier instance and takes all regions.
func Open(opts Options) (*Store, error) {
	opts, err := opts.complete()
	if err != nil {
		return nil, err
	}
	s := &Store{opts: opts, env: new(tsdb.Env), metrics: newMetrics()}
	s.closing, s.cancel = context.WithCancel(context.Background())
	s.shutDown = sync.OnceValue(s.close)
	s.tables.Store(&map[string]*Table{})
	s.splitAdvice.Store(&map[uint64]SplitAdvice{})
	s.pressure.init()
	s.throttle = newThrottle(opts)
	s.major = majorSchedule{opts.Now().Add(firstMajorDelay), openDayAt(opts.Now().UnixMilli())}
	if err := s.makeDirectories(); err != nil {
		return nil, err
	}
	if s.lock, err = opts.FS.Lock(s.path(LockFile)); err != nil {
		return nil, fmt.Errorf("locking the data directory %s, which another server may be using: %w", opts.Dir, err)
	}
	if opts.Bucket != nil {
		err = s.connect(s.closing)
	} else {
		err = s.recover()
	}
	if err != nil {
		return nil, errors.Join(err, s.release())
	}
	s.checkSpace()
	if err := s.expire(); err != nil {
		opts.Logger.Warn("could not remove expired data", "err", err)
	}
	if err := s.metrics.register(s); err != nil {
		return nil, errors.Join(err, s.release())
	}
	if !opts.Manual {
		for _, c := range s.chores() {
			s.work.Go(func() { s.repeat(c) })
		}
	}
	return s, nil
}

func (s *Store) path(name string) string { return s.opts.FS.PathJoin(s.opts.Dir, name) }

func (s *Store) makeDirectories() error {
	files := s.opts.FS
	_, statErr := files.Stat(s.opts.Dir)
	if s.opts.Bucket != nil {
		return files.MkdirAll(s.opts.Dir, 0o700)
	}
	for _, dir := range []string{RecordsDir, RunsDir} {
		if err := files.MkdirAll(s.path(dir), 0o700); err != nil {
			return err
		}
	}
	if statErr != nil {
		if err := record.SyncDir(files, files.PathDir(s.opts.Dir)); err != nil {
			return err
		}
	}
	return record.SyncDir(files, s.opts.Dir)
}

func (s *Store) recover() (err error) {
	files := s.opts.FS
	// The last process may have died between a rename and its sync. Nothing may be
	// deleted on the word of a record that a power cut could still take back.
	if err := record.SyncDir(files, s.path(RecordsDir)); err != nil {
		return err
	}
	s.records = record.NewDir(files, s.path(RecordsDir))
	s.env.Records = s.records
	catalog, err := s.readCatalog()
	if err != nil {
		return err
	}
	if s.env.Runs, err = run.Open(files, s.path(RunsDir), s.opts.BlockCacheSize, s.opts.Logger); err != nil {
		return err
	}
	records, err := s.readRecords(catalog)
	if err != nil {
		return err
	}
	catalog.FillSpans(slices.Collect(maps.Values(records)))
	s.startFrom(catalog, bucket.Absent)
	if err := s.openTables(records); err != nil {
		return err
	}
	if err := s.replay(records); err != nil {
		return err
	}
	named := map[string]bool{CatalogName: true}
	for id := range records {
		named[tsdb.RecordName(id)] = true
	}
	if err := errors.Join(s.env.Runs.Sweep(), s.records.Sweep(func(name string) bool { return named[name] })); err != nil {
		s.opts.Logger.Warn("could not delete leftover files", "err", err)
	}
	return s.ensureDefaultTable()
}

func (s *Store) readCatalog() (c Catalog, err error) {
	err = s.records.Read(CatalogName, &c)
	if errors.Is(err, fs.ErrNotExist) {
		runs, listErr := s.opts.FS.List(s.path(RunsDir))
		if listErr == nil && len(runs) > 0 {
			return c, fmt.Errorf("the data directory has runs but no catalog: %w", err)
		}
		return s.newCatalog(), listErr
	}
	if c.Restoring {
		return c, errRestoring("the data directory")
	}
	return c, err
}

func (s *Store) readRecords(c Catalog) (map[uint64]*tsdb.Record, error) {
	records := map[uint64]*tsdb.Record{}
	for _, t := range c.Tables {
		for _, id := range t.Regions {
			records[id] = new(tsdb.Record)
			if err := s.records.Read(tsdb.RecordName(id), records[id]); err != nil {
				return nil, fmt.Errorf("%w; `halite check` can help", err)
			}
		}
	}
	return records, nil
}

func (s *Store) openTables(records map[uint64]*tsdb.Record) error {
	// Daughters share runs, which must be attached before any of them reads.
	var files []run.File
	for _, c := range records {
		files = append(files, c.Files()...)
	}
	if err := s.env.Runs.Acquire(files...); err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(Cores())
	opened := map[uint64][]*tsdb.Region{}
	for _, t := range s.catalog.Load().Tables {
		regions := make([]*tsdb.Region, len(t.Regions))
		opened[t.ID] = regions
		for i, id := range t.Regions {
			group.Go(func() (err error) {
				if regions[i], err = tsdb.Open(s.env, records[id]); err == nil {
					s.reportDamage(t.Name, regions[i])
				}
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	s.env.Runs.Release(files...)
	return s.syncTablesWith(opened)
}

func (s *Store) reportDamage(table string, r *tsdb.Region) {
	if damage := r.Stats().Damage; damage != "" {
		s.opts.Logger.Error("a region cannot serve; `halite check` can help", "table", table, "err", damage)
	}
}

func (s *Store) logOptions() wal.Options {
	options := wal.Options{UploadInterval: s.opts.UploadInterval}
	if s.opts.Manual {
		options.RetryInterval = -1
	}
	return options
}

func (s *Store) replay(records map[uint64]*tsdb.Record) error {
	floor, options := wal.Position(math.MaxUint64), s.logOptions()
	for _, c := range records {
		floor, options.After = min(floor, c.Cut), max(options.After, c.Cut)
	}
	regions := map[uint64][]*tsdb.Region{}
	for _, t := range s.Tables() {
		regions[t.id] = t.regionList()
	}
	var decoded tsdb.LogRecord
	now := s.opts.Now()
	log, err := wal.Open(s.opts.FS, s.path(WALDir), min(floor, options.After), func(p wal.Position, record []byte) error {
		if len(records) == 0 {
			return errors.New("the data directory has a WAL but no catalog")
		}
		if err := decoded.Decode(record); err != nil {
			return err
		}
		for _, r := range regions[decoded.Table] {
			if decoded.Span.Covers(r.Span()) {
				if err := r.Replay(p, &decoded, now); err != nil {
					return err
				}
			}
		}
		return nil
	}, options)
	if err == nil {
		s.log, s.env.Log = log, log
	} else if _, damaged := errors.AsType[*wal.CorruptionError](err); damaged {
		return fmt.Errorf("%w; `halite check` can help", err)
	}
	return err
}

func (s *Store) ensureDefaultTable() error {
	t := (*s.tables.Load())[DefaultTable]
	if t == nil {
		if err := s.CreateTable(DefaultTable, Schema{PreSplit: s.opts.PreSplit}); !errors.Is(err, ErrExists) {
			return err
		}
		return s.syncTables() // another member came first
	}
	if stored := t.Schema().PreSplit; s.opts.PreSplit != 0 && s.opts.PreSplit != stored {
		s.opts.Logger.Warn("the pre-split count applies only to a new data directory; the stored layout wins",
			"asked", s.opts.PreSplit, "stored", stored, "regions", len(t.regionList()))
	}
	return nil
}
