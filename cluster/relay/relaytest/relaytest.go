// Package relaytest runs several stores as a cluster in the test's process: they
// share a bucket in memory and call each other over gRPC. The test is their master.
package relaytest

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/halitedb/halite/bucket/buckettest"
	"github.com/halitedb/halite/cluster/relay"
	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/regions"
)

// A Cluster is some servers, and the map of their regions.
type Cluster struct {
	Servers []*Server

	t     testing.TB
	close func() error

	mu     sync.Mutex
	owners map[uint64]*Server // by region
	news   chan struct{}
}

// A Server is one member.
type Server struct {
	Store   *regions.Store
	Address string

	cluster *Cluster
	rpc     *grpc.Server
	relay   *relay.Relay
	control *control.Controller
}

// New starts n servers, and deals the regions of the default table among them.
// Each edit may change the options of their stores. They stop when the test ends.
func New(t testing.TB, n int, edits ...func(*regions.Options)) *Cluster {
	c := &Cluster{t: t, owners: map[uint64]*Server{}, news: make(chan struct{})}
	c.close = sync.OnceValue(c.stop)
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	bucket := buckettest.New()
	for range n {
		opts := regions.Options{Dir: "db", FS: vfs.NewMem(), Manual: true, Bucket: bucket.Client(), Member: true, UploadInterval: -1}
		for _, edit := range edits {
			edit(&opts)
		}
		c.Servers = append(c.Servers, c.start(opts))
	}
	c.Deal()
	return c
}

func (c *Cluster) start(opts regions.Options) *Server {
	store, err := regions.Open(opts)
	require.NoError(c.t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(c.t, err)
	s := &Server{Store: store, Address: listener.Addr().String(), cluster: c, rpc: grpc.NewServer(grpc.WaitForHandlers(true)), control: control.New(control.Options{})}
	s.relay = relay.New(s, grpc.WithTransportCredentials(insecure.NewCredentials()))
	store.SetPeers(s.relay)
	s.rpc.RegisterService(&relay.ServiceDesc, relay.NewService(store, s.control))
	go func() { _ = s.rpc.Serve(listener) }()
	return s
}

// Close stops the servers.
func (c *Cluster) Close() error { return c.close() }

func (c *Cluster) stop() (err error) {
	for _, s := range c.Servers {
		s.rpc.Stop()
		s.control.Close()
		err = errors.Join(err, s.relay.Close(), s.Store.Close())
	}
	return err
}

// Table returns the default table, as this server has it.
func (s *Server) Table() *regions.Table {
	table, err := s.Store.Table(regions.DefaultTable)
	require.NoError(s.cluster.t, err)
	return table
}

// Deal gives the regions that have no server, such as those of a new table, to one after another.
func (c *Cluster) Deal() {
	for _, s := range c.Servers {
		require.NoError(c.t, s.Store.RefreshCatalog(context.Background()))
	}
	catalog, _ := c.Servers[0].Store.Catalog()
	for _, table := range catalog.Tables {
		for i, region := range table.Regions {
			if c.Owner(region) == nil {
				c.Move(region, c.Servers[i%len(c.Servers)])
			}
		}
	}
}

// Owner returns the server of a region, or nil.
func (c *Cluster) Owner(region uint64) *Server {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.owners[region]
}

func (c *Cluster) assign(to *Server, regions ...uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, region := range regions {
		c.owners[region] = to
	}
	close(c.news)
	c.news = make(chan struct{})
}

// Move hands a region over. If its server is fenced, the new one takes it.
func (c *Cluster) Move(region uint64, to *Server) {
	ctx := context.Background()
	if from := c.Owner(region); from != nil && from.Serving() == nil {
		require.NoError(c.t, from.Store.CloseRegion(ctx, region))
	}
	require.NoError(c.t, to.Store.OpenRegion(ctx, region, func(string) bool { return true }))
	c.assign(to, region)
}

// Split halves a region of the default table.
func (c *Cluster) Split(region uint64) {
	owner := c.Owner(region)
	require.NoError(c.t, owner.Table().Split(context.Background(), region))
	var held []uint64
	for _, r := range owner.Store.Held() {
		held = append(held, r.ID)
	}
	for _, s := range c.Servers {
		require.NoError(c.t, s.Store.RefreshCatalog(context.Background()))
	}
	c.assign(owner, held...)
}

// Kill ends a server without a flush. Its regions stay listed until they are moved.
func (s *Server) Kill() {
	s.Store.Fence(errors.New("killed by the test"))
	s.rpc.Stop()
}

// Serving implements relay.Map.
func (s *Server) Serving() error { return s.Store.FenceCause() }

// Locations implements relay.Map.
func (s *Server) Locations(table uint64) (locations []regions.Location, _ <-chan struct{}) {
	c := s.cluster
	catalog, _ := s.Store.Catalog()
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(catalog.Tables, func(t regions.CatalogTable) bool { return t.ID == table }); i >= 0 {
		for j, region := range catalog.Tables[i].Regions {
			l := regions.Location{Region: region, Span: catalog.Tables[i].Spans[j]}
			if owner := c.owners[region]; owner != nil {
				l.Address, l.Local = owner.Address, owner == s
			}
			locations = append(locations, l)
		}
	}
	return locations, c.news
}
