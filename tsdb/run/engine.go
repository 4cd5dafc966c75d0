package run

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/objstorage/remote"
	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/errgroup"
)

const (
	locator     remote.Locator = "runs"
	bloomPolicy                = bloom.FilterPolicy(10)

	// Pebble queues each table for statistics, half a kilobyte, and with those
	// switched off never empties the queue. Switching them on would open every
	// file in the background. So after this many deletions Pebble is replaced,
	// which costs a cold block cache every few weeks.
	mostDetached = 8192
)

// An engine is the Pebble through which runs are read.
type engine struct {
	options *pebble.Options

	changeMu sync.Mutex // held to attach or detach
	files    map[ID]File
	detached int // since current was opened

	mu      sync.Mutex // replacing current takes changeMu too
	current *instance  // nil once closed
	closing errgroup.Group
}

// An instance is one Pebble, which is closed once it is not current and has no users.
type instance struct {
	db    *pebble.DB
	users sync.WaitGroup
}

func (i *instance) leave() { i.users.Done() }

func openEngine(storage remote.Storage, cacheSize int64, logger *slog.Logger) (*engine, error) {
	options := &pebble.Options{
		Comparer:                    comparer,
		FormatMajorVersion:          pebble.FormatValueSeparation,
		CacheSize:                   cacheSize,
		Filters:                     map[string]pebble.FilterPolicy{bloomPolicy.Name(): bloomPolicy},
		DisableWAL:                  true,
		DisableAutomaticCompactions: true,
		DisableTableStats:           true,
		MaxManifestFileSize:         64 << 10,
		FS:                          vfs.NewMem(),
		Logger:                      pebbleLogger{logger},
		// The reader gets the error and reports it; the default ends the process.
		EventListener: &pebble.EventListener{DataCorruption: func(pebble.DataCorruptionInfo) {}},
	}
	options.Experimental.RemoteStorage = remote.MakeSimpleFactory(map[remote.Locator]remote.Storage{locator: storage})
	options.EnsureDefaults()
	e := &engine{options: options, files: map[ID]File{}}
	return e, e.renew()
}

// renew makes a new Pebble with the same files current. The caller holds changeMu.
func (e *engine) renew() error {
	options := e.options.Clone()
	options.FS = vfs.NewMem()
	db, err := pebble.Open("", options)
	if err != nil {
		return err
	}
	fresh := &instance{db: db}
	if err := fresh.ingest(slices.Collect(maps.Values(e.files))); err != nil {
		e.retire(fresh)
		return err
	}
	e.detached = 0
	e.makeCurrent(fresh)
	return nil
}

func (e *engine) makeCurrent(next *instance) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.current != nil {
		e.retire(e.current)
	}
	e.current = next
}

func (e *engine) retire(old *instance) {
	e.closing.Go(func() error {
		old.users.Wait()
		return old.db.Close()
	})
}

// enter returns the current Pebble, which stays open until leave.
func (e *engine) enter() (*instance, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.current == nil {
		return nil, ErrClosed
	}
	e.current.users.Add(1)
	return e.current, nil
}

func (e *engine) close() error {
	e.changeMu.Lock()
	e.makeCurrent(nil)
	e.changeMu.Unlock()
	return e.closing.Wait()
}

func (e *engine) attach(files []File) error {
	e.changeMu.Lock()
	defer e.changeMu.Unlock()
	if e.current == nil {
		return ErrClosed
	}
	for _, f := range files {
		e.files[f.ID] = f
	}
	if e.detached >= mostDetached {
		return e.renew()
	}
	return e.current.ingest(files)
}

func (e *engine) detach(id ID) error {
	e.changeMu.Lock()
	defer e.changeMu.Unlock()
	if e.current == nil {
		return ErrClosed
	}
	delete(e.files, id)
	e.detached++
	return e.current.db.Excise(context.Background(), id.keyRange())
}

func (i *instance) ingest(files []File) error {
	if len(files) == 0 {
		return nil
	}
	external := make([]pebble.ExternalFile, len(files))
	for n, f := range files {
		keys := f.ID.keyRange()
		external[n] = pebble.ExternalFile{
			Locator: locator, ObjName: f.ID.FileName(), Size: uint64(f.Size),
			StartKey: keys.Start, EndKey: keys.End, HasPointKey: true,
		}
	}
	_, err := i.db.IngestExternalFiles(context.Background(), external)
	return err
}

type pebbleLogger struct{ *slog.Logger }

func (l pebbleLogger) Infof(string, ...any) {}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.Error("pebble: " + fmt.Sprintf(format, args...))
}

// Fatalf means a broken invariant, since Pebble writes only to memory.
func (l pebbleLogger) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
