package regions_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/sample"
)

func TestExpiryIsExactToTheMillisecond(t *testing.T) {
	s := openManual(t, regions.Options{Retention: 24 * time.Hour})
	s.write(contents{"gone": {at(noon+minute-1, 1)}, "kept": {at(noon+minute-1, 1), at(noon+minute, 2)}})
	s.now.Add(day + minute)
	s.inEveryState(func() {
		requireSame(t, contents{"kept": {at(noon+minute, 2)}}, s.read(everything))
		require.Equal(t, []string{"kept"}, s.present(everything, sample.AllTime()))
	})
}

func TestTheHorizonNeverFalls(t *testing.T) {
	s := openManual(t, regions.Options{})
	require.EqualValues(t, math.MinInt64, s.table().Horizon())
	s.alter(func(schema *regions.Schema) { schema.Retention = model.Duration(time.Hour) })
	s.pass(minute)
	s.alter(func(schema *regions.Schema) { schema.Retention = 0 })
	require.Equal(t, noon+minute-hour, s.table().Horizon())
}

func TestRetentionBySelector(t *testing.T) {
	s := openManual(t, regions.Options{})
	s.alter(func(schema *regions.Schema) {
		schema.Rules = []regions.RetentionRule{{Selector: `{env="dev"}`, Retention: model.Duration(7 * 24 * time.Hour)}}
	})
	s.write(contents{`m{env="dev"}`: {at(noon, 1)}, `m{env="prod"}`: {at(noon, 1)}})
	s.pass(7 * day)
	require.Len(t, s.read("m"), 2)
	s.pass(2 * hour)
	require.Equal(t, 1, s.Status().Series, "background work has removed the series")

	written, err := s.tryWrite(contents{`m{env="dev"}`: {at(noon, 2)}, `m{env="prod"}`: {at(noon, 2)}})
	require.NoError(t, err)
	require.ErrorContains(t, written.Cause, "older than the retention")
	s.inEveryState(func() { requireSame(t, contents{`m{env="prod"}`: {at(noon, 2)}}, s.read("m")) })
}

func TestRetentionBySize(t *testing.T) {
	const limit = 200_000
	s := openManual(t, regions.Options{RetentionSize: limit})
	for range 12 {
		s.write(manySeries("m", 0, 400, s.now.Load()-hour))
		s.pass(day)
		require.Less(t, s.Status().RunBytes, int64(limit))
	}
	s.restart()
	floor := s.Status().SizeFloor.UnixMilli()
	days := int((s.now.Load() - floor) / day)
	require.InDelta(t, 4, days, 1)
	got := s.read("m")
	require.Len(t, got, 400)
	for _, samples := range got {
		require.Len(t, samples, 10*days, "every series has the same days")
	}
	written, err := s.tryWrite(contents{"m": {at(floor-1, 1)}})
	require.NoError(t, err)
	require.Equal(t, 1, written.Refused)

	s.opts.RetentionSize *= 10
	s.restart()
	s.write(contents{"m": {at(floor-1, 1)}})
}

func TestTheSizeLimitCountsOnlyWhatWouldStay(t *testing.T) {
	fill := func(s *testStore, table string, days int64) {
		for age := range days {
			must(must(s.Table(table)).Write(t.Context(), manySeries("m", 0, 100, noon-(age+1)*day).batch(sample.Samples)))
		}
		s.flush()
	}
	daysKept := func(s *testStore) int { return len(s.read(`m{n="0"}`)[`m{n="0"}`]) / 10 }
	limitTo := func(s *testStore, percent int64) {
		s.opts.RetentionSize = s.Status().RunBytes * percent / 90
		s.restart()
	}

	t.Run("not what has expired", func(t *testing.T) {
		s := openManual(t, regions.Options{PreSplit: 1})
		require.NoError(t, s.CreateTable("dev", regions.Schema{PreSplit: 1}))
		fill(s, regions.DefaultTable, 20)
		limitTo(s, 150)
		fill(s, "dev", 20)
		require.NoError(t, s.AlterTable("dev", func(schema *regions.Schema) { schema.Retention = model.Duration(time.Hour) }))
		s.pass(1)
		require.Equal(t, 20, daysKept(s))
	})
	t.Run("not the copies of a split", func(t *testing.T) {
		var duringCompaction func()
		s := openManual(t, regions.Options{PreSplit: 1, FS: onNewRun(vfs.NewMem(), &duringCompaction)})
		fill(s, regions.DefaultTable, 1)
		limitTo(s, 130)
		require.NoError(t, s.table().Split(t.Context(), s.table().Regions()[0].ID))
		duringCompaction = func() { duringCompaction = func() { require.NoError(t, s.Expire()) } }
		s.compact()
		require.Nil(t, duringCompaction)
		require.Equal(t, 1, daysKept(s))
	})
	t.Run("single days of a sparse run", func(t *testing.T) {
		s := openManual(t, regions.Options{PreSplit: 1})
		fill(s, regions.DefaultTable, 32)
		limitTo(s, 80)
		s.pass(2 * hour)
		require.InDelta(t, 25, daysKept(s), 1)
		require.Less(t, s.Status().RunBytes, s.opts.RetentionSize)

		s.delete("m", sample.AllTime())
		s.compact()
		s.pass(1)
		s.write(contents{"m": {at(noon-40*day, 1)}}) // there is room again
	})
}

func TestTheClockIsRememberedAcrossACrash(t *testing.T) {
	mem := vfs.NewCrashableMem()
	s := openManual(t, regions.Options{FS: mem})
	s.pass(10 * day)
	s.crash(mem)
	require.Empty(t, s.Status().Clock)
}

func TestChurnLevelsOff(t *testing.T) {
	const generation = 300
	s := openManual(t, regions.Options{Retention: 48 * time.Hour})
	var early regions.Status
	for i := range 80 {
		s.write(manySeries("m", i*generation, (i+1)*generation, s.now.Load()-hour))
		s.pass(6 * hour)
		if i == 39 {
			early = s.Status()
		}
	}
	late := s.Status()
	require.LessOrEqual(t, late.Series, 13*generation)
	require.InEpsilon(t, early.RunBytes, late.RunBytes, 0.2)
	require.Less(t, late.IndexBytes, 2*early.IndexBytes)
	require.Empty(t, s.present(`m{n="1"}`, sample.AllTime()))

	// The cache may still know this series by the id that was pruned.
	revived := fmt.Sprintf(`m{n="%d"}`, 66*generation)
	want := contents{revived: {at(s.now.Load(), 1)}}
	s.write(want)
	s.inEveryState(func() { requireSame(t, want, s.read(revived)) })
}

func TestClockBehind(t *testing.T) {
	s := openManual(t, regions.Options{})
	s.now.Add(-2 * hour)
	s.restart()
	_, err := s.tryWrite(contents{"m": {at(noon+2*hour, 1)}})
	require.ErrorIs(t, err, regions.ErrUnavailable)
	require.ErrorContains(t, err, "before its last commit")
	s.write(contents{"m": {at(noon, 1)}})

	s.now.Store(noon)
	written, err := s.tryWrite(contents{"m": {at(noon+2*hour, 1)}})
	require.NoError(t, err)
	require.Equal(t, 1, written.Refused)
	require.Empty(t, s.Status().Clock)
}

func TestClockJumpsAhead(t *testing.T) {
	for name, c := range map[string]struct {
		resolve func(*testStore)
		kept    int
	}{
		"it is put right": {func(s *testStore) { s.now.Store(noon) }, 1},
		"it is confirmed": {func(s *testStore) { require.NoError(t, s.ConfirmClock()) }, 0},
		"a day goes by":   {func(s *testStore) { s.now.Add(hour) }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := openManual(t, regions.Options{Retention: 72 * time.Hour})
			s.write(contents{"m": {at(noon, 1)}})
			s.now.Add(365 * day)
			s.restart()
			s.compact()
			s.pass(23 * hour)
			require.Contains(t, s.Status().Clock, "jumped")
			require.Len(t, s.read("m"), 1)
			_, err := s.tryWrite(contents{"m": {at(noon-4*day, 1)}})
			require.ErrorIs(t, err, regions.ErrUnavailable)

			c.resolve(s)
			s.pass(1)
			require.Empty(t, s.Status().Clock)
			require.Len(t, s.read("m"), c.kept)
			require.Equal(t, c.kept, s.Status().Series)
		})
	}
}
