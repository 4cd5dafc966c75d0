package server

import (
	"bytes"
	"container/list"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// maxFirstLine is how far the port reads to tell a line of samples from an HTTP request.
const maxFirstLine = 64 << 10

// A conn is a connection of the port, above TLS if there is any.
type conn struct {
	net.Conn
	socket net.Conn
	port   *port
	chain  atomic.Pointer[clientChain] // nil without a verified client certificate
	ahead  []byte                      // read by the port, and not yet by the protocol

	parting  sync.Once
	vouched  atomic.Bool
	stranger *list.Element // guarded by port.mu
	holder   string        // the principal whose share it counts in, if any; guarded by port.mu
}

func (c *conn) Read(p []byte) (int, error) {
	if len(c.ahead) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.ahead)
	if c.ahead = c.ahead[n:]; len(c.ahead) == 0 {
		c.ahead = nil
	}
	return n, nil
}

// CloseWrite lets a last reply reach a client that is still sending.
func (c *conn) CloseWrite() error { return c.Conn.(interface{ CloseWrite() error }).CloseWrite() }

func (c *conn) Close() error {
	defer c.port.forget(c)
	return c.Conn.Close()
}

// closeSoon leaves time for the replies that are on their way.
func (c *conn) closeSoon() {
	c.parting.Do(func() { time.AfterFunc(partingTimeout, func() { _ = c.socket.Close() }) })
}

// vouch notes that the guard has accepted a call, so that the connection keeps its place on a full port.
// It fails if the principal, which may be empty, has its share of the places.
func (c *conn) vouch(principal string) bool { return c.vouched.Load() || c.port.keep(c, principal) }

type protocol int

const (
	undecided protocol = iota
	speaksHTTP
	speaksGRPC
	speaksLines
	speaksOther
)

// sniff reads ahead until it knows the protocol.
func (c *conn) sniff() protocol {
	for {
		c.ahead = slices.Grow(c.ahead, max(512, len(c.ahead)))
		n, err := c.Conn.Read(c.ahead[len(c.ahead):cap(c.ahead)])
		c.ahead = c.ahead[:len(c.ahead)+n]
		if p := protocolOf(c.ahead, err != nil); p != undecided {
			return p
		}
	}
}

// protocolOf tells a protocol by the start of what a client sent, and whether that is all.
//
// The line protocol has no headers to show that a web page is behind it, and
// skips what it cannot parse. So nothing that a browser can send may pass for it:
// not a request with a method in lower case, nor a binary protocol with lines inside.
func protocolOf(start []byte, ended bool) protocol {
	const http2Preface = "PRI * HTTP/2.0"
	line, _, isWhole := bytes.Cut(start, []byte("\n"))
	switch n := min(len(start), len(http2Preface)); {
	case string(start[:n]) == http2Preface:
		return speaksGRPC
	case string(start[:n]) == http2Preface[:n] && ended:
		return speaksOther
	case string(start[:n]) == http2Preface[:n]:
		return undecided
	case 'A' <= start[0] && start[0] <= 'Z', len(line) > maxFirstLine:
		return speaksHTTP
	case !isWhole && !ended && start[0] >= ' ':
		return undecided
	case bytes.ContainsFunc(line, func(r rune) bool { return r < ' ' && r != '\t' && r != '\r' }):
		return speaksOther
	case !isWhole && !ended:
		return undecided
	case bytes.HasSuffix(bytes.TrimRight(line, "01\r"), []byte(" HTTP/1.")):
		return speaksHTTP
	}
	return speaksLines
}
