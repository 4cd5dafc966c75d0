// Package server is Halite's one port.
//
// The port (port.go) ends TLS and sorts connections into HTTP/1, gRPC and lines.
// Each API adds its routes and services to a mount, with the access that each
// needs. A call of any protocol then passes the same steps, in order: the guard
// decides whether the caller has that access, and only then is its table looked
// up, so that a refusal does not tell whether the table exists.
//
// The port opens before the store, so that a recovery answers 503 and senders
// keep their data, and closes after the last request has drained.
package server
