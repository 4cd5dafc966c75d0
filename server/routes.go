package server

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/pprof"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/server/reply"
)

const (
	tableHeader = "X-Scope-OrgID"
	tablePrefix = "/t/{table}"
)

// A route is one entry of the route table. It is served both bare and under tablePrefix.
type route struct {
	pattern string // as for http.ServeMux, with a method
	need    access
	handle  http.HandlerFunc
}

// processRoutes are those that work without the store.
func (s *Server) processRoutes() []route {
	metrics := promhttp.HandlerFor(s.registry, promhttp.HandlerOpts{OfferedCompressions: []promhttp.Compression{promhttp.Identity}})
	return []route{
		{"GET /{$}", read, s.home},
		{"GET /-/healthy", public, say("Halite is healthy.\n")},
		{"GET /metrics", read, metrics.ServeHTTP},
		{"GET /debug/pprof/", administer, pprof.Index},
		{"GET /debug/pprof/profile", administer, pprof.Profile},
		{"GET /debug/pprof/symbol", administer, pprof.Symbol},
		{"POST /debug/pprof/symbol", administer, pprof.Symbol},
		{"GET /debug/pprof/trace", administer, pprof.Trace},
	}
}

func say(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = io.WriteString(w, text)
	}
}

func (s *Server) home(w http.ResponseWriter, r *http.Request) {
	say(fmt.Sprintf(`Halite %s, a time-series database.

Write   POST /api/v1/write          Prometheus remote write 1.0 and 2.0
Query   GET  /api/v1/query?query=up Prometheus' HTTP API; give Grafana this server's address
Watch   GET  /metrics, /-/ready, /-/healthy

Put /t/NAME before a path, or send the header %s, to use a table other than %q.
"halite --help" lists the commands.
`, s.opts.Version, tableHeader, regions.DefaultTable))(w, r)
}

func onTable(store *regions.Store, handle func(http.ResponseWriter, *http.Request, *regions.Table)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		name := r.PathValue("table")
		for _, other := range r.Header.Values(tableHeader) {
			if name = cmp.Or(name, other); other != "" && other != name {
				reply.Error(w, http.StatusBadRequest, fmt.Errorf("the request names two tables, %.64q and %.64q", name, other))
				return
			}
		}
		table, err := store.Table(cmp.Or(name, regions.DefaultTable))
		if err != nil {
			reply.Outcome(w, err)
			return
		}
		handle(w, r, table)
	}
}

func newRequestDurations(registerer prometheus.Registerer) *prometheus.HistogramVec {
	return promauto.With(registerer).NewHistogramVec(prometheus.HistogramOpts{
		Name:    "halite_http_request_duration_seconds",
		Help:    "Time taken to answer HTTP requests, by route and status.",
		Buckets: []float64{.001, .005, .025, .1, .5, 2.5, 10, 60},
	}, []string{"route", "code"})
}

// register puts routes behind the guard. Nothing reaches the mux in any other way.
func (s *Server) register(mux *http.ServeMux, routes []route) {
	for _, rt := range routes {
		durations := s.durations.MustCurryWith(prometheus.Labels{"route": rt.pattern})
		handler := promhttp.InstrumentHandlerDuration(durations, s.guarded(rt))
		method, path, _ := strings.Cut(rt.pattern, " ")
		mux.Handle(rt.pattern, handler)
		mux.Handle(method+" "+tablePrefix+path, handler)
	}
}

func (s *Server) guarded(rt route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := (guard{s.opts.AllowAnonymous}).check(r, rt.need); err != nil {
			reply.Error(w, http.StatusForbidden, err)
			return
		}
		if rt.need == administer && r.Method != http.MethodGet {
			s.opts.Logger.Info("admin call", "method", r.Method, "url", r.URL.RequestURI(), "peer", r.RemoteAddr)
		}
		rt.handle(w, r)
	}
}
