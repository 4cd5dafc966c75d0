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
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/halitedb/halite/ingest"
	"github.com/halitedb/halite/ingest/otlp"
	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/promapi"
	"github.com/halitedb/halite/regions"
)

// DefaultReadTimeout is how long a request may take to arrive.
const DefaultReadTimeout = time.Minute

const (
	defaultRequestMemory = 256 << 20
	maxHeaderBytes       = 256 << 10
	handshakeTimeout     = 20 * time.Second // for TLS, for HTTP/2's settings, and for a request's headers
	idleTimeout          = 10 * time.Minute // above Prometheus' own, so that the sender closes first

	// These two leave some of a supervisor's usual 30 s for the last flush.
	handOverTimeout = 15 * time.Second
	drainTimeout    = 10 * time.Second
	// lingerTimeout lets the last replies leave, without waiting for connections that never sent a request.
	lingerTimeout = 250 * time.Millisecond
)

// Options configure a Server.
type Options struct {
	Listen         string // host:port
	MaxConnections int
	SelfMonitor    bool
	ReadTimeout    time.Duration // for the whole of a request to arrive
	RequestMemory  int64         // for the write requests in flight
	Version        string
	Logger         *slog.Logger

	// To listen beyond loopback takes one of these two.
	AuthFile       string // the principals
	AllowAnonymous bool   // opens reads and writes only

	PeerTokenFile string // what the servers of a cluster know each other by
	LinesTable    string // takes the lines of connections without a client certificate
	TLS           TLSOptions

	// The server fills in the loggers, the registerers and the version.
	Store   regions.Options
	Writes  ingest.Options
	OTLP    otlp.Options
	Queries promapi.Options
	Cluster ClusterOptions
}

// A Server is a store behind a port.
type Server struct {
	opts         Options
	port         *port
	certificates *watched[certificates] // nil without TLS
	guard        *guard
	gate         gate
	reloader     *reloader
	registry     *prometheus.Registry
	scrapedOnly  *prometheus.Registry // in /metrics, and not for the readers of the table default
	durations    *prometheus.HistogramVec
	cluster      *clusterState // set by openStore
	queries      atomic.Pointer[control.Controller]
}

// QueryBytes returns the memory that running queries hold.
func (s *Server) QueryBytes() int64 {
	if c := s.queries.Load(); c != nil {
		return c.Reserved()
	}
	return 0
}

// Listen opens the port. The caller must call Run, which closes it.
func Listen(opts Options) (*Server, error) {
	addr, err := net.ResolveTCPAddr("tcp", opts.Listen)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the address to listen on must be HOST:PORT: %w", err)
	case opts.AuthFile != "" && opts.AllowAnonymous:
		return nil, errors.New("--allow-anonymous would open every table that --auth-file guards: " +
			`leave it out, and list a principal named "anonymous" for what anyone may do`)
	case !addr.IP.IsLoopback() && opts.AuthFile == "" && !opts.AllowAnonymous:
		return nil, fmt.Errorf("listening on %q would let anyone who can reach it read and write: "+
			`set up authentication with --auth-file ("halite token" writes one), or pass --allow-anonymous`, opts.Listen)
	}
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	opts.ReadTimeout = cmp.Or(opts.ReadTimeout, DefaultReadTimeout)
	s := &Server{opts: opts, registry: newRegistry(opts.Version), scrapedOnly: prometheus.NewRegistry()}
	s.durations = newDurations(s.registry, "halite_http_request_duration_seconds", "Time taken to answer HTTP requests, by route and status.", "route")
	s.reloader = newReloader(opts.Logger, s.registry)
	if s.guard, err = newGuard(&opts, s.reloader, s.registry); err != nil {
		return nil, err
	}
	if s.certificates, err = watchCertificates(s.reloader, opts.TLS); err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return nil, err
	}
	if !addr.IP.IsLoopback() && s.certificates == nil && opts.AuthFile+opts.PeerTokenFile != "" {
		opts.Logger.Warn("credentials will cross the network in plain text, unless something else encrypts them: see --tls-cert-file")
	}
	s.port = newPort(listener, portTLS(s.certificates), cmp.Or(opts.MaxConnections, DefaultMaxConnections), opts.Logger, s.registry)
	if opts.TLS.CAFile != "" {
		s.reloader.enforce = func() { s.port.dropUntrusted(s.certificates.get().accept.ClientCAs) }
	}
	return s, nil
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
func (s *Server) Addr() net.Addr { return s.port.listener.Addr() }

// advertised returns the address by which this server differs from the others of its cluster.
func (s *Server) advertised() string { return cmp.Or(s.opts.Cluster.Advertise, s.Addr().String()) }

// URL returns the address of the port, with its scheme.
func (s *Server) URL() string {
	if s.certificates != nil {
		return "https://" + s.Addr().String()
	}
	return "http://" + s.Addr().String()
}

// Run opens the store and serves it until ctx ends. It then lets the calls in
// flight finish, flushes, and closes the store and the port. No goroutine outlives it.
func (s *Server) Run(ctx context.Context) error {
	open, closePort := context.WithCancel(context.Background())
	requests, cancelRequests := context.WithCancel(open)
	defer cancelRequests()
	var running sync.WaitGroup
	web := s.newWebServer(requests, &running)
	running.Go(func() { s.port.serve(open) })
	running.Go(func() { s.reloader.follow(open) })
	running.Go(func() { _ = web.Serve(s.port.http) }) // it fails only by being closed

	err := s.serveStore(ctx, func() { s.port.hangUp(); cancelRequests() })

	linger, cancel := context.WithTimeout(open, lingerTimeout)
	defer cancel()
	_ = web.Shutdown(linger) // the port breaks what is left
	closePort()
	running.Wait()
	return err
}

// newWebServer returns the HTTP side of the port, whose connections count in conns.
func (s *Server) newWebServer(ctx context.Context, conns *sync.WaitGroup) *http.Server {
	mux := http.NewServeMux()
	s.register(mux, s.processRoutes())
	mux.Handle("/", &s.gate)
	return &http.Server{
		Handler:           mux,
		ReadTimeout:       s.opts.ReadTimeout,
		ReadHeaderTimeout: handshakeTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(s.opts.Logger.Handler(), slog.LevelWarn),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ConnContext:       func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) },
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				conns.Add(1)
			case http.StateClosed, http.StateHijacked:
				conns.Done()
			}
		},
	}
}

// serveStore opens the store and serves it until ctx ends. It calls abort if calls outlast the drain.
func (s *Server) serveStore(ctx context.Context, abort func()) error {
	began := time.Now()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	failed, fail := context.WithCancelCause(context.Background())
	defer fail(nil)
	m, closeMount, err := s.mountAll(ctx, func(err error) { fail(err); stop() })
	if ctx.Err() != nil && errors.Is(err, context.Canceled) { // told to stop while it was starting
		return context.Cause(failed)
	} else if err != nil {
		return err
	}
	rpc, err := s.newRPCServer(m.services, m.budgetOf)
	if err != nil {
		return errors.Join(err, closeMount())
	}
	for _, load := range m.reloads {
		s.reloader.add(source{name: "rules", load: load})
	}

	// Each stage of the stop may rely on what the later ones end.
	var tasks, calls sync.WaitGroup
	working, endTasks := context.WithCancel(context.Background())
	serving, endLines := context.WithCancel(working)
	for _, task := range m.tasks {
		tasks.Go(func() { task(working) })
	}
	calls.Go(func() { _ = rpc.Serve(s.port.grpc) }) // it fails only by being stopped
	calls.Go(func() { m.serveLines(serving, s.port.lines) })
	mux := http.NewServeMux()
	s.register(mux, m.routes)
	s.gate.open(mux)
	s.opts.Logger.Info("ready", "url", s.URL(), "took", time.Since(began).Round(time.Millisecond))

	<-ctx.Done()
	s.opts.Logger.Info("shutting down")
	handOver, cancel := context.WithTimeout(working, handOverTimeout)
	for _, hook := range m.beforeDrain {
		hook(handOver)
	}
	cancel()

	endLines()
	_ = s.port.lines.Close()
	calls.Go(rpc.GracefulStop)
	calls.Go(s.gate.shut)
	drained := make(chan struct{})
	tasks.Go(func() { calls.Wait(); close(drained) })
	select {
	case <-drained:
	case <-time.After(drainTimeout):
		s.opts.Logger.Warn("breaking off the calls that have not finished", "after", drainTimeout)
		abort()
		<-drained
	}

	endTasks()
	tasks.Wait()
	return errors.Join(context.Cause(failed), closeMount())
}
