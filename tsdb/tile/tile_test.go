package tile

import (
	"encoding/hex"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/tsdb/codec"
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

func floatColumn(timesID uint32, values ...float64) column {
	return columnOf(timesID, len(values), func(i int) sample.Sample { return sample.Sample{Value: values[i]} })
}

// This is the example in docs/tile-format.md.
func TestDocumentedExample(t *testing.T) {
	columns := []column{
		floatColumn(0, 0, 0, 0, 0),
		floatColumn(0, 0, 0, 0, 0),
		floatColumn(0, 1.5, 2, 3.5, 4.5),
		floatColumn(1, 7, 7, 7),
	}
	tile := build(new(Builder), columns)
	require.Equal(t, "0ca1122f336531f1461d03", hex.EncodeToString(tile))
	requireTile(t, new(Reader), tile, columns)
}

// buckets returns the cumulative buckets of a classic histogram.
func buckets(count, n int) []column {
	rng := rand.New(rand.NewPCG(1, 0))
	columns, below := make([]column, count), make([]float64, n)
	for col := range columns {
		total := 0.0
		for i := range below {
			total += float64(rng.IntN(4))
			below[i] += total
		}
		columns[col] = floatColumn(0, below...)
	}
	return columns
}

func TestBucketsCostOnlyTheirOwnObservations(t *testing.T) {
	const count, n = 2*maxDepth + 9, 2000
	columns := buckets(count, n)
	tile := build(new(Builder), columns)
	require.Less(t, float64(8*len(tile))/(count*n), 2.25)

	var r Reader
	requireTile(t, &r, tile, columns)
	for col := count - 1; col >= 0; col -= 7 {
		requireColumn(t, &r, col, &columns[col], 1000+col, 1600, new(sample.Column), new(sample.Column))
	}
}

func TestWhatNeighboursShareIsNearlyFree(t *testing.T) {
	noise := rand.New(rand.NewPCG(1, 0)).Perm(500)
	for name, at := range map[string]func(i int) sample.Sample{
		"constant":   func(int) sample.Sample { return sample.Sample{Value: 0.25} },
		"start time": func(int) sample.Sample { return sample.Sample{Start: 1_700_000_000_000} },
		"integers":   func(i int) sample.Sample { return sample.OfInt(0, int64(noise[i])) },
		"restart":    func(i int) sample.Sample { return sample.Sample{Start: int64(i / 300)} },
		"stale end":  func(i int) sample.Sample { return sample.Sample{Value: []float64{1, staleMarker}[i/499]} },
	} {
		one := []column{columnOf(0, len(noise), at)}
		many := slices.Repeat(one, 1000)
		tile := build(new(Builder), many)
		require.LessOrEqual(t, len(tile), len(build(new(Builder), one))+6, name)
		requireTile(t, new(Reader), tile, many)
	}
}

func TestCopiesOfEarlierColumnsAreNearlyFree(t *testing.T) {
	columns := buckets(5, 500)
	twice := slices.Repeat(columns, 2)
	require.LessOrEqual(t, len(build(new(Builder), twice)), len(build(new(Builder), columns))+12)
}

// wideTile has several groups of entries, with copies from one to another.
func wideTile(n int) []column {
	columns := append(typicalColumns(300, n), buckets(70, n)...)
	for i := range columns {
		columns[i].timesID = uint32(i / 150)
	}
	return append(columns, columns[301], columns[340])
}

func TestWideTileInAnyOrder(t *testing.T) {
	columns := wideTile(20)
	tile := build(new(Builder), columns)
	var r Reader
	requireTile(t, &r, tile, columns)
	for i, col := range rand.New(rand.NewPCG(1, 0)).Perm(len(columns)) {
		if i%3 == 0 {
			require.NoError(t, r.Reset(tile))
		}
		requireColumn(t, &r, col, &columns[col], 0, 20, new(sample.Column), new(sample.Column))
	}
}

func TestLongestColumns(t *testing.T) {
	columns := buckets(6, codec.MaxSamples)
	columns = append(columns, columns[0], columns[5])
	requireTile(t, new(Reader), build(new(Builder), columns), columns)
}

func TestBlobsOutliveTheReaderAndTheTile(t *testing.T) {
	note := func(text string) column {
		return columnOf(0, 1, func(int) sample.Sample { return sample.Sample{Kind: sample.Bytes, Blob: []byte(text)} })
	}
	tile := build(new(Builder), []column{note("deployed"), note("reverted")})
	require.Contains(t, string(tile), "deployed", "block compression needs text on byte boundaries")
	var r Reader
	var dst sample.Column
	require.NoError(t, r.Reset(tile))
	for col := range r.Len() {
		_, err := r.Decode(&dst, col, []int64{0}, 0, 1)
		require.NoError(t, err)
	}
	clear(tile)
	require.Equal(t, [][]byte{[]byte("deployed"), []byte("reverted")}, dst.Blobs)
}

func TestReadingWhatIsNotThere(t *testing.T) {
	var r Reader
	require.ErrorIs(t, r.Reset(nil), codec.ErrCorrupt)
	require.NoError(t, r.Reset(build(new(Builder), buckets(1, 3))))
	_, err := r.TimesID(1)
	require.ErrorContains(t, err, "no column 1 in a tile of 1")
	_, err = r.Decode(new(sample.Column), 0, make([]int64, 3), 2, 4)
	require.ErrorContains(t, err, "no samples 2 to 4 among 3")
}

func TestSteadyStateDoesNotAllocate(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	var columns []column
	for len(columns) < 200 {
		columns = append(columns, randomTile(rng, 600)...)
		columns = slices.DeleteFunc(columns, func(c column) bool { return len(c.Blobs) > 0 })
	}
	var b Builder
	var r Reader
	var tile []byte
	var dst sample.Column
	cycle := func() {
		for i := range columns {
			b.Add(columns[i].timesID, &columns[i].Column)
		}
		tile = b.Finish(tile[:0])
		require.NoError(t, r.Reset(tile))
		for col := range columns {
			dst.Reset()
			_, err := r.Decode(&dst, col, columns[col].Times, 0, 600)
			require.NoError(t, err)
		}
	}
	cycle()
	require.Zero(t, testing.AllocsPerRun(3, cycle))
}

// The golden tile is never recorded again: the encoder may get better, but old bytes must stay readable.
func TestGoldenTile(t *testing.T) {
	tile, err := os.ReadFile("testdata/v1.tile")
	require.NoError(t, err)
	requireTile(t, new(Reader), tile, goldenColumns())
}

func goldenColumns() []column {
	rng := rand.New(rand.NewPCG(1, 0))
	columns := buckets(3, 600)
	for id := range uint32(16) {
		for _, c := range randomTile(rng, 1, 40) {
			c.timesID += 100 * (id + 1)
			columns = append(columns, c)
		}
	}
	for _, c := range wideTile(10) {
		c.timesID += 5000
		columns = append(columns, c)
	}
	return append(columns, columns[0], columnOf(0, 600, histogramSeries(rng, sample.Histogram, 1)))
}
