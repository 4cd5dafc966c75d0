package relay

import (
	"errors"
	"fmt"
	"io"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// chunkBytes stays within gRPC's pool of 32 KiB buffers. Its next size is 1 MiB, cleared for each use.
const chunkBytes = 32_000

// The last byte of a chunk says whether it ends its request or reply.
const (
	moreFollows = iota
	lastChunk
)

// A pipe presents either end of a gRPC stream as requests and replies of bytes.
type pipe struct {
	stream interface {
		SendMsg(any) error
		RecvMsg(any) error
	}
	peer   string
	unsent []byte
}

// Write may hold up to a chunk back, until end.
func (p *pipe) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		if len(p.unsent) == chunkBytes {
			if err := p.send(moreFollows); err != nil {
				return 0, err
			}
		}
		n := min(len(rest), chunkBytes-len(p.unsent))
		p.unsent, rest = append(p.unsent, rest[:n]...), rest[n:]
	}
	return len(data), nil
}

// end completes what has been written. If it fails, the other side never gets the whole.
func (p *pipe) end() error { return p.send(lastChunk) }

func (p *pipe) send(mark byte) error {
	chunk := append(p.unsent, mark)
	p.unsent = chunk[:0]
	return p.stream.SendMsg(&wrapperspb.BytesValue{Value: chunk})
}

// next returns a chunk, which is the caller's to keep.
func (p *pipe) next() (data []byte, isLast bool, err error) {
	var chunk wrapperspb.BytesValue
	err = p.stream.RecvMsg(&chunk)
	n := len(chunk.Value) - 1
	if errors.Is(err, io.EOF) || err == nil && n < 0 {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, false, fmt.Errorf("server %s: %s", p.peer, status.Convert(err).Message())
	}
	return chunk.Value[:n], chunk.Value[n] == lastChunk, nil
}
