package regions_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/sample"
)

// The series is long enough to be flushed and compacted in stretches, and crosses midnight.
func TestLongSeriesInAnyOrderOfArrival(t *testing.T) {
	const n, interval, start = 330_000, 10, noon - 12*hour - 10*minute
	rng := rand.New(rand.NewPCG(1, 2))
	all := every(interval, start, start+n*interval, func(int) float64 { return float64(rng.IntN(50)) })
	for name, arrange := range map[string]func([]sample.Sample) []sample.Sample{
		"oldest first": func(s []sample.Sample) []sample.Sample { return s },
		"newest block first": func(s []sample.Sample) []sample.Sample {
			blocks := slices.Collect(slices.Chunk(s, 7000))
			slices.Reverse(blocks)
			return slices.Concat(blocks...)
		},
		"shuffled": func(s []sample.Sample) []sample.Sample {
			rand.New(rand.NewPCG(3, 4)).Shuffle(len(s), func(i, j int) { s[i], s[j] = s[j], s[i] })
			return s
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := openManual(t, regions.Options{PreSplit: 1})
			want, sent := slices.Clone(all), arrange(slices.Clone(all))
			s.write(contents{"m": sent[:n/20], `m{n="short"}`: all[:3]})
			s.flush()
			s.write(contents{"m": sent[n/20:]})
			var replaced, changes []sample.Sample
			for i := 5; i < n; i += n / 7 {
				replaced = append(replaced, want[i])
				want[i].Value = -1
				changes = append(changes, want[i])
			}
			s.write(contents{"m": changes})
			s.inEveryState(func() { checkLongSeries(t, s, want, replaced) })

			gone := sample.Range{Min: want[n/2].Time, Max: want[n-2].Time}
			s.delete(`m{n=""}`, gone)
			isGone := func(s sample.Sample) bool { return gone.Contains(s.Time) }
			checkLongSeries(t, s, slices.DeleteFunc(want, isGone), slices.DeleteFunc(replaced, isGone))
			require.NoError(t, s.Close())
			require.Empty(t, findingsIn(t, s.opts.FS))
		})
	}
}

func checkLongSeries(t *testing.T, s *testStore, want, replaced []sample.Sample) {
	req := tsdb.Request{Matchers: matchersOf(`m{n=""}`), Range: sample.AllTime(), Versions: true}
	got, overwritten, _, err := scan(t, s.table(), req)
	require.NoError(t, err)
	requireSame(t, contents{"m": want}, got)
	requireSame(t, contents{"m": replaced}, overwritten)

	rng := rand.New(rand.NewPCG(uint64(len(want)), 2))
	// Columns of the second day start 60,000 samples in, and 65,536 apart.
	for _, from := range []int{0, 59_999, 60_000, 125_535, 125_536, rng.IntN(len(want)), len(want) - 1} {
		part := want[from:min(len(want), from+1+rng.IntN(2)*rng.IntN(3000))]
		req = tsdb.Request{Matchers: req.Matchers, Range: sample.Range{Min: part[0].Time - rng.Int64N(2), Max: part[len(part)-1].Time + rng.Int64N(2)}}
		requireSame(t, contents{"m": part}, s.readRange(`m{n=""}`, req.Range))
		req.Latest, req.Range.Min = true, req.Range.Min-hour
		got, _, _, err = scan(t, s.table(), req)
		require.NoError(t, err)
		requireSame(t, contents{"m": part[len(part)-1:]}, got)
	}
}

func TestDownsamplingSeesAResetBetweenStretches(t *testing.T) {
	const start, reset = noon - 12*hour - 3*day, 1 << 17
	s := openManual(t, regions.Options{PreSplit: 1})
	s.write(contents{
		`h_bucket{le="+Inf"}`: every(10, start, start+10*(reset+70_000), func(i int) float64 { return float64(i % reset) }),
		`h_bucket{le="1"}`:    every(10, start+10*(reset-1000), start+10*(reset+1000), func(int) float64 { return 0 }),
	})
	s.flush()
	s.alter(func(schema *regions.Schema) {
		schema.Downsample = regions.Downsample{After: model.Duration(24 * time.Hour), Interval: model.Duration(5 * time.Minute)}
	})
	s.compact()
	for series, thin := range s.read(everything) {
		require.Less(t, len(thin), 20, series)
		require.Subset(t, timesOf(thin), []int64{start + 10*(reset-1), start + 10*reset}, series)
	}
}
