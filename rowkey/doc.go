// Package rowkey lays out the key of a row and computes the salt that spreads
// series over regions.
//
//	+----------+------------+--------------------------+
//	| salt (2) | metric (4) | reversed base time (1-9) |
//	+----------+------------+--------------------------+
//
// The salt is the lower bound of the region that wrote the row. The metric is a
// hash of the metric name; rows are read by series id, so two names that collide
// only share a row. The base time is the UTC day, encoded so that later days
// sort first.
//
// Both hashes and the layout are stored on disk and must never change.
package rowkey
