// Package relay carries calls between the servers of a cluster, over gRPC.
//
// It knows nothing of what they say. Package regions writes the requests, reads
// the replies and follows regions that move; here each is a stream of bytes, cut
// into messages that gRPC's limits never meet. A gRPC stream carries several
// calls, one after another.
package relay
