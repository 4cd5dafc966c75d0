package server

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"

	"github.com/halitedb/halite/ingest"
	"github.com/halitedb/halite/regions"
)

// A service is a gRPC service, and the access that each of its methods needs, by short name.
type service struct {
	desc  *grpc.ServiceDesc
	impl  any
	needs map[string]access
}

func newGRPCServer(services []service) *grpc.Server {
	s := grpc.NewServer(grpc.MaxRecvMsgSize(ingest.MaxBodyBytes), grpc.WaitForHandlers(true))
	for _, svc := range services {
		s.RegisterService(svc.desc, svc.impl)
	}
	reflection.Register(s)
	return s
}

// tableOf returns the table that a gRPC call is addressed to. Its error is a gRPC status.
func (m *mount) tableOf(ctx context.Context) (*regions.Table, error) {
	name := regions.DefaultTable
	if names := metadata.ValueFromIncomingContext(ctx, tableHeader); len(names) > 0 && names[0] != "" {
		name = names[0]
	}
	table, err := m.store.Table(name)
	if err != nil {
		return nil, status.Error(codes.NotFound, err.Error())
	}
	return table, nil
}
