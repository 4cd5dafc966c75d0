package client_test

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/halitedb/halite/client"
	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/server/servertest"
)

// A front stands for one server of a cluster whose only region has an owner.
// It passes calls to a real server, and fails when it is told to.
type front struct {
	rowsv1.UnimplementedRowsServer
	address string
	rpc     *grpc.Server
	backend rowsv1.RowsClient
	owner   *atomic.Pointer[front]

	calls, failures atomic.Int32
	authorization   sync.Map
}

func startFronts(t *testing.T, n int) (fronts []*front) {
	conn, err := grpc.NewClient(startServer(t)[0], grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, conn.Close()) })
	owner := new(atomic.Pointer[front])
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		f := &front{address: listener.Addr().String(), rpc: grpc.NewServer(), backend: rowsv1.NewRowsClient(conn), owner: owner}
		rowsv1.RegisterRowsServer(f.rpc, f)
		go func() { _ = f.rpc.Serve(listener) }()
		t.Cleanup(f.rpc.Stop)
		fronts = append(fronts, f)
	}
	owner.Store(fronts[0])
	return fronts
}

var errBusy = status.Error(codes.Unavailable, "busy")

func (f *front) Regions(context.Context, *rowsv1.RegionsRequest) (*rowsv1.RegionsResponse, error) {
	return &rowsv1.RegionsResponse{Regions: []*rowsv1.Region{{Salts: "0000-ffff", Address: f.owner.Load().address}}}, nil
}

func (f *front) Put(ctx context.Context, req *rowsv1.PutRequest) (*rowsv1.PutResponse, error) {
	f.calls.Add(1)
	for _, value := range metadata.ValueFromIncomingContext(ctx, "authorization") {
		f.authorization.Store(value, true)
	}
	if f.failures.Add(-1) >= 0 {
		return nil, errBusy
	}
	_, err := f.backend.Put(ctx, req)
	return &rowsv1.PutResponse{Forwarded: f.owner.Load() != f}, err
}

func (f *front) Get(ctx context.Context, req *rowsv1.GetRequest) (*rowsv1.GetResponse, error) {
	f.calls.Add(1)
	reply, err := f.backend.Get(ctx, req)
	return &rowsv1.GetResponse{Rows: reply.GetRows(), Forwarded: f.owner.Load() != f}, err
}

// Scan breaks off after each three rows.
func (f *front) Scan(req *rowsv1.ScanRequest, to rowsv1.Rows_ScanServer) error {
	if req.Limit == 0 || req.Limit > 3 {
		req.Limit = 3
	}
	from, err := f.backend.Scan(to.Context(), req)
	if err != nil {
		return err
	}
	page, err := from.Recv()
	if err == nil {
		err = to.Send(page)
	}
	if err != nil {
		return err
	}
	return errBusy
}

func put(t *testing.T, c *client.Client, n int) error {
	return c.Put(t.Context(), client.Series{Labels: host(n), Cells: []client.Cell{client.Float(second(1), 1)}})
}

func TestCallsFollowTheOwner(t *testing.T) {
	fronts := startFronts(t, 3)
	seed := fronts[0]
	c := connect(t, []string{seed.address})
	get := func() error { _, err := c.Latest(t.Context(), host(1)); return err }
	require.NoError(t, put(t, c, 1))
	for i, call := range []func() error{get, func() error { return put(t, c, 1) }} {
		owner := fronts[i+1]
		seed.owner.Store(owner)
		require.Eventually(t, func() bool { return call() == nil && owner.calls.Load() > 0 }, servertest.Patience, 5*time.Millisecond)
		others, own := seed.calls.Load(), owner.calls.Load()
		require.NoError(t, put(t, c, 1))
		require.NoError(t, get())
		require.Equal(t, []int32{others, own + 2}, []int32{seed.calls.Load(), owner.calls.Load()})
	}

	fronts[2].rpc.Stop()
	before := seed.calls.Load()
	require.NoError(t, put(t, c, 1))
	require.NoError(t, get())
	require.Equal(t, before+2, seed.calls.Load())
}

func TestRetries(t *testing.T) {
	fronts := startFronts(t, 2)
	fronts[0].rpc.Stop()
	addresses, live := []string{fronts[0].address, fronts[1].address}, fronts[1]
	live.failures.Store(3)
	require.NoError(t, put(t, connect(t, addresses, client.WithoutRouting(), client.WithToken("t")), 1))
	require.EqualValues(t, 4, live.calls.Load())

	live.failures.Store(1 << 30)
	require.Equal(t, codes.Unavailable, status.Code(put(t, connect(t, addresses, client.WithRetryTime(0), client.WithBasicAuth("u", "p")), 1)))
	require.EqualValues(t, 5, live.calls.Load())
	for _, sent := range []string{"Bearer t", "Basic dTpw"} {
		_, ok := live.authorization.Load(sent)
		require.True(t, ok, sent)
	}
}

func TestScanResumesAfterBreaks(t *testing.T) {
	c := connect(t, []string{startFronts(t, 1)[0].address})
	for n := range 20 {
		require.NoError(t, put(t, c, n))
	}
	for limit, want := range map[int]int{0: 20, 7: 7, 20: 20} {
		seen := map[string]bool{}
		for row, err := range c.Scan(t.Context(), client.Scan{Limit: limit}) {
			require.NoError(t, err)
			require.NotContains(t, seen, row.Labels["host"])
			require.Equal(t, []int64{1000}, row.Cells.Times)
			seen[row.Labels["host"]] = true
		}
		require.Len(t, seen, want)
	}
}
