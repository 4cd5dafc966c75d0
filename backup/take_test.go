package backup_test

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/backup"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/sample"
)

const main = regions.DefaultTable

// filled returns a store with two tables, a tombstone, a run shared since a split, and unflushed writes.
func filled(t *testing.T) store {
	s := open(t, newDir())
	require.NoError(t, s.CreateTable("team", regions.Schema{PreSplit: 1, Samples: regions.Family{Versions: 7}}))
	team := must(s.Table("team"))
	s.write("team", "kept", noon-day)
	s.write("team", "deleted", noon-day)
	require.NoError(t, team.Delete(t.Context(), [][]*labels.Matcher{{labels.MustNewMatcher(labels.MatchEqual, "__name__", "deleted")}}, sample.AllTime()))
	require.NoError(t, team.Split(t.Context(), team.Regions()[0].ID))
	var b regions.Batch
	b.Add(sample.Notes, labelset.FromLabels(labels.FromStrings("__name__", "m")), sample.Sample{Time: noon, Kind: sample.Bytes, Blob: []byte("note")})
	must(must(s.Table(main)).Write(t.Context(), &b))
	return s
}

func TestBackupIsIncrementalAndDropsWhatItNoLongerNeeds(t *testing.T) {
	s, dest := filled(t), newDir()
	first := s.backUp(dest)
	require.Equal(t, first.Runs, first.Copied)
	require.Equal(t, s.Status().RunBytes, first.CopiedBytes)
	require.Equal(t, s.dump(), contentsOf(t, dest))
	require.Zero(t, s.backUp(dest).Copied)

	s.write("team", "kept", noon)
	var last [2]int64
	second := must(s.tryBackUp(dest, backup.Options{Progress: func(done, total int64) {
		require.GreaterOrEqual(t, done, last[0])
		last = [2]int64{done, total}
	}}))
	require.Equal(t, 2, second.Copied)
	require.Equal(t, [2]int64{second.CopiedBytes, second.CopiedBytes}, last)
	require.Equal(t, s.dump(), contentsOf(t, dest))

	writeFile(t, dest.FS, dest.Path+"/runs/notes.txt", nil)
	require.NoError(t, s.DropTable("team"))
	s.backUp(dest)
	require.Equal(t, append(runsIn(s.dir), dest.Path+"/runs/notes.txt"), runsIn(dest))
	require.Equal(t, s.dump(), contentsOf(t, dest))
}

func TestSnapshotHoldsItsRunsUntilClosed(t *testing.T) {
	s, dest := filled(t), newDir()
	want, snapshot := s.dump(), must(s.Snapshot(t.Context()))
	require.NoError(t, s.DropTable("team"))
	s.write(main, "later", noon)
	require.NoError(t, s.Compact(t.Context()))
	must(backup.Take(t.Context(), snapshot, dest, backup.Options{}))
	require.Equal(t, want, contentsOf(t, dest))

	held := len(runsIn(s.dir))
	snapshot.Close()
	snapshot.Close()
	require.Less(t, len(runsIn(s.dir)), held)
	require.Equal(t, runsIn(s.dir), func() []string { s.backUp(dest); return runsIn(dest) }())
}

func TestBackupsDuringWritesSplitsAndDrops(t *testing.T) {
	s, dest := open(t, newDir()), newDir()
	var acknowledged atomic.Int64
	var work sync.WaitGroup
	const rounds = 40
	work.Go(func() {
		for i := range int64(rounds) {
			s.write(main, "m", noon+i)
			acknowledged.Add(8)
			table := must(s.Table(main))
			widest := slices.MaxFunc(table.Regions(), func(a, b regions.RegionInfo) int { return a.Span.Width() - b.Span.Width() })
			require.NoError(t, table.Split(t.Context(), widest.ID))
		}
	})
	work.Go(func() {
		for i := range rounds {
			name := fmt.Sprint("t", i)
			require.NoError(t, s.CreateTable(name, regions.Schema{PreSplit: 1}))
			s.write(name, "other", noon)
			require.NoError(t, s.Compact(t.Context()))
			require.NoError(t, s.DropTable(name))
		}
	})
	defer work.Wait()
	for promised := int64(0); promised < 8*rounds && !t.Failed(); {
		promised = acknowledged.Load()
		s.backUp(dest)
		found := slices.DeleteFunc(contentsOf(t, dest), func(line string) bool { return !strings.Contains(line, `__name__="m"`) })
		require.GreaterOrEqual(t, int64(len(found)), promised)
		require.Len(t, slices.Compact(slices.Clone(found)), len(found))
	}
}

func TestFaultAtEveryStepOfABackup(t *testing.T) {
	for _, isFirst := range []bool{true, false} {
		s, dest := filled(t), newDir()
		var before []string
		if !isFirst {
			s.backUp(dest)
			before = s.dump()
			s.write("team", "new", noon)
			require.NoError(t, s.Compact(t.Context()))
		}
		after, snapshot := s.dump(), must(s.Snapshot(t.Context()))
		take := func(to backup.Dir) (backup.Result, error) {
			return backup.Take(t.Context(), snapshot, to, backup.Options{})
		}
		fewestCopied := len(runsIn(s.dir))
		atEveryFault(t, dest, func(d backup.Dir) error { _, err := take(d); return err }, func(left backup.Dir, succeeded bool) {
			if _, err := backup.Check(t.Context(), left, nil); err != nil && isFirst && !succeeded {
				require.Regexp(t, "holds no backup|has not finished", err)
			} else if got := contentsOf(t, left); succeeded || !slices.Equal(before, got) {
				require.Equal(t, after, got)
			}
			resumed := must(take(left))
			if !succeeded {
				fewestCopied = min(fewestCopied, resumed.Copied)
			}
			require.Equal(t, runsIn(s.dir), runsIn(left))
			require.Empty(t, must(backup.Check(t.Context(), afterPowerCut(left), nil)).Findings)
		})
		require.Zero(t, fewestCopied, "a late fault leaves nothing to copy again")
		snapshot.Close()
	}
}

// A cancelingSource cancels a backup when that asks for its last run.
type cancelingSource struct {
	backup.Source
	cancel func()
}

func (s cancelingSource) OpenRun(ctx context.Context, id run.ID) (io.ReadCloser, error) {
	if files := s.Manifest().Files(); id == files[len(files)-1].ID {
		s.cancel()
	}
	return s.Source.OpenRun(ctx, id)
}

func TestCancelledBackupResumes(t *testing.T) {
	s, dest := filled(t), newDir()
	for i := range int64(3) { // so that some runs are copied before the last has its turn
		s.write("team", "kept", noon-(i+1)*day)
		require.NoError(t, s.Flush(t.Context()))
	}
	snapshot := must(s.Snapshot(t.Context()))
	defer snapshot.Close()
	ctx, cancel := context.WithCancel(t.Context())
	_, err := backup.Take(ctx, cancelingSource{snapshot, cancel}, dest, backup.Options{})
	require.ErrorIs(t, err, context.Canceled)
	copied := len(runsIn(dest))
	require.Positive(t, copied)
	resumed := s.backUp(dest)
	require.Equal(t, resumed.Runs-copied, resumed.Copied)
	require.Equal(t, s.dump(), contentsOf(t, dest))
}

func TestDamagedSourceFailsTheBackupAndSparesTheLastOne(t *testing.T) {
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			s, dest := filled(t), newDir()
			s.backUp(dest)
			want, old := s.dump(), runsIn(s.dir)
			s.write(main, "new", noon)
			require.NoError(t, s.Close())
			for _, path := range runsIn(s.dir) {
				if slices.Contains(old, path) {
					continue
				}
				broken, dest := afterPowerCut(s.dir), afterPowerCut(dest)
				damage(t, broken.FS, path)
				_, err := open(t, broken).tryBackUp(dest, backup.Options{AllowDamage: true})
				require.ErrorContains(t, err, broken.FS.PathBase(path))
				require.ErrorContains(t, err, "region")
				require.Equal(t, want, contentsOf(t, dest))
			}
		})
	}
}

func TestDamagedBackupIsFoundAndMended(t *testing.T) {
	s, intact := filled(t), newDir()
	s.backUp(intact)
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			for _, path := range runsIn(intact) {
				dest := afterPowerCut(intact)
				damage(t, dest.FS, path)
				require.True(t, slices.ContainsFunc(must(backup.Check(t.Context(), dest, nil)).Findings, func(f regions.Finding) bool { return f.File == path }))
				_, err := backup.Restore(t.Context(), dest, newDir(), backup.Options{})
				require.ErrorIs(t, err, run.ErrMismatch)

				require.Equal(t, 1, must(s.tryBackUp(dest, backup.Options{Verify: true})).Copied)
				require.Equal(t, s.dump(), contentsOf(t, dest))
			}
			if name == "missing" {
				return
			}
			dest := afterPowerCut(intact)
			damage(t, dest.FS, dest.Path+"/manifest")
			require.True(t, must(backup.Check(t.Context(), dest, nil)).Findings[0].Fatal)
			_, err := s.tryBackUp(dest, backup.Options{})
			require.ErrorIs(t, err, backup.ErrRefused)
			require.Zero(t, must(s.tryBackUp(dest, backup.Options{Replace: true})).Copied)
			require.Equal(t, s.dump(), contentsOf(t, dest))
		})
	}
}

func TestBackupRefusesWhatItWouldHarm(t *testing.T) {
	s := filled(t)
	refuses := func(from store, to backup.Dir, opts backup.Options, mention string) {
		t.Helper()
		must(from.Snapshot(t.Context())).Close()
		before := fmt.Sprint(to.FS)
		_, err := from.tryBackUp(to, opts)
		require.ErrorIs(t, err, backup.ErrRefused)
		require.ErrorContains(t, err, mention)
		require.Equal(t, before, fmt.Sprint(to.FS))
	}
	home := newDir()
	writeFile(t, home.FS, home.Path+"/thesis.tex", nil)
	refuses(s, home, backup.Options{Replace: true}, "thesis.tex")
	writeFile(t, home.FS, home.Path+"/manifest", []byte("a ship's"))
	refuses(s, home, backup.Options{Replace: true}, "thesis.tex")
	refuses(s, s.dir, backup.Options{Replace: true}, "not empty")

	servedFrom, empty := newDir(), open(t, newDir())
	empty.backUp(servedFrom)
	squatter := open(t, servedFrom)
	squatter.write(main, "m", noon)
	require.NoError(t, squatter.Close())
	refuses(empty, servedFrom, backup.Options{Replace: true}, "is a data directory")
	require.False(t, backup.HoldsBackup(t.Context(), servedFrom))

	dest := newDir()
	require.NoError(t, dest.FS.MkdirAll(dest.Path+"/lost+found", 0o700))
	s.backUp(dest)
	stranger, staleCopy := open(t, newDir()), restore(t, dest)
	refuses(stranger, dest, backup.Options{}, "another data directory")
	s.backUp(dest)
	refuses(staleCopy, dest, backup.Options{}, "another data directory")

	heir := restore(t, dest)
	require.Zero(t, heir.backUp(dest).Copied)
	heir.backUp(dest)
	refuses(s, dest, backup.Options{}, "another data directory")
	must(stranger.tryBackUp(dest, backup.Options{Replace: true}))
	require.Equal(t, stranger.dump(), contentsOf(t, dest))

	lock := must(dest.Lock(t.Context()))
	defer lock.Close()
	_, err := stranger.tryBackUp(dest, backup.Options{})
	require.ErrorContains(t, err, "may be using")
}
