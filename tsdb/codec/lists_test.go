package codec

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/halitedb/halite/tsdb/codec/bitstream"
)

// anyInts draws lists that are often regular enough for the clever codes, and often overflow.
func anyInts(t *rapid.T) []int64 {
	pool := rapid.SliceOfN(rapid.OneOf(rapid.Int64(), rapid.Int64Range(-3, 3),
		rapid.SampledFrom([]int64{math.MinInt64, math.MaxInt64, 1 << 62})), 1, 40).Draw(t, "pool")
	rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	step, skew := rapid.SampledFrom([]int64{1, 1, 3, 1 << 40}).Draw(t, "step"), rng.IntN(5)
	values := make([]int64, rapid.IntRange(0, 1500).Draw(t, "n"))
	for i := range values {
		pick := len(pool) - 1
		for range skew {
			pick = rng.IntN(pick + 1)
		}
		values[i] = pool[pick] * step
	}
	for range rapid.IntRange(0, 2).Draw(t, "sums") {
		(&predictor{order: 1}).integrate(values)
	}
	return values
}

func TestIntsRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := anyInts(t)
		b := AppendInts([]byte("x"), want)
		got, rest, err := DecodeInts([]int64{7}, append(b[1:], "rest"...), len(want))
		require.NoError(t, err)
		require.Equal(t, append([]int64{7}, want...), got)
		require.Equal(t, "rest", string(rest))

		_, _, err = DecodeInts(nil, b[1:], len(want)-1)
		require.ErrorIs(t, err, ErrCorrupt)
		_, _, err = DecodeInts(nil, b[1:len(b)-1], len(want))
		require.ErrorIs(t, err, ErrCorrupt)
	})
}

func TestIntsLongerThanAColumn(t *testing.T) {
	want := make([]int64, 5*MaxSamples)
	for i := range want {
		want[i] = int64(i + i/70000)
	}
	got, _, err := DecodeInts(nil, AppendInts(nil, want), len(want))
	require.NoError(t, err)
	require.True(t, slices.Equal(want, got))
}

func TestFastPathsMatchPlainOnes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := append(anyInts(t), 1)
		var cw codeWriter
		var fast, plain bitstream.Writer
		cw.fit(slices.Clone(want), chooseCentre(want))
		cw.writeHeader(&fast)
		cw.writeHeader(&plain)
		cw.write(&fast, 0, len(want))
		cw.writePlainly(&plain, 0, len(want))
		b := fast.AppendTo(nil)
		require.Equal(t, plain.AppendTo(nil), b)

		var cr codeReader
		for _, read := range []func(*bitstream.Reader, []int64){cr.read, cr.readPlainly} {
			r, got := bitstream.NewReader(b, 0, len(b)), make([]int64, len(want))
			cr.readHeader(&r)
			read(&r, got)
			require.Equal(t, want, got)
			require.Equal(t, uint64(8*len(b)-fast.Len()), r.Left())
		}
	})
}

func TestTimesRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := append(anyInts(t), 0)
		slices.Sort(want)
		want = slices.Compact(want)
		got, err := DecodeTimes([]int64{7}, AppendTimes(nil, want))
		require.NoError(t, err)
		require.Equal(t, append([]int64{7}, want...), got)
	})
}

// scrapeTimes returns n times 15 s apart, of which one in lateOneIn is up to 4 ms late.
func scrapeTimes(n, lateOneIn int) []int64 {
	rng := rand.New(rand.NewPCG(1, 0))
	times := make([]int64, n)
	for i := range times {
		if times[i] = 1_700_000_000_000 + 15_000*int64(i); rng.IntN(lateOneIn) == 0 {
			times[i] += 1 + rng.Int64N(4)
		}
	}
	return times
}

func TestScrapeTimesAreSmall(t *testing.T) {
	const n = 5760
	require.LessOrEqual(t, len(AppendTimes(nil, scrapeTimes(n, math.MaxInt))), 16)
	require.LessOrEqual(t, len(AppendTimes(nil, scrapeTimes(n, 20))), n/16)
	require.LessOrEqual(t, len(AppendTimes(nil, scrapeTimes(n, 1))), n*21/80)
	require.LessOrEqual(t, len(AppendTimes(nil, slices.Delete(scrapeTimes(n, math.MaxInt), 100, 400))), 32)
}

// thinned keeps each time with the given chance, but never one of the skip after one that it kept.
func thinned(times []int64, chance float64, skip int) (kept []int64) {
	rng := rand.New(rand.NewPCG(2, 0))
	for i := 0; i < len(times); i++ {
		if rng.Float64() < chance {
			kept = append(kept, times[i])
			i += skip
		}
	}
	return kept
}

func TestThinnedTimesAreSmall(t *testing.T) {
	check := func(want []int64, bitsEach float64) {
		t.Helper()
		b := AppendTimes(nil, want)
		require.LessOrEqual(t, float64(8*len(b))/float64(len(want)), bitsEach)
		got, err := DecodeTimes(nil, b)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	check(thinned(scrapeTimes(5760, 20), 0.99, 0), 0.8)
	check(thinned(scrapeTimes(5760, 20), 0.3, 0), 3.8)
	check(thinned(scrapeTimes(5760, 1), 0.3, 0), 5.4)
	check(thinned(scrapeTimes(5760, 1), 0.3, 6), 5.6) // no two are neighbours
	check(thinned(scrapeTimes(300, 20), 0.1, 0), 12)
}

func TestTimesMustAscend(t *testing.T) {
	_, err := DecodeTimes(nil, AppendTimes(nil, []int64{1, 5, 5, 9}))
	require.ErrorIs(t, err, ErrCorrupt)
}

func FuzzLists(f *testing.F) {
	f.Add(AppendTimes(nil, scrapeTimes(600, 3)))
	f.Add(AppendTimes(nil, thinned(scrapeTimes(600, 3), 0.3, 0)))
	f.Add(AppendInts(nil, scrapeTimes(600, 1)))
	f.Fuzz(func(t *testing.T, b []byte) {
		if times, err := DecodeTimes(nil, b); err == nil {
			again, err := DecodeTimes(nil, AppendTimes(nil, times))
			require.NoError(t, err)
			require.True(t, slices.Equal(times, again))
		}
		if ints, _, err := DecodeInts(nil, b, 4096); err == nil {
			again, _, err := DecodeInts(nil, AppendInts(nil, ints), 4096)
			require.NoError(t, err)
			require.True(t, slices.Equal(ints, again))
		}
	})
}
