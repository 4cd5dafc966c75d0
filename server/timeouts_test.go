package server

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/halitedb/halite/ingest"
)

// A pipedServer is a port without a store or sockets, so that it runs on synctest's clock.
// Its one gRPC method, /test/Hold, answers once and then lasts until its client leaves.
type pipedServer struct {
	*Server
	t     *testing.T
	pipes *bufconn.Listener
}

type pipeListener struct{ *bufconn.Listener }

type pipe struct{ net.Conn }

func (l pipeListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	return pipe{c}, err
}

func (pipe) CloseWrite() error { return nil }

func startPiped(t *testing.T, secured *tls.Config) pipedServer {
	s, err := Listen(Options{Listen: "127.0.0.1:0", AllowAnonymous: true})
	require.NoError(t, err)
	require.NoError(t, s.port.listener.Close())
	pipes := bufconn.Listen(512)
	s.port = newPort(pipeListener{pipes}, secured, s.port.limit, s.opts.Logger, nil)

	hold := grpc.StreamDesc{StreamName: "Hold", ServerStreams: true, Handler: func(_ any, stream grpc.ServerStream) error {
		err := stream.SendMsg(new(emptypb.Empty))
		<-stream.Context().Done()
		return err
	}}
	budget := ingest.NewBudget(defaultRequestMemory)
	rpc, err := s.newRPCServer([]service{{&grpc.ServiceDesc{ServiceName: "test", Streams: []grpc.StreamDesc{hold}}, nil, map[string]access{"Hold": read}}},
		func(*admission) *ingest.Budget { return budget })
	require.NoError(t, err)
	var serving sync.WaitGroup
	web := s.newWebServer(t.Context(), &serving)
	serving.Go(func() { s.port.serve(t.Context()) })
	serving.Go(func() { _ = web.Serve(s.port.http) })
	serving.Go(func() { _ = rpc.Serve(s.port.grpc) })
	t.Cleanup(func() { rpc.Stop(); serving.Wait() })
	return pipedServer{s, t, pipes}
}

func (s pipedServer) send(text string) net.Conn {
	c, err := s.pipes.Dial()
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = c.Close() })
	_, err = io.WriteString(c, text)
	require.NoError(s.t, err)
	return c
}

func (s pipedServer) dialGRPC() *grpc.ClientConn {
	client, err := grpc.NewClient("passthrough:localhost", grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithIdleTimeout(0),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return s.pipes.DialContext(ctx) }))
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = client.Close() })
	return client
}

// hold returns once the server has taken or refused a call, which then lasts as long as ctx.
func hold(ctx context.Context, client *grpc.ClientConn) error {
	stream, err := client.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, "/test/Hold")
	if err != nil {
		return err
	}
	return stream.RecvMsg(new(emptypb.Empty))
}

func (s pipedServer) connections() int {
	synctest.Wait()
	s.port.mu.Lock()
	defer s.port.mu.Unlock()
	return len(s.port.mu.conns)
}

// requireClosedAfter requires that the only connection lasts for a time, to within a second.
func (s pipedServer) requireClosedAfter(d time.Duration) {
	time.Sleep(d - time.Second)
	require.Equal(s.t, 1, s.connections())
	time.Sleep(2 * time.Second)
	require.Zero(s.t, s.connections())
}

const healthCheck = "GET /-/healthy HTTP/1.1\r\nHost: localhost\r\n"

func TestTimeLimitsOfAConnection(t *testing.T) {
	for name, c := range map[string]struct {
		sent    string
		secured *tls.Config
		lasts   time.Duration
	}{
		"silent":          {lasts: 10 * time.Minute},
		"after a request": {sent: healthCheck + "\r\n", lasts: 10 * time.Minute},
		"headers":         {sent: healthCheck, lasts: 20 * time.Second},
		"body":            {sent: healthCheck + "Content-Length: 2\r\n\r\nx", lasts: time.Minute},
		"HTTP2 preface":   {sent: "PRI * HTTP/2.0\r\n", lasts: 20 * time.Second},
		"TLS handshake":   {sent: "\x16", secured: new(tls.Config), lasts: 20 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := startPiped(t, c.secured)
				s.send(c.sent)
				s.requireClosedAfter(c.lasts)
			})
		})
	}
}

func TestARequestRenewsTheIdleTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startPiped(t, nil).send("")
		replies := bufio.NewReader(c)
		for range 3 {
			time.Sleep(10*time.Minute - time.Second)
			_, err := io.WriteString(c, healthCheck+"\r\n")
			require.NoError(t, err)
			response, err := http.ReadResponse(replies, nil)
			require.NoError(t, err)
			require.Equal(t, http.StatusOK, response.StatusCode)
			require.NoError(t, response.Body.Close())
		}
	})
}

func TestLinesHaveNoIdleTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startPiped(t, nil)
		c := s.send("version\n")
		served, err := s.port.lines.Accept()
		require.NoError(t, err)
		time.Sleep(24 * time.Hour)
		_, err = io.WriteString(c, "exit\n")
		require.NoError(t, err)
		require.NoError(t, c.Close())
		got, err := io.ReadAll(served)
		require.NoError(t, err)
		require.Equal(t, "version\nexit\n", string(got))
	})
}

func TestIdleTimeOfGRPC(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startPiped(t, nil)
		client := s.dialGRPC()
		ctx, leave := context.WithCancel(t.Context())
		defer leave()
		require.NoError(t, hold(ctx, client))
		time.Sleep(time.Hour)
		require.Equal(t, connectivity.Ready, client.GetState(), "a call keeps it open")
		leave()
		s.requireClosedAfter(10 * time.Minute)
	})
}

func TestPingsOfGRPC(t *testing.T) {
	for apart, left := range map[time.Duration]int{5*time.Second + time.Millisecond: 1, 100 * time.Millisecond: 0} {
		synctest.Test(t, func(t *testing.T) {
			const settings, ping = "\x00\x00\x00\x04\x00\x00\x00\x00\x00", "\x00\x00\x08\x06\x00\x00\x00\x00\x0012345678"
			s := startPiped(t, nil)
			c := s.send("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + settings)
			go func() { _, _ = io.Copy(io.Discard, c) }()
			for range 10 {
				_, _ = io.WriteString(c, ping) // it fails once the server has hung up
				time.Sleep(apart)
			}
			time.Sleep(5 * time.Second)
			require.Equal(t, left, s.connections())
		})
	}
}

func TestGRPCCallsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startPiped(t, nil)
		ctx, leave := context.WithCancel(t.Context())
		defer leave()
		var client *grpc.ClientConn
		const share = 4096*8/9 + 1
		for held := range share {
			if held == 1024 {
				late, cancel := context.WithTimeout(ctx, time.Second)
				require.Equal(t, codes.DeadlineExceeded, status.Code(hold(late, client)), "it waits for a place on its connection")
				cancel()
			}
			if held%1024 == 0 {
				client = s.dialGRPC()
			}
			require.NoError(t, hold(ctx, client))
		}
		for range 1000 {
			err := hold(ctx, client)
			require.Equal(t, codes.Unavailable, status.Code(err))
			require.ErrorContains(t, err, "limit of 4096 gRPC calls")
		}
		leave()
		synctest.Wait()
		require.NoError(t, hold(t.Context(), client))
	})
}

func TestTenThousandConnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startPiped(t, nil)
		oldest := s.send("")
		for range 10_000 - 1 {
			s.send("")
		}
		require.Equal(t, 10_000, s.connections())
		for range 2000 {
			s.send("")
		}
		require.Equal(t, 10_000, s.connections())
		_, err := oldest.Read(make([]byte, 1))
		require.ErrorIs(t, err, io.EOF)
		require.NoError(t, hold(t.Context(), s.dialGRPC()))
	})
}
