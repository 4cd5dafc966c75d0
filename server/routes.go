package server

import (
	"context"
	"io"
	"net/http"
	"net/http/pprof"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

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
	metrics := promhttp.HandlerFor(prometheus.Gatherers{s.registry, s.scrapedOnly}, promhttp.HandlerOpts{OfferedCompressions: []promhttp.Compression{promhttp.Identity}})
	return append(uiRoutes(), []route{
		{"GET /-/healthy", public, say("Halite is healthy.\n")},
		{"POST /-/reload", operate, func(w http.ResponseWriter, _ *http.Request) { reply.Outcome(w, s.Reload()) }},
		{"GET /metrics", monitor, metrics.ServeHTTP},
		{"GET /debug/pprof/", operate, pprof.Index},
		{"GET /debug/pprof/profile", operate, pprof.Profile},
		{"GET /debug/pprof/symbol", operate, pprof.Symbol},
		{"POST /debug/pprof/symbol", operate, pprof.Symbol},
		{"GET /debug/pprof/trace", operate, pprof.Trace},
	}...)
}

func say(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = io.WriteString(w, text)
	}
}

func newDurations(registerer prometheus.Registerer, name, help, by string) *prometheus.HistogramVec {
	return promauto.With(registerer).NewHistogramVec(prometheus.HistogramOpts{
		Name: name, Help: help, Buckets: []float64{.001, .005, .025, .1, .5, 2.5, 10, 60},
	}, []string{by, "code"})
}

// register puts routes behind the guard. Nothing reaches the mux in any other way.
func (s *Server) register(mux *http.ServeMux, routes []route) {
	for _, rt := range routes {
		durations := s.durations.MustCurryWith(prometheus.Labels{"route": rt.pattern})
		handler := measured(durations, s.guarded(rt))
		method, path, _ := strings.Cut(rt.pattern, " ")
		mux.Handle(rt.pattern, handler)
		mux.Handle(method+" "+tablePrefix+path, handler)
	}
}

type connKey struct{}

func (s *Server) guarded(rt route) func(*exchange, *http.Request) {
	return func(w *exchange, r *http.Request) {
		if rt.need == public {
			rt.handle(w, r)
			return
		}
		table, err := addressedTable(r.PathValue("table"), r.Header.Values(tableHeader))
		if err != nil {
			reply.Error(w, http.StatusBadRequest, err)
			return
		}
		if rt.need == administerNamed {
			table = r.PathValue("name")
		}
		conn := r.Context().Value(connKey{}).(*conn)
		a := &admission{call: call{
			what: rt.pattern, need: rt.need, table: table, changesByGET: rt.need == write && isGET(r),
			address: r.RemoteAddr, certificate: conn.certificate(), host: r.Host, header: r.Header,
		}}
		if a.who, err = s.guard.check(r.Context(), &a.call); err != nil {
			if a.needsNewConnection(err) {
				w.Header().Set("Connection", "close")
			}
			refuse(w, r, err)
			return
		}
		if err := s.guard.seat(conn, a.who, a.need); err != nil {
			w.Header().Set("Connection", "close")
			reply.Error(w, http.StatusServiceUnavailable, err)
			return
		}
		r = r.WithContext(context.WithValue(r.Context(), admissionKey{}, a))
		if rt.need != write { // a read may turn out to be a delete
			a.body.ReadCloser, r.Body = r.Body, &a.body
		}
		if rt.need.isAudited() {
			s.guard.audited(a, w, r, rt.handle)
		} else {
			rt.handle(w, r)
		}
	}
}

func isGET(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

func refuse(w http.ResponseWriter, r *http.Request, err error) {
	status := refusalStatus(err)
	if status == http.StatusUnauthorized {
		w.Header().Add("WWW-Authenticate", `Bearer realm="halite"`)
		// A browser would put its own dialog over the UI's form, and then send the password for any page.
		if !isBrowser(r.Header) {
			w.Header().Add("WWW-Authenticate", `Basic realm="halite", charset="UTF-8"`)
		}
	}
	reply.Error(w, status, err)
}
