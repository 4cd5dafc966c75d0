package opentsdb

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"runtime/debug"
	"strings"
	"time"

	"github.com/halitedb/halite/failure"
	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/opentsdb/protocol"
	"github.com/halitedb/halite/query/promapi"
	"github.com/halitedb/halite/query/promapi/promjson"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/sample"
)

// An API answers the requests of OpenTSDB's clients. All fields are required but Alphabet.
type API struct {
	Queries  *promapi.API // whose limits it shares
	Alphabet protocol.Alphabet
	// MayDelete refuses a caller who lacks the right to delete. It is asked when a
	// route that only needs Read turns out to be used for that.
	MayDelete func(*http.Request) error
	// MayRead reports whether the caller of a route that needs Write may be shown what is stored.
	MayRead func(*http.Request) bool
	Now     func() time.Time
	Logger  *slog.Logger
}

// A Right is what a route needs of its caller.
type Right int

// The rights on a table.
const (
	Read Right = iota
	Write
	Delete
)

// A Route is one endpoint. The server finds the request's table and checks the right.
type Route struct {
	Pattern string // for an http.ServeMux
	Need    Right
	Handle  func(http.ResponseWriter, *http.Request, *regions.Table)
}

// Routes returns the endpoints.
func (a *API) Routes() (routes []Route) {
	add := func(methods, path string, need Right, answer endpoint) {
		for method := range strings.FieldsSeq(methods) {
			routes = append(routes, Route{method + " /api/" + path, need, a.handler(answer)})
		}
	}
	add("GET POST", "query", Read, query)
	add("GET POST", "query/{$}", Read, query)
	add("DELETE", "query", Delete, query)
	add("GET POST", "query/last", Read, last)
	add("GET", "query/gexp", Read, graphiteQuery)
	add("POST", "query/exp", Read, expressionQuery)
	add("GET POST", "suggest", Read, suggest)
	add("GET POST", "search/lookup", Read, lookup)
	add("GET POST", "search/{type}", Read, otherSearch)
	add("GET POST", "aggregators", Read, listAggregators)
	add("GET POST", "config/filters", Read, listFilters)
	add("GET POST", "config", Read, listSettings)
	add("GET POST", "uid/assign", Write, assign)
	add("GET", "annotation", Read, getAnnotation)
	add("GET", "annotations", Read, listAnnotations)
	add("POST PUT", "annotation", Write, putAnnotation)
	add("POST PUT", "annotation/bulk", Write, putAnnotations)
	add("DELETE", "annotation", Delete, deleteAnnotation)
	add("DELETE", "annotation/bulk", Delete, deleteAnnotations)
	return routes
}

// An endpoint works out the answer to a call.
type endpoint func(*call) (reply, error)

// A reply is streamed if it has a stream. If not it is a value, or only a status.
type reply struct {
	stream func(*promjson.Encoder)
	status int
	value  any
}

func answerWith(value any) (reply, error) { return reply{status: http.StatusOK, value: value}, nil }

func badRequest(format string, args ...any) error {
	return protocol.Errorf(http.StatusBadRequest, format, args...)
}

// refuse makes any error in reading a call the caller's fault.
func refuse(err error) error {
	if _, hasStatus := errors.AsType[*protocol.Error](err); err == nil || hasStatus {
		return err
	}
	return badRequest("%s", err)
}

// statusOf follows OpenTSDB, which answers 413 to a query that it has stopped.
func statusOf(err error) int {
	switch class := failure.Of(err, failure.Internal); class {
	case failure.OverLimit, failure.Timeout, failure.Killed:
		return http.StatusRequestEntityTooLarge
	default:
		return class.Status()
	}
}

// A call is one request on its way through the API.
type call struct {
	api     *API
	writer  http.ResponseWriter
	request *http.Request
	table   *regions.Table
	now     time.Time

	params url.Values
	body   []byte

	ctx     context.Context
	account *control.Query // nil until start
}

func (a *API) handler(answer endpoint) func(http.ResponseWriter, *http.Request, *regions.Table) {
	return func(w http.ResponseWriter, r *http.Request, table *regions.Table) {
		c := &call{api: a, writer: w, request: r, table: table, now: a.Now(), ctx: r.Context()}
		a.Queries.Compress(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { c.serve(w, answer) })).ServeHTTP(w, r)
	}
}

func (c *call) serve(w http.ResponseWriter, answer endpoint) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	hasBegun, err := c.answer(w, answer)
	if c.account != nil {
		err = c.account.Cause(err)
		c.account.Finish(err)
	}
	switch {
	case err == nil:
	case hasBegun:
		panic(http.ErrAbortHandler)
	default:
		protocol.Fail(w, statusOf(err), err)
	}
}

func (c *call) answer(w http.ResponseWriter, answer endpoint) (hasBegun bool, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			c.api.Logger.Error("query panicked", "path", c.request.URL.Path, "cause", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("unexpected error: %v", cause)
		}
	}()
	if err := c.read(); err != nil {
		return false, refuse(err)
	}
	r, err := answer(c)
	if err != nil {
		return false, err
	}
	if c.account != nil {
		c.account.Evaluated()
	}
	hasBegun = true //nolint:wastedassign // it is the result after a panic
	switch {
	case r.stream != nil:
		return c.api.Queries.Send(c.ctx, w, r.stream)
	case r.value == nil:
		w.WriteHeader(r.status)
	case r.status == http.StatusOK:
		return c.api.Queries.Send(c.ctx, w, func(e *promjson.Encoder) { encodeValue(e, r.value) })
	default:
		protocol.Reply(w, r.status, r.value)
	}
	return true, nil
}

// start puts the call under the server's limits, and waits for its turn.
func (c *call) start(kind, text string, within sample.Range) (err error) {
	const parsedBytes = 32 // for each byte of the request
	request := control.Request{
		Kind: "opentsdb_" + kind, Table: c.table.Name(), Client: c.request.RemoteAddr, Text: text,
		Bytes: parsedBytes * int64(len(c.request.URL.RawQuery)+len(c.body)),
	}
	if within != sample.AllTime() {
		request.Start, request.End = time.UnixMilli(within.Min), time.UnixMilli(within.Max)
	}
	ctx, account, err := c.api.Queries.Control().Start(c.ctx, request)
	if err == nil {
		c.ctx, c.account = ctx, account
	}
	return err
}
