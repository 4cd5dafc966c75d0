// Package cluster makes one server a member of a cluster. Etcd says who should
// own a region; only the bucket decides whose write counts (see package regions).
//
// A Node lives in sessions. Each has an incarnation of the store, a lease, and:
//
//   - a watch on the registry, which with the catalog gives the routes to all regions;
//   - an agent, which opens and closes regions as they are assigned;
//   - a term as master, once this server is the oldest;
//   - a probe of the bucket.
//
// A session ends when the lease does, when the store is fenced, or when others can
// reach the bucket and this server cannot. The node then drops its regions
// without a word, since others may have them already, and joins anew.
//
// Requests use the routes and the lease, and so wait for neither etcd nor the master.
//
// Admin is what operators ask of a whole cluster, or of a server on its own.
package cluster
