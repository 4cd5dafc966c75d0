package server

import (
	"context"

	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/halitedb/halite/server/rowsapi"
)

// mountRows adds the rows service, its JSON form, and gRPC's health service.
func mountRows(m *mount) error {
	needs := map[string]access{"Get": read, "Scan": read, "Count": read, "Regions": read, "Put": write, "Delete": administer}
	api := &rowsapi.API{Sink: m.sink, Control: m.queries.Control()}
	desc, impl := api.Service(m.tableOf)
	m.service(desc, impl, needs)
	for _, r := range api.Routes() {
		m.onTable(r.Pattern, needs[r.Method], r.Handle)
	}

	checks := health.NewServer()
	checks.SetServingStatus(desc.ServiceName, healthv1.HealthCheckResponse_SERVING)
	m.service(&healthv1.Health_ServiceDesc, checks, map[string]access{"Check": public, "List": public, "Watch": signedIn})
	m.beforeDrain = append(m.beforeDrain, func(context.Context) { checks.Shutdown() })
	return nil
}
