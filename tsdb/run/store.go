package run

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/objstorage/remote"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	locator     remote.Locator = "runs"
	bloomPolicy                = bloom.FilterPolicy(10)
)

// ErrClosed is returned for work that comes after Close.
var ErrClosed = errors.New("the store is closed")

// A Store is a directory of runs and the Pebble that reads them. It is safe for
// concurrent use.
type Store struct {
	files    *files
	db       *pebble.DB
	options  *pebble.Options
	logger   *slog.Logger
	times    *cache[timesKey, []int64]
	presence *cache[ID, *Presence]

	users sync.WaitGroup // of db
	mu    struct {
		sync.Mutex
		closed   bool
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
	s.options = &pebble.Options{
		FS:                          vfs.NewMem(),
		Comparer:                    comparer,
		FormatMajorVersion:          pebble.FormatValueSeparation,
		CacheSize:                   cacheSize / 2,
		Filters:                     map[string]pebble.FilterPolicy{bloomPolicy.Name(): bloomPolicy},
		DisableWAL:                  true,
		DisableAutomaticCompactions: true,
		DisableTableStats:           true,
		MaxManifestFileSize:         1 << 20,
		Logger:                      pebbleLogger{logger},
		// The reader gets the error and reports it; the default ends the process.
		EventListener: &pebble.EventListener{DataCorruption: func(pebble.DataCorruptionInfo) {}},
	}
	s.options.Experimental.RemoteStorage = remote.MakeSimpleFactory(map[remote.Locator]remote.Storage{locator: s.files})
	s.options.EnsureDefaults()
	var err error
	s.db, err = pebble.Open("", s.options)
	return s, err
}

// enter keeps the store open until users.Done.
func (s *Store) enter() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.mu.closed {
		return ErrClosed
	}
	s.users.Add(1)
	return nil
}

// Close waits for readers and leaves all files in place.
func (s *Store) Close() error {
	s.mu.Lock()
	s.mu.closed = true
	s.mu.Unlock()
	s.users.Wait()
	return s.db.Close()
}

// Acquire takes a reference to each file, and makes readable those that were
// not. It does not look at the files: damage shows when they are read. Only one
// caller at a time may acquire a file that has no reference yet.
func (s *Store) Acquire(list ...File) error {
	var fresh []pebble.ExternalFile
	s.mu.Lock()
	for _, f := range list {
		a := s.mu.attached[f.ID]
		if a == nil {
			a = &attachment{File: f}
			s.mu.attached[f.ID] = a
			s.mu.bytes += f.Size
			s.files.describe(f)
			keys := f.ID.keyRange()
			fresh = append(fresh, pebble.ExternalFile{
				Locator: locator, ObjName: f.ID.FileName(), Size: uint64(f.Size),
				StartKey: keys.Start, EndKey: keys.End, HasPointKey: true,
			})
		}
		a.refs++
	}
	s.mu.Unlock()
	if len(fresh) == 0 {
		return nil
	}
	if err := s.enter(); err != nil {
		return err
	}
	defer s.users.Done()
	_, err := s.db.IngestExternalFiles(context.Background(), fresh)
	return err
}

// Release gives back references. A run is deleted with its last one, so a commit
// record holds one for as long as it names the run.
func (s *Store) Release(list ...File) {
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
	if len(unused) == 0 || s.enter() != nil {
		return
	}
	defer s.users.Done()
	for _, id := range unused {
		s.presence.remove(id)
		if err := errors.Join(s.db.Excise(context.Background(), id.keyRange()), s.files.remove(id)); err != nil {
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

// Metrics are counts since the store was opened.
type Metrics struct {
	CacheHits, CacheMisses int64
	CacheBytes             int64
	BloomRejects           int64 // seeks that a filter answered
	BloomPasses            int64
	OverlappingRuns        int64 // above Pebble's last level; always 0
}

// Metrics returns Pebble's counts.
func (s *Store) Metrics() Metrics {
	if s.enter() != nil {
		return Metrics{}
	}
	defer s.users.Done()
	m := s.db.Metrics()
	metrics := Metrics{
		CacheHits: m.BlockCache.Hits, CacheMisses: m.BlockCache.Misses, CacheBytes: m.BlockCache.Size,
		BloomRejects: m.Filter.Hits, BloomPasses: m.Filter.Misses,
	}
	for _, level := range m.Levels[:len(m.Levels)-1] {
		metrics.OverlappingRuns += level.TablesCount
	}
	return metrics
}

type pebbleLogger struct{ *slog.Logger }

func (l pebbleLogger) Infof(string, ...any) {}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.Error("pebble: " + fmt.Sprintf(format, args...))
}

// Fatalf means a broken invariant, since Pebble writes only to memory.
func (l pebbleLogger) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
