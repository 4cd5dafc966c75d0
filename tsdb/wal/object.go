package wal

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
)

// Folder is where a bucket holds logs.
const Folder = "wal/"

const (
	objectMagic     = "halwal1\n"
	objectHeaderLen = 40
	entryLen        = 28
)

// A Key says whom a record is for. Its meaning is the caller's.
type Key [2]uint64

func objectName(log string, number uint64) string {
	return fmt.Sprintf("%s%s/%016x", Folder, log, number)
}

func parseObjectName(name string) (log string, number uint64, ok bool) {
	log, digits, _ := strings.Cut(strings.TrimPrefix(name, Folder), "/")
	number, err := strconv.ParseUint(digits, 16, 64)
	return log, number, err == nil && name == objectName(log, number)
}

// An objectIndex is an object's header and entries.
type objectIndex struct {
	start, after, last Position
	parts              []part
}

type part struct {
	key            Key
	offset, length int64
	crc            uint32
}

func indexLen(parts int) int { return objectHeaderLen + parts*entryLen }

func (x *objectIndex) appendTo(dst []byte) []byte {
	le, from := binary.LittleEndian, len(dst)
	dst = le.AppendUint32(le.AppendUint32(append(dst, objectMagic...), 0), uint32(len(x.parts)))
	for _, p := range [...]Position{x.start, x.after, x.last} {
		dst = le.AppendUint64(dst, uint64(p))
	}
	for _, p := range x.parts {
		dst = le.AppendUint32(le.AppendUint64(le.AppendUint64(le.AppendUint64(dst, p.key[0]), p.key[1]), uint64(p.length)), p.crc)
	}
	le.PutUint32(dst[from+8:], crc32.Checksum(dst[from+12:], castagnoli))
	return dst
}

// claimedIndexLen returns how much of an object parseIndex needs, going by its start.
func claimedIndexLen(head []byte) int {
	if len(head) < objectHeaderLen {
		return objectHeaderLen
	}
	return indexLen(int(binary.LittleEndian.Uint32(head[12:])))
}

// parseIndex reads the start of an object, or says what is wrong with it.
func parseIndex(head []byte) (x objectIndex, flaw string) {
	le, end := binary.LittleEndian, claimedIndexLen(head)
	switch {
	case !bytes.HasPrefix(head, []byte(objectMagic)):
		return x, "its format is unknown to this release"
	case len(head) < end || le.Uint32(head[8:]) != crc32.Checksum(head[12:end], castagnoli):
		return x, "its index fails its checksum"
	}
	x.start, x.after, x.last = Position(le.Uint64(head[16:])), Position(le.Uint64(head[24:])), Position(le.Uint64(head[32:]))
	offset := int64(end)
	for entry := head[objectHeaderLen:end]; len(entry) > 0; entry = entry[entryLen:] {
		p := part{Key{le.Uint64(entry), le.Uint64(entry[8:])}, offset, int64(le.Uint64(entry[16:])), le.Uint32(entry[24:])}
		x.parts, offset = append(x.parts, p), offset+p.length
	}
	return x, ""
}

type positioned struct {
	position Position
	record   []byte
}

// encodeObject lays out the records that follow after. Empty ones take up a position and no more.
func encodeObject(start, after Position, payloads [][]byte, keyOf func([]byte) Key) []byte {
	x := objectIndex{start: start, after: after, last: after}
	byKey, size := map[Key][]positioned{}, 0
	for _, payload := range payloads {
		for len(payload) > 0 {
			var record []byte
			record, payload, _ = cutRecord(payload)
			if x.last++; len(record) == 0 {
				continue
			}
			key := keyOf(record)
			if byKey[key] == nil {
				x.parts = append(x.parts, part{key: key})
			}
			byKey[key], size = append(byKey[key], positioned{x.last, record}), size+len(record)+2*binary.MaxVarintLen32
		}
	}
	if len(x.parts) == 0 {
		x.parts = []part{{}} // or it would pass for a seal
	}
	object := make([]byte, indexLen(len(x.parts)), indexLen(len(x.parts))+size)
	for i := range x.parts {
		p, from := &x.parts[i], len(object)
		for _, r := range byKey[p.key] {
			object = frame(binary.AppendUvarint(object, uint64(r.position-after))).with(r.record)
		}
		p.length, p.crc = int64(len(object)-from), crc32.Checksum(object[from:], castagnoli)
	}
	x.appendTo(object[:0])
	return object
}

// appendRecords appends the records of a part, which point into contents.
func (x *objectIndex) appendRecords(dst []positioned, p part, contents []byte) (_ []positioned, flaw string) {
	if int64(len(contents)) != p.length || crc32.Checksum(contents, castagnoli) != p.crc {
		return dst, "a part fails its checksum"
	}
	for len(contents) > 0 {
		step, n := binary.Uvarint(contents)
		record, rest, ok := cutRecord(contents[max(n, 0):])
		if n <= 0 || !ok || step == 0 || step > uint64(x.last-x.after) {
			return dst, "a part holds a malformed record"
		}
		dst, contents = append(dst, positioned{x.after + Position(step), record}), rest
	}
	return dst, ""
}
