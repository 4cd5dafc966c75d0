package regions_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/sample"
)

func TestFlushByAge(t *testing.T) {
	s := openManual(t, regions.Options{})
	s.write(contents{"m": {at(noon, 1)}})
	s.pass(29 * minute)
	require.Zero(t, s.Status().Runs)
	s.pass(minute)
	require.Positive(t, s.Status().Runs)
	require.Zero(t, s.Status().WALBytes+s.Status().MemStoreBytes)
}

func TestFlushByWALSize(t *testing.T) {
	s := openManual(t, regions.Options{RetentionSize: 1 << 20})
	s.write(manySeries("m", 0, 500, noon-hour))
	s.pass(1)
	require.Zero(t, s.Status().Runs)
	s.write(manySeries("m", 500, 3000, noon-hour))
	s.pass(1)
	require.Positive(t, s.Status().Runs)
}

func TestMemoryBudget(t *testing.T) {
	const budget = 4 << 20
	s := openManual(t, regions.Options{Memory: budget})
	var err error
	for start := noon - day; err == nil; start += 10 * minute {
		_, err = s.tryWrite(manySeries("m", 0, 2000, start))
		require.Less(t, s.Status().MemStoreBytes+s.Status().IndexBytes, int64(budget+budget/10))
	}
	require.ErrorIs(t, err, regions.ErrUnavailable)
	require.ErrorContains(t, err, "memory limit")
	s.pass(1)
	s.write(contents{`m{n="1"}`: {at(noon, 1)}})
}

func TestFullIndexStillTakesKnownSeries(t *testing.T) {
	s := openManual(t, regions.Options{Memory: 2 << 20})
	var err error
	for n := 0; err == nil; n += 500 {
		s.flush()
		s.pass(1)
		_, err = s.tryWrite(manySeries("m", n, n+500, noon-hour))
	}
	require.ErrorIs(t, err, regions.ErrUnavailable)
	require.ErrorContains(t, err, "--memory")
	s.flush()
	s.write(contents{`m{n="1"}`: {at(noon, 1)}})
}

func TestMinorCompactionAndPushBack(t *testing.T) {
	s := openManual(t, regions.Options{PreSplit: 1, CompactionThreshold: 3, BlockingRuns: 5})
	runs := func() int { return s.table().Regions()[0].Runs }
	var counts []int
	for i := range int64(9) {
		s.write(contents{"m": {at(noon+i, 1)}})
		s.flush()
		s.pass(1)
		counts = append(counts, runs())
	}
	require.Equal(t, []int{1, 2, 1, 2, 1, 2, 1, 2, 1}, counts)

	for runs() < 5 {
		s.write(contents{"m": {at(noon, float64(runs()))}})
		s.flush()
	}
	_, err := s.tryWrite(contents{"m": {at(noon, 1)}})
	require.ErrorIs(t, err, regions.ErrUnavailable)
	require.ErrorContains(t, err, "compaction is behind")
	s.pass(1)
	s.write(contents{"m": {at(noon, 1)}})
}

func TestMinorCompactionWorksInTiers(t *testing.T) {
	s := openManual(t, regions.Options{PreSplit: 1, CompactionThreshold: 3})
	var counts []int
	for i := range int64(9) {
		s.write(contents{"m": {at(noon+i, 1)}})
		s.flush()
		s.pass(1)
		counts = append(counts, s.table().Regions()[0].Runs)
	}
	require.Equal(t, []int{1, 2, 1, 2, 3, 2, 3, 4, 1}, counts)
}

func TestMajorCompactionFollowsTheCalendar(t *testing.T) {
	s := openManual(t, regions.Options{PreSplit: 1, MajorInterval: 100 * time.Hour})
	runs := func() int { return s.table().Regions()[0].Runs }
	writeRun := func(t int64) {
		s.write(contents{"m": {at(t, 1)}})
		s.flush()
	}
	writeRun(noon)
	writeRun(noon + 1)
	s.pass(12*hour + 59*minute)
	require.Equal(t, 2, runs(), "the day still expects samples")
	s.pass(minute)
	require.Equal(t, 1, runs())

	writeRun(noon + day/2)
	s.pass(2 * day)
	require.Equal(t, 2, runs())
	s.pass(32 * day)
	require.Equal(t, 1, runs(), "small days share a run once their stretch is over")
}

func TestSparseYearsMakeFewRuns(t *testing.T) {
	s := openManual(t, regions.Options{PreSplit: 1})
	want := contents{"m": every(day, noon-3650*day, noon, rising)}
	s.write(want)
	s.inEveryState(func() { requireSame(t, want, s.read("m")) })
	require.Less(t, s.Status().Runs, 3650/32+34)
}

func TestAutomaticSplits(t *testing.T) {
	t.Run("by size", func(t *testing.T) {
		s := openManual(t, regions.Options{PreSplit: 1, SplitSize: 130_000})
		want := manySeries("m", 0, 2000, noon-hour)
		s.write(want)
		s.pass(1)
		require.Len(t, s.table().Regions(), 1)
		s.pass(hour)
		s.pass(hour)
		require.Len(t, s.table().Regions(), 2)
		s.inEveryState(func() { requireSame(t, want, s.read("m")) })
	})
	t.Run("by load", func(t *testing.T) {
		s := openManual(t, regions.Options{PreSplit: 1, SplitRate: 50})
		s.pass(1)
		for i, regions := range []int{1, 2} {
			s.write(manySeries("m", 0, 1000*(i+1), noon-hour))
			s.pass(5 * minute)
			require.Len(t, s.table().Regions(), regions)
		}
	})
}

// Each writer adds a new series and a sample to all its others in every round, so
// a reader knows what it must see at least.
func TestWritesAndReadsGoOnDuringMaintenance(t *testing.T) {
	const writers, rounds = 3, 60
	s := openStore(t, regions.Options{PreSplit: 1, CompactionThreshold: 2})
	var acknowledged [writers]atomic.Int64
	var group sync.WaitGroup
	name := func(writer int, n int64) string { return fmt.Sprintf(`m{n="%d",w="%d"}`, n, writer) }
	check := func(writer int) {
		done := acknowledged[writer].Load()
		got, _, _, err := scan(t, s.table(), tsdb.Request{Matchers: matchersOf(fmt.Sprintf(`m{w="%d"}`, writer)), Range: sample.Range{Max: noon + done - 1}})
		assert.NoError(t, err)
		for n := range done {
			assert.Len(t, got[name(writer, n)], int(done-n))
		}
	}
	progress := make(chan struct{}, 1)
	for w := range writers {
		group.Go(func() {
			for round := range int64(rounds) {
				batch := contents{}
				for n := range round + 1 {
					batch[name(w, n)] = []sample.Sample{at(noon+round, 1)}
				}
				_, err := s.tryWrite(batch)
				assert.NoError(t, err)
				acknowledged[w].Add(1)
				check((w + 1) % writers)
				if w == 0 && round%3 == 0 {
					progress <- struct{}{}
				}
			}
		})
	}
	for i := range rounds / 3 {
		<-progress
		infos := s.table().Regions()
		switch i % 4 {
		case 0:
			s.write(contents{fmt.Sprint("doomed", i): {at(noon, 1)}})
			s.delete(`{__name__=~"doomed.*"}`, sample.AllTime())
			s.compact()
		default:
			require.NoError(t, s.table().Split(t.Context(), infos[i%len(infos)].ID))
		}
	}
	group.Wait()
	s.inEveryState(func() {
		for w := range writers {
			check(w)
		}
	})
}
