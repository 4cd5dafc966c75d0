package wal

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/halitedb/halite/tsdb/field"
)

const headerLen = 24

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A frame is a header followed by records.
type frame []byte

func newFrame() frame { return make(frame, headerLen) }

func (f frame) payload() []byte { return f[headerLen:] }

func (f frame) first() Position { return Position(binary.LittleEndian.Uint64(f[8:])) }

func (f frame) payloadLen() uint64 { return binary.LittleEndian.Uint64(f[16:]) }

func (f frame) with(record []byte) frame {
	return append(binary.AppendUvarint(f, uint64(len(record))), record...)
}

// seal fills in the header for a frame that is to be written at offset.
func (f frame) seal(offset int64, first Position) {
	binary.LittleEndian.PutUint32(f[4:], crc32.Checksum(f.payload(), castagnoli))
	binary.LittleEndian.PutUint64(f[8:], uint64(first))
	binary.LittleEndian.PutUint64(f[16:], uint64(len(f.payload())))
	binary.LittleEndian.PutUint32(f, f.headerChecksum(offset))
}

func (f frame) headerChecksum(offset int64) uint32 {
	return crc32.Update(uint32(offset), castagnoli, f[4:headerLen])
}

// hasValidHeader reports whether f starts with a header that was sealed for offset.
func (f frame) hasValidHeader(offset int64) bool {
	// No frame comes near this size. Testing it first speeds up the search for a header.
	const implausibleLen = 1 << 40
	return f.payloadLen() < implausibleLen && f.first() != 0 && binary.LittleEndian.Uint32(f) == f.headerChecksum(offset)
}

func (f frame) hasValidPayload() bool {
	return binary.LittleEndian.Uint32(f[4:]) == crc32.Checksum(f.payload(), castagnoli)
}

// cutRecord splits a payload after its first record.
func cutRecord(payload []byte) (record, rest []byte, ok bool) {
	record, rest = field.CutSized(payload)
	return record, rest, rest != nil
}
