package sample

import (
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/prometheus/prometheus/model/value"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestResolveAgreesWithAMap(t *testing.T) {
	var resolver Resolver
	rapid.Check(t, func(t *rapid.T) {
		var c, overwritten, wantCurrent, wantOverwritten Column
		histories, keep := map[int64][]Sample{}, rapid.IntRange(0, 3).Draw(t, "keep")
		values := []Sample{{Value: 1}, {Value: 2}, {Value: math.Float64frombits(value.StaleNaN)}, OfInt(0, 1), {Start: 1}}
		values = values[:rapid.SampledFrom([]int{3, 5}).Draw(t, "kinds")]
		latest, drift := rapid.SampledFrom([]int64{0, 3, 15, 1000}).Draw(t, "latest"), rapid.Int64Range(-2, 2).Draw(t, "drift")
		for i := range rapid.Int64Range(0, 40).Draw(t, "writes") {
			s := rapid.SampledFrom(values).Draw(t, "value")
			s.Time = i*drift + rapid.Int64Range(0, latest).Draw(t, "time")
			c.Append(s)
			if h := histories[s.Time]; len(h) == 0 || s.Replaces(h[len(h)-1]) {
				histories[s.Time] = append(h, s)
			}
		}
		for _, time := range slices.Sorted(maps.Keys(histories)) {
			h := histories[time]
			wantCurrent.Append(h[len(h)-1])
			for _, s := range h[max(0, len(h)-1-keep) : len(h)-1] {
				wantOverwritten.Append(s)
			}
		}
		resolver.Resolve(&c, &overwritten, keep)
		for _, pair := range [][2]*Column{{&wantCurrent, &c}, {&wantOverwritten, &overwritten}} {
			require.Equal(t, pair[0].Len(), pair[1].Len())
			for i := range pair[0].Len() {
				require.True(t, pair[0].At(i).Equal(pair[1].At(i)), "sample %d", i)
			}
		}
	})
}
