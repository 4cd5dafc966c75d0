// Package rows reads a table as rows of cells: it answers Get, Scan and Count
// with coprocessors that filter inside the regions.
//
// # Order
//
// A row is one UTC day of one series in one family. A scan goes by [Position]:
//
//	metric hash, day (either way), series id, salt, family
//
// The first two are the row key without its salt, which merges the salt buckets.
// The id comes next because pages are cut by id, so a stretch of the order is a
// stretch of storage. A series keeps its id through flushes, compactions, splits
// and moves, for as long as it has a cell; regions give the same id only to
// series of different salts. So the order does not depend on how the table is
// laid out, and a position is all that it takes to resume a scan.
//
// # Page keys
//
// A page key is a position, in base64url:
//
//	| version (1) | row key | series id (4) | family (1) | check (8) |
//
// The check is a hash of the rest, the table's id and the scan's direction. It
// exposes a key that is made up, altered or from another scan. It needs no
// secret: a key grants nothing, and only skips rows that its holder may read.
package rows
