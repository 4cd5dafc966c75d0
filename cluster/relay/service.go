package relay

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/regions"
)

// Method is the one method of the service.
const Method = "Call"

// maxRequestBytes is far above what the largest write request can expand to in practice.
const maxRequestBytes = 512 << 20

// ServiceDesc describes the service to gRPC.
var ServiceDesc = grpc.ServiceDesc{
	ServiceName: "halite.relay.v1.Relay",
	HandlerType: (*any)(nil),
	Streams: []grpc.StreamDesc{{
		StreamName: Method, ClientStreams: true, ServerStreams: true,
		Handler: func(service any, stream grpc.ServerStream) error { return service.(*Service).call(stream) },
	}},
}

// A Service answers the calls of other servers.
type Service struct {
	store   *regions.Store
	control *control.Controller
}

// NewService returns a Service whose reads count against the controller's memory.
func NewService(store *regions.Store, controller *control.Controller) *Service {
	return &Service{store, controller}
}

func (s *Service) call(stream grpc.ServerStream) error {
	pipe := &pipe{stream: stream}
	if caller, ok := peer.FromContext(stream.Context()); ok {
		pipe.peer = caller.Addr.String()
	}
	request, err := pipe.next()
	for err == nil {
		var chunk []byte
		if chunk, err = pipe.next(); len(request)+len(chunk) > maxRequestBytes {
			return status.Errorf(codes.ResourceExhausted, "a forwarded request is over the limit of %d MiB", maxRequestBytes>>20)
		}
		request = append(request, chunk...)
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	return s.store.Answer(stream.Context(), request, s.admission(pipe.peer), pipe)
}

func (s *Service) admission(caller string) regions.Admission {
	return func(ctx context.Context, table, coprocessor string) (context.Context, func(error) error, error) {
		ctx, query, err := s.control.Start(ctx, control.Request{Kind: "forwarded", Table: table, Client: caller, Text: coprocessor, Forwarded: true})
		return ctx, func(err error) error {
			err = query.Cause(err)
			query.Finish(err)
			return err
		}, err
	}
}
