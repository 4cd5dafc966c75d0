// Package run stores runs: immutable sstables, each the output of one flush or
// compaction, read through one Pebble per server.
//
// The files are Halite's, and commit records alone say which of them count.
// Pebble attaches them as external files and keeps its own manifest in memory:
// it gives them a block cache, a file cache and bloom filters, and has nothing on
// disk that could fail, fill up or disagree with a commit record. Every key
// starts with its run's id, so runs never overlap and Pebble never compacts.
//
// With a bucket, a run is written to disk, published, and from then on read in chunks
// through a bounded cache on disk.
//
// # Keys
//
// A key is a prefix that ends with 0, and a suffix that ends with its own
// length. Bloom filters hold prefixes, so one probe answers for all the rows of
// a metric.
//
//	prefix                                suffix
//	run (8) 'd' 0                       | block number (4)         dictionary block
//	run (8) 'r' salt (2) metric (4) 0   | day, page                directory
//	                                    | day, page, 0x8000+n (2)  tile n
//	                                    | day, page, 0xffff        overwritten values
//	run (8) 't' 0                       | last column number (4)   timestamp columns
//	run (8) 'w' 0                       |                          presence
//
// Salt, metric and day are the row key. A row's series are cut by id into pages
// of at most PageSeries. A page is named 1 and the highest id that it may hold
// (4), or just 2 if it is the row's last; so one seek finds the page of an id.
// Within a page, series are ordered by their labels, which is what compresses.
//
// # Values
//
// "Ints" is a list of codec.AppendInts.
//
//	directory    tile count (uvarint), ints: differences between the ids of the
//	             columns; then the only tile, or ints: columns in each tile
//	overwritten  for each series: id, length (uvarints), a stream based at the day's start
//	timestamps   column count (uvarint); for each: length (uvarint), codec.AppendTimes
//	presence     for each day: the day less the one before (varint), then three
//	             ints that describe stretches of consecutive ids: the gap before,
//	             the length, and a bit for each hour in which they have samples
//
// A series with more than 65,536 samples in a day has several columns in a row,
// of any lengths up to that.
// The format version is in the comparer's name, which Pebble stores and checks.
package run
