// Package metadata keeps the type, help and unit of a table's metrics.
//
// The server of the lowest region has them all in memory, and logs each change
// as a note of the series {__name__="__metadata__"}:
//
//	time:  later than that of the note before
//	value: the time of the first note that a reader needs
//	blob:  {"version": 1, "records": [{"metric", "type", "help", "unit", "seen"}, ...]}
//
// Once the log is much longer than what it describes, that is written out whole
// and the log starts from there. Notes expire like samples, so an entry that is
// still being sent is logged again each day, or sooner under a short retention.
//
// Every server remembers the keys of the entries that it has passed on. Sending
// them again, as senders do all the time, costs a lookup each.
package metadata
