package server

import (
	"context"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/halitedb/halite/cluster"
	"github.com/halitedb/halite/query/promapi"
	"github.com/halitedb/halite/regions"
)

// Endpoints returns the pattern of every route, and the full name of every gRPC method.
func Endpoints(t *testing.T) []string {
	s, err := Listen(Options{Listen: "127.0.0.1:0", Store: regions.Options{FS: vfs.NewMem(), Dir: "db"}})
	require.NoError(t, err)
	defer s.port.listener.Close()
	m, closeMount, err := s.mountAll(context.Background(), nil)
	require.NoError(t, err)
	rpc, err := s.newRPCServer(m.services, m.budgetOf)
	require.NoError(t, err)
	rpc.Stop()
	require.NoError(t, closeMount())

	endpoints := slices.Collect(maps.Keys(rpc.needs))
	for _, rt := range append(s.processRoutes(), m.routes...) {
		endpoints = append(endpoints, rt.pattern)
	}
	return endpoints
}

// ServeAsPeer runs a port whose one method, /test/Peer, is for peers. It returns
// its address, and what a server with the same options would dial it with.
func ServeAsPeer(t *testing.T, opts Options) (string, []grpc.DialOption, error) {
	opts.Listen = "127.0.0.1:0"
	s, err := Listen(opts)
	require.NoError(t, err)
	answer := func(any, context.Context, func(any) error, grpc.UnaryServerInterceptor) (any, error) {
		return new(emptypb.Empty), nil
	}
	desc := &grpc.ServiceDesc{ServiceName: "test", Methods: []grpc.MethodDesc{{MethodName: "Peer", Handler: answer}}}
	rpc, err := s.newRPCServer([]service{{desc, nil, map[string]access{"Peer": peer}}}, nil)
	require.NoError(t, err)
	var serving sync.WaitGroup
	serving.Go(func() { s.port.serve(t.Context()) })
	serving.Go(func() { _ = rpc.Serve(s.port.grpc) })
	t.Cleanup(func() { rpc.Stop(); serving.Wait() })
	options, err := s.peerDialOptions()
	return s.Addr().String(), options, err
}

// Endpoints cannot list these, as a member of a cluster needs etcd.
func TestClusterAddsOnlyCallsForPeers(t *testing.T) {
	queries := promapi.New(promapi.Options{})
	defer queries.Close()
	m := &mount{queries: queries, cluster: &clusterState{node: new(cluster.Node)}}
	require.NoError(t, mountCluster(m))
	require.Empty(t, m.routes)
	require.NotEmpty(t, m.services)
	for _, svc := range m.services {
		for method, need := range svc.needs {
			require.Equal(t, peer, need, method)
		}
	}
}
