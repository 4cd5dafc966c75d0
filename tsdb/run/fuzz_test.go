package run

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/codec"
	"github.com/halitedb/halite/tsdb/field"
)

func FuzzKeys(f *testing.F) {
	f.Add(cellKey{rowkey.Key{Day: 20_000}, 7, firstTileCell}.encode(nil, 1))
	f.Add(numberedKey(nil, 1, sectionTimes, 3))
	f.Add([]byte(ID(1).FileName()))
	f.Fuzz(func(t *testing.T, key []byte) {
		require.LessOrEqual(t, splitKey(key), len(key))
		_, _ = parseNumberedKey(key)
		if id, ok := ParseFileName(string(key)); ok {
			require.Equal(t, string(key), id.FileName())
		}
		if parsed, err := parseCellKey(key); err == nil {
			again, err := parseCellKey(parsed.encode(nil, 1))
			require.NoError(t, err)
			require.Equal(t, parsed, again)
		}
	})
}

func FuzzCells(f *testing.F) {
	f.Add(field.AppendSized([]byte{1}, codec.AppendTimes(nil, []int64{1, 2, 4})), uint32(0))
	f.Fuzz(func(t *testing.T, cell []byte, later uint32) {
		if times, err := decodeTimes(nil, columnOfCell(cell, later)); err == nil {
			require.NotEmpty(t, times)
		}
		streams, _ := decodeOverwritten(cell)
		require.LessOrEqual(t, len(streams), len(cell))
	})
}
