package otlp

import (
	"context"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/halitedb/halite/regions"
)

// Service returns OTLP's gRPC service, to be registered with r as its
// implementation. The errors of tableOf are gRPC statuses.
func (r *Receiver) Service(tableOf func(context.Context) (*regions.Table, error)) *grpc.ServiceDesc {
	export := func(ctx context.Context, request any) (any, error) {
		table, err := tableOf(ctx)
		if err != nil {
			return nil, err
		}
		message := request.(*emptypb.Empty).ProtoReflect().GetUnknown()
		release, err := r.sink.Budget.Of(table).Charge(ctx, len(message))
		if err != nil {
			return nil, r.fail(table, err).Err()
		}
		defer release()
		response, err := r.export(ctx, table, message, false)
		if err != nil {
			return nil, r.fail(table, err).Err()
		}
		return response, nil
	}
	service := collectorpb.MetricsService_ServiceDesc
	method := "/" + service.ServiceName + "/Export"
	service.HandlerType = (*any)(nil)
	service.Methods = []grpc.MethodDesc{{
		MethodName: "Export",
		Handler: func(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
			// A message without fields keeps the whole request as it came.
			request := new(emptypb.Empty)
			if err := decode(request); err != nil {
				return nil, err
			}
			if intercept == nil {
				return export(ctx, request)
			}
			return intercept(ctx, request, &grpc.UnaryServerInfo{Server: r, FullMethod: method}, export)
		},
	}}
	return &service
}
