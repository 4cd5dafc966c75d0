package server

import (
	"context"
	"net"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"

	"github.com/halitedb/halite/ingest"
	"github.com/halitedb/halite/query/promapi"
	"github.com/halitedb/halite/regions"
)

// A mount is what the APIs are built from, and what they add to the port.
type mount struct {
	opts     *Options
	addr     net.Addr
	registry *prometheus.Registry
	store    *regions.Store
	sink     *ingest.Sink
	queries  *promapi.API

	routes   []route
	services []service
	// lines serves a connection of the line protocol until it or the context ends.
	lines func(context.Context, net.Conn, *regions.Table)
	// tasks run while the store is served, and end with their context.
	tasks []func(context.Context)
}

// apis returns the functions that mount each API.
func apis() []func(*mount) error {
	return []func(*mount) error{mountAdmin, mountPrometheus, mountIngest, mountTransfer, mountOpenTSDB, mountRows, mountCluster, mountUI}
}

// onTable adds a route whose handler gets the table that the request is addressed to.
func (m *mount) onTable(pattern string, need access, handle func(http.ResponseWriter, *http.Request, *regions.Table)) {
	m.routes = append(m.routes, route{pattern, need, onTable(m.store, handle)})
}

// service adds a gRPC service, with the access that each of its methods needs.
func (m *mount) service(desc *grpc.ServiceDesc, impl any, needs map[string]access) {
	m.services = append(m.services, service{desc, impl, needs})
}
