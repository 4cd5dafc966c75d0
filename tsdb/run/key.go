package run

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/halitedb/halite/rowkey"
)

// The sections of a run, in the order in which they are written.
const (
	sectionDictionary = 'd'
	sectionRows       = 'r'
	sectionTimes      = 't'
	sectionPresence   = 'w'
)

const (
	sectionLen   = 8 + 1
	rowPrefixLen = sectionLen + rowkey.PrefixLen + 1

	boundedPage = 1
	finalPage   = 2
)

// A cellNumber tells the cells of a page apart.
type cellNumber uint16

const (
	directoryCell   cellNumber = 0
	firstTileCell   cellNumber = 0x8000 // above any suffix length, so the directory sorts first
	overwrittenCell cellNumber = 0xffff
)

// A PageBound is the highest series id that a page may hold.
type PageBound uint32

// FinalPage is the bound of a row's last page.
const FinalPage PageBound = math.MaxUint32

var comparer = (&pebble.Comparer{
	Name:  "halite.1",
	Split: splitKey,
	AbbreviatedKey: func(key []byte) uint64 {
		return pebble.DefaultComparer.AbbreviatedKey(key[:splitKey(key)])
	},
	// A shortened key would lose the byte that tells where its suffix starts.
	Separator:          func(dst, a, _ []byte) []byte { return append(dst, a...) },
	Successor:          func(dst, a []byte) []byte { return append(dst, a...) },
	ImmediateSuccessor: func(dst, a []byte) []byte { return append(append(dst, a...), 0) },

	ComparePointSuffixes: bytes.Compare,
	CompareRangeSuffixes: bytes.Compare,
	Equal:                bytes.Equal,
}).EnsureDefaults()

func splitKey(key []byte) int {
	if len(key) == 0 {
		return 0
	}
	return max(0, len(key)-int(key[len(key)-1]))
}

func appendSection(dst []byte, id ID, section byte) []byte {
	return append(binary.BigEndian.AppendUint64(dst, uint64(id)), section)
}

func (id ID) keyRange() pebble.KeyRange {
	return pebble.KeyRange{Start: appendSection(nil, id, 0), End: append(appendSection(nil, id, 0xff), 0)}
}

func presenceKey(dst []byte, id ID) []byte {
	return append(appendSection(dst[:0], id, sectionPresence), 0)
}

func numberedKey(dst []byte, id ID, section byte, number uint32) []byte {
	dst = append(appendSection(dst[:0], id, section), 0)
	return append(binary.BigEndian.AppendUint32(dst, number), 5)
}

var errMalformedKey = errors.New("malformed key")

func parseNumberedKey(key []byte) (uint32, error) {
	if len(key) != sectionLen+6 {
		return 0, errMalformedKey
	}
	return binary.BigEndian.Uint32(key[sectionLen+1:]), nil
}

// A cellKey names a cell of a row.
type cellKey struct {
	row  rowkey.Key
	page PageBound
	cell cellNumber
}

func (k cellKey) encode(dst []byte, id ID) []byte {
	dst = k.row.Append(appendSection(dst[:0], id, sectionRows))
	dst = slices.Insert(dst, rowPrefixLen-1, 0)
	if k.page == FinalPage {
		dst = append(dst, finalPage)
	} else {
		dst = binary.BigEndian.AppendUint32(append(dst, boundedPage), uint32(k.page))
	}
	if k.cell != directoryCell {
		dst = binary.BigEndian.AppendUint16(dst, uint16(k.cell))
	}
	return append(dst, byte(len(dst)+1-rowPrefixLen))
}

func parseCellKey(key []byte) (k cellKey, err error) {
	if len(key) <= rowPrefixLen {
		return k, errMalformedKey
	}
	var buf [32]byte
	joined := append(append(buf[:0], key[sectionLen:rowPrefixLen-1]...), key[rowPrefixLen:len(key)-1]...)
	row, rest, err := rowkey.Parse(joined)
	switch {
	case err != nil:
		return k, err
	case len(rest) >= 1 && rest[0] == finalPage:
		k.page, rest = FinalPage, rest[1:]
	case len(rest) >= 5 && rest[0] == boundedPage:
		k.page, rest = PageBound(binary.BigEndian.Uint32(rest[1:])), rest[5:]
	default:
		return k, errMalformedKey
	}
	if len(rest) == 2 {
		k.cell = cellNumber(binary.BigEndian.Uint16(rest))
	}
	k.row = row
	return k, nil
}
