// Package client is the Go client of Halite's rows API: it puts, gets, scans,
// counts and deletes cells over gRPC.
//
// A series is a set of [Labels]. A [Cell] is its value at one time, and a [Row]
// is its cells in one UTC day. [Client.Scan] iterates over rows, and a [Writer]
// gathers single cells into batches.
//
// # Retries
//
// A call that fails for a passing reason is tried again, on the next server if
// there are several, for up to 30 seconds or until its context ends. That is safe:
// sending a cell again changes nothing, and a scan resumes after its last row. A
// server that falls silent counts as failed after 15 seconds.
// Delete tries each server only once, as a late one would hide what was written meanwhile.
//
// Errors from the server are gRPC statuses: see status.Code.
//
// # Clusters
//
// Any server answers any call. To save a hop, the client remembers where regions
// are, and sends Put and Get straight to the server that holds each series. It asks
// again when a server has had to forward a call. If a region's server cannot be
// reached, it uses the addresses that it was given.
package client
