package run

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/halitedb/halite/rowkey"
)

func TestGoldenKeys(t *testing.T) {
	row := rowkey.Key{Salt: 0x4000, Metric: 0xdeadbeef, Day: 20_000}
	for want, key := range map[string][]byte{
		"0000000000000007" + "72" + "4000deadbeef00" + "7db1df" + "02" + "05":             cellKey{row, FinalPage, directoryCell}.encode(nil, 7),
		"0000000000000007" + "72" + "4000deadbeef00" + "7db1df" + "01000003ff" + "80020b": cellKey{row, 1023, firstTileCell + 2}.encode(nil, 7),
		"0000000000000007" + "7400" + "0000000905":                                        numberedKey(nil, 7, sectionTimes, 9),
		"0000000000000007" + "7700":                                                       presenceKey(nil, 7),
	} {
		require.Equal(t, want, hex.EncodeToString(key))
	}
}

func TestComparer(t *testing.T) {
	key := cellKey{page: FinalPage}.encode(nil, 7)
	other := numberedKey(nil, 7, sectionTimes, 9)
	prefixes := [][]byte{key[:splitKey(key)], presenceKey(nil, 7), ID(7).keyRange().Start, ID(7).keyRange().End}
	require.NoError(t, pebble.CheckComparer(comparer, prefixes, [][]byte{key[splitKey(key):], other[splitKey(other):]}))
}

func TestCellKeysSortAsTheyAreWritten(t *testing.T) {
	keys := rapid.Custom(func(t *rapid.T) cellKey {
		return cellKey{
			rowkey.Key{Metric: rapid.SampledFrom([]rowkey.Metric{0, 1 << 31}).Draw(t, "metric"), Day: rowkey.DayOf(rapid.Int64().Draw(t, "time"))},
			rapid.SampledFrom([]PageBound{0, 1023, FinalPage - 1, FinalPage}).Draw(t, "page"),
			rapid.SampledFrom([]cellNumber{directoryCell, firstTileCell, firstTileCell + 300, overwrittenCell}).Draw(t, "cell"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		a, b := keys.Draw(t, "a"), keys.Draw(t, "b")
		want := cmp.Or(cmp.Compare(a.row.Metric, b.row.Metric), cmp.Compare(b.row.Day, a.row.Day), cmp.Compare(a.page, b.page), cmp.Compare(a.cell, b.cell))
		require.Equal(t, want, bytes.Compare(a.encode(nil, 1), b.encode(nil, 1)))
		require.Equal(t, want, comparer.Compare(a.encode(nil, 1), b.encode(nil, 1)))
		parsed, err := parseCellKey(a.encode(nil, 1))
		require.NoError(t, err)
		require.Equal(t, a, parsed)
	})
}
