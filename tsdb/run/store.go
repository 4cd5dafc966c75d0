package run

import (
	"errors"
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
	presence *cache[ID, *Presence]

	mu struct {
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
// the memory for blocks, decoded timestamps and in-memory runs together.
func Open(fs vfs.FS, dir string, cacheSize int64, logger *slog.Logger) (*Store, error) {
	s := &Store{
		logger:   logger,
		times:    newCache[timesKey, []int64](cacheSize / 8),
		presence: newCache[ID, *Presence](cacheSize / 8),
	}
	s.mu.attached = map[ID]*attachment{}
	s.files = &files{fs: fs, dir: dir, memoryLimit: cacheSize / 4}
	var err error
	s.pebble, err = openEngine(s.files, cacheSize/2, logger)
	return s, err
}

// Close waits for readers and leaves all files in place.
func (s *Store) Close() error { return s.pebble.close() }

// Acquire takes a reference to each file, and makes readable those that were
// not. It does not look at the files: damage shows when they are read. Only one
// caller at a time may acquire a file that has no reference yet.
func (s *Store) Acquire(list ...File) error {
	if len(list) == 0 {
		return nil
	}
	var fresh []File
	s.mu.Lock()
	for _, f := range list {
		a := s.mu.attached[f.ID]
		if a == nil {
			a = &attachment{File: f}
			s.mu.attached[f.ID] = a
			s.mu.bytes += f.Size
			s.files.describe(f)
			fresh = append(fresh, f)
		}
		a.refs++
	}
	s.mu.Unlock()
	if len(fresh) == 0 {
		return nil
	}
	return s.pebble.attach(fresh)
}

// Release gives back references. A run is deleted with its last one, so a commit
// record holds one for as long as it names the run.
func (s *Store) Release(list ...File) {
	if len(list) == 0 {
		return
	}
	var unused []ID
	s.mu.Lock()
	for _, f := range list {
		a := s.mu.attached[f.ID]
		if a.refs--; a.refs == 0 {
			delete(s.mu.attached, f.ID)
			s.mu.bytes -= f.Size
			unused = append(unused, f.ID)
		}
	}
	s.mu.Unlock()
	for _, id := range unused {
		s.presence.remove(id)
		err := s.pebble.detach(id)
		if errors.Is(err, ErrClosed) {
			return
		}
		if err = errors.Join(err, s.files.remove(id)); err != nil {
			s.logger.Warn("an unused run stays on disk until the next start", "run", id, "err", err)
		}
	}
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

// OpenFile opens the file of an acquired run, for copying.
func (s *Store) OpenFile(id ID) (vfs.File, error) { return s.files.fs.Open(s.files.path(id)) }

// Metrics are Pebble's counts, which start again from 0 now and then.
type Metrics struct {
	CacheHits, CacheMisses int64
	CacheBytes             int64
	BloomRejects           int64 // seeks that a filter answered
	BloomPasses            int64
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
	for _, level := range m.Levels[:len(m.Levels)-1] {
		metrics.OverlappingRuns += level.TablesCount
	}
	return metrics
}
