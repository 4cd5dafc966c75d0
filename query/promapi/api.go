package promapi

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzip"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/halitedb/halite/failure"
	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/engine"
	"github.com/halitedb/halite/query/stepcache"
	"github.com/halitedb/halite/regions"
)

// Defaults for the zero values of Options. Package control has the others.
const (
	DefaultCacheSize    = 64 << 20
	DefaultStallTimeout = 30 * time.Second
)

const defaultLookback = 5 * time.Minute

// Options configure an API. Zero values are the defaults.
type Options struct {
	Memory       int64         // bytes for all queries together
	QueryMemory  int64         // bytes for one query
	CacheSize    int64         // bytes for the step cache, in multiples of 32 MiB; negative for no cache
	Timeout      time.Duration // of one query
	SlowQuery    time.Duration // queries that take as long are logged
	StallTimeout time.Duration // for a client to take one chunk of its reply
	Concurrency  int           // small queries at once
	Parser       parser.Options
	Version      string
	Now          func() time.Time // the default time of an instant query
	// LastReload returns when settings were last loaded, and whether all that changed since could be.
	LastReload func() (at time.Time, ok bool)
	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

// An API answers the requests of Prometheus' clients.
type API struct {
	opts     Options
	started  time.Time
	parser   parser.Parser
	engine   promql.QueryEngine
	control  *control.Controller
	cache    *stepcache.Cache // nil if turned off
	compress func(http.Handler) http.HandlerFunc
	arriving atomic.Int64 // bytes of the request bodies that are being read
}

// New returns an API. The caller must Close it.
func New(opts Options) *API {
	opts.CacheSize = cmp.Or(opts.CacheSize, DefaultCacheSize)
	opts.StallTimeout = cmp.Or(opts.StallTimeout, DefaultStallTimeout)
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	if opts.Now == nil {
		opts.Now = time.Now
	}
	a := &API{
		opts:    opts,
		started: opts.Now(),
		parser:  parser.NewParser(opts.Parser),
		engine:  engine.New(engine.Options{Parser: opts.Parser, LookbackDelta: defaultLookback, Logger: opts.Logger}),
		control: control.New(control.Options{
			Memory: opts.Memory, QueryMemory: opts.QueryMemory, Timeout: opts.Timeout, SlowQuery: opts.SlowQuery,
			Concurrency: opts.Concurrency, Logger: opts.Logger, Registerer: opts.Registerer,
		}),
	}
	if opts.LastReload == nil {
		a.opts.LastReload = func() (time.Time, bool) { return a.started, true }
	}
	if opts.CacheSize > 0 {
		a.cache = stepcache.New(opts.CacheSize, a.parser, opts.Registerer)
	}
	var err error
	if a.compress, err = gzhttp.NewWrapper(gzhttp.CompressionLevel(gzip.BestSpeed)); err != nil {
		panic(err) // the options are constant
	}
	return a
}

// Control returns the limits that the server's other read APIs share.
func (a *API) Control() *control.Controller { return a.control }

// Close stops the queries that are still running and waits for them.
func (a *API) Close() {
	a.control.Close()
	if a.cache != nil {
		a.cache.Close()
	}
}

// A Route is one endpoint. The server finds the request's table and guards the admin routes.
type Route struct {
	Pattern string // for an http.ServeMux
	Admin   bool
	Handle  func(http.ResponseWriter, *http.Request, *regions.Table)
}

// Routes returns the endpoints.
func (a *API) Routes() []Route {
	routes := []Route{
		{Pattern: "GET /api/v1/label/{name}/values", Handle: a.handler(labelValues)},
		{Pattern: "GET /api/v1/metadata", Handle: a.handler(listMetadata)},
		{Pattern: "POST /api/v1/read", Handle: a.protobufHandler(remoteRead)},
		{Pattern: "GET /federate", Handle: a.handler(federate)},
		{Pattern: "GET /api/v1/status/tsdb", Handle: a.handler(tsdbStatus)},
		{Pattern: "GET /api/v1/status/buildinfo", Handle: a.handler(buildInfo)},
		{Pattern: "GET /api/v1/status/runtimeinfo", Handle: a.handler(runtimeInfo)},
		{Pattern: "GET /api/v1/status/flags", Handle: a.handler(flags)},
		{Pattern: "GET /api/v1/features", Handle: a.handler(features)},
		{Pattern: "GET /api/v1/status/queries", Handle: a.handler(listQueries)},
		{Pattern: "POST /api/v1/admin/queries/{id}/kill", Admin: true, Handle: a.handler(killQuery)},
	}
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		routes = append(routes,
			Route{Pattern: method + " /api/v1/query", Handle: a.handler(instantQuery)},
			Route{Pattern: method + " /api/v1/query_range", Handle: a.handler(rangeQuery)},
			Route{Pattern: method + " /api/v1/query_exemplars", Handle: a.handler(exemplars)},
			Route{Pattern: method + " /api/v1/series", Handle: a.handler(series)},
			Route{Pattern: method + " /api/v1/labels", Handle: a.handler(labelNames)},
			Route{Pattern: method + " /api/v1/format_query", Handle: a.handler(formatQuery)},
			Route{Pattern: method + " /api/v1/parse_query", Handle: a.handler(parseQuery)},
		)
	}
	for path, data := range emptyPages {
		routes = append(routes, Route{Pattern: "GET /api/v1/" + path, Handle: a.handler(fixed(data))})
	}
	return routes
}

// An endpoint works out the answer to a call.
type endpoint func(*call) (reply, error)

func (a *API) handler(answer endpoint) func(http.ResponseWriter, *http.Request, *regions.Table) {
	return func(w http.ResponseWriter, r *http.Request, table *regions.Table) {
		c := &call{api: a, request: r, table: table, ctx: r.Context()}
		a.compress(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { c.serve(w, answer) }))(w, r)
	}
}

// protobufHandler is handler for an endpoint whose body is not a form, and whose reply is compressed already.
func (a *API) protobufHandler(answer endpoint) func(http.ResponseWriter, *http.Request, *regions.Table) {
	return func(w http.ResponseWriter, r *http.Request, table *regions.Table) {
		(&call{api: a, request: r, table: table, ctx: r.Context(), isProtobuf: true}).serve(w, answer)
	}
}

// A call is one request on its way through the API.
type call struct {
	api     *API
	request *http.Request
	table   *regions.Table
	params  params

	isProtobuf bool // so it has a body in place of params
	body       []byte

	ctx           context.Context
	query         *control.Query // nil until start
	compiledBytes int64          // an estimate, for the regular expressions
	cleanups      []func()       // run once the reply is sent
}

// start puts the call under the server's limits, waits for its turn, and makes room to parse the texts.
func (c *call) start(req control.Request, texts ...string) error {
	req.Table, req.Client = c.table.Name(), c.request.RemoteAddr
	req.Bytes = int64(len(c.request.URL.RawQuery)) + max(c.request.ContentLength, 0) + c.params.size()
	ctx, query, err := c.api.control.Start(c.ctx, req)
	if err != nil {
		return err
	}
	c.ctx, c.query = ctx, query
	for _, text := range texts {
		if err := c.reserveForText(text); err != nil {
			return fmt.Errorf("parsing the query and its regular expressions: %w", err)
		}
	}
	return nil
}

func (c *call) serve(w http.ResponseWriter, answer endpoint) {
	out := sender{w: w, stallTimeout: c.api.opts.StallTimeout}
	err := c.answer(&out, answer)
	out.close()
	for _, cleanup := range c.cleanups {
		cleanup()
	}
	if c.query != nil {
		err = c.query.Cause(err)
		c.query.Finish(err)
	}
	switch {
	case err == nil:
	case out.began:
		panic(http.ErrAbortHandler)
	default:
		out.fail(err)
	}
}

func (c *call) answer(out *sender, answer endpoint) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			c.api.opts.Logger.Error("query panicked", "path", c.request.URL.Path,
				"query", c.params.text("query"), "cause", cause, "stack", string(debug.Stack()))
			err = failure.Internal.Errorf("unexpected error: %v", cause)
		}
	}()
	if c.isProtobuf {
		c.body, err = c.api.readBody(out.w, c.request)
	} else {
		c.params, err = c.api.readParams(out.w, c.request)
	}
	if err != nil {
		return err
	}
	r, err := answer(c)
	if err != nil {
		return err
	}
	if c.query != nil && r.write == nil {
		c.query.Evaluated()
	}
	return out.send(c.ctx, r)
}
