// Package regions is a server's store: its tables, their regions, and all the
// decisions that span them. It routes writes by salt, shares one WAL and one
// memory budget among regions, and schedules flushes, compactions, expiry and splits.
//
// # Directory
//
//	LOCK                held while the store is open
//	records/catalog     the tables, their schemas, and the regions of each
//	records/region-N    a region's commit record
//	runs/ID.sst         samples and dictionaries
//	wal/                writes that are in no run yet
//
// The catalog decides which region records count, and those decide which runs
// do. So creating, splitting and dropping take effect with one write of the
// catalog, and opening a store deletes whatever is not named.
//
// # Bucket
//
// With Options.Bucket the same records and runs are objects, and each incarnation
// of a server has its own WAL there. A member opens and closes single regions as
// it is told; a lone node takes them all. Safety never depends on who tells it:
//
//   - A region is taken only from a closed record, or after its holder's whole WAL
//     is sealed, and by a conditional write of the record that was replayed.
//   - A commit either succeeds or ends the incarnation, and no region outlives that.
//   - Members change the catalog by conditional write, and repeat the edit on losing.
//   - Only CollectGarbage deletes runs and other servers' logs.
//
// # Locks
//
// In this order: tenancy.working, Store.schemaMu, Table.adminMu, a region's
// maintenance locks, Store.catalogMu, tenancy.stopping, Table.layoutMu, a region's write lock.
package regions
