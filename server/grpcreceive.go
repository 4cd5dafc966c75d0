package server

import (
	"context"
	"encoding/binary"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/halitedb/halite/failure"
	"github.com/halitedb/halite/ingest"
)

// freeMessageBytes is the size of a message that is not charged, so that reads do not wait behind writes.
const freeMessageBytes = 4 << 10

// A wireStream is the transport of a gRPC call. RecvMsg would gather and inflate a
// message before its size could be seen, and gRPC has no hook for that. So calls
// are read through these methods, which its transport exports but does not promise.
// TestGRPCStillGivesAMessageInPieces fails if a new version changes them.
type wireStream interface {
	ReadMessageHeader(header []byte) error
	Read(n int) (mem.BufferSlice, error)
}

// A messageReader reads the messages of a call under the budget, as if they were HTTP bodies.
type messageReader struct {
	wire    wireStream
	budget  *ingest.Budget
	release func() // the charge for the last message, which the handler still has
}

func newMessageReader(ctx context.Context, budget *ingest.Budget) *messageReader {
	return &messageReader{grpc.ServerTransportStreamFromContext(ctx).(wireStream), budget, func() {}}
}

// Read fills p. The client may send little more than has been asked for.
func (r *messageReader) Read(p []byte) (int, error) {
	chunks, err := r.wire.Read(len(p))
	defer chunks.Free()
	return chunks.CopyTo(p), err
}

// next returns io.EOF after the last message, or else a gRPC status.
func (r *messageReader) next(ctx context.Context, into proto.Message) error {
	r.release()
	r.release = func() {}
	var header [5]byte
	if err := r.wire.ReadMessageHeader(header[:]); errors.Is(err, io.EOF) {
		return io.EOF
	} else if err != nil {
		return receiveStatus(ctx, err)
	}
	return receiveStatus(ctx, r.decode(ctx, into, header[0] != 0, int64(binary.BigEndian.Uint32(header[1:]))))
}

func (r *messageReader) decode(ctx context.Context, into proto.Message, isCompressed bool, length int64) error {
	if !isCompressed && length <= freeMessageBytes {
		message := make([]byte, length)
		if _, err := io.ReadFull(r, message); err != nil {
			return err
		}
		return proto.Unmarshal(message, into)
	}
	message, err := r.budget.Receive(r, length)
	if err == nil && isCompressed { // gRPC has refused any encoding but gzip
		compressed := message
		message, err = r.budget.Gunzip(ctx, compressed.Bytes)
		compressed.Release()
	}
	if err != nil {
		return err
	}
	size := len(message.Bytes)
	err = proto.Unmarshal(message.Bytes, into)
	if message.Release(); err != nil {
		return err
	}
	release, err := r.budget.Hold(size)
	if err == nil {
		r.release = release
	}
	return err
}

func receiveStatus(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return status.FromContextError(ctx.Err()).Err()
	}
	return status.Error(failure.Of(err, failure.Invalid).Code(), err.Error())
}
