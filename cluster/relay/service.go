package relay

import (
	"context"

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
	admit := s.admission(pipe.peer)
	for {
		request, isLast, err := pipe.next()
		if err != nil {
			if stream.Context().Err() != nil {
				return nil // hanging up between calls is how a line ends
			}
			return err
		}
		for !isLast {
			var chunk []byte
			if chunk, isLast, err = pipe.next(); err != nil {
				return err
			}
			if request = append(request, chunk...); len(request) > maxRequestBytes {
				return status.Errorf(codes.ResourceExhausted, "a forwarded request is over the limit of %d MiB", maxRequestBytes>>20)
			}
		}
		ctx, cancel := context.WithCancel(stream.Context())
		err = s.store.Answer(ctx, request, admit, pipe)
		if cancel(); err == nil {
			err = pipe.end()
		}
		if err != nil {
			return err
		}
	}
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
