package backup_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/backup"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/record"
	"github.com/halitedb/halite/tsdb/run"
)

// The regions' cuts differ and lie far above the start of a new WAL.
func TestRestoredStoreKeepsWhatItAcknowledges(t *testing.T) {
	s, dest := filled(t), newDir()
	for i := range int64(50) {
		s.write("team", "kept", noon+i)
	}
	s.backUp(dest)
	restored := restore(t, dest)
	for i := range int64(3) {
		require.NoError(t, restored.CreateTable(fmt.Sprint("new", i), regions.Schema{}))
		for _, table := range restored.Tables() {
			restored.write(table.Name(), "kept", noon-i)
			restored.write(table.Name(), fmt.Sprint("born", i), noon)
		}
		want, crashed := restored.dump(), afterPowerCut(restored.dir)
		require.Empty(t, must(regions.Check(t.Context(), regions.CheckOptions{FS: crashed.FS, Dir: crashed.Path})).Findings)
		restored = open(t, crashed)
		require.Equal(t, want, restored.dump())
	}
}

func TestFaultAtEveryStepOfARestore(t *testing.T) {
	s, source := filled(t), newDir()
	s.backUp(source)
	want := s.dump()
	restoreTo := func(to backup.Dir) (backup.Result, error) {
		return backup.Restore(t.Context(), source, to, backup.Options{})
	}
	resumed := 0
	atEveryFault(t, newDir(), func(d backup.Dir) error { _, err := restoreTo(d); return err }, func(left backup.Dir, succeeded bool) {
		copied := must(left.List(t.Context(), "runs"))
		if _, err := left.FS.Stat(left.Path + "/records/catalog"); err != nil {
			require.Empty(t, copied)
		} else if early, err := tryOpen(left); err == nil {
			require.Equal(t, want, store{early, t, left}.dump())
			require.NoError(t, early.Close())
			return
		} else {
			require.ErrorContains(t, err, "restore into the data directory is unfinished")
			require.Equal(t, copied, must(left.List(t.Context(), "runs")))
		}
		require.False(t, succeeded)
		if result := must(restoreTo(left)); result.Copied < result.Runs {
			resumed++
		}
		require.Equal(t, runsIn(source), runsIn(left))
		restored := open(t, afterPowerCut(left))
		require.Equal(t, want, restored.dump())
		require.NoError(t, restored.Close())
	})
	require.Positive(t, resumed)
}

func TestReadErrorAtEveryStepOfARestore(t *testing.T) {
	s, source := filled(t), newDir()
	s.backUp(source)
	var to backup.Dir
	atEveryFault(t, source, func(from backup.Dir) error {
		to = newDir()
		_, err := backup.Restore(t.Context(), from, to, backup.Options{})
		return err
	}, func(_ backup.Dir, succeeded bool) {
		if succeeded {
			require.Equal(t, s.dump(), open(t, to).dump())
		}
	})
}

func TestRestoreRefusesWhatItWouldHarm(t *testing.T) {
	s, source := filled(t), newDir()
	s.backUp(source)
	refuses := func(from, to backup.Dir, mention string) {
		t.Helper()
		before := fmt.Sprint(to.FS)
		_, err := backup.Restore(t.Context(), from, to, backup.Options{})
		require.ErrorContains(t, err, mention)
		require.Equal(t, before, fmt.Sprint(to.FS))
	}
	refuses(source, s.dir, "holds a store already")
	refuses(source, source, "not empty")
	refuses(newDir(), newDir(), "holds no backup")
	refuses(s.dir, newDir(), "holds no backup")
	for _, name := range []string{"thesis.tex", "wal/start-0000000000000009", "runs/0000000000000001.sst", "records/region-2", "records/catalog"} {
		to := newDir()
		writeFile(t, to.FS, to.Path+"/"+name, nil)
		refuses(source, to, "refused")
	}
	busy := newDir()
	lock := must(busy.Lock(t.Context()))
	defer lock.Close()
	refuses(source, busy, "may be using")
}

func TestWhatIsLeftOfADamagedBackupCanBeRestored(t *testing.T) {
	s, intact := open(t, newDir()), newDir()
	s.write(main, "m", noon-day)
	s.backUp(intact)
	want := s.dump()
	s.write(main, "m", noon)
	snapshot := must(s.Snapshot(t.Context()))
	defer snapshot.Close()
	must(backup.Take(t.Context(), snapshot, intact, backup.Options{}))
	for name, damage := range damages {
		source, to := afterPowerCut(intact), newDir()
		for _, c := range snapshot.Manifest().Records {
			damage(t, source.FS, source.Path+"/runs/"+c.Runs[1].ID.FileName())
		}
		_, err := backup.Restore(t.Context(), source, to, backup.Options{})
		require.ErrorIs(t, err, run.ErrMismatch, name)
		require.Equal(t, 2, must(backup.Restore(t.Context(), source, to, backup.Options{AllowDamage: true})).Damaged)
		require.Len(t, must(regions.Check(t.Context(), regions.CheckOptions{FS: to.FS, Dir: to.Path, SetAside: true})).Findings, 2)
		require.Equal(t, want, open(t, to).dump())
	}
}

func TestUnfinishedRestoreGivesWayToAnother(t *testing.T) {
	first, second, to := newDir(), newDir(), newDir()
	filled(t).backUp(first)
	damages["flipped"](t, first.FS, runsIn(first)[1])
	_, err := backup.Restore(t.Context(), first, to, backup.Options{})
	require.ErrorIs(t, err, run.ErrMismatch)
	_, err = regions.Check(t.Context(), regions.CheckOptions{FS: to.FS, Dir: to.Path, SetAside: true})
	require.ErrorContains(t, err, "unfinished")

	s := open(t, newDir())
	s.write(main, "other", noon)
	s.backUp(second)
	writeFile(t, to.FS, runsIn(second)[0], make([]byte, len(readFile(second.FS, runsIn(second)[0]))))
	must(backup.Restore(t.Context(), second, to, backup.Options{}))
	require.Equal(t, runsIn(second), runsIn(to))
	require.Equal(t, s.dump(), open(t, to).dump())
}

func TestManifestOfALaterReleaseIsLeftAlone(t *testing.T) {
	s, intact := filled(t), newDir()
	s.backUp(intact)
	path := intact.Path + "/manifest"
	var body json.RawMessage
	require.NoError(t, record.Decode(readFile(intact.FS, path), &body))
	for mention, edit := range map[string][2]string{
		"has format 2":  {`"format":1`, `"format":2`},
		"unknown field": {`"cut":`, `"epoch":3,"cut":`},
	} {
		dest := afterPowerCut(intact)
		writeFile(t, dest.FS, path, must(record.Encode(json.RawMessage(strings.Replace(string(body), edit[0], edit[1], 1)))))
		_, err := backup.Restore(t.Context(), dest, newDir(), backup.Options{})
		require.ErrorContains(t, err, mention)
		_, err = s.tryBackUp(dest, backup.Options{Replace: true})
		require.ErrorContains(t, err, mention)
	}
}

func FuzzManifest(f *testing.F) {
	var file struct{ Snapshot json.RawMessage }
	require.NoError(f, record.Decode(readFile(vfs.Default, "../compat/testdata/v1/backup/manifest"), &file))
	f.Add([]byte(file.Snapshot))
	f.Fuzz(func(t *testing.T, text []byte) {
		if m, err := backup.ParseManifest(text); err == nil {
			require.Equal(t, m.Files(), must(backup.ParseManifest(must(json.Marshal(m)))).Files())
		}
	})
}
