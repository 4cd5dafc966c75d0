package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/halitedb/halite/cluster/activity"
	"github.com/halitedb/halite/cluster/master"
	"github.com/halitedb/halite/regions"
)

// An op is something that one server does about itself, at another's request.
type op string

const (
	opReport       op = "report" // on Range.Table, or on all tables
	opHistory      op = "history"
	opStatus       op = "status"
	opEvents       op = "events"
	opRefresh      op = "refresh"
	opFlush        op = "flush"
	opCompact      op = "compact"
	opConfirmClock op = "confirm-clock"
	opSplit        op = "split"
	opSplitIfEven  op = "split-if-even"
	opDrain        op = "drain"
	opUndrain      op = "undrain"
)

type request struct {
	// To keeps a restarted server from answering for the one that had its address.
	To    master.ServerID `json:"to"`
	Op    op              `json:"op"`
	Range master.Range    `json:"range,omitzero"`
}

type response struct {
	Status  regions.Status    `json:"status,omitzero"`
	Regions []activity.Region `json:"regions,omitempty"`
	Events  []activity.Event  `json:"events,omitempty"`
}

// answer carries out a request on this server. The node is nil outside a cluster.
func answer(ctx context.Context, store *regions.Store, recorder *activity.Recorder, node *Node, req request) (r response, err error) {
	switch req.Op {
	case opStatus:
		r.Status, r.Regions = store.Status(), recorder.Regions(0, false)
	case opReport, opHistory:
		r.Regions = recorder.Regions(req.Range.Table, req.Op == opHistory)
	case opEvents:
		r.Events = recorder.Events()
	case opRefresh:
		err = store.RefreshCatalog(ctx)
	case opFlush:
		err = store.Flush(ctx)
	case opCompact:
		err = store.Compact(ctx)
	case opConfirmClock:
		err = store.ConfirmClock()
	case opSplit, opSplitIfEven:
		held := node.heldAt(req.Range)
		if len(held) != 1 || held[0].Span != req.Range.Span {
			err = regions.Unavailable(errors.New("the region has just moved or split"))
		} else if req.Op == opSplit || held[0].Divisible {
			err = splitHeld(ctx, store, held[0])
		}
	case opDrain:
		err = node.drain(ctx)
	case opUndrain:
		err = node.setMode(ctx, master.Active)
	default:
		err = fmt.Errorf("this server's version does not know the call %.32q", req.Op)
	}
	return r, err
}

// call has a server, which may be this one, carry out a request. It stops waiting if that loses its lease.
func (n *Node) call(ctx context.Context, to master.Server, req request) (r response, err error) {
	if to.ID == n.routes.Load().self {
		return answer(ctx, n.store, n.activity, n, req)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		_ = n.await(ctx, func(r *routes) (bool, error) { _, live := r.view.Server(to.ID); return !live, nil })
	}()

	req.To = to.ID
	text, _ := json.Marshal(req) // it is plain data
	var reply wrapperspb.BytesValue
	conn, err := n.relay.Connect(to.Address)
	if err == nil {
		err = conn.Invoke(ctx, "/"+ServiceDesc.ServiceName+"/"+Method, wrapperspb.Bytes(text), &reply)
	}
	if err == nil {
		return r, json.Unmarshal(reply.Value, &r)
	}
	failure := status.Convert(err)
	if failure.Code() == codes.InvalidArgument {
		return r, regions.Invalid(errors.New(failure.Message()))
	}
	return r, regions.Unavailable(fmt.Errorf("server %s: %s", to.Address, failure.Message()))
}

// Method is the one method of ServiceDesc. It takes and gives JSON, in a BytesValue.
const Method = "Call"

// ServiceDesc describes the gRPC service that a *Node implements, for other servers only.
var ServiceDesc = grpc.ServiceDesc{
	ServiceName: "halite.cluster.v1.Member",
	HandlerType: (*any)(nil),
	Methods:     []grpc.MethodDesc{{MethodName: Method, Handler: handleCall}},
}

//nolint:revive // gRPC sets the order of the arguments
func handleCall(impl any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
	var in wrapperspb.BytesValue
	if err := decode(&in); err != nil {
		return nil, err
	}
	handle := func(ctx context.Context, _ any) (any, error) { return impl.(*Node).serve(ctx, in.Value) }
	if intercept == nil {
		return handle(ctx, &in)
	}
	return intercept(ctx, &in, &grpc.UnaryServerInfo{Server: impl, FullMethod: "/halite.cluster.v1.Member/" + Method}, handle)
}

func (n *Node) serve(ctx context.Context, text []byte) (*wrapperspb.BytesValue, error) {
	var req request
	if err := json.Unmarshal(text, &req); err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	if req.To != n.routes.Load().self {
		return nil, status.Error(codes.Unavailable, "it has restarted, or another server has its address")
	}
	r, err := answer(ctx, n.store, n.activity, n, req)
	if err == nil {
		text, err = json.Marshal(r)
	}
	switch {
	case errors.Is(err, regions.ErrInvalid):
		return nil, status.Error(codes.InvalidArgument, err.Error())
	case err != nil:
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	return wrapperspb.Bytes(text), nil
}

// drain is refused, and leaves the server as it was, if no other could take its regions.
func (n *Node) drain(ctx context.Context) error {
	r := n.routes.Load()
	if !r.hasOtherTaker() && slices.ContainsFunc(r.view.Assignments, func(a master.Assignment) bool { return a.Owner == r.self }) {
		return errNoTaker
	}
	return n.shed(ctx, master.Draining)
}
