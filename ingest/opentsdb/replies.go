package opentsdb

import (
	"net"
	"sync"
	"time"
)

const (
	maxUnsentBytes  = 256 << 10
	maxDelay        = 5 * time.Second
	farewellTimeout = time.Second // for the peer to take the last replies
)

// replies are what a connection has to say. They are dropped if they pile up, so
// a peer that never reads stalls nothing.
//
// They wait until the peer is quiet, because such a peer may have closed already, with lines
// still on their way. Its system answers a reply by discarding those.
type replies struct {
	conn    net.Conn
	pending []byte
	since   time.Time // of the first that is pending
	writer  sync.WaitGroup

	mu struct {
		sync.Mutex
		flushed []byte
		writing bool
	}
}

func (r *replies) add(line string) {
	if !r.arePending() {
		r.since = time.Now()
	}
	if len(r.pending) < maxUnsentBytes {
		r.pending = append(append(r.pending, line...), '\n')
	}
}

func (r *replies) arePending() bool { return len(r.pending) > 0 }

func (r *replies) areOverdue() bool { return r.arePending() && time.Since(r.since) > maxDelay }

func (r *replies) flush() {
	if !r.arePending() {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.mu.flushed) < maxUnsentBytes {
		r.mu.flushed = append(r.mu.flushed, r.pending...)
	}
	if r.pending = nil; !r.mu.writing {
		r.mu.writing = true
		r.writer.Go(func() {
			for text := r.take(); len(text) > 0; text = r.take() {
				_, _ = r.conn.Write(text) // the reader notices a peer that has gone
			}
		})
	}
}

func (r *replies) take() (text []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	text, r.mu.flushed = r.mu.flushed, nil
	r.mu.writing = len(text) > 0
	return text
}

func (r *replies) close() {
	r.flush()
	_ = r.conn.SetWriteDeadline(time.Now().Add(farewellTimeout))
	r.writer.Wait()
}
