package sample

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func drawAnySample(t *rapid.T) Sample {
	at := rapid.Int64().Draw(t, "time")
	return rapid.SampledFrom([]Sample{
		{Time: at, Value: 1.5},
		{Time: at},
		{Time: at, Start: -7, Value: 2},
		OfInt(at, 1<<53+1),
		OfInt(at, 0),
		{Time: at, Kind: Bytes, Value: 3, Blob: []byte("blob")},
	}).Draw(t, "sample")
}

func requireColumnHolds(t *rapid.T, want []Sample, c *Column) {
	require.Equal(t, len(want), c.Len())
	require.Len(t, c.Times, len(want))
	for _, n := range []int{len(c.Starts), len(c.Kinds), len(c.Ints), len(c.Blobs)} {
		require.Contains(t, []int{0, len(want)}, n)
	}
	for i, s := range want {
		require.Equal(t, s, c.At(i))
	}
}

func TestColumnAgreesWithASlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			c    Column
			want []Sample
		)
		t.Repeat(map[string]func(*rapid.T){
			"": func(t *rapid.T) { requireColumnHolds(t, want, &c) },
			"append": func(t *rapid.T) {
				want = append(want, drawAnySample(t))
				c.Append(want[len(want)-1])
			},
			"append float": func(*rapid.T) {
				want = append(want, Sample{Time: 5, Value: 6})
				c.AppendFloat(5, 6)
			},
			"append column": func(t *rapid.T) {
				var src Column
				for _, s := range rapid.SliceOfN(rapid.Custom(drawAnySample), 0, 3).Draw(t, "samples") {
					want = append(want, s)
					src.Append(s)
				}
				c.AppendColumn(&src)
			},
			"slice": func(t *rapid.T) {
				j := rapid.IntRange(0, len(want)).Draw(t, "j")
				i := rapid.IntRange(0, j).Draw(t, "i")
				part := c.Slice(i, j)
				requireColumnHolds(t, want[i:j], &part)
			},
			"reset": func(t *rapid.T) {
				want = nil
				c.Reset()
				require.True(t, c.IsPlain())
			},
		})
	})
}

func TestBetweenAgreesWithContains(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			c    Column
			want []Sample
			r    = drawEdgeRange(t)
		)
		for _, at := range slices.Sorted(slices.Values(rapid.SliceOfDistinct(rapid.SampledFrom(edgeTimes), rapid.ID).Draw(t, "times"))) {
			if c.Append(OfInt(at, at)); r.Contains(at) {
				want = append(want, OfInt(at, at))
			}
		}
		part := c.Between(r)
		requireColumnHolds(t, want, &part)
	})
}
