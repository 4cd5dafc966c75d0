package rowsapi

import (
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/ingest"
	"github.com/halitedb/halite/regions"
)

// Service returns the gRPC service and its implementation. TableOf finds the table of a call.
func (a *API) Service(tableOf func(context.Context) (*regions.Table, error)) (*grpc.ServiceDesc, rowsv1.RowsServer) {
	budgetOf := func(ctx context.Context) *ingest.Budget {
		if table, err := tableOf(ctx); err == nil { // or else the method says so
			return a.Sink.Budget.Of(table)
		}
		return a.Sink.Budget
	}
	desc := rowsv1.Rows_ServiceDesc
	desc.Methods = slices.Clone(desc.Methods)
	for i, method := range desc.Methods {
		desc.Methods[i].Handler = func(srv any, ctx context.Context, decode func(any) error, interceptor grpc.UnaryServerInterceptor) (any, error) {
			r := receiver{budget: budgetOf(ctx)}
			defer r.release()
			return method.Handler(srv, ctx, func(m any) error { return r.receive(ctx, decode, m) }, interceptor)
		}
	}
	desc.Streams = slices.Clone(desc.Streams)
	for i, method := range desc.Streams {
		desc.Streams[i].Handler = func(srv any, stream grpc.ServerStream) error {
			s := &receivingStream{stream, receiver{budget: budgetOf(stream.Context())}}
			defer s.release()
			return method.Handler(srv, s)
		}
	}
	return &desc, &service{api: a, tableOf: tableOf}
}

// A receiver checks the size of a request, and makes room for it, before it is
// decoded: that can take many times its size.
type receiver struct {
	budget *ingest.Budget
	room   *ingest.Buffer
}

func (r *receiver) receive(ctx context.Context, decode func(any) error, into any) (err error) {
	const freeBytes = 4 << 10 // so that reads do not wait behind writes
	var raw emptypb.Empty     // keeps every field, as unknown
	if err := decode(&raw); err != nil {
		return err
	}
	message := raw.ProtoReflect().GetUnknown()
	if len(message) > rowsv1.MaxRequestBytes {
		return grpcError(errTooLarge)
	}
	if len(message) > freeBytes {
		if r.room, err = r.budget.Decoding(ctx, 2*len(message)); err != nil {
			return grpcError(err)
		}
	}
	if put, ok := into.(*rowsv1.PutRequest); ok { // which is read in place
		put.ProtoReflect().SetUnknown(message)
		return nil
	}
	if err := proto.Unmarshal(message, into.(proto.Message)); err != nil {
		return grpcError(invalidf("the request: %w", err))
	}
	return nil
}

func (r *receiver) release() {
	if r.room != nil {
		r.room.Release()
	}
}

type receivingStream struct {
	grpc.ServerStream
	receiver
}

func (s *receivingStream) RecvMsg(into any) error {
	return s.receive(s.Context(), s.ServerStream.RecvMsg, into)
}

type service struct {
	rowsv1.UnimplementedRowsServer
	api     *API
	tableOf func(context.Context) (*regions.Table, error)
}

func (s *service) call(ctx context.Context) (call, error) {
	table, err := s.tableOf(ctx)
	client := ""
	if p, ok := peer.FromContext(ctx); ok {
		client = p.Addr.String()
	}
	return s.api.call(table, client), err
}

func unary[Req, Reply any](ctx context.Context, s *service, req Req, answer func(call, context.Context, Req) (*Reply, error)) (*Reply, error) {
	c, err := s.call(ctx)
	if err != nil {
		return nil, err
	}
	reply, err := answer(c, ctx, req)
	if err != nil {
		return nil, grpcError(err)
	}
	return reply, nil
}

func (s *service) Put(ctx context.Context, req *rowsv1.PutRequest) (*rowsv1.PutResponse, error) {
	return unary(ctx, s, []byte(req.ProtoReflect().GetUnknown()), call.put)
}

func (s *service) Get(ctx context.Context, req *rowsv1.GetRequest) (*rowsv1.GetResponse, error) {
	return unary(ctx, s, req, call.get)
}

func (s *service) Count(ctx context.Context, req *rowsv1.CountRequest) (*rowsv1.CountResponse, error) {
	return unary(ctx, s, req, call.count)
}

func (s *service) Delete(ctx context.Context, req *rowsv1.DeleteRequest) (*rowsv1.DeleteResponse, error) {
	return unary(ctx, s, req, call.delete)
}

func (s *service) Regions(ctx context.Context, req *rowsv1.RegionsRequest) (*rowsv1.RegionsResponse, error) {
	return unary(ctx, s, req, call.regions)
}

func (s *service) Scan(req *rowsv1.ScanRequest, stream grpc.ServerStreamingServer[rowsv1.ScanResponse]) error {
	c, err := s.call(stream.Context())
	if err != nil {
		return err
	}
	return grpcError(c.scan(stream.Context(), req, stream.Send))
}
