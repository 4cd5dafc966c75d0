// Package stepcache keeps the results of range queries, so that a dashboard that
// refreshes pays only for its new steps.
//
// # Why it is never stale
//
// Nothing is invalidated. An entry holds the version that its table had before
// the evaluation began, and how far a step reads behind and ahead of its own
// time. Each use asks the table for the oldest time changed since that version,
// and for the horizon before which data may go without notice. Only steps that
// read strictly between the two are reused. The head and the tail around them
// are evaluated afresh.
//
// That is sound if a step's value depends only on its time and the data, and not
// on the range around it. Other expressions are not cached; see reachOf.
//
// Warnings and infos belong to a whole evaluation, so they cannot be cut with
// it. A part raises a subset of those of the whole. So if the fresh tail repeats
// all that the entry and the head raised, the tail's are those of the whole; if
// not, the whole is evaluated.
//
// # Entries
//
// An entry lives only in memory, so it has no format version or checksum.
// Numbers are varints, and a list or a text starts with its length.
//
//	entry:     | version | start | end | sound from | behind | ahead | warnings | infos | series ... |
//	series:    | name, value ... | run ... | 0 | histograms |
//	run:       | count | first step | count × float64, little-endian |
//	histogram: | step | sum's bits | blob |
package stepcache
