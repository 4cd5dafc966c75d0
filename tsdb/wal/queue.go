package wal

import (
	"fmt"
	"sync"
	"time"
)

// keptBufferBytes is the size past which a frame's buffer is kept only while it is well used.
const keptBufferBytes = 1 << 20

// A segment is a file or object that holds the durable records from after+1 through last.
type segment struct {
	after, last Position
	size        int64
}

// A medium is where a queue's records go. Its methods are for the writer.
type medium interface {
	// awaitTurn returns once a frame may be stored. Records gather meanwhile.
	awaitTurn()
	// store makes a frame durable, and notes it among the segments. After an error
	// the next frame starts with the same records.
	store(f frame, first, last Position) error
}

// A queue is the group commit of a Log.
type queue struct {
	medium medium
	opts   Options
	spare  frame // belongs to the goroutine that set mu.writing

	mu struct {
		sync.Mutex
		changed sync.Cond // writing was cleared
		writing bool
		closed  bool

		pending  frame // the records after durable that no writer has taken
		inFlight int   // bytes that the writer has taken
		last     Position
		durable  Position
		logged   Position // the last in any segment; below durable only until the first commit
		segments []segment

		taken     Position // the last that any writer has taken
		gathering gathering

		failure error // of the last commit
		retryAt time.Time
		stats   Stats
	}
}

func (l *queue) init(m medium, opts Options) {
	l.medium, l.opts = m, opts.withDefaults()
	l.mu.changed.L, l.mu.gathering.complete.L = &l.mu.Mutex, &l.mu.Mutex
	l.mu.pending, l.spare = newFrame(), newFrame()
}

// Append implements Log.
func (l *queue) Append(record []byte) (Position, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.mu.closed:
		return 0, ErrClosed
	case l.mu.failure != nil:
		return 0, l.mu.failure
	}
	l.mu.pending = l.mu.pending.with(record)
	l.mu.last++
	return l.mu.last, nil
}

// Sync implements Log. All calls that wait while a commit fails get its error.
// A later one writes the same records again.
func (l *queue) Sync(p Position) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p = min(p, l.mu.last); p > max(l.mu.taken, l.mu.durable) {
		l.join()
	}
	for failures := l.mu.stats.Failures; l.mu.durable < p; {
		switch failing := l.mu.failure != nil; {
		case failing && l.mu.stats.Failures != failures:
			return l.mu.failure
		case l.mu.writing:
			l.mu.changed.Wait()
		case l.mu.closed:
			return ErrClosed
		case failing && l.tooSoonToRetry():
			return l.mu.failure
		default:
			l.commit()
		}
	}
	return nil
}

// tooSoonToRetry needs l.mu. A clock that is set back does not prolong the wait.
func (l *queue) tooSoonToRetry() bool {
	wait := l.mu.retryAt.Sub(l.opts.Now())
	return wait > 0 && wait <= l.opts.RetryInterval
}

// asWriter runs work with the role of writer, which must be free, and without
// l.mu, which must be held.
func (l *queue) asWriter(work func() error) error {
	l.mu.writing = true
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		l.mu.writing = false
		l.mu.changed.Broadcast()
	}()
	return work()
}

// awaitWriter needs l.mu.
func (l *queue) awaitWriter() {
	for l.mu.writing {
		l.mu.changed.Wait()
	}
}

// commit writes the pending frame. It needs l.mu, and that there is no writer.
func (l *queue) commit() {
	var f frame
	var first, last Position
	var served int
	var began time.Time
	g := &l.mu.gathering
	err := l.asWriter(func() error {
		l.medium.awaitTurn()
		l.mu.Lock()
		f, first, last = l.mu.pending, l.mu.durable+1, l.mu.last
		l.mu.pending, l.mu.inFlight = l.spare[:headerLen], len(f)
		l.mu.taken, served, g.callers = last, g.callers, 0
		l.mu.Unlock()
		began = time.Now()
		return l.medium.store(f, first, last)
	})
	l.mu.inFlight, g.expected, g.took = 0, served+g.callers, time.Since(began)
	if err != nil {
		l.mu.pending, l.spare = append(f, l.mu.pending.payload()...), newFrame()
		if l.mu.failure != nil {
			l.mu.retryAt = l.opts.Now().Add(l.opts.RetryInterval)
		}
		l.mu.failure = fmt.Errorf("cannot write the write-ahead log: %w", err)
		l.mu.stats.Failures++
		g.callers, g.expected = 0, 0 // all are sent away
		return
	}
	l.mu.durable, l.mu.failure, l.mu.retryAt = last, nil, time.Time{}
	l.mu.stats.Records += uint64(last - first + 1)
	l.mu.stats.Bytes += uint64(len(f))
	l.mu.stats.Syncs++
	if l.spare = f; cap(f) > keptBufferBytes && len(f) < cap(f)/8 {
		l.spare = newFrame()
	}
}

// Last implements Log.
func (l *queue) Last() Position {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.mu.last
}

// SizeAfter implements Log. It takes the records of a segment to be equally long.
func (l *queue) SizeAfter(p Position) (size int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p < l.mu.last {
		size = int64(l.mu.inFlight + len(l.mu.pending.payload()))
	}
	for _, s := range l.mu.segments {
		if from := max(p, s.after); from < s.last {
			size += int64(float64(s.size) * (float64(s.last-from) / float64(s.last-s.after)))
		}
	}
	return size
}

// Stats implements Log.
func (l *queue) Stats() Stats {
	l.mu.Lock()
	defer l.mu.Unlock()
	stats := l.mu.stats
	stats.Segments, stats.Failing = len(l.mu.segments), l.mu.failure
	for _, s := range l.mu.segments {
		stats.Size += s.size
	}
	return stats
}
