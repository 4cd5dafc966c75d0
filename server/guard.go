package server

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/server/auth"
)

// A call is what the guard needs to know of a request, an RPC or a connection of lines.
type call struct {
	what         string // the route or method, for logs
	need         access
	table        string
	changesByGET bool

	address     string // the client's
	certificate *x509.Certificate
	host        string
	header      http.Header
}

// The principals that are in no auth file.
var (
	localUser = &auth.Principal{Name: "local", Roles: []auth.Role{auth.Operator, auth.Peer}}
	anyone    = &auth.Principal{Name: auth.Anonymous, Read: auth.Tables{"*"}, Write: auth.Tables{"*"}, Roles: []auth.Role{auth.Monitor}}
	peerUser  = &auth.Principal{Name: "peer", Roles: []auth.Role{auth.Peer}}
)

var errForeignPage = errors.New("requests from a web page of another origin are refused")

// A guard decides who may make a call, in every protocol.
type guard struct {
	policy     *watched[auth.Policy]       // nil without an auth file
	peerTokens *watched[auth.SharedTokens] // nil without that file
	// allowAnonymous opens reads and writes to any host name. With neither it nor a
	// policy the port is on loopback, and only a browser can be tricked into calling.
	allowAnonymous bool

	logger   *slog.Logger
	logs     rate.Sometimes
	looks    looks
	refusals *prometheus.CounterVec
}

func newGuard(opts *Options, r *reloader, registerer prometheus.Registerer) (g *guard, err error) {
	g = &guard{allowAnonymous: opts.AllowAnonymous, logger: opts.Logger, logs: rate.Sometimes{First: 10, Interval: time.Second}}
	g.refusals = promauto.With(registerer).NewCounterVec(prometheus.CounterOpts{
		Name: "halite_calls_refused_total", Help: "Calls that access control refused, by HTTP status or its like.",
	}, []string{"code"})
	if opts.AuthFile != "" {
		parse := func(texts [][]byte, previous *auth.Policy) (*auth.Policy, error) {
			return auth.Parse(texts[0], previous)
		}
		if g.policy, err = watch(r, parse, namedFile{"--auth-file", opts.AuthFile}); err != nil {
			return nil, err
		}
	}
	if opts.PeerTokenFile != "" {
		parse := func(texts [][]byte, _ *auth.SharedTokens) (*auth.SharedTokens, error) {
			return auth.ParseSharedTokens(texts[0])
		}
		g.peerTokens, err = watch(r, parse, namedFile{"--peer-token-file", opts.PeerTokenFile})
	}
	return g, err
}

// check returns the caller if the call is allowed. It counts and logs a refusal.
func (g *guard) check(ctx context.Context, c *call) (*auth.Principal, error) {
	who, err := g.decide(ctx, c)
	if err != nil {
		g.refusals.WithLabelValues(fmt.Sprint(refusalStatus(err))).Inc()
		g.logs.Do(func() { g.logger.Warn("refused a call", "call", c.what, "address", c.address, "err", err) })
	}
	return who, err
}

func (g *guard) decide(ctx context.Context, c *call) (*auth.Principal, error) {
	if c.isFromForeignPage() {
		return nil, errForeignPage
	}
	who, err := g.identify(ctx, c)
	switch {
	case err != nil:
		return nil, err
	case who == localUser && c.need == peer && g.peerTokens != nil:
		return nil, fmt.Errorf("%w: the servers' peer tokens differ", auth.ErrWrong)
	case c.need.isGranted(who, c.table):
		return who, nil
	case who == anyone && c.need == peer:
		return nil, fmt.Errorf("calls between servers need the peer token, unless they come through localhost: %w", c.checkLocal())
	case who == anyone:
		return nil, fmt.Errorf("without --auth-file, admin calls are answered only on the server's own machine, through localhost: %w", c.checkLocal())
	case who.Name == auth.Anonymous:
		return nil, auth.ErrMissing
	}
	return nil, fmt.Errorf("%q may not %s", who.Name, c.need.describe(c.table))
}

func (g *guard) identify(ctx context.Context, c *call) (*auth.Principal, error) {
	authorization := c.header.Get("Authorization")
	if tokens := g.peerTokens.get(); c.need == peer && tokens != nil && tokens.Accept(authorization) {
		return peerUser, nil
	}
	switch policy := g.policy.get(); {
	case policy != nil:
		return policy.Identify(ctx, authorization, c.certificate)
	case c.checkLocal() == nil:
		return localUser, nil
	case !g.allowAnonymous && !isLoopbackHost(c.host):
		// A page can make its own DNS name point at loopback, but cannot change the Host that it sends.
		return nil, fmt.Errorf("host %.100q is not localhost or a loopback address: "+
			"start the server with --auth-file or --allow-anonymous to serve other names", c.host)
	}
	return anyone, nil
}

// seat gives the connection of an accepted call a lasting place on the port. Without
// an auth file nobody can be told apart, and so nobody has a share.
func (g *guard) seat(c *conn, who *auth.Principal, need access) error {
	name := who.Name
	if g.policy == nil || need == peer {
		name = ""
	}
	if !c.vouch(name) {
		return fmt.Errorf("%q has its share of the connections that --max-connections allows", name)
	}
	return nil
}

// refusalStatus returns the HTTP status for an error of the guard.
func refusalStatus(err error) int {
	switch {
	case errors.Is(err, auth.ErrBusy): // senders drop their data at a 401
		return http.StatusServiceUnavailable
	case errors.Is(err, auth.ErrMissing), errors.Is(err, auth.ErrWrong):
		return http.StatusUnauthorized
	}
	return http.StatusForbidden
}

// addressedTable returns the one table that a path and some headers name.
func addressedTable(inPath string, inHeaders []string) (string, error) {
	name := inPath
	for _, other := range inHeaders {
		if name = cmp.Or(name, other); other != "" && other != name {
			return "", fmt.Errorf("the request names two tables, %.64q and %.64q", name, other)
		}
	}
	return cmp.Or(name, regions.DefaultTable), nil
}

// An admission is a call that the guard has allowed. The handler's context carries it.
type admission struct {
	call
	who  *auth.Principal
	body keptBody // of an HTTP request that is not a write
}

type admissionKey struct{}

func admissionOf(ctx context.Context) *admission { return ctx.Value(admissionKey{}).(*admission) }
