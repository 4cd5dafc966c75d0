// Package index is the series dictionary and inverted index of one region. It
// lives in memory and only grows; to shed series, copy the rest to a new one.
//
// # In memory
//
//	label set -> seriesTable -> id -> record: pair numbers
//	one label -> pairTable   -> pair number -> its text, its name, its postings
//	name      -> its pair numbers
//
// Each distinct name=value pair is stored once. Hashes only propose candidates;
// bytes decide. Postings are spans of ids, so the labels of a target, whose series
// arrive together, cost next to nothing.
//
// # Invariants
//
//  1. An id never changes its labels, and labels have at most one current id: the
//     largest that was inserted. The others are superseded. They stay in postings
//     and are filtered out of every answer.
//  2. Text, records and the written part of any list never change or move. A
//     series is published by one atomic store after its pairs and record are
//     written, so reading the labels of an id takes no lock.
//  3. All else is guarded by Index.mu, which a reader holds only to probe a table
//     or to copy the headers of a bounded number of lists. Decoding, matching and
//     sorting happen outside it, as do all callbacks.
//
// An answer thus includes every series inserted before the call, and may include
// later ones. Returned strings point into the index and stay valid forever.
//
// # On disk
//
// A segment is a list of blocks, each of up to 65,536 series in order of id.
// Postings are rebuilt on load. All numbers but the checksum are uvarints.
//
//	block:   | version (1) | 5 sections | CRC-32C of all before (4, little-endian) |
//	section: | length<<1 + 1 if a zstd frame | bytes |
//
//	ids:      for each span: | first id - (end of the span before + 1, or 0) | length - 1 |
//	text:     for each column: | name | count | count values |
//	          string: | bytes shared with the one before | length of the rest | the rest |
//	patterns: for each pattern: | (column + 1)<<2 + step | ... | 0 |
//	rows:     for each series: | 0 for the next unused pattern, else its number from 1 |
//	numbers:  for each step of kind 3: | number of the value |
//
// A column is a label name with its values. Columns, values and patterns are listed
// in order of first use; a name and a column's first value share no bytes. A pattern
// lists a series' labels in order of name, each with the step that leads from the
// column's last value to this series' value:
//
//	0  the same value
//	1  the next unused value
//	2  the value that this one led to when it was last left; at first, value 0
//	3  the value given in numbers
//
// Exporters list their series in a fixed order, so most series take one byte before
// compression.
package index
