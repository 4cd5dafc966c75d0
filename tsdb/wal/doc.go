// Package wal is the write-ahead log: one sequence of opaque records, made
// durable by group commit, on a disk ([Local]) or in a bucket ([Remote]).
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
// Any number of zeros may follow the last frame.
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
// # In a bucket
//
// A Remote log lasts for one incarnation of a server, and is read only by others,
// once they have sealed it. Each group commit is an object, created only if absent:
//
//	wal/<incarnation>/<number>    numbers count from 0, in 16 hexadecimal digits
//
//	+-----------+---------+-------+-------+-------+------+-----------+---------+
//	| magic (8) | CRC (4) | parts | start | after | last | entry ... | part ...|
//	+-----------+---------+-------+-------+-------+------+-----------+---------+
//	entry: | key (16) | length (8) | CRC (4) |
//	part:  | position less after (uvarint) | length (uvarint) | record | ...
//
// The magic is "halwal1" and a newline. Parts takes 4 bytes and the positions 8
// each. The first CRC covers the rest of the header and the entries. The object holds
// the records from after+1 through last, one part for each [Key], so that a reader
// fetches only its own; the records through start are no longer needed.
//
// A seal is a header alone, with the start and last of the object before it. Every
// other object has at least one entry, so a listing tells them apart by size.
//
//  1. An object is created only once the one before it is known to be the writer's.
//     So a seal at the first free number stops the writer for good.
//  2. An upload that failed is repeated with the same bytes, since it may yet land.
//  3. The writer never deletes its newest object, and nobody deletes a seal.
//  4. An object may repeat the records of those just before it, which are then
//     deleted: that keeps the objects of a slow log few. A reader follows after
//     and last back from the seal, and so notices any object that is missing.
//  5. Whoever seals another's log first creates fenced/<incarnation>, which holds
//     the magic and is never deleted. So one request tells a writer where it stands.
//
// # Group commit
//
// Append adds to the pending frame. A Sync that finds no writer at work becomes
// the writer: it swaps in the spare buffer, writes and syncs the frame without the
// lock, and wakes the others, one of whom commits what has gathered meanwhile.
// While many callers make small frames, the writer of a Local log first waits for
// them, for a millisecond at most. The log has no goroutine of its own.
//
// Lock order: truncating, the role of writer, queue.mu.
package wal
