// Package wal is the write-ahead log: one sequence of opaque records, made
// durable by group commit.
//
// # Files
//
//	after-<position>.v1.wal    a segment: the records that follow that position
//	start-<position>           empty; the records through that position were truncated
//
// Positions are 16 hexadecimal digits. The number after the v is the version of
// the format. A segment is a sequence of frames, one for each group commit:
//
//	+----------------+-----------------+-----------+------------+---------+
//	| header CRC (4) | payload CRC (4) | first (8) | length (8) | payload |
//	+----------------+-----------------+-----------+------------+---------+
//	payload: | length (uvarint) | record | ...
//
// Numbers are little-endian and checksums are CRC-32C. The header CRC covers the
// other three fields and starts from the low 32 bits of the frame's offset, so a
// frame is valid in one place only. First is the position of the frame's first
// record; positions are consecutive within a segment. Close ends the segment with
// a frame that has no records, which shows that the one before it is not torn.
//
// # Invariants
//
//  1. A frame is written only once all before it are durable. So only the last
//     frame of a segment can be torn.
//  2. A segment is named after the last durable position at its creation. So it
//     says exactly where its predecessor ends: anything less there is damage or a
//     missing file, and anything more was never acknowledged and is ignored.
//  3. A file is never written again after an error, or after a restart. The
//     records of a failed frame keep their positions and open the next segment,
//     so the log has no holes.
//  4. The start marker moves before segments are deleted, oldest first. So a
//     missing first segment is noticed too. If the marker cannot be written it is
//     removed, and only that check is lost.
//
// The loss of the newest segment, or damage to the very last frame after a crash,
// cannot be told from a write that never happened.
//
// # Group commit
//
// Append adds to the pending frame. A Sync that finds no writer at work becomes
// the writer: it swaps in the spare buffer, writes and syncs the frame without the
// lock, and wakes the others, one of whom commits what has gathered meanwhile.
// The log has no goroutine of its own.
//
// Lock order: Local.truncating, the role of writer, Local.mu.
package wal
