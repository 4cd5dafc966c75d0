package parcel

import (
	"encoding/hex"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/tsdb/sample"
)

func columnOf(samples ...sample.Sample) *sample.Column {
	c := new(sample.Column)
	for _, s := range samples {
		c.Append(s)
	}
	return c
}

var mixed = columnOf(sample.OfInt(math.MinInt64, -3), sample.Sample{Time: math.MaxInt64, Start: 1, Kind: sample.Bytes, Blob: []byte("b")})

func TestLayout(t *testing.T) {
	packed := Append(nil, sample.Exemplars, []byte("s"), columnOf(sample.Sample{Time: 2, Value: 1}, sample.Sample{Time: 4}))
	require.Equal(t, "01"+"01"+"0173"+"02"+"0400"+"02"+"000000000000f03f"+"0000000000000000"+"01", hex.EncodeToString(packed))
}

func TestAParcelCutShortFails(t *testing.T) {
	packed := Append(nil, sample.Samples, []byte("s"), mixed)
	require.NoError(t, new(Entry).Each(packed, func(e *Entry) error {
		require.Equal(t, *mixed, e.Column)
		return nil
	}))
	for n := 2; n < len(packed); n++ {
		require.ErrorIs(t, new(Entry).Each(packed[:n], nil), errMalformed)
	}
}

func FuzzEach(f *testing.F) {
	f.Add(Append(nil, sample.Samples, []byte("s"), mixed))
	f.Fuzz(func(t *testing.T, packed []byte) {
		_ = new(Entry).Each(packed, func(first *Entry) error {
			require.NoError(t, new(Entry).Each(Append(nil, first.Family, first.Set, &first.Column), func(again *Entry) error {
				require.Equal(t, first.Len(), again.Len())
				for i := range first.Len() {
					require.True(t, first.At(i).Equal(again.At(i)))
				}
				return nil
			}))
			return nil
		})
	})
}
