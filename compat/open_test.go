package compat

import (
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/backup"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

func (p place) archive() backup.Archive {
	if p.bucket != nil {
		return backup.InBucket(p.bucket)
	}
	return backup.Dir{FS: p.fs, Path: dataDir}
}

func restore(t *testing.T, format string, to place) place {
	from := frozen(format, "backup").inDirectory(t).archive()
	require.Empty(t, must(backup.Check(t.Context(), from, nil)).Findings)
	must(backup.Restore(t.Context(), from, to.archive(), backup.Options{}))
	return to
}

// eachFrozenStore runs a test on each way to come by a store of each format.
func eachFrozenStore(t *testing.T, test func(t *testing.T, p place, want string)) {
	formats := must(os.ReadDir("testdata"))
	require.NotEmpty(t, formats)
	for _, entry := range formats {
		format := entry.Name()
		want := string(must(os.ReadFile(path.Join("testdata", format, "contents.txt"))))
		t.Run(format+"/directory", func(t *testing.T) { test(t, frozen(format, "directory").inDirectory(t), want) })
		t.Run(format+"/bucket", func(t *testing.T) { test(t, frozen(format, "bucket").inBucket(t), want) })
		t.Run(format+"/backup to a directory", func(t *testing.T) { test(t, restore(t, format, tree{}.inDirectory(t)), want) })
		t.Run(format+"/backup to a bucket", func(t *testing.T) { test(t, restore(t, format, tree{}.inBucket(t)), want) })
	}
}

func requireContents(t *testing.T, want string, s *regions.Store) {
	t.Helper()
	got, err := contents(t, s)
	require.NoError(t, err)
	wanted, lines := strings.Split(want, "\n"), strings.Split(got, "\n")
	for i := range min(len(wanted), len(lines)) {
		require.Equal(t, wanted[i], lines[i], "line %d of the contents", i+1)
	}
	require.Len(t, lines, len(wanted))
}

func TestFrozenStoresOpenWhole(t *testing.T) {
	eachFrozenStore(t, func(t *testing.T, p place, want string) {
		require.Empty(t, must(p.check(t, false)).Findings)
		for _, now := range []time.Time{frozenAt.AddDate(-5, 0, 0), frozenAt.AddDate(30, 0, 0)} {
			s := p.copy(t).open(t, now)
			requireContents(t, want, s)
			require.NoError(t, s.ConfirmClock())
			requireContents(t, want, s)
		}

		// Rewritten by this build, it is still the same.
		s := p.open(t, frozenAt)
		requireContents(t, want, s)
		require.NoError(t, s.Flush(t.Context()))
		require.NoError(t, s.Compact(t.Context()))
		require.NoError(t, s.CollectGarbage(t.Context()))
		require.NoError(t, s.Close())
		require.Empty(t, must(p.check(t, false)).Findings)
		requireContents(t, want, p.open(t, frozenAt))
	})
}

func TestWorkGoesOnInFrozenStores(t *testing.T) {
	eachFrozenStore(t, func(t *testing.T, p place, _ string) {
		table := must(p.open(t, frozenAt).Table("default"))
		all := must(readSeries(t, table, tsdb.Request{Range: sample.AllTime()}))
		for _, set := range slices.Sorted(maps.Keys(all)) {
			byName := must(readSeries(t, table, tsdb.Request{Sets: []labelset.Set{labelset.Set(set)}, Range: sample.AllTime()}))
			require.Equal(t, map[string]string{set: all[set]}, byName)
		}

		addDelta(t, table, 0)
		total := must(readSeries(t, table, tsdb.Request{Sets: []labelset.Set{setOf(deltaSeries)}, Range: sample.AllTime(), Latest: true}))
		require.Equal(t, " +0=25", total[string(setOf(deltaSeries))], "four deltas of 5 came before")

		require.False(t, must(claim(t, table, "b", -20*minute)), "replica a was elected")
		require.True(t, must(claim(t, table, "a", -20*minute)))
	})
}
