package wal

import (
	"sync"
	"time"
)

// A sync costs more than a small write, and the senders that one commit releases
// come back one by one. If the first of them committed at once, it would do so
// alone. So the writer waits for as many callers as were lately about, provided
// that they were a crowd, that the frame is small, and that the disk is not so
// quick that waiting would cost more.
const (
	crowd           = 4
	smallFrameBytes = 8 << 10
	quickCommit     = 50 * time.Microsecond
	gatherTime      = time.Millisecond
)

// A gathering counts the calls of Sync that the pending frame will serve.
// The queue's mutex guards it.
type gathering struct {
	callers  int
	expected int           // those of the last commit, and those that came during it
	took     time.Duration // the last commit

	complete sync.Cond // the writer may stop waiting
	timer    *time.Timer
}

// join counts a caller. It needs l.mu.
func (l *queue) join() {
	if l.mu.gathering.callers++; !l.expectsMore() {
		l.mu.gathering.complete.Signal()
	}
}

// expectsMore needs l.mu.
func (l *queue) expectsMore() bool {
	g := &l.mu.gathering
	return g.expected >= crowd && g.took > quickCommit && g.callers < g.expected && len(l.mu.pending) < smallFrameBytes
}

// gather is for the writer. It waits for at most gatherTime.
func (l *queue) gather() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.expectsMore() {
		return
	}
	g := &l.mu.gathering
	if g.timer == nil {
		g.timer = time.AfterFunc(gatherTime, func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			g.complete.Signal()
		})
	} else {
		g.timer.Reset(gatherTime)
	}
	g.complete.Wait()
	g.timer.Stop()
}
