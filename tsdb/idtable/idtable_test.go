package idtable

import (
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestTableAgreesWithAMap(t *testing.T) {
	ids := rapid.OneOf(rapid.Uint32Max(3), rapid.Uint32Range(pageLen-2, pageLen+2), rapid.Uint32Max(1<<20))
	rapid.Check(t, func(t *rapid.T) {
		var table Table
		want := map[uint32]uint32{}
		for _, id := range rapid.SliceOf(ids).Draw(t, "ids") {
			require.Equal(t, want[id], table.Get(id))
			value := rapid.Uint32Max(3).Draw(t, "value")
			table.Set(id, value)
			if want[id] = value; value == 0 {
				delete(want, id)
			}
		}
		var order []uint32
		for id, value := range table.All() {
			require.Equal(t, want[id], value)
			order = append(order, id)
		}
		require.Equal(t, slices.Sorted(maps.Keys(want)), order)
	})
}

func TestUntouchedPagesAreLeftOut(t *testing.T) {
	var table Table
	require.Zero(t, table.Size())
	table.Set(10_000_000, 1)
	require.Less(t, table.Size(), int64(100<<10))
	require.Zero(t, table.Get(math.MaxUint32))

	table.Set(math.MaxUint32, 2)
	require.Equal(t, map[uint32]uint32{10_000_000: 1, math.MaxUint32: 2}, maps.Collect(table.All()))
}
