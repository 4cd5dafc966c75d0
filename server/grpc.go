package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime/debug"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	_ "google.golang.org/grpc/encoding/gzip" // what OpenTelemetry's exporters send by default
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	grpcpeer "google.golang.org/grpc/peer"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"
	"google.golang.org/protobuf/proto"

	"github.com/halitedb/halite/ingest"
	"github.com/halitedb/halite/regions/fair"
)

const (
	maxCalls   = 4096 // on all connections, not counting those between servers
	maxStreams = 1024 // on one connection
	// A client may send this much of a call before it is read. gRPC would otherwise raise it to 16 MiB.
	streamWindow = 64 << 10
	connWindow   = 4 << 20         // in transit only: gRPC renews it as the bytes arrive
	shortestPing = 5 * time.Second // half of the least that gRPC's clients can be set to
)

// A service is a gRPC service, and the access that each of its methods needs, by short name.
type service struct {
	desc  *grpc.ServiceDesc
	impl  any
	needs map[string]access
}

// An rpcServer is the gRPC side of the port.
type rpcServer struct {
	*grpc.Server
	guard       *guard
	needs       map[string]access // by full name
	readTimeout time.Duration
	budgetOf    func(*admission) *ingest.Budget
	calls       *fair.Seats // by principal
	durations   *prometheus.HistogramVec
}

func (s *Server) newRPCServer(services []service, budgetOf func(*admission) *ingest.Budget) (*rpcServer, error) {
	r := &rpcServer{guard: s.guard, readTimeout: s.opts.ReadTimeout, needs: map[string]access{
		"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo":      signedIn,
		"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo": signedIn,
	}}
	r.budgetOf, r.calls = budgetOf, fair.NewSeats(maxCalls)
	r.durations = newDurations(s.registry, "halite_grpc_request_duration_seconds", "Time taken to answer gRPC calls, by method and status.", "method")
	r.Server = grpc.NewServer(
		grpc.Creds(portCredentials{insecure.NewCredentials()}),
		grpc.InTapHandle(makeCancellable),
		grpc.WaitForHandlers(true),
		grpc.MaxRecvMsgSize(ingest.MaxBodyBytes),
		grpc.StaticStreamWindowSize(streamWindow),
		grpc.StaticConnWindowSize(connWindow),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.MaxConcurrentStreams(maxStreams),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: idleTimeout, Time: time.Minute, Timeout: handshakeTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: shortestPing, PermitWithoutStream: true}),
	)
	reflection.Register(r)
	for _, svc := range services {
		r.RegisterService(svc.desc, svc.impl)
		for method, need := range svc.needs {
			r.needs["/"+svc.desc.ServiceName+"/"+method] = need
		}
	}
	for name, info := range r.GetServiceInfo() {
		for _, method := range info.Methods {
			if _, declared := r.needs["/"+name+"/"+method.Name]; !declared {
				r.Stop()
				return nil, fmt.Errorf("the gRPC method %s/%s declares no access", name, method.Name)
			}
		}
	}
	return r, nil
}

// RegisterService puts each method behind the guard. Unary ones are served as streams, which is the same
// on the wire: gRPC would otherwise read, inflate and decode a stranger's message before it could be refused.
func (r *rpcServer) RegisterService(desc *grpc.ServiceDesc, impl any) {
	guarded := *desc
	guarded.Methods, guarded.Streams = nil, slices.Clone(desc.Streams)
	for _, method := range desc.Methods {
		guarded.Streams = append(guarded.Streams, grpc.StreamDesc{StreamName: method.MethodName, Handler: func(impl any, stream grpc.ServerStream) error {
			answer, err := method.Handler(impl, stream.Context(), stream.RecvMsg, nil)
			if err != nil {
				return err
			}
			return stream.SendMsg(answer)
		}})
	}
	for i, method := range guarded.Streams {
		name := "/" + desc.ServiceName + "/" + method.StreamName
		guarded.Streams[i].Handler = func(impl any, stream grpc.ServerStream) error { return r.serve(name, method, impl, stream) }
	}
	r.Server.RegisterService(&guarded, impl)
}

func (r *rpcServer) serve(name string, method grpc.StreamDesc, impl any, stream grpc.ServerStream) (err error) {
	began, ctx := time.Now(), stream.Context()
	a := &admission{call: call{what: name, need: r.needs[name]}}
	guarded := &guardedStream{ServerStream: stream, ctx: context.WithValue(ctx, admissionKey{}, a)}
	defer func() {
		if cause := recover(); cause != nil {
			r.guard.logger.Error("gRPC call panicked", "method", a.what, "cause", cause, "stack", string(debug.Stack()))
			err = status.Error(codes.Internal, "unexpected error: the server's log has the cause")
		}
		code := status.Code(err).String()
		r.durations.WithLabelValues(a.what, code).Observe(time.Since(began).Seconds())
		if a.who != nil && a.need.isAudited() {
			r.guard.audit(callMade, &a.call, a.who, "body", describeRequest(name, guarded.request), "status", code)
		}
	}()

	if a.need == public {
		return method.Handler(impl, deafStream{stream})
	}
	from, _ := grpcpeer.FromContext(ctx)
	conn := from.AuthInfo.(connInfo).conn
	a.address, a.certificate, a.header = from.Addr.String(), conn.certificate(), headerOf(ctx)
	a.host = a.header.Get(":authority")
	if a.table, err = addressedTable("", a.header.Values(tableHeader)); err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	guarded.pass = pass{r.guard, r.guard.policy.get(), func() error {
		_, err := r.guard.check(ctx, &a.call)
		return refusalToGRPC(err)
	}}
	if !method.ClientStreams {
		guarded.readTimeout, guarded.checksReplies = r.readTimeout, method.ServerStreams
	}
	if a.who, err = r.guard.check(ctx, &a.call); err != nil {
		if a.needsNewConnection(err) {
			conn.closeSoon()
		}
		return refusalToGRPC(err)
	}
	if err := r.guard.seat(conn, a.who, a.need); err != nil {
		return status.Error(codes.Unavailable, err.Error())
	}
	if a.need != peer {
		if !r.calls.Take(a.who.Name) {
			return status.Errorf(codes.Unavailable, "%q has its share of the limit of %d gRPC calls at once", a.who.Name, maxCalls)
		}
		defer r.calls.Leave(a.who.Name)
		guarded.messages = newMessageReader(ctx, r.budgetOf(a))
		defer func() { guarded.messages.release() }()
	}
	return method.Handler(impl, guarded)
}

func headerOf(ctx context.Context) http.Header {
	fields, _ := metadata.FromIncomingContext(ctx)
	header := make(http.Header, len(fields))
	for name, values := range fields {
		header[http.CanonicalHeaderKey(name)] = values
	}
	return header
}

func refusalToGRPC(err error) error {
	if err == nil {
		return nil
	}
	return status.Error(map[int]codes.Code{
		http.StatusUnauthorized:       codes.Unauthenticated,
		http.StatusForbidden:          codes.PermissionDenied,
		http.StatusServiceUnavailable: codes.Unavailable,
	}[refusalStatus(err)], err.Error())
}

// A guardedStream passes messages only while its caller has the right.
type guardedStream struct {
	grpc.ServerStream
	ctx         context.Context
	pass        pass
	messages    *messageReader // nil between servers
	readTimeout time.Duration  // 0 if the client may send many messages, at its own pace
	// checksReplies is set if one request has many. Other calls are checked as they receive, maybe on another goroutine.
	checksReplies bool
	request       proto.Message // kept for the audit line, if there is to be one
}

func (s *guardedStream) Context() context.Context { return s.ctx }

func (s *guardedStream) RecvMsg(message any) (err error) {
	if s.readTimeout > 0 {
		defer time.AfterFunc(s.readTimeout, s.ctx.Value(cancelKey{}).(context.CancelFunc)).Stop()
	}
	if s.messages == nil {
		err = s.ServerStream.RecvMsg(message)
	} else if err = s.messages.next(s.ctx, message.(proto.Message)); errors.Is(err, io.EOF) && s.readTimeout > 0 {
		err = status.Error(codes.InvalidArgument, "the call ended without its request")
	}
	if err != nil {
		return err
	}
	if a := admissionOf(s.ctx); a.need.isAudited() {
		s.request, _ = message.(proto.Message)
		s.pass.guard.audit(callBegins, &a.call, a.who, "body", describeRequest(a.what, s.request))
	}
	return s.pass.renew()
}

func (s *guardedStream) SendMsg(message any) error {
	if s.checksReplies {
		if err := s.pass.renew(); err != nil {
			return err
		}
	}
	return s.ServerStream.SendMsg(message)
}

// A deafStream leaves the request empty: anyone may call a public method, and its message could be of any size.
type deafStream struct{ grpc.ServerStream }

func (deafStream) RecvMsg(any) error { return nil }

type cancelKey struct{}

// makeCancellable gives the server a way to end a wait for a message. The context ends with its stream in any case.
func makeCancellable(ctx context.Context, _ *tap.Info) (context.Context, error) {
	ctx, cancel := context.WithCancel(ctx)
	return context.WithValue(ctx, cancelKey{}, cancel), nil
}

// portCredentials shake no hands, as the port has. They let a call find its connection.
type portCredentials struct {
	credentials.TransportCredentials
}

func (portCredentials) ServerHandshake(c net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return c, connInfo{c.(*conn)}, nil
}

type connInfo struct{ conn *conn }

func (connInfo) AuthType() string { return "halite" }
