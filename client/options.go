package client

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
)

// An Option configures a Client.
type Option func(*settings)

type settings struct {
	headers   headers
	dial      []grpc.DialOption
	retryTime time.Duration
	noRouting bool
}

// WithTable addresses a table other than the one named default.
func WithTable(name string) Option { return func(s *settings) { s.headers["x-scope-orgid"] = name } }

// WithToken sends a bearer token. Beyond loopback, add WithTLS to keep it secret.
func WithToken(token string) Option {
	return func(s *settings) { s.headers["authorization"] = "Bearer " + token }
}

// WithBasicAuth sends a user's name and password. Beyond loopback, add WithTLS to keep them secret.
func WithBasicAuth(user, password string) Option {
	return func(s *settings) {
		s.headers["authorization"] = "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
	}
}

// WithTLS connects by TLS. A nil config trusts the system's authorities.
func WithTLS(config *tls.Config) Option {
	return WithDialOptions(grpc.WithTransportCredentials(credentials.NewTLS(config)))
}

// WithRetryTime sets for how long a call is tried again. Zero tries each server once.
func WithRetryTime(d time.Duration) Option { return func(s *settings) { s.retryTime = d } }

// WithoutRouting sends every call to the given addresses, as suits a proxy or a load balancer.
func WithoutRouting() Option { return func(s *settings) { s.noRouting = true } }

// WithDialOptions passes options to gRPC, after the client's own.
func WithDialOptions(options ...grpc.DialOption) Option {
	return func(s *settings) { s.dial = append(s.dial, options...) }
}

// headers go with every call.
type headers map[string]string

func (h headers) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return h, nil
}

func (headers) RequireTransportSecurity() bool { return false }
