package regions

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/record"
	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/wal"
)

// commitPatience is how long a member tries to learn the outcome of a commit
// before it gives up its regions. It is far below the grace of garbage collection.
const commitPatience = time.Minute

// A tenancy is the state of a store that keeps its data in a bucket.
type tenancy struct {
	log     *wal.Remote
	runs    *run.Store
	current atomic.Pointer[incarnation]

	rejoinMu sync.Mutex
	// working is held for reading while regions come, go or split, so that none of
	// that outlasts its incarnation.
	working sync.RWMutex
	// stopping is held for reading while a region that needs the WAL is in no layout.
	stopping sync.RWMutex

	confirmed atomic.Pointer[time.Time] // when the last call of confirmOwnership that succeeded began

	opening, sealing singleflight.Group
	garbage          garbage
	pins             pins
}

// An incarnation is the time for which a server has one WAL, and the regions that log to it.
type incarnation struct {
	name    string
	lasts   context.Context
	end     context.CancelCauseFunc
	claim   *record.Claim
	vacated chan struct{} // closed once it has ended, and its regions have left
}

// Write implements record.Writer. No region outlives its incarnation, so the current one is the caller's.
func (b *tenancy) Write(name string, v any) error { return b.current.Load().claim.Write(name, v) }

func (b *tenancy) publish(ctx context.Context, written ...run.File) error {
	ctx, cancel := b.current.Load().bound(ctx)
	defer cancel()
	return b.runs.Publish(ctx, written...)
}

// bound returns a context that also ends with the incarnation.
func (in *incarnation) bound(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(in.lasts, cancel)
	return ctx, func() { stop(); cancel() }
}

func (s *Store) incarnate() {
	in := &incarnation{name: rand.Text(), vacated: make(chan struct{})}
	in.lasts, in.end = context.WithCancelCause(context.Background())
	// A lone node has nobody to leave its regions to, and collects its own garbage.
	var patience time.Duration
	if s.opts.Member {
		patience = commitPatience
	}
	in.claim = record.NewClaim(in.lasts, in.end, s.opts.Bucket, patience)
	s.tenancy.log.Begin(in.lasts, in.end, in.name)
	s.tenancy.current.Store(in)
	context.AfterFunc(in.lasts, func() {
		defer close(in.vacated)
		if cause := context.Cause(in.lasts); !errors.Is(cause, errClosing) {
			s.opts.Logger.Warn("this server is fenced, and gives up its regions", "incarnation", in.name, "cause", cause)
		}
		s.vacate()
	})
}

// vacate drops all regions, without a flush.
func (s *Store) vacate() {
	var gone []*tsdb.Region
	evict := func() {
		for _, t := range s.Tables() {
			gone = append(gone, t.evictAll()...)
		}
	}
	evict()
	s.tenancy.working.Lock()
	defer s.tenancy.working.Unlock()
	evict() // what was on its way in
	for _, r := range gone {
		r.Drop()
	}
}

// asOwner is do for work that changes which regions this server holds.
func (s *Store) asOwner(ctx context.Context, work func(context.Context, *incarnation) error) error {
	return s.do(ctx, func(ctx context.Context) error {
		if s.tenancy == nil {
			return work(ctx, nil)
		}
		s.tenancy.working.RLock()
		defer s.tenancy.working.RUnlock()
		in := s.tenancy.current.Load()
		if err := in.fenceCause(); err != nil {
			return err
		}
		ctx, cancel := in.bound(ctx)
		defer cancel()
		return work(ctx, in)
	})
}

// Incarnation returns the name of the server's WAL in the bucket, under which it
// holds its regions. It is empty without a bucket.
func (s *Store) Incarnation() string {
	if s.tenancy == nil {
		return ""
	}
	return s.tenancy.current.Load().name
}

// Fenced returns a channel that is closed when the current incarnation ends: by
// Fence or Close, or because another server has sealed its WAL or taken a record.
func (s *Store) Fenced() <-chan struct{} {
	if s.tenancy == nil {
		return nil
	}
	return s.tenancy.current.Load().lasts.Done()
}

// FenceCause returns why the current incarnation has ended, if it has.
func (s *Store) FenceCause() error {
	if s.tenancy == nil {
		return nil
	}
	return s.tenancy.current.Load().fenceCause()
}

func (in *incarnation) fenceCause() error {
	if cause := context.Cause(in.lasts); cause != nil {
		return errorOf(ErrUnavailable, "this server has been fenced: %w", cause)
	}
	return nil
}

// Fence ends the incarnation of a store with a bucket, without any I/O. Nothing is
// acknowledged or committed from then on. It returns once all regions have left.
func (s *Store) Fence(cause error) {
	in := s.tenancy.current.Load()
	in.end(cause)
	<-in.vacated
}

// Rejoin gives a member a new incarnation, without regions. It ends the one before, if need be.
func (s *Store) Rejoin() error {
	if !s.opts.Member {
		return errNoMember
	}
	return s.do(context.Background(), func(context.Context) error {
		s.tenancy.rejoinMu.Lock()
		defer s.tenancy.rejoinMu.Unlock()
		s.Fence(errors.New("it is joining anew"))
		s.incarnate()
		return nil
	})
}

var errNoMember = errorOf(ErrInvalid, "the server is not a member of a cluster")

// BeginRead is called before a read. Afterwards settle waits until the bucket has
// all that the read may have seen, since a write shows before it is durable. It
// fails if the server was fenced meanwhile.
func (s *Store) BeginRead() (settle func() error) {
	if s.tenancy == nil {
		return func() error { return nil }
	}
	in := s.tenancy.current.Load()
	return func() error {
		err := s.log.Sync(s.log.Last())
		if cause := in.fenceCause(); cause != nil {
			return cause
		}
		return unavailable(err)
	}
}

// A HeldRegion is a region that this server serves.
type HeldRegion struct {
	Table uint64 `json:"table"`
	RegionInfo
	SplitAdvice
}

// Held describes the regions that this server serves.
func (s *Store) Held() (held []HeldRegion) {
	for _, t := range s.Tables() {
		for _, info := range t.Regions() {
			held = append(held, HeldRegion{t.id, info, (*s.splitAdvice.Load())[info.ID]})
		}
	}
	return held
}
