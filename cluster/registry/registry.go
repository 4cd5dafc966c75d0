// Package registry is what a cluster keeps in etcd: who is in it, and who owns what.
// None of it is needed to read the data, and a cluster rebuilds it all if it is lost.
//
//	/halite/v1/CLUSTER/servers/ID            a master.Server in JSON, under the server's lease
//	/halite/v1/CLUSTER/ranges/TABLE/SALT     a master.Assignment in JSON
//	/halite/v1/CLUSTER/plan                  empty; rewritten with each of a master's changes
//
// CLUSTER is the catalog's ID, so clusters can share an etcd. The server whose key
// is oldest is the master. It stays so for as long as that key exists, which is
// therefore the guard on its writes. Nothing is written while nothing changes, so
// etcd's history needs no compaction on Halite's account.
package registry

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/halitedb/halite/cluster/master"
)

// Options say how to reach etcd.
type Options struct {
	Endpoints      []string
	TLS            *tls.Config
	User, Password string
}

// A Registry is one cluster's keys. It is safe for concurrent use.
type Registry struct {
	etcd   *clientv3.Client
	login  *clientv3.Client // nil without a password
	prefix string
	// revision is that of the latest view. A restored etcd can be behind it.
	revision atomic.Int64
}

// Open connects in the background, unless it has a password to try.
func Open(opts Options, cluster string) (*Registry, error) {
	// gRPC would wait up to two minutes between tries, and a lease is seconds long.
	redial := backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 500 * time.Millisecond}
	config := clientv3.Config{
		Endpoints: opts.Endpoints, TLS: opts.TLS, Username: opts.User, Password: opts.Password,
		DialTimeout: 10 * time.Second, DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: 3 * time.Second,
		DialOptions: []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{Backoff: redial, MinConnectTimeout: 3 * time.Second})},
		Logger:      zap.NewNop(),
	}
	etcd, err := clientv3.New(config)
	if err != nil {
		return nil, fmt.Errorf("connecting to etcd: %w", err)
	}
	r := &Registry{etcd: etcd, prefix: "/halite/v1/" + cluster + "/"}
	if opts.User != "" {
		// The client sends its token with every call, even the one for a new token, and some versions of etcd
		// refuse that once they have forgotten it, as at a restart. So tokens come by a connection that has none.
		config.Username, config.Password = "", ""
		if r.login, err = clientv3.New(config); err != nil {
			return nil, errors.Join(fmt.Errorf("connecting to etcd: %w", err), r.Close())
		}
		etcd.Auth = r.login.Auth
	}
	return r, nil
}

// Close ends the connections, but no lease.
func (r *Registry) Close() (failures error) {
	for _, client := range []*clientv3.Client{r.etcd, r.login} {
		if client == nil {
			continue
		}
		if err := client.Close(); !errors.Is(err, context.Canceled) {
			failures = errors.Join(failures, err)
		}
	}
	return failures
}

const (
	serversDir = "servers/"
	rangesDir  = "ranges/"
	planName   = "plan"
)

func (r *Registry) serverKey(id master.ServerID) string { return r.prefix + serversDir + string(id) }

func (r *Registry) rangeKey(at master.Range) string { return r.prefix + rangesDir + rangeName(at) }

// rangeName sorts as master.Range does. A range shares its name with its lower half.
func rangeName(at master.Range) string {
	return fmt.Sprintf("%020d/%04x", at.Table, uint16(at.Span.First))
}

func put[T master.Server | master.Assignment](key string, value T, opts ...clientv3.OpOption) clientv3.Op {
	text, _ := json.Marshal(value) // both are plain data
	return clientv3.OpPut(key, string(text), opts...)
}

func (r *Registry) isRegistered(id master.ServerID) clientv3.Cmp {
	return clientv3.Compare(clientv3.CreateRevision(r.serverKey(id)), ">", 0)
}

func (r *Registry) isUnchanged(a master.Assignment) clientv3.Cmp {
	return clientv3.Compare(clientv3.ModRevision(r.rangeKey(a.Range)), "=", a.Revision)
}

// IsGone reports whether a server has no lease, by a quorum's word.
func (r *Registry) IsGone(ctx context.Context, id master.ServerID) (bool, error) {
	reply, err := r.etcd.Get(ctx, r.serverKey(id), clientv3.WithCountOnly())
	return err == nil && reply.Count == 0, err
}

// Update stores an assignment, unless it has changed since its revision.
func (r *Registry) Update(ctx context.Context, a master.Assignment) (stored bool, err error) {
	reply, err := r.etcd.Txn(ctx).If(r.isUnchanged(a)).Then(put(r.rangeKey(a.Range), a)).Commit()
	return err == nil && reply.Succeeded, err
}

// Apply stores the changes that a master has planned from a view, under the
// guards that package master asks for. It passes over those that are out of date,
// and returns the revision of its last write, or 0.
func (r *Registry) Apply(ctx context.Context, from *View, changes []master.Change) (revision int64, err error) {
	const batchSize = 64 // etcd allows 128 operations by default
	planKey, planned := r.prefix+planName, from.planned
	for batch := range slices.Chunk(changes, batchSize) {
		ops := []clientv3.Op{clientv3.OpPut(planKey, "")}
		for _, c := range batch {
			var writes []clientv3.Op
			for _, a := range c.New {
				writes = append(writes, put(r.rangeKey(a.Range), a))
			}
			if len(writes) == 0 {
				writes = append(writes, clientv3.OpDelete(r.rangeKey(c.Old.Range)))
			}
			ops = append(ops, clientv3.OpTxn([]clientv3.Cmp{r.isUnchanged(c.Old)}, writes, nil))
		}
		reply, err := r.etcd.Txn(ctx).
			If(r.isRegistered(from.Master().ID), clientv3.Compare(clientv3.ModRevision(planKey), "=", planned)).
			Then(ops...).Commit()
		if err != nil || !reply.Succeeded {
			return revision, err
		}
		revision, planned = reply.Header.Revision, reply.Header.Revision
	}
	return revision, nil
}

// IsRefusal reports whether etcd has answered that it does not accept our credentials, or their lack.
func IsRefusal(err error) bool {
	return slices.ContainsFunc([]error{rpctypes.ErrUserEmpty, rpctypes.ErrAuthFailed, rpctypes.ErrPermissionDenied},
		func(refusal error) bool { return errors.Is(err, refusal) })
}
