package sample

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestConflictRule(t *testing.T) {
	marker := Sample{Value: math.Float64frombits(0x7ff0000000000002)}
	// Each differs from all others in some bit.
	numbers := []Sample{
		{Value: 0},
		{Value: math.Copysign(0, -1)},
		{Value: 1},
		{Value: 1, Start: 5},
		{Value: math.Inf(1)},
		{Value: math.Float64frombits(0x7ff8000000000001)},
		{Value: math.Float64frombits(0x7ff8000000000002)},
		OfInt(0, 1),
		OfInt(0, 1<<53),
		OfInt(0, 1<<53+1),
		{Kind: Histogram, Value: 1, Blob: []byte("a")},
		{Kind: Histogram, Value: 1, Blob: []byte("b")},
		{Kind: FloatHistogram, Value: 1, Blob: []byte("a")},
	}
	for i, s := range numbers {
		for j, old := range numbers {
			require.Equal(t, i != j, s.Replaces(old), "%v over %v", s, old)
		}
		require.False(t, s.IsStale())
		require.True(t, s.Replaces(marker))
		require.False(t, marker.Replaces(s))
	}
	require.True(t, marker.IsStale())
	require.False(t, marker.Replaces(marker))
}
