package server

import (
	"container/list"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"github.com/halitedb/halite/regions/fair"
)

// DefaultMaxConnections is how many connections the port holds at once.
const DefaultMaxConnections = 10_000

const (
	plainTextRefusal = "HTTP/1.0 400 Bad Request\r\nContent-Type: text/plain\r\n\r\nThis port takes only TLS: use https://.\n"
	partingTimeout   = 2 * time.Second
)

// A port accepts the connections of one listener, and sorts them by protocol.
//
// It holds a limited number. A connection is a stranger until the guard has
// accepted a call on it, and when the port is full the oldest stranger makes
// room. So those without credentials cannot lock out those who have them. Nor can
// one principal lock out the others: it keeps only its fair share.
type port struct {
	listener          net.Listener
	tls               *tls.Config // nil for plain text
	limit             int
	http, grpc, lines *queue

	logger  *slog.Logger
	logs    rate.Sometimes
	dropped *prometheus.CounterVec

	mu struct {
		sync.Mutex
		conns     map[*conn]struct{}
		held      map[string]int // connections, by principal
		strangers list.List      // of *conn, oldest first
	}
}

func newPort(listener net.Listener, config *tls.Config, limit int, logger *slog.Logger, registerer prometheus.Registerer) *port {
	p := &port{
		listener: listener, tls: config, limit: limit, logger: logger, logs: rate.Sometimes{First: 10, Interval: time.Second},
		http: newQueue(listener), grpc: newQueue(listener), lines: newQueue(listener),
	}
	p.mu.conns, p.mu.held = map[*conn]struct{}{}, map[string]int{}
	p.dropped = promauto.With(registerer).NewCounterVec(prometheus.CounterOpts{
		Name: "halite_connections_dropped_total", Help: "Connections that the port closed or could not accept, by reason.",
	}, []string{"reason"})
	promauto.With(registerer).NewGaugeFunc(prometheus.GaugeOpts{Name: "halite_connections", Help: "Open connections."}, func() float64 {
		p.mu.Lock()
		defer p.mu.Unlock()
		return float64(len(p.mu.conns))
	})
	return p
}

// serve accepts connections until ctx ends. It then closes the listener, the queues and every connection.
func (p *port) serve(ctx context.Context) {
	var sorting sync.WaitGroup
	sorting.Go(func() {
		<-ctx.Done()
		_ = p.listener.Close()
	})
	const shortestPause, longestPause = 5 * time.Millisecond, time.Second
	for pause := shortestPause; ctx.Err() == nil; {
		socket, err := p.listener.Accept()
		if err == nil {
			pause = shortestPause
			if c := p.admit(socket); c != nil {
				sorting.Go(func() { p.sort(c) })
			}
		} else if ctx.Err() == nil { // out of descriptors or memory, which passes
			p.report("accept", p.listener.Addr(), err)
			select {
			case <-time.After(pause):
			case <-ctx.Done():
			}
			pause = min(2*pause, longestPause)
		}
	}
	_, _, _ = p.http.Close(), p.grpc.Close(), p.lines.Close()
	p.hangUp()
	sorting.Wait()
}

var errFull = errors.New("the server holds as many connections as --max-connections allows")

// admit returns nil, having closed the socket, if there is no room.
func (p *port) admit(socket net.Conn) *conn {
	c := &conn{Conn: socket, socket: socket, port: p}
	var leaving *conn
	p.mu.Lock()
	p.mu.conns[c], c.stranger = struct{}{}, p.mu.strangers.PushBack(c)
	if len(p.mu.conns) > p.limit {
		leaving = p.mu.strangers.Front().Value.(*conn)
	}
	p.mu.Unlock()

	if leaving != nil {
		p.drop(leaving, "full", errFull)
	}
	if leaving == c {
		return nil
	}
	return c
}

func (p *port) drop(c *conn, reason string, err error) {
	p.report(reason, c.socket.RemoteAddr(), err)
	p.forget(c)
	_ = c.socket.Close()
}

// keep makes c a stranger no more, unless the principal has its share.
func (p *port) keep(c *conn, principal string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, open := p.mu.conns[c]; !open || c.vouched.Load() {
		return true
	}
	if principal != "" {
		if kept := len(p.mu.conns) - p.mu.strangers.Len(); !fair.Allows(p.mu.held[principal], p.limit-kept) {
			return false
		}
		c.holder = principal
		p.mu.held[principal]++
	}
	p.mu.strangers.Remove(c.stranger)
	c.vouched.Store(true)
	return true
}

func (p *port) forget(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mu.strangers.Remove(c.stranger)
	delete(p.mu.conns, c)
	if p.mu.held[c.holder]--; p.mu.held[c.holder] <= 0 {
		delete(p.mu.held, c.holder)
	}
	c.holder = ""
}

// hangUp breaks every connection that is open now.
func (p *port) hangUp() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for c := range p.mu.conns {
		_ = c.socket.Close()
	}
}

func (p *port) report(reason string, from net.Addr, err error) {
	p.dropped.WithLabelValues(reason).Inc()
	p.logs.Do(func() { p.logger.Warn("dropped a connection", "reason", reason, "address", from.String(), "err", err) })
}

// sort hands c to its protocol, or closes it.
func (p *port) sort(c *conn) {
	if p.tls != nil && !p.handshake(c) {
		_ = c.Close()
		return
	}
	// A collector may connect long before it has a line to send.
	_ = c.SetDeadline(time.Now().Add(idleTimeout))
	spoken := c.sniff()
	_ = c.SetDeadline(time.Time{})
	switch spoken {
	case speaksHTTP:
		p.http.offer(c, nil)
	case speaksGRPC: // waits while the store opens, but not for longer than its client would
		p.grpc.offer(c, time.After(handshakeTimeout))
	case speaksLines: // waits for good, as its client will not send those lines again
		p.lines.offer(c, nil)
	default:
		if len(c.ahead) > 0 {
			p.report("protocol", c.RemoteAddr(), errors.New("it began with neither HTTP, gRPC nor a line of text; TLS needs --tls-cert-file"))
		}
		_ = c.Close()
	}
}

func (p *port) handshake(c *conn) bool {
	_ = c.SetDeadline(time.Now().Add(handshakeTimeout))
	secured := tls.Server(c.socket, p.tls)
	if err := secured.Handshake(); err != nil {
		if !errors.Is(err, io.EOF) && !errors.Is(err, net.ErrClosed) { // a probe of the port, or our own doing
			p.report("tls", c.RemoteAddr(), err)
		}
		if header, ok := errors.AsType[tls.RecordHeaderError](err); ok && header.Conn != nil {
			sayLast(c, plainTextRefusal)
		}
		return false
	}
	c.Conn = secured
	if state := secured.ConnectionState(); len(state.VerifiedChains) > 0 {
		c.chain.Store(&clientChain{shown: state.PeerCertificates})
	}
	return true
}

// sayLast sends a parting text. To close with input unread would reset the connection, and could lose it.
func sayLast(c *conn, text string) {
	_ = c.SetDeadline(time.Now().Add(partingTimeout))
	if _, err := io.WriteString(c, text); err == nil && c.CloseWrite() == nil {
		_, _ = io.Copy(io.Discard, c)
	}
}

// A queue is the net.Listener of one protocol.
type queue struct {
	addr   net.Addr
	conns  chan *conn
	closed chan struct{}
	once   sync.Once
}

func newQueue(of net.Listener) *queue {
	return &queue{addr: of.Addr(), conns: make(chan *conn), closed: make(chan struct{})}
}

func (q *queue) offer(c *conn, giveUp <-chan time.Time) {
	select {
	case q.conns <- c:
		return
	case <-q.closed:
	case <-giveUp:
	}
	_ = c.Close()
}

func (q *queue) Accept() (net.Conn, error) {
	select {
	case c := <-q.conns:
		return c, nil
	case <-q.closed:
		return nil, net.ErrClosed
	}
}

func (q *queue) Addr() net.Addr { return q.addr }

func (q *queue) Close() error {
	q.once.Do(func() { close(q.closed) })
	return nil
}
