// Package server is Halite's one port.
//
// Every path is an entry of one route table (routes.go) and passes the same
// steps, in order: the guard decides who may call it, the gate holds it back
// while the store is not open, and the table is resolved from the path prefix
// /t/NAME or the header X-Scope-OrgID.
//
// The port opens before the store, so that a recovery answers 503 and senders
// keep their data, and closes after the last request has drained.
package server
