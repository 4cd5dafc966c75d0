package regions

import (
	"context"
	"sync"
	"time"
)

// mostAdmitWait is how long a write waits for a flush or compaction before it is pushed back.
const mostAdmitWait = time.Second

// pressure connects writers that must wait with the work that they wait for.
type pressure struct {
	wakeFlusher, wakeCompactor chan struct{}

	mu       sync.Mutex
	progress chan struct{} // closed and replaced after each flush and compaction
}

func (p *pressure) init() {
	p.wakeFlusher, p.wakeCompactor, p.progress = make(chan struct{}, 1), make(chan struct{}, 1), make(chan struct{})
}

func wake(worker chan<- struct{}) {
	select {
	case worker <- struct{}{}:
	default:
	}
}

func (p *pressure) nextProgress() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.progress
}

func (p *pressure) noteProgress() {
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.progress)
	p.progress = make(chan struct{})
}

// minMemStoreShare is the part of the budget that indexes may not take, so that
// the series already known can always be written.
const minMemStoreShare = 8

func (s *Store) memStoreAllowance() int64 {
	return max(s.memory()-s.env.IndexBytes.Load(), s.opts.Memory/minMemStoreShare)
}

// needsFlush leaves writers a third of the allowance while a flush runs.
func (s *Store) needsFlush() bool { return s.env.MemStoreBytes.Load() > s.memStoreAllowance()/3*2 }

// admit returns nil once the table can take a write.
func (t *Table) admit(ctx context.Context) error {
	s := t.store
	if low := s.lowSpace.Load(); low != nil {
		return classError{*low, ErrUnavailable}
	}
	if s.needsFlush() {
		wake(s.pressure.wakeFlusher)
	}
	if err := t.overload(); err == nil || s.opts.Manual {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, mostAdmitWait)
	defer cancel()
	for {
		progress := s.pressure.nextProgress()
		err := t.overload()
		if err == nil {
			return nil
		}
		select {
		case <-progress:
		case <-ctx.Done():
			return err
		}
	}
}

func (t *Table) overload() error {
	s := t.store
	if s.env.MemStoreBytes.Load() > s.memStoreAllowance() {
		return errorOf(ErrUnavailable, "the MemStores are at their memory limit, and flushes are behind")
	}
	for _, r := range t.regionList() {
		if depth := r.RunDepth(); depth >= s.opts.BlockingRuns {
			return errorOf(ErrUnavailable, "region %d has %d runs for one day, and compaction is behind", r.ID(), depth)
		}
	}
	return nil
}
