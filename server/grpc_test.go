package server

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/halitedb/halite/server/auth"

	"github.com/halitedb/halite/ingest"
)

func TestRPCServer(t *testing.T) {
	token, hash := auth.NewToken()
	authFile := filepath.Join(t.TempDir(), "auth.yaml")
	require.NoError(t, os.WriteFile(authFile, []byte("principals: [{name: a, write: default, tokens: '"+hash+"'}]"), 0o600))
	s, err := Listen(Options{Listen: "127.0.0.1:0", AuthFile: authFile, ReadTimeout: 200 * time.Millisecond})
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	defer serving.Wait()
	defer stop()
	serving.Go(func() { s.port.serve(ctx) })

	desc := &grpc.ServiceDesc{
		ServiceName: "test",
		Methods: []grpc.MethodDesc{
			{MethodName: "Panic", Handler: func(any, context.Context, func(any) error, grpc.UnaryServerInterceptor) (any, error) {
				panic("a secret")
			}},
			{MethodName: "Take", Handler: func(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
				return new(emptypb.Empty), decode(new(emptypb.Empty))
			}},
		},
		Streams: []grpc.StreamDesc{{StreamName: "Echo", ClientStreams: true, ServerStreams: true, Handler: func(_ any, stream grpc.ServerStream) (err error) {
			for message := new(emptypb.Empty); err == nil; {
				if err = stream.RecvMsg(message); err == nil {
					err = stream.SendMsg(message)
				}
			}
			return err
		}}},
	}
	budget := ingest.NewBudget(defaultRequestMemory)
	rpc, err := s.newRPCServer([]service{{desc, nil, map[string]access{"Panic": write, "Take": write, "Echo": write}}}, func(*admission) *ingest.Budget { return budget })
	require.NoError(t, err)
	serving.Go(func() { _ = rpc.Serve(s.port.grpc) })
	defer rpc.Stop()

	client, err := grpc.NewClient(s.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer client.Close()
	signedIn := metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
	open := func(ctx context.Context, method string) grpc.ClientStream {
		stream, err := client.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/test/"+method)
		require.NoError(t, err)
		return stream
	}
	empty := new(emptypb.Empty)

	err = client.Invoke(signedIn, "/test/Panic", empty, empty)
	require.Equal(t, codes.Internal, status.Code(err))
	require.NotContains(t, err.Error(), "a secret")

	require.Equal(t, codes.Unauthenticated, status.Code(open(ctx, "Take").RecvMsg(empty)), "refused before any message is read")
	require.Equal(t, codes.Canceled, status.Code(open(signedIn, "Take").RecvMsg(empty)), "the message never comes")

	stream := open(signedIn, "Echo")
	echo := func() error {
		require.NoError(t, stream.SendMsg(empty))
		return stream.RecvMsg(empty)
	}
	require.NoError(t, echo())
	require.NoError(t, s.Reload())
	require.NoError(t, echo())
	require.NoError(t, os.WriteFile(authFile, []byte("principals: []"), 0o600))
	require.NoError(t, s.Reload())
	require.Equal(t, codes.Unauthenticated, status.Code(echo()))

	s.registry = newRegistry("")
	_, err = s.newRPCServer([]service{{desc, nil, map[string]access{"Panic": write, "Take": write}}}, nil)
	require.ErrorContains(t, err, "test/Echo declares no access")
}
