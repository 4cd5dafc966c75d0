// Package tile packs the columns of some series of one metric into one value.
//
// A tile holds neither timestamps nor labels: each column names a column of
// timestamps that is stored elsewhere, and whose length is also its own. The run
// that holds a tile gives it a version and a checksum. Even so, damaged bytes
// give an error or wrong samples, never a panic.
//
// The layouts use the notation of package codec. docs/tile-format.md has an example.
//
// # Header
//
//	| columns (small) | extended (bit) | [directory] | entry ... | padding | ... | payload 1 | payload 0 |
//
// Payloads are whole bytes, and are laid from the tile's end backwards so that
// the header needs no length. An entry describes a column and any identical ones
// that follow it. Entries come in groups of 64 that can be parsed alone. A tile of
// more than 64 columns has a directory, which measures all groups but the last.
//
//	directory: | groups-1 (small) | ( columns-64 (uint) | bits of entries (uint) | bytes of payloads (uint) ) ... |
//
//	entry:   | changed (bit) | [setting] | [repeats (small), unless at the last column] | body |
//	setting: | change in times id, less 1 (int) | [change in start (int) | ints (bit) | ends stale (bit)] |
//
// An entry without a setting keeps that of the one before; a group starts from zeros.
// Times ids wrap at 32 bits. The other three fields are present in an extended
// tile. Start is every sample's start time. With ints, every sample is of kind
// Int, and equals its value truncated. With ends stale, the last sample is a
// stale marker and the body describes only the others. Truncating a NaN, or a
// value of magnitude 2^63 or more, gives 0.
//
//	body: | 0 (2) |                                         the group's latest constant, at first 0
//	      | 1 (2) | lone float |                            a new constant
//	      | 2 (2) | based (bit) | rising (bit) | [length] | coded: the payload is floats
//	      | 3 (2) | 0 | entries between (uint) |            a copy of an earlier coded entry
//	      | 3 (2) | 1 | constant (bit) | rising (bit) | [length] |     mixed
//
// Length is the payload's bytes, as a uint. The last entry omits it: its payload
// starts where the header ends. The base of a based entry is the coded entry
// before it in its group; at most 31 based entries follow each other.
//
// # Mixed payloads
//
// These hold whatever a setting cannot describe. "Ints" is a section with a
// sequence of integers, empty if all are zero; "floats" is a section with floats.
//
//	| values (floats) | chained (bit) | starts (ints) | kinds (ints) | remainders (ints) |
//	| Histogram blobs | FloatHistogram blobs | Bytes blobs | padding | opaque bytes |
//
// If chained, the time of the sample before is added to each start, and to the
// first start its own time. A sample of kind Int is its value truncated plus its
// remainder. The blobs of each kind are a section, empty if there are none:
//
//	| 0 | one more offset than there are blobs, into the opaque bytes (ints) |
//	| 1 | stretch ... |
//
// # Histograms
//
// A stretch holds n histograms as one sequence for each bucket that any of them has.
//
//	stretch: | n-1 (uint) | section: | layouts | hints (ints) | k (uint) | k keys (ints) | 2+k counts | |
//	layouts: | section: | edit | histograms that have this layout, less 1 (uint) | ... |
//
// Keys ascend. A positive bucket's key is its index, and a negative one's is
// 2^32 more. The counts are the total, the zero bucket and then each key's
// bucket, which means nothing where a layout lacks it. They are absolute, and are
// floats in a FloatHistogram. In a Histogram they are ints, and the total is
// stored less all the histogram's other counts.
//
// An edit changes the layout before, which is empty at the start of a stretch.
//
//	edit:  | rescaled (bit) | [scale] | positive spans | negative spans |
//	scale: | schema (int) | zero threshold (lone float) | b (uint) | b custom bounds (lone floats) |
//	spans: | removed (uint) | kept after those (uint) | added (uint) | (offset (int) | length (uint)) ... |
//
// The added spans take the place of the removed ones.
package tile
