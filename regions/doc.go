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
// # Locks
//
// In this order: Table.adminMu, a region's maintenance locks, Store.catalogMu,
// Table.layoutMu, a region's write lock.
package regions
