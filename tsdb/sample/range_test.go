package sample

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

var edgeTimes = []int64{math.MinInt64, math.MinInt64 + 1, -2, -1, 0, 1, 2, math.MaxInt64 - 1, math.MaxInt64}

func drawEdgeRange(t *rapid.T) Range {
	return Range{rapid.SampledFrom(edgeTimes).Draw(t, "min"), rapid.SampledFrom(edgeTimes).Draw(t, "max")}
}

func TestRangesAgreeWithTheirTimes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := drawEdgeRange(t), drawEdgeRange(t)
		overlaps, covers, empty := false, true, true
		for _, at := range edgeTimes {
			inA, inB := a.Contains(at), b.Contains(at)
			overlaps, covers, empty = overlaps || inA && inB, covers && (inA || !inB), empty && !inA
			require.Equal(t, inA && inB, a.Intersect(b).Contains(at))
			require.True(t, a.Union(b).Contains(at) || !inA && !inB)
			require.True(t, AllTime().Contains(at) && !NoTime().Contains(at))
		}
		require.Equal(t, overlaps, a.Overlaps(b))
		require.Equal(t, empty, a.IsEmpty())
		require.Equal(t, a, a.Union(NoTime()))
		if !b.IsEmpty() {
			require.Equal(t, covers, a.Covers(b))
		}
	})
}
