package regions_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/prometheus/common/model"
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

func TestABackfillIsFlushedOnceItEnds(t *testing.T) {
	s := openManual(t, regions.Options{})
	const part = 1 << 20
	for from := int64(0); from < 3*part; from += part {
		s.write(contents{"m": every(1, from, from+part, rising)})
		s.pass(5000)
		require.Empty(t, s.runFiles(), "while it goes on")
	}
	s.write(contents{"m": {at(4*part, 1)}}) // scrapes do not hold it back
	s.pass(5000)
	require.NotEmpty(t, s.runFiles())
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
	s := openManual(t, regions.Options{Memory: 2 << 20, PreSplit: 1})
	for n, refused := 0, 0; refused == 0; n += 500 {
		s.flush()
		s.pass(1)
		refused = must(s.tryWrite(manySeries("m", n, n+500, noon-hour))).Refused
	}
	s.flush()
	written := must(s.tryWrite(contents{"a": {at(noon, 1)}, `m{n="1"}`: {at(noon, 1)}, "z": {at(noon, 1)}}))
	require.Equal(t, []int{1, 2}, []int{written.Samples, written.Refused})
	require.ErrorContains(t, written.Cause, "--memory")
	requireSame(t, contents{`m{n="1"}`: {at(noon, 1)}}, s.readRange(everything, sample.Range{Min: noon, Max: noon}))
}

func TestALongConstantSeriesCountsAgainstTheBudget(t *testing.T) {
	s := openManual(t, regions.Options{Memory: 8 << 20})
	s.write(contents{"up": every(1000, noon-day, noon, func(int) float64 { return 1 })})
	s.pass(1)
	require.Positive(t, s.Status().Runs)
}

func TestCompactionRate(t *testing.T) {
	for rate, finishes := range map[int64]bool{0: true, 1: false} {
		s := openManual(t, regions.Options{PreSplit: 1, CompactionRate: rate})
		for i := range int64(2) {
			s.write(manySeries("m", 0, 100, noon-hour+i*10*minute))
			s.flush()
		}
		// At a byte a second, the limiter sees at once that it cannot meet the deadline.
		deadline := time.Minute
		if !finishes {
			deadline = 900 * time.Millisecond
		}
		ctx, cancel := context.WithTimeout(t.Context(), deadline)
		if err := s.Compact(ctx); finishes {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, "deadline")
		}
		cancel()
	}
}

func TestAWithdrawnRuleDestroysNothing(t *testing.T) {
	var withdraw func()
	s := openManual(t, regions.Options{PreSplit: 1, FS: onNewRun(vfs.NewMem(), &withdraw)})
	want := contents{"a": every(day, noon-9*day, noon, rising), "b": every(day, noon-9*day, noon, rising)}
	s.write(want)
	s.flush()
	s.alter(func(schema *regions.Schema) {
		schema.Rules = []regions.RetentionRule{{Selector: "a", Retention: model.Duration(time.Hour)}}
	})
	withdraw = func() { s.alter(func(schema *regions.Schema) { schema.Rules = nil }) }
	s.compact()
	require.Nil(t, withdraw)
	requireSame(t, want, s.read(everything))
}

// onNewRun calls a hook, once it is set, when the next run is created, and clears it.
func onNewRun(fs vfs.FS, hook *func()) vfs.FS {
	return errorfs.Wrap(fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpCreate && strings.HasSuffix(op.Path, ".sst") && *hook != nil {
			call := *hook
			*hook = nil
			call()
		}
		return nil
	}))
}

func TestDeleteRewritesOnlyTheRunsThatHaveTheSeries(t *testing.T) {
	s := openManual(t, regions.Options{PreSplit: 1})
	s.write(contents{"kept": {at(noon-day, 1), at(noon, 1)}, "gone": {at(noon, 1)}})
	s.flush()
	before := s.runFiles()
	s.delete("gone", sample.AllTime())
	s.compact()
	after := s.runFiles()
	require.Len(t, slices.DeleteFunc(before, func(path string) bool { return !slices.Contains(after, path) }), 1)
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
	t.Run("not series with one salt", func(t *testing.T) {
		s := openManual(t, regions.Options{PreSplit: 1, SplitSize: 1})
		for i := range 300 {
			s.write(contents{fmt.Sprintf(`m{le="%d"}`, i): {at(noon, 1)}})
		}
		s.pass(hour)
		require.Len(t, s.table().Regions(), 1)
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
// a reader knows what it must see at least, and so does a store recovered from a power cut.
func TestWritesAndReadsGoOnDuringMaintenance(t *testing.T) {
	const writers, rounds = 3, 60
	mem := vfs.NewCrashableMem()
	s := openStore(t, regions.Options{FS: mem, PreSplit: 1, CompactionThreshold: 2})
	var acknowledged [writers]atomic.Int64
	var group sync.WaitGroup
	name := func(writer int, n int64) string { return fmt.Sprintf(`m{n="%d",w="%d"}`, n, writer) }
	checkIn := func(s *testStore, writer int, done int64) {
		got, _, _, err := scan(t, s.table(), tsdb.Request{Matchers: matchersOf(fmt.Sprintf(`m{w="%d"}`, writer)), Range: sample.Range{Max: noon + done - 1}})
		assert.NoError(t, err)
		for n := range done {
			assert.Len(t, got[name(writer, n)], int(done-n))
		}
	}
	check := func(writer int) { checkIn(s, writer, acknowledged[writer].Load()) }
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
		done := acknowledged[i%writers].Load()
		checkIn(openManual(t, regions.Options{FS: mem.CrashClone(vfs.CrashCloneCfg{})}), i%writers, done)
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
