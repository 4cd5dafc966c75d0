package regions

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/record"
	"github.com/halitedb/halite/tsdb/wal"
)

// A Store is the tables in one data directory or bucket. It is safe for concurrent use.
type Store struct {
	opts    Options
	lock    io.Closer
	env     *tsdb.Env
	log     wal.Log
	clock   *clock
	metrics *metrics
	peers   Peers // nil unless the store is one of a cluster

	// One of these is nil.
	records *record.Dir
	tenancy *tenancy

	schemaMu  sync.Mutex // held to create, alter or drop a table
	catalogMu sync.Mutex // held to write the catalog
	learnMu   sync.Mutex // held to replace catalog
	catalog   atomic.Pointer[knownCatalog]
	tablesMu  sync.Mutex                        // held to replace tables
	tables    atomic.Pointer[map[string]*Table] // replaced, never modified

	residents sync.Map // see Resident

	asides      asides
	sizeFloors  atomic.Pointer[sizeFloors]
	lowSpace    atomic.Pointer[error]
	pressure    pressure
	throttle    *throttle
	major       majorSchedule                          // for compactMajorDue alone
	loads       map[*tsdb.Region]loadSample            // for splitDue alone
	splitAdvice atomic.Pointer[map[uint64]SplitAdvice] // by region; from splitDue
	backfills   backfills                              // for flushDue alone
	expiryMu    sync.Mutex

	// Background and admin work runs under closing, and Close waits for it.
	closing  context.Context
	cancel   context.CancelFunc
	workMu   sync.Mutex
	work     sync.WaitGroup
	shutDown func() error
}

var errClosing = errorOf(ErrUnavailable, "the server is shutting down")

// do runs work that changes files, so that Close can cancel and await it. Its
// failures are all worth a retry, unless they say otherwise.
func (s *Store) do(ctx context.Context, work func(context.Context) error) error {
	s.workMu.Lock()
	if s.closing.Err() != nil {
		s.workMu.Unlock()
		return errClosing
	}
	s.work.Add(1)
	s.workMu.Unlock()
	defer s.work.Done()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.closing, cancel)()
	return unavailable(work(ctx))
}

// doOnAll is do for work on every region. A fence takes them all away, which must not pass for success.
func (s *Store) doOnAll(ctx context.Context, work func(context.Context) error) error {
	if s.tenancy == nil {
		return s.do(ctx, work)
	}
	in := s.tenancy.current.Load()
	return cmp.Or(s.do(ctx, work), in.fenceCause())
}

// Close stops background work, flushes, and releases the directory. If it
// fails, what was acknowledged is still in the WAL.
func (s *Store) Close() error { return s.shutDown() }

func (s *Store) close() error {
	s.workMu.Lock()
	s.cancel()
	s.workMu.Unlock()
	if s.tenancy != nil {
		overdue := time.AfterFunc(leavePatience, func() { s.tenancy.current.Load().end(errors.New("the bucket kept it from closing in time")) })
		defer overdue.Stop()
		s.work.Wait()
		return errors.Join(s.leave(), s.release())
	}
	s.work.Wait()
	err := errors.Join(s.expire(), s.flushAll(context.Background(), Cores()), s.touchCatalog(), s.records.Unreserve())
	return errors.Join(err, s.release())
}

// release closes whatever is open.
func (s *Store) release() (err error) {
	s.metrics.unregister()
	if s.tenancy != nil {
		s.Fence(errClosing)
	}
	if s.log != nil {
		err = s.log.Close()
	}
	if s.env.Runs != nil {
		err = errors.Join(err, s.env.Runs.Close())
	}
	return errors.Join(err, s.lock.Close())
}

// Table returns a table by name.
func (s *Store) Table(name string) (*Table, error) {
	if t := (*s.tables.Load())[name]; t != nil {
		return t, nil
	}
	if s.opts.Member && tableName.MatchString(name) { // another may just have made it
		err := s.RefreshCatalog(s.closing)
		if t := (*s.tables.Load())[name]; t != nil {
			return t, nil
		} else if err != nil {
			return nil, err
		}
	}
	return nil, errNoTable(name)
}

func (s *Store) tableByID(id uint64) *Table {
	for _, t := range *s.tables.Load() {
		if t.id == id {
			return t
		}
	}
	return nil
}

func errNoTable(name string) error {
	return errorOf(ErrNoTable, "there is no table %.80q; `halite table create` makes one", name)
}

// Tables returns all tables, in order of name.
func (s *Store) Tables() []*Table {
	return slices.SortedFunc(maps.Values(*s.tables.Load()), func(a, b *Table) int { return cmp.Compare(a.name, b.name) })
}

// eachRegion calls do with every region of every table, at least once, and goes
// on after an error.
func (s *Store) eachRegion(do func(*Table, *tsdb.Region) error) error { return s.eachRegionOn(1, do) }

// eachRegionOn is eachRegion with several goroutines.
func (s *Store) eachRegionOn(workers int, do func(*Table, *tsdb.Region) error) (err error) {
	for _, t := range s.Tables() {
		tableErr := t.eachRegion(workers, func(r *tsdb.Region) error { return do(t, r) })
		if !errors.Is(tableErr, ErrNoTable) {
			err = errors.Join(err, tableErr)
		}
	}
	return err
}

// Flush moves all that was written before the call into runs, and drops the WAL
// that this frees.
func (s *Store) Flush(ctx context.Context) error {
	return s.doOnAll(ctx, func(ctx context.Context) error { return s.flushAll(ctx, 1) })
}

func (s *Store) flushAll(ctx context.Context, workers int) error {
	err := s.eachRegionOn(workers, func(t *Table, r *tsdb.Region) error { return s.flush(ctx, r, t.gently()) })
	return errors.Join(err, s.truncateLog())
}

// Compact flushes, and then rewrites each window of each region as one run
// without deleted, expired or surplus cells. It returns when that is done.
func (s *Store) Compact(ctx context.Context) error {
	return s.doOnAll(ctx, func(ctx context.Context) error {
		return errors.Join(s.flushAll(ctx, 1), s.expire(), s.compactMajor(ctx, true))
	})
}

// Maintain does all background work that is due. It is for Options.Manual, and
// for one caller at a time.
func (s *Store) Maintain(ctx context.Context) error {
	return s.do(ctx, func(ctx context.Context) (err error) {
		for _, c := range s.chores() {
			err = errors.Join(err, c.do(ctx))
		}
		return err
	})
}

// ConfirmClock makes the server believe its clock, wherever that has jumped to.
func (s *Store) ConfirmClock() error {
	return s.do(context.Background(), func(context.Context) error {
		s.clock.confirm()
		return s.touchCatalog()
	})
}
