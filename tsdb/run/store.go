package run

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// ErrClosed is returned for work that comes after Close.
var ErrClosed = errors.New("the store is closed")

// A Store is a directory of runs and the Pebble that reads them. It is safe for
// concurrent use.
type Store struct {
	files    *files
	pebble   *engine
	logger   *slog.Logger
	times    *cache[timesKey, []int64]
	numbers  *numbersCache
	presence *cache[ID, *Presence]

	attachMu sync.Mutex // held to add to or remove from mu.attached
	mu       struct {
		sync.Mutex
		attached map[ID]*attachment
		bytes    int64
	}
}

type attachment struct {
	File
	refs int
}

// Open returns a store without runs for an existing directory. cacheSize bounds
// the memory for blocks, decoded timestamps and values, and in-memory runs together.
func Open(fs vfs.FS, dir string, cacheSize int64, logger *slog.Logger) (*Store, error) {
	s := &Store{
		logger:   logger,
		times:    newCache[timesKey, []int64](cacheSize / 8),
		numbers:  newNumbersCache(cacheSize / 8),
		presence: newCache[ID, *Presence](cacheSize / 8),
	}
	s.mu.attached = map[ID]*attachment{}
	s.files = &files{fs: fs, dir: dir, memoryLimit: cacheSize / 4}
	var err error
	s.pebble, err = openEngine(s.files, cacheSize/8*3, logger)
	return s, err
}

// Close waits for readers and leaves all files in place.
func (s *Store) Close() error {
	err := s.pebble.close()
	if s.files.remote != nil {
		err = errors.Join(err, s.files.remote.cache.file.Close())
	}
	return err
}

// Acquire takes a reference to each file, and makes readable those that were
// not. It does not look at the files: damage shows when they are read.
func (s *Store) Acquire(list ...File) error {
	missing := s.refer(list)
	if len(missing) == 0 {
		return nil
	}
	s.attachMu.Lock()
	defer s.attachMu.Unlock()
	missing = s.refer(missing)
	fresh := map[ID]*attachment{}
	var files []File
	for _, f := range missing {
		if fresh[f.ID] == nil {
			fresh[f.ID], files = &attachment{File: f}, append(files, f)
			s.files.describe(f)
		}
		fresh[f.ID].refs++
	}
	err := s.pebble.attach(files)
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, a := range fresh {
		s.mu.attached[id] = a
		s.mu.bytes += a.Size
	}
	return err
}

// refer takes a reference to the files that are attached, and returns the others.
func (s *Store) refer(list []File) (missing []File) {
	if len(list) == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range list {
		if a := s.mu.attached[f.ID]; a != nil {
			a.refs++
		} else {
			missing = append(missing, f)
		}
	}
	return missing
}

// Release gives back references. A run leaves the disk with its last one, so a commit
// record holds one for as long as it names the run.
func (s *Store) Release(list ...File) {
	if len(list) == 0 {
		return
	}
	var unused []*attachment
	s.mu.Lock()
	for _, f := range list {
		a := s.mu.attached[f.ID]
		if a.refs--; a.refs == 0 {
			unused = append(unused, a)
		}
	}
	s.mu.Unlock()
	for _, a := range unused {
		if err := s.remove(a); err != nil && !errors.Is(err, ErrClosed) {
			s.logger.Warn("an unused run stays on disk until the next start", "run", a.ID, "err", err)
		}
	}
}

// remove does nothing if the run has been acquired again, as when its region comes back.
func (s *Store) remove(a *attachment) error {
	s.attachMu.Lock()
	defer s.attachMu.Unlock()
	s.mu.Lock()
	unused := a.refs == 0 && s.mu.attached[a.ID] == a
	if unused {
		delete(s.mu.attached, a.ID)
		s.mu.bytes -= a.Size
	}
	s.mu.Unlock()
	if !unused {
		return nil
	}
	s.presence.remove(a.ID)
	s.numbers.removeFunc(func(key numbersKey) bool { return key.run == a.ID })
	err := s.pebble.detach(a.ID)
	if errors.Is(err, ErrClosed) {
		return err
	}
	return errors.Join(err, s.files.remove(a.ID))
}

// Holds reports whether a run is acquired.
func (s *Store) Holds(id ID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.mu.attached[id] != nil
}

// Sweep deletes the runs that nobody has acquired. No Writer may be at work.
func (s *Store) Sweep() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	ids, err := s.files.list()
	for _, id := range ids {
		if s.mu.attached[id] == nil {
			err = errors.Join(err, s.files.remove(id))
		}
	}
	return err
}

// Usage returns the number and total size of the acquired runs.
func (s *Store) Usage() (count int, bytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.mu.attached), s.mu.bytes
}

// OpenFile opens a run, for copying.
func (s *Store) OpenFile(ctx context.Context, id ID) (io.ReadCloser, error) {
	if s.files.remote != nil {
		return s.files.remote.Bucket.Open(ctx, Folder+id.FileName())
	}
	return s.files.fs.Open(s.files.path(id))
}

// Metrics are Pebble's counts, which start again from 0 now and then.
type Metrics struct {
	CacheHits, CacheMisses int64
	CacheBytes             int64
	BloomRejects           int64 // seeks that a filter answered
	BloomPasses            int64
	FetchedBytes           int64 // from the bucket; this count never starts again
	OverlappingRuns        int64 // above Pebble's last level; always 0
}

// Metrics returns Pebble's counts.
func (s *Store) Metrics() Metrics {
	instance, err := s.pebble.enter()
	if err != nil {
		return Metrics{}
	}
	defer instance.leave()
	m := instance.db.Metrics()
	metrics := Metrics{
		CacheHits: m.BlockCache.Hits, CacheMisses: m.BlockCache.Misses, CacheBytes: m.BlockCache.Size,
		BloomRejects: m.Filter.Hits, BloomPasses: m.Filter.Misses,
	}
	if s.files.remote != nil {
		metrics.FetchedBytes = s.files.remote.fetched.Load()
	}
	for _, level := range m.Levels[:len(m.Levels)-1] {
		metrics.OverlappingRuns += level.TablesCount
	}
	return metrics
}
