package client

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"google.golang.org/grpc"
	reconnect "google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/halitedb/halite/client/rowsv1"
)

const (
	defaultRetryTime = 30 * time.Second
	firstPause       = 25 * time.Millisecond
	longestPause     = 2 * time.Second
	connectTimeout   = 3 * time.Second
	// A server that has frozen, or lost its power or network, closes no connection.
	// A call that hears nothing for pingAfter, and no answer to a ping, moves on.
	pingAfter   = 10 * time.Second // the least that gRPC allows
	pingTimeout = 5 * time.Second
	// windowBytes lets a server send a few messages of a scan ahead of their reader.
	windowBytes = 4 << 20
)

// ErrClosed is returned by a Client or a Writer that has been closed.
var ErrClosed = errors.New("halite: closed")

// A Client calls one table. It is safe for concurrent use, and meant to be kept.
type Client struct {
	settings settings
	seeds    []string
	seed     atomic.Uint32 // counts the failures that moved the client on to the next seed
	router   router

	mu    sync.RWMutex
	conns map[string]*grpc.ClientConn // nil once closed
}

// New returns a client of the server at an address such as "127.0.0.1:4242", or
// of a cluster, given some of its servers. It connects when it is first used.
func New(addresses []string, options ...Option) (*Client, error) {
	if len(addresses) == 0 {
		return nil, errors.New("halite: no address")
	}
	c := &Client{seeds: slices.Clone(addresses), conns: map[string]*grpc.ClientConn{}}
	c.settings = settings{headers: headers{}, retryTime: defaultRetryTime}
	pauses := reconnect.DefaultConfig
	pauses.BaseDelay, pauses.MaxDelay = firstPause, longestPause
	c.settings.dial = []grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithPerRPCCredentials(c.settings.headers),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: pauses, MinConnectTimeout: connectTimeout}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingAfter, Timeout: pingTimeout}),
		grpc.WithStaticStreamWindowSize(windowBytes), grpc.WithStaticConnWindowSize(4 * windowBytes),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)), // a row is never cut
	}
	for _, option := range options {
		option(&c.settings)
	}
	c.router.init(c)
	for _, address := range addresses {
		_, _, err := net.SplitHostPort(address)
		if err == nil {
			_, err = c.server(address)
		}
		if err != nil {
			return nil, errors.Join(fmt.Errorf("halite: %q is not a usable HOST:PORT: %w", address, err), c.Close())
		}
	}
	return c, nil
}

// Close ends the client's calls and connections.
func (c *Client) Close() (err error) {
	c.mu.Lock()
	conns := c.conns
	c.conns = nil
	c.mu.Unlock()
	for _, conn := range conns {
		err = errors.Join(err, conn.Close())
	}
	c.router.stop()
	return err
}

func (c *Client) server(address string) (_ rowsv1.RowsClient, err error) {
	c.mu.RLock()
	conn := c.conns[address]
	c.mu.RUnlock()
	if conn != nil {
		return rowsv1.NewRowsClient(conn), nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conns == nil {
		return nil, ErrClosed
	}
	if conn = c.conns[address]; conn == nil {
		if conn, err = grpc.NewClient("passthrough:///"+address, c.settings.dial...); err != nil {
			return nil, err
		}
		c.conns[address] = conn
	}
	return rowsv1.NewRowsClient(conn), nil
}

// An attempt is a call to one server.
type attempt func(rowsv1.RowsClient) error

func isPassing(err error) bool { return status.Code(err) == codes.Unavailable }

func (c *Client) tryAt(address string, try attempt) error {
	server, err := c.server(address)
	if err != nil {
		return err
	}
	return try(server)
}

// trySeeds tries each given address, starting with the one that answered last.
func (c *Client) trySeeds(try attempt) (err error) {
	first := c.seed.Load()
	for n := first; n < first+uint32(len(c.seeds)); n++ {
		if err = c.tryAt(c.seeds[n%uint32(len(c.seeds))], try); !isPassing(err) {
			break
		}
		c.seed.CompareAndSwap(n, n+1)
	}
	return err
}

// call tries the owner, if one is known, and then the given addresses until the retry time is over.
func (c *Client) call(ctx context.Context, owner string, try attempt) error {
	if owner != "" {
		if err := c.tryAt(owner, try); !isPassing(err) {
			return err
		}
		c.router.shun(owner)
	}
	err := c.trySeeds(try)
	if !isPassing(err) || c.settings.retryTime <= 0 {
		return err
	}
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = firstPause, longestPause
	_, ended := backoff.Retry(ctx, func() (struct{}, error) {
		if err = c.trySeeds(try); isPassing(err) {
			return struct{}{}, err
		}
		return struct{}{}, nil
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(c.settings.retryTime))
	if ended != nil && ctx.Err() != nil {
		return fmt.Errorf("%w, after: %w", ctx.Err(), err)
	}
	return err
}
