package server

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// This is all that messageReader assumes of the methods that gRPC does not promise.
func TestGRPCStillGivesAMessageInPieces(t *testing.T) {
	streams := make(chan grpc.ServerTransportStream, 1)
	rpc := grpc.NewServer(grpc.MaxRecvMsgSize(1), grpc.StaticStreamWindowSize(streamWindow), grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		streams <- grpc.ServerTransportStreamFromContext(stream.Context())
		<-stream.Context().Done()
		return nil
	}))
	listener := bufconn.Listen(4 << 10)
	go func() { _ = rpc.Serve(listener) }()
	defer rpc.Stop()
	client, err := grpc.NewClient("passthrough:///test", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
	require.NoError(t, err)
	defer client.Close()
	call, err := client.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true}, "/test/Take")
	require.NoError(t, err)

	message := wrapperspb.Bytes(bytes.Repeat([]byte("0123456789"), streamWindow))
	require.NoError(t, call.SendMsg(message))
	require.NoError(t, call.CloseSend())
	want, err := proto.Marshal(message)
	require.NoError(t, err)

	wire, ok := (<-streams).(wireStream)
	require.True(t, ok, "gRPC's stream has lost the methods of wireStream: see what its parser.recvMsg calls now")
	header := make([]byte, 5)
	require.NoError(t, wire.ReadMessageHeader(header), "the header must come before any limit is applied")
	require.Equal(t, binary.BigEndian.AppendUint32([]byte{0}, uint32(len(want))), header)
	var got []byte
	for len(got) < len(want) {
		size := min(len(want)-len(got), 1000+len(got))
		piece, err := wire.Read(size)
		require.NoError(t, err)
		require.Equal(t, size, piece.Len(), "a read must give what it was asked for, and no more")
		got = append(got, piece.Materialize()...)
		piece.Free()
	}
	require.True(t, bytes.Equal(want, got))
	require.ErrorIs(t, wire.ReadMessageHeader(header), io.EOF)
}
