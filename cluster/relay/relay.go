package relay

import (
	"errors"
	"maps"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/halitedb/halite/regions"
)

// A Map says where regions are. Its methods are those of regions.Peers.
type Map interface {
	Locations(table uint64) ([]regions.Location, <-chan struct{})
	Serving() error
}

// A Relay is the regions.Peers of one server.
type Relay struct {
	Map
	dial []grpc.DialOption

	mu    sync.Mutex
	conns map[string]*grpc.ClientConn // nil once closed
	idle  map[string][]*line
}

var _ regions.Peers = (*Relay)(nil)

// New returns a Relay that connects on first use. The caller must Close it.
func New(m Map, dial ...grpc.DialOption) *Relay {
	// A restarted server gets regions back within a second, so gRPC's usual pauses would fail calls.
	reconnect := grpc.WithConnectParams(grpc.ConnectParams{
		Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 250 * time.Millisecond},
		MinConnectTimeout: connectTimeout,
	})
	windows := []grpc.DialOption{reconnect, grpc.WithStaticStreamWindowSize(2 << 20), grpc.WithStaticConnWindowSize(16 << 20)}
	return &Relay{Map: m, dial: append(windows, dial...), conns: map[string]*grpc.ClientConn{}, idle: map[string][]*line{}}
}

const connectTimeout = 3 * time.Second

// Close ends all calls.
func (r *Relay) Close() (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.conns {
		err = errors.Join(err, conn.Close())
	}
	r.conns = nil
	return err
}

// Retain closes the connections to all other addresses than these. A dead one would be dialled for ever.
func (r *Relay) Retain(live map[string]bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for address, conn := range r.conns {
		if !live[address] {
			_ = conn.Close() // it fails only if it is closed already
			delete(r.conns, address)
		}
	}
	maps.DeleteFunc(r.idle, func(address string, _ []*line) bool { return !live[address] })
}

// Connect returns the connection to a server, which all calls share.
func (r *Relay) Connect(address string) (conn *grpc.ClientConn, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.conns == nil {
		return nil, errors.New("this server is shutting down")
	}
	if conn = r.conns[address]; conn == nil {
		if conn, err = grpc.NewClient("passthrough:///"+address, r.dial...); err == nil {
			r.conns[address] = conn
		}
	}
	return conn, err
}
