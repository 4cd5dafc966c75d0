package server

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"github.com/halitedb/halite/server/auth"
)

// peerDialOptions returns the TLS and credentials for calls to other servers.
// Servers are set up alike, so it fails if this one would refuse itself.
func (s *Server) peerDialOptions() ([]grpc.DialOption, error) {
	if err := s.checkAsPeer(); err != nil {
		return nil, fmt.Errorf("the servers of a cluster would refuse each other: give them all the same --peer-token-file, "+
			"or certificates of a principal with the role %s: %w", auth.Peer, err)
	}
	options := []grpc.DialOption{
		grpc.WithNoProxy(),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 2 * shortestPing, Timeout: 2 * shortestPing}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
	}
	if s.guard.peerTokens != nil {
		options = append(options, grpc.WithPerRPCCredentials(peerToken{s.guard.peerTokens}))
	}
	if s.certificates == nil {
		return append(options, grpc.WithTransportCredentials(insecure.NewCredentials())), nil
	}
	return append(options, grpc.WithTransportCredentials(peerTLS{credentials.NewTLS(nil), s.certificates})), nil
}

func (s *Server) checkAsPeer() error {
	self := call{address: s.Addr().String(), host: s.Addr().String(), need: peer}
	if tokens := s.guard.peerTokens.get(); tokens != nil {
		self.header = map[string][]string{"Authorization": {tokens.Authorization()}}
	}
	if own := s.certificates.get(); own != nil && len(own.dial.Certificates) > 0 {
		self.certificate = own.dial.Certificates[0].Leaf
	} else if s.opts.TLS.RequireClientCert {
		return errors.New("this one's certificate is not valid for client authentication")
	}
	_, err := s.guard.decide(context.Background(), &self)
	return err
}

// peerToken sends the token of the moment with each call.
type peerToken struct{ tokens *watched[auth.SharedTokens] }

func (p peerToken) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": p.tokens.get().Authorization()}, nil
}

func (peerToken) RequireTransportSecurity() bool { return false }

// peerTLS gives each handshake the certificates of its time.
type peerTLS struct {
	credentials.TransportCredentials
	certificates *watched[certificates]
}

func (p peerTLS) ClientHandshake(ctx context.Context, authority string, socket net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return credentials.NewTLS(p.certificates.get().dial).ClientHandshake(ctx, authority, socket)
}

func (p peerTLS) Clone() credentials.TransportCredentials { return p }
