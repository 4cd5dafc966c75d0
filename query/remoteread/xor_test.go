package remoteread

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/prometheus/prometheus/prompb"
	"github.com/prometheus/prometheus/tsdb/chunkenc"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/tsdb/sample"
)

// randomTimes has changes of step on both sides of each limit of the format.
func randomTimes(r *rand.Rand) []int64 {
	times, step := []int64{r.Int64N(1<<50) - 1<<49}, int64(1<<21)
	for n, jitter := r.IntN(1<<r.IntN(11)), r.IntN(4); len(times) <= n; {
		if r.IntN(4) < jitter {
			change := (1<<[]int{0, 13, 16, 19}[r.IntN(jitter+1)] + r.Int64N(3) - 1) * (1 - 2*r.Int64N(2))
			step = max(1, step+change)
		}
		times = append(times, times[len(times)-1]+step)
	}
	return times
}

func TestPrometheusReadsOurChunks(t *testing.T) {
	var x xorEncoder
	for seed := range uint64(3000) {
		r := rand.New(rand.NewPCG(seed/3, 0)) // so that plans are used again
		times := randomTimes(r)
		if r = rand.New(rand.NewPCG(seed, 1)); len(times) > 2 && times[1]+1 < times[2] {
			times[1] += r.Int64N(2) // and not for other times with the same ends
		}
		bits, window := r.Uint64(), uint64(math.MaxUint64)>>r.IntN(65)<<r.IntN(1<<r.IntN(7))
		var values []float64
		var want, got []uint64
		for range times {
			if r.IntN(3) > 0 {
				bits ^= r.Uint64() & window
			}
			values, want = append(values, math.Float64frombits(bits)), append(want, bits)
		}
		var gotTimes []int64
		x.encode(times, values, window == 0 && seed%2 == 0, func(within sample.Range, encoding prompb.Chunk_Encoding, data []byte) {
			chunk, err := chunkenc.FromData(chunkenc.Encoding(encoding), slices.Clone(data))
			require.NoError(t, err)
			first, it := len(got), chunk.Iterator(nil)
			for it.Next() != chunkenc.ValNone {
				at, v := it.At()
				gotTimes, got = append(gotTimes, at), append(got, math.Float64bits(v))
			}
			require.NoError(t, it.Err(), "seed %d", seed)
			require.Equal(t, sample.Range{Min: gotTimes[first], Max: gotTimes[len(got)-1]}, within, "seed %d", seed)
		})
		require.True(t, slices.Equal(times, gotTimes) && slices.Equal(want, got), "seed %d", seed)
	}
}

func BenchmarkXOR(b *testing.B) {
	for name, step := range map[string]float64{"constant": 0, "counter": 1000, "noise": math.Pi} {
		b.Run(name, func(b *testing.B) {
			times, values := make([]int64, 2880), make([]float64, 2880)
			for i := 1; i < len(times); i++ {
				times[i], values[i] = int64(i)*30_000+rand.Int64N(10)/9, values[i-1]+step*float64(rand.IntN(5))
			}
			var x xorEncoder
			for b.Loop() {
				x.encode(times, values, false, func(sample.Range, prompb.Chunk_Encoding, []byte) {})
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(times)), "ns/sample")
		})
	}
}
