package tile

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/tsdb/codec"
	"github.com/halitedb/halite/tsdb/sample"
)

// requireSaneReads checks that each column of any bytes is either refused or well formed.
func requireSaneReads(t *testing.T, r *Reader, tile []byte, n, from int) {
	t.Helper()
	if r.Reset(tile) != nil {
		require.Zero(t, r.Len())
	}
	times := make([]int64, n)
	for col := 0; col < r.Len(); col += 1 + r.Len()/20 {
		var dst sample.Column
		if _, err := r.Decode(&dst, col, times, from, n); err != nil {
			require.ErrorIs(t, err, codec.ErrCorrupt)
			require.Zero(t, dst.Len())
			continue
		}
		require.Equal(t, n-from, dst.Len())
		for _, size := range []int{len(dst.Starts), len(dst.Kinds), len(dst.Ints), len(dst.Blobs)} {
			require.True(t, size == 0 || size == dst.Len())
		}
	}
}

func TestDamagedTilesNeverPanic(t *testing.T) {
	const n = 30
	var b Builder
	var r Reader
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		tile := build(&b, randomTile(rng, n))
		if seed%10 == 0 {
			tile = build(&b, wideTile(n))
		}
		for range 50 {
			damaged := slices.Clone(tile)
			damaged[rng.IntN(len(tile))] ^= 1 << rng.IntN(8)
			damaged[rng.IntN(min(len(tile), 16))] ^= byte(rng.IntN(4) / 3 << rng.IntN(8))
			requireSaneReads(t, &r, damaged, n, rng.IntN(n))
		}
		requireSaneReads(t, &r, tile[:rng.IntN(len(tile))], n, 0)
		requireSaneReads(t, &r, tile, 1+rng.IntN(2000), 0)
	}
}

func FuzzReader(f *testing.F) {
	for seed := range uint64(20) {
		f.Add(build(new(Builder), randomTile(rand.New(rand.NewPCG(seed, 0)), 20)), uint16(19), uint16(seed))
	}
	f.Add(build(new(Builder), wideTile(4)), uint16(3), uint16(0))
	var r Reader
	f.Fuzz(func(t *testing.T, tile []byte, last, from uint16) {
		n := int(last)%1024 + 1
		requireSaneReads(t, &r, tile, n, int(from)%n)
	})
}
