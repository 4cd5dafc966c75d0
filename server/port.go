package server

import (
	"bufio"
	"errors"
	"net"
	"sync"
	"time"
)

// A port sorts the connections of one listener by their first bytes.
type port struct {
	listener          net.Listener
	http, grpc, lines *queue
}

func newPort(listener net.Listener) *port {
	return &port{listener, newQueue(listener), newQueue(listener), newQueue(listener)}
}

// serve accepts connections until the listener is closed.
func (p *port) serve() error {
	for {
		conn, err := p.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil
		} else if err != nil {
			return err
		}
		go p.sort(conn)
	}
}

func (p *port) sort(conn net.Conn) {
	peeked := &peekedConn{conn, bufio.NewReaderSize(conn, 16)}
	_ = conn.SetReadDeadline(time.Now().Add(idleTimeout))
	start, err := peeked.reader.Peek(3)
	_ = conn.SetReadDeadline(time.Time{})
	switch {
	case err != nil:
		_ = conn.Close()
	case string(start) == "PRI": // the preface of HTTP/2
		p.grpc.offer(peeked)
	case 'A' <= start[0] && start[0] <= 'Z':
		p.http.offer(peeked)
	default:
		p.lines.offer(peeked)
	}
}

type peekedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c *peekedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// A queue is the net.Listener of one protocol.
type queue struct {
	addr   net.Addr
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newQueue(of net.Listener) *queue {
	return &queue{addr: of.Addr(), conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (q *queue) offer(conn net.Conn) {
	select {
	case q.conns <- conn:
	case <-q.closed:
		_ = conn.Close()
	}
}

func (q *queue) Accept() (net.Conn, error) {
	select {
	case conn := <-q.conns:
		return conn, nil
	case <-q.closed:
		return nil, net.ErrClosed
	}
}

func (q *queue) Addr() net.Addr { return q.addr }

func (q *queue) Close() error {
	q.once.Do(func() { close(q.closed) })
	return nil
}
