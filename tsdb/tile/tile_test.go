package tile

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/tsdb/sample"
)

func build(b *Builder, columns []column) []byte {
	for i := range columns {
		b.Add(columns[i].timesID, &columns[i].Column)
	}
	return b.Finish(nil)
}

func plainShape(c *sample.Column) Shape {
	if slices.ContainsFunc(c.Kinds, sample.Kind.HasBlob) {
		return Shape{}
	}
	shape := Shape{Constant: true, Rising: true}
	for i, v := range c.Values {
		shape.Constant = shape.Constant && math.Float64bits(v) == math.Float64bits(c.Values[0])
		shape.Rising = shape.Rising && v >= c.Values[max(i-1, 0)]
	}
	return shape
}

// requireColumn decodes part of a column onto the end of dst and compares all of dst with want.
func requireColumn(t *testing.T, r *Reader, col int, c *column, from, to int, dst, want *sample.Column) {
	t.Helper()
	timesID, err := r.TimesID(col)
	require.NoError(t, err)
	require.Equal(t, c.timesID, timesID)
	shape, err := r.Decode(dst, col, c.Times, from, to)
	require.NoError(t, err)
	require.Equal(t, plainShape(&c.Column), shape, "column %d", col)

	part := c.Slice(from, to)
	want.AppendColumn(&part)
	dst.Times = append(dst.Times, part.Times...)
	require.Equal(t, want.Len(), dst.Len())
	for i := range want.Len() {
		if !want.At(i).Equal(dst.At(i)) {
			require.Failf(t, "samples differ", "column %d, sample %d: want %v, got %v", col, i, want.At(i), dst.At(i))
		}
	}
}

func requireTile(t *testing.T, r *Reader, tile []byte, columns []column) {
	t.Helper()
	require.NoError(t, r.Reset(tile))
	require.Equal(t, len(columns), r.Len())
	for col := range columns {
		requireColumn(t, r, col, &columns[col], 0, columns[col].Len(), new(sample.Column), new(sample.Column))
	}
}

func TestRandomTiles(t *testing.T) {
	var b Builder
	var r Reader
	for seed := range uint64(400) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			columns := randomTile(rng, 1, 2, 3, 20, 60, 120, 513, 1100)
			tile := build(&b, columns)
			requireTile(t, &r, tile, columns)

			require.NoError(t, r.Reset(tile))
			var dst, want sample.Column
			for range 8 {
				col := rng.IntN(len(columns))
				n := columns[col].Len()
				from := rng.IntN(n + 1)
				requireColumn(t, &r, col, &columns[col], from, from+rng.IntN(n-from+1), &dst, &want)
			}
		})
	}
}
