package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/halitedb/halite/ingest"
	"github.com/halitedb/halite/query/promapi"
	"github.com/halitedb/halite/regions"
)

// DefaultReadTimeout is how long a request may take to arrive.
const DefaultReadTimeout = time.Minute

const (
	defaultRequestMemory = 256 << 20
	headerTimeout        = 20 * time.Second
	idleTimeout          = 10 * time.Minute // above Prometheus' own, so that the sender closes first

	// drainTimeout leaves most of a supervisor's usual 30 s for the last flush.
	drainTimeout = 10 * time.Second
	// lingerTimeout lets the last replies leave, without waiting for connections that never sent a request.
	lingerTimeout = 250 * time.Millisecond
)

// Options configure a Server.
type Options struct {
	Listen         string // host:port
	AllowAnonymous bool   // needed to listen beyond loopback; opens reads and writes only
	SelfMonitor    bool
	ReadTimeout    time.Duration // for the whole of a request to arrive
	RequestMemory  int64         // for the write requests in flight
	Version        string
	Logger         *slog.Logger

	// The server fills in the loggers, the registerers and the version.
	Store   regions.Options
	Writes  ingest.Options
	Queries promapi.Options
	Cluster ClusterOptions
}

// A Server is a store behind a port.
type Server struct {
	opts      Options
	listener  net.Listener
	port      *port
	registry  *prometheus.Registry
	durations *prometheus.HistogramVec
	gate      gate
}

// Listen opens the port. The caller must call Run, which closes it.
func Listen(opts Options) (*Server, error) {
	addr, err := net.ResolveTCPAddr("tcp", opts.Listen)
	if err != nil {
		return nil, fmt.Errorf("the address to listen on must be HOST:PORT: %w", err)
	}
	if !addr.IP.IsLoopback() && !opts.AllowAnonymous {
		return nil, fmt.Errorf("listening on %q would let anyone who can reach it read and write: "+
			"listen on a loopback address, or pass --allow-anonymous", opts.Listen)
	}
	listener, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return nil, err
	}
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	registry := newRegistry(opts.Version)
	return &Server{opts: opts, listener: listener, port: newPort(listener), registry: registry, durations: newRequestDurations(registry)}, nil
}

func newRegistry(version string) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	promauto.With(registry).NewGauge(prometheus.GaugeOpts{
		Name: "halite_build_info", Help: "Always 1; its label holds the version.", ConstLabels: prometheus.Labels{"version": version},
	}).Set(1)
	return registry
}

// Addr returns the address of the port.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// Run opens the store and serves it until ctx ends. It then lets the requests
// in flight finish, flushes, and closes the store and the port.
func (s *Server) Run(ctx context.Context) error {
	mux := http.NewServeMux()
	s.register(mux, s.processRoutes())
	mux.Handle("/", &s.gate)
	web := &http.Server{
		Handler:           mux,
		ReadTimeout:       cmp.Or(s.opts.ReadTimeout, DefaultReadTimeout),
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(s.opts.Logger.Handler(), slog.LevelWarn),
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	listened := make(chan error, 1)
	go func() {
		listened <- s.port.serve()
		stop()
	}()
	go func() { _ = web.Serve(s.port.http) }()

	// Closing the connections cancels the requests on them.
	err := s.serveStore(ctx, func() { _ = web.Close() })

	linger, cancel := context.WithTimeout(context.Background(), lingerTimeout)
	defer cancel()
	if web.Shutdown(linger) != nil {
		_ = web.Close()
	}
	return errors.Join(err, s.listener.Close(), <-listened, s.port.http.Close(), s.port.grpc.Close(), s.port.lines.Close())
}

// serveStore keeps the gate open until ctx ends. It calls abort if requests outlast the drain.
func (s *Server) serveStore(ctx context.Context, abort func()) error {
	began, logger := time.Now(), s.opts.Logger
	writeOpts := s.opts.Writes
	writeOpts.Logger, writeOpts.Registerer = logger, s.registry
	sink, err := ingest.NewSink(ingest.NewBudget(cmp.Or(s.opts.RequestMemory, defaultRequestMemory)), writeOpts)
	if err != nil {
		return err
	}
	storeOpts := s.opts.Store
	storeOpts.Logger, storeOpts.Registerer = logger, s.registry
	store, closeStore, err := s.openStore(storeOpts)
	if err != nil {
		return err
	}
	queryOpts := s.opts.Queries
	queryOpts.Version, queryOpts.Logger, queryOpts.Registerer = s.opts.Version, logger, s.registry
	m := &mount{opts: &s.opts, addr: s.Addr(), registry: s.registry, store: store, sink: sink, queries: promapi.New(queryOpts)}
	for _, api := range apis() {
		if err := api(m); err != nil {
			m.queries.Close()
			return errors.Join(err, closeStore())
		}
	}

	var background sync.WaitGroup
	if s.opts.SelfMonitor {
		background.Go(func() { s.monitorSelf(ctx, store) })
	}
	for _, task := range m.tasks {
		background.Go(func() { task(ctx) })
	}
	rpc := newGRPCServer(m.services)
	background.Go(func() { _ = rpc.Serve(s.port.grpc) })
	background.Go(func() { m.serveLines(ctx, s.port.lines) })
	mux := http.NewServeMux()
	s.register(mux, append(m.routes, route{"GET /-/ready", public, say("Halite is ready.\n")}))
	s.gate.open(mux)
	logger.Info("ready", "url", "http://"+s.Addr().String(), "took", time.Since(began).Round(time.Millisecond))

	<-ctx.Done()
	logger.Info("shutting down")
	overdue := time.AfterFunc(drainTimeout, func() { abort(); rpc.Stop() })
	background.Go(rpc.GracefulStop)
	_ = s.port.lines.Close()
	s.gate.shut()
	background.Wait()
	overdue.Stop()
	m.queries.Close()
	return closeStore()
}
