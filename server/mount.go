package server

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/halitedb/halite/ingest"
	"github.com/halitedb/halite/query/promapi"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/server/reply"
)

// A mount is what the APIs are built from, and what they add to the port.
type mount struct {
	opts     *Options
	addr     net.Addr
	registry *prometheus.Registry
	guard    *guard
	cluster  *clusterState
	store    *regions.Store
	sink     *ingest.Sink
	queries  *promapi.API
	fail     func(error) // stops the server in order; Run returns the first such error

	routes   []route
	services []service
	// lines serves a connection of the line protocol until it or the context ends.
	lines func(context.Context, net.Conn, *regions.Table)
	// tasks run while the store is served, and end with their context, after the drain.
	tasks []func(context.Context)
	// beforeDrain run in turn when the server is told to stop, while every call
	// is still answered and the tasks still run. Their context ends after handOverTimeout.
	beforeDrain []func(context.Context)
	// reloads read settings again, at SIGHUP and POST /-/reload, never two at once.
	// One that fails keeps its old settings, and the server logs the error.
	reloads []func() error
}

// apis returns the functions that mount each API.
func apis() []func(*mount) error {
	return []func(*mount) error{mountAdmin, mountPrometheus, mountIngest, mountTransfer, mountOpenTSDB, mountRows, mountCluster}
}

// mountAll opens the store and mounts every API on it. The server is ready until ctx ends.
func (s *Server) mountAll(ctx context.Context, fail func(error)) (_ *mount, closeAll func() error, _ error) {
	logger := s.opts.Logger
	writeOpts, storeOpts, queryOpts := s.opts.Writes, s.opts.Store, s.opts.Queries
	writeOpts.Logger, writeOpts.Registerer = logger, s.registry
	storeOpts.Logger, storeOpts.Registerer = logger, s.registry
	queryOpts.Logger, queryOpts.Registerer, queryOpts.Version = logger, s.registry, s.opts.Version
	queryOpts.LastReload = s.reloader.last

	sink, err := ingest.NewSink(ingest.NewBudget(cmp.Or(s.opts.RequestMemory, defaultRequestMemory)), writeOpts)
	if err != nil {
		return nil, nil, err
	}
	store, closeStore, err := s.openStore(ctx, storeOpts)
	if err != nil {
		return nil, nil, err
	}
	m := &mount{
		opts: &s.opts, addr: s.Addr(), registry: s.registry, guard: s.guard, cluster: s.cluster,
		store: store, sink: sink, queries: promapi.New(queryOpts), fail: fail,
	}
	m.queries.Control().SetLimits(m.limitsOf)
	m.queries.Control().SetRation(store.CPU().Spend)
	s.queries.Store(m.queries.Control())
	s.registerTableMetrics(store, m.queries.Control())
	closeAll = func() error {
		m.queries.Close()
		return closeStore()
	}
	m.routes = []route{{"GET /-/ready", public, readyUntil(ctx)}, {"GET /api/v1/whoami", signedIn, m.whoami}}
	if s.opts.SelfMonitor {
		m.tasks = append(m.tasks, func(context.Context) { s.monitorSelf(ctx, store) })
	}
	for _, api := range apis() {
		if err := api(m); err != nil {
			return nil, nil, errors.Join(err, closeAll())
		}
	}
	return m, closeAll, nil
}

// readyUntil turns load balancers away as soon as ctx ends, while other calls are still answered.
func readyUntil(ctx context.Context) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if ctx.Err() != nil {
			reply.Error(w, http.StatusServiceUnavailable, errStopping)
			return
		}
		say("Halite is ready.\n")(w, r)
	}
}

type tableHandler = func(http.ResponseWriter, *http.Request, *regions.Table)

// onTable adds a route whose handler gets the table that the guard checked the caller's right to.
// If the need is no right to a table, the handler gets nil: not even that the table exists may show.
func (m *mount) onTable(pattern string, need access, handle tableHandler) {
	m.routes = append(m.routes, route{pattern, need, func(w http.ResponseWriter, r *http.Request) {
		if need < read {
			handle(w, r, nil)
		} else if table, err := m.store.Table(admissionOf(r.Context()).table); err != nil {
			reply.Outcome(w, err)
		} else {
			handle(w, r, table)
		}
	}})
}

// service adds a gRPC service, with the access that each of its methods needs.
func (m *mount) service(desc *grpc.ServiceDesc, impl any, needs map[string]access) {
	m.services = append(m.services, service{desc, impl, needs})
}

// tableOf returns the table that a gRPC call is addressed to. Its error is a gRPC status.
func (m *mount) tableOf(ctx context.Context) (*regions.Table, error) {
	table, err := m.store.Table(admissionOf(ctx).table)
	if err != nil {
		return nil, status.Error(codes.NotFound, err.Error())
	}
	return table, nil
}

// budgetOf returns what a call's messages are charged to.
func (m *mount) budgetOf(a *admission) *ingest.Budget {
	if a.need >= read {
		if table, err := m.store.Table(a.table); err == nil {
			return m.sink.Budget.Of(table)
		}
	}
	return m.sink.Budget
}

func (m *mount) limitsOf(name string) regions.Limits {
	table, err := m.store.Table(name)
	if err != nil { // it has just been dropped
		return regions.Limits{}
	}
	return table.Limits()
}

func callerMayRead(r *http.Request) bool {
	a := admissionOf(r.Context())
	return a.who.MayRead(a.table)
}

// demand checks, from within a handler that is about to change something, that the
// caller has a higher right than the route needs. The handler answers an error with 403.
func (m *mount) demand(r *http.Request, need access) error {
	a := admissionOf(r.Context())
	higher := a.call
	higher.need, higher.changesByGET = need, isGET(r)
	who, err := m.guard.check(r.Context(), &higher)
	if err == nil && need.isAudited() && !a.need.isAudited() {
		m.guard.audit(callMade, &higher, who, a.auditDetails(r)...)
	}
	return err
}
