package relay

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"google.golang.org/grpc/status"

	"github.com/halitedb/halite/regions"
)

// lineLife is short because a server that is stopping waits for all its streams.
const lineLife = time.Second

// A line is a stream that carries one call after another. Opening a stream costs
// both servers about as much as a forwarded write does, and a request makes one of
// those for each server. With one call at a time, each keeps its own flow control,
// and is cancelled by hanging up.
type line struct {
	pipe
	hangUp  context.CancelFunc
	expired bool // guarded by Relay.mu
}

// Send implements regions.Peers.
func (r *Relay) Send(ctx context.Context, address string, request []byte) (io.Reader, error) {
	if l := r.takeIdle(address); l != nil {
		if reply, err := r.begin(ctx, l, request); err == nil {
			return reply, nil
		}
		l.hangUp() // it had broken while it was idle
	}
	l, err := r.openLine(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("server %s: %s: %w", address, status.Convert(err).Message(), regions.ErrNotSent)
	}
	// A stream that has failed says why when it is read.
	reply, _ := r.begin(ctx, l, request)
	return reply, nil
}

func (r *Relay) openLine(ctx context.Context, address string) (*line, error) {
	conn, err := r.Connect(address)
	if err != nil {
		return nil, err
	}
	life, hangUp := context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, hangUp)()
	stream, err := conn.NewStream(life, &ServiceDesc.Streams[0], "/"+ServiceDesc.ServiceName+"/"+Method)
	if err != nil {
		hangUp()
		return nil, err
	}
	l := &line{pipe: pipe{stream: stream, peer: address}, hangUp: hangUp}
	time.AfterFunc(lineLife, func() { r.expire(l) })
	return l, nil
}

func (r *Relay) begin(ctx context.Context, l *line, request []byte) (*reply, error) {
	reply := &reply{relay: r, line: l, keepLine: context.AfterFunc(ctx, l.hangUp)}
	if _, err := l.Write(request); err != nil {
		return reply, err
	}
	return reply, l.end()
}

func (r *Relay) takeIdle(address string) *line {
	r.mu.Lock()
	defer r.mu.Unlock()
	idle := r.idle[address]
	if len(idle) == 0 {
		return nil
	}
	r.idle[address] = idle[:len(idle)-1]
	return idle[len(idle)-1]
}

func (r *Relay) release(l *line) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if l.expired {
		l.hangUp()
	} else {
		r.idle[l.peer] = append(r.idle[l.peer], l)
	}
}

func (r *Relay) expire(l *line) {
	r.mu.Lock()
	defer r.mu.Unlock()
	l.expired = true
	if i := slices.Index(r.idle[l.peer], l); i >= 0 {
		r.idle[l.peer] = slices.Delete(r.idle[l.peer], i, i+1)
		l.hangUp()
	}
}

// A reply reads the outcome of one call, and frees the line once that has all arrived.
type reply struct {
	relay    *Relay
	line     *line
	keepLine func() bool // false if the call's context has hung up
	unread   []byte
	err      error
}

func (r *reply) Read(into []byte) (int, error) {
	for len(r.unread) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		var isLast bool
		if r.unread, isLast, r.err = r.line.next(); isLast {
			if r.err = io.EOF; r.keepLine() {
				r.relay.release(r.line)
			}
		}
	}
	n := copy(into, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
