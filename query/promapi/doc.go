// Package promapi serves the reading side of Prometheus' HTTP API, with
// Prometheus' parameters, statuses and messages, and the list of running queries.
//
// Every request takes the same path. Its endpoint checks the parameters, starts
// a control.Query, and works out the whole answer, so that any failure can still
// be an error reply. Only then is the answer formatted and sent, chunk by chunk.
// Streamed remote read alone is sent while it is worked out.
// If sending fails, the connection is cut, so a part cannot pass for the whole.
package promapi
