package run

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/tsdb/sample"
)

// writeWalks stores columns of 2,000 values. Some are copies of the one before, and some lie close to it.
func writeWalks(t *testing.T, s *Store, rng *rand.Rand, series int) (*Info, []sample.Column) {
	w, columns := s.NewWriter(Info{}, Format{}, 0, 0), make([]sample.Column, series)
	for id := range columns {
		for i := range 2000 {
			v := float64(rng.IntN(1 << 20))
			if id%4 > 0 {
				v = columns[id-1].Values[i] + float64(rng.IntN(id%4))
			}
			columns[id].AppendFloat(int64(i), v)
		}
		w.Add(uint32(id), &columns[id], new(sample.Column), id%4 == 0)
	}
	_, err := w.EndPage(1, FinalPage)
	require.NoError(t, err)
	info, err := w.Finish()
	require.NoError(t, err)
	return &info, columns
}

// requireWindows reads a window of each column as a query does.
func requireWindows(t *testing.T, s *Store, info *Info, want []sample.Column, window func() (from, to int)) {
	var r Reader
	r.Open(s)
	defer r.Close()
	r.CacheValues = true
	read := 0
	require.NoError(t, r.Pages(info, 1, []uint32{0}, sample.AllTime(), func(p *Page) bool {
		for column, id := range p.IDs {
			var got sample.Column
			from, to := window()
			_, err := p.Times(column)
			require.NoError(t, err)
			_, err = p.AppendValues(&got, column, from, to)
			require.NoError(t, err)
			require.Equal(t, want[id].Values[from:to], got.Values, "series %d", id)
			read++
		}
		return true
	}))
	require.Len(t, want, read)
}

func keptColumns(s *Store) int { return len(s.numbers.young) + len(s.numbers.old) }

func wholeWalk() (from, to int) { return 0, 2000 }

func TestCachedValuesEqualTheStoredOnes(t *testing.T) {
	s, rng := openStore(t), rand.New(rand.NewPCG(1, 2))
	for range 8 {
		first, firstColumns := writeWalks(t, s, rng, 24) // in two tiles
		second, secondColumns := writeWalks(t, s, rng, 4)
		window := func() (from, to int) {
			from = rng.IntN(2000)
			return from, from + 1 + rng.IntN(min(2000-from, 300))
		}
		for range 8 {
			requireWindows(t, s, first, firstColumns, window)
			requireWindows(t, s, second, secondColumns, window)
		}
		require.Positive(t, keptColumns(s))
		s.Release(first.File, second.File)
		require.Zero(t, keptColumns(s))
	}
}

func TestOnlyWhatIsReadAgainAndFitsIsCached(t *testing.T) {
	s, rng := openStore(t), rand.New(rand.NewPCG(3, 4))
	large, columns := writeWalks(t, s, rng, 80) // more than a generation holds
	for range 3 {
		requireWindows(t, s, large, columns, wholeWalk)
	}
	require.Zero(t, keptColumns(s))

	small, columns := writeWalks(t, s, rng, 1)
	requireWindows(t, s, small, columns, wholeWalk)
	require.Zero(t, keptColumns(s))
	requireWindows(t, s, small, columns, wholeWalk)
	require.Equal(t, 1, keptColumns(s))

	missed := s.numbers.missedKiB.Load()
	requireWindows(t, s, small, columns, func() (from, to int) { return 5, 900 })
	require.Equal(t, missed, s.numbers.missedKiB.Load())
}
