// Package backup copies a store's snapshot to an [Archive], and back into a data
// directory or a bucket.
//
// # Layout
//
//	manifest       a record (package record): the format and a regions.Manifest
//	runs/ID.sst    the runs that it names, byte for byte
//	LOCK           held while the archive is written to
//
// Runs are immutable and their ids are random, so a run that is present need not
// be copied again. That makes a backup incremental, and lets both directions resume.
//
// # Invariants
//
//   - A run gets its name only once it is whole, verified and durable.
//   - The manifest, or in a restore the catalog, is written first to claim the
//     place as unfinished, and replaced last. Until then an earlier backup stays
//     whole, and a server refuses a directory that is being restored.
//   - A run is removed only when the durable manifest does not name it.
package backup
