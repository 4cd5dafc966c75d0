// Package memstore holds the samples of a region that are not yet in a run.
//
// Each series has a fixed-size head and a stream (see package stream) of its
// writes in arrival order, so an append never moves or sorts anything, and a
// series that repeats its value at its usual interval touches only its head.
// Readers sort out late and overwritten samples.
//
// Every 1,024 writes a series starts a new stream, and the full one becomes a
// segment with a time range. So a read of a backfill decodes only what it asks for.
//
// A stream is a chain of chunks that grow from 16 to 256 bytes, each ending with
// the address of the next. Heads and chunks lie in large pages without
// pointers, which the garbage collector does not scan.
package memstore
