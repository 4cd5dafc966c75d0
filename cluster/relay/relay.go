package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/status"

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
}

var _ regions.Peers = (*Relay)(nil)

// New returns a Relay that connects on first use. The caller must Close it.
func New(m Map, dial ...grpc.DialOption) *Relay {
	// A restarted server gets regions back within a second, so gRPC's usual pauses would fail calls.
	reconnect := grpc.WithConnectParams(grpc.ConnectParams{
		Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 250 * time.Millisecond},
		MinConnectTimeout: connectTimeout,
	})
	windows := []grpc.DialOption{reconnect, grpc.WithStaticStreamWindowSize(2 * chunkBytes), grpc.WithStaticConnWindowSize(16 * chunkBytes)}
	return &Relay{Map: m, dial: append(windows, dial...), conns: map[string]*grpc.ClientConn{}}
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

// Send implements regions.Peers.
func (r *Relay) Send(ctx context.Context, address string, request []byte) (io.Reader, error) {
	conn, err := r.Connect(address)
	if err != nil {
		return nil, err
	}
	stream, err := conn.NewStream(ctx, &ServiceDesc.Streams[0], "/"+ServiceDesc.ServiceName+"/"+Method)
	if err != nil { // nothing has left
		return nil, fmt.Errorf("server %s: %s: %w", address, status.Convert(err).Message(), regions.ErrNotSent)
	}
	pipe := &pipe{stream: stream, peer: address}
	// A stream that has failed says why when it is read.
	_, _ = pipe.Write(request)
	return pipe, stream.CloseSend()
}
