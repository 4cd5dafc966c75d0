// Package tsdb is the storage of one region: its index, MemStores and runs, and
// the operations that move samples between them.
//
// # State
//
// A region's durable state is its commit [Record] plus the WAL after the
// record's cut. Flushes, compactions, deletes and expiry each write new files
// first and then replace the record, so a crash leaves the old state or the new
// one, and at worst some files that no record names.
//
// Readers take an immutable view: the record, the index and the MemStores. A
// flush swaps a MemStore for its runs in one step, so a view holds each write
// exactly once. Sources are merged in the order in which they were written, by
// sample.Sample.Replaces: runs by sequence number, then MemStores by age.
//
// In a bucket a region moves between servers, each with a WAL of its own. The record
// then names the WAL that its cut is in, and the tails of earlier ones until those
// are flushed. See [Region.Take] and [Region.Close].
//
// # Invariants
//
//   - Series ids only grow, and a series is defined in the WAL no later than its
//     first sample.
//   - Every id in a run or MemStore is in the index, unless it belongs to the
//     other daughter of a split. Reads go by id, so they skip those.
//   - Runs that overlap in time have different sequence numbers, and a compaction
//     never merges across a run that lies between its inputs in age.
//   - A tombstone is committed only after the MemStore written before it, so it
//     applies to runs alone.
//
// # Locks
//
// In this order: compactMu, flushMu, commitMu, writeMu, viewMu. Only the first
// three are held during I/O, and neither writers nor readers take those.
package tsdb
