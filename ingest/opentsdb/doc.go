// Package opentsdb takes in OpenTSDB's writes: the line protocol and /api/put.
//
// A metric with its tags is the series {"metric", tag="value"}. A value without
// '.', 'e' or 'E' is stored as an int64, and any other as a float64.
//
// Both parsers work in place. They hash a point's metric and tags as they were
// sent, and read the tags only of a series that the table does not know by that
// hash. So a bad tag shows only once the batch is written, as does a time that
// the table refuses; a batch then works out which points those were.
package opentsdb
