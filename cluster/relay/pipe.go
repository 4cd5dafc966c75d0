package relay

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

const chunkBytes = 1 << 20

// A pipe presents either end of a gRPC stream as bytes.
type pipe struct {
	stream interface {
		SendMsg(any) error
		RecvMsg(any) error
	}
	peer   string
	unread []byte
}

func (p *pipe) Write(data []byte) (int, error) {
	for chunk := range slices.Chunk(data, chunkBytes) {
		if err := p.stream.SendMsg(&wrapperspb.BytesValue{Value: chunk}); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

// next returns the next chunk, or io.EOF.
func (p *pipe) next() ([]byte, error) {
	var chunk wrapperspb.BytesValue
	err := p.stream.RecvMsg(&chunk)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("server %s: %s", p.peer, status.Convert(err).Message())
	}
	return chunk.Value, err
}

func (p *pipe) Read(into []byte) (n int, err error) {
	for len(p.unread) == 0 && err == nil {
		p.unread, err = p.next()
	}
	n = copy(into, p.unread)
	p.unread = p.unread[n:]
	return n, err
}
