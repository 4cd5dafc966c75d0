package tsdb

import (
	"encoding/base64"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"
)

func FuzzIDSet(f *testing.F) {
	ids := roaring.BitmapOf(1, 70_000)
	ids.AddRange(200_000, 210_000)
	seed, err := ids.ToBytes()
	require.NoError(f, err)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		var set IDSet
		if set.UnmarshalText(base64.StdEncoding.AppendEncode(nil, data)) == nil {
			require.LessOrEqual(t, roaring.And(set.Bitmap, ids).GetCardinality(), ids.GetCardinality())
		}
	})
}

func FuzzMatchers(f *testing.F) {
	matchers := Matchers{labels.MustNewMatcher(labels.MatchRegexp, "a", "b.*")}
	one, err := matchers.MarshalBinary()
	require.NoError(f, err)
	union, err := Selectors{matchers}.MarshalBinary()
	require.NoError(f, err)
	f.Add(one)
	f.Add(union)
	f.Add([]byte(`[{"Type":9}]`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var selectors Selectors
		if selectors.UnmarshalBinary(data) != nil {
			selectors = nil
		}
		if one := new(Matchers); one.UnmarshalBinary(data) == nil {
			selectors = append(selectors, *one)
		}
		for _, matchers := range selectors {
			for _, m := range matchers {
				require.NotPanics(t, func() { m.Matches("b") })
			}
		}
	})
}
