//go:build e2e

package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/server/servertest"
)

func filesMatching(t *testing.T, parts ...string) []string {
	paths, err := filepath.Glob(filepath.Join(parts...))
	require.NoError(t, err)
	return paths
}

func flipByte(t *testing.T, path string) {
	contents, err := os.ReadFile(path)
	require.NoError(t, err)
	contents[30] ^= 1
	require.NoError(t, os.WriteFile(path, contents, 0o600))
}

func failure(t *testing.T, args ...string) string {
	t.Helper()
	stdout, stderr := run(t, 1, binary, args...)
	return stdout + stderr
}

func success(t *testing.T, args ...string) string {
	t.Helper()
	stdout, stderr := run(t, 0, binary, args...)
	return stdout + stderr
}

func TestBackUpLoseTheDiskAndRestore(t *testing.T) {
	d, dest := startHalite(t), filepath.Join(t.TempDir(), "backups", "halite")
	d.halite("table", "create", "team", "--pre-split", "1")
	d.Write("m", at(1, 1))
	d.Table("team").Write("m", at(1, 2))
	require.Regexp(t, `Backed up 2 tables .* in 4 runs, of which .* in 4 runs had`, d.halite("backup", dest))
	d.Write("m", at(2, 3))
	require.Regexp(t, `in 5 runs, of which .* in 1 run had`, d.halite("backup", dest))
	require.Contains(t, success(t, "check", dest), "No damage in 2 tables, 5 regions, 5 runs")

	require.Contains(t, failure(t, "backup", dest, "--url", startHalite(t).URL), "another data directory")
	require.Contains(t, failure(t, "backup", d.dir, "--url", d.URL), "not empty")
	require.Contains(t, failure(t, "restore", dest, "--data-dir", d.dir), "holds a store already")
	require.Contains(t, failure(t, "check", d.dir), "a server may be using")
	run(t, 2, binary, "backup", "gs://bucket/halite", "--url", d.URL)

	d.stop(syscall.SIGKILL)
	require.NoError(t, os.RemoveAll(d.dir))
	require.Contains(t, success(t, "restore", dest, "--data-dir", d.dir), "Restored 2 tables")
	d.start()
	d.Write("m", at(3, 4))
	d.restart(syscall.SIGKILL)
	d.Query("m[1m]", 3).Is(200, `[[1,"1"],[2,"3"],[3,"4"]]`)
	d.Table("team").Query("m", 1).Is(200, `"2"`)
	require.Regexp(t, `in 6 runs, of which .* in 1 run had`, d.halite("backup", dest))

	for _, dir := range []string{dest, d.dir} {
		require.NoError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
			require.NoError(t, err)
			require.Zero(t, info.Mode().Perm()&0o077, path)
			return nil
		}))
	}
}

// A named pipe in place of a run holds the restore at a known point, to be killed there.
func TestKilledRestoreResumes(t *testing.T) {
	d, dest := startHalite(t), filepath.Join(t.TempDir(), "backup")
	d.Write("m", at(1, 1))
	d.halite("backup", dest)
	d.stop(syscall.SIGTERM)
	require.NoError(t, os.RemoveAll(d.dir))
	runs := filesMatching(t, dest, "runs", "*")
	require.Len(t, runs, 2)
	held, copied := runs[0], filepath.Join(d.dir, "runs", filepath.Base(runs[1]))
	require.NoError(t, os.Rename(held, held+".real"))
	require.NoError(t, syscall.Mkfifo(held, 0o600))
	restore := command(t.Context(), binary, "restore", dest, "--data-dir", d.dir)
	require.NoError(t, restore.Start())
	require.Eventually(t, func() bool {
		_, err := os.Stat(copied)
		return err == nil
	}, servertest.Patience, time.Millisecond, "the restore did not write %s", copied)
	require.NoError(t, restore.Process.Kill())
	require.Error(t, restore.Wait())
	require.NoError(t, os.Rename(held+".real", held))
	require.Contains(t, failure(t, d.argv[1:]...), "restore into the data directory is unfinished")

	require.Regexp(t, `in 2 runs, of which .* in 1 run had`, success(t, "restore", dest, "--data-dir", d.dir))
	d.start()
	d.Query("m", 1).Is(200, `"1"`)
}

func TestDamagedRunIsSetAside(t *testing.T) {
	d, dest := startHalite(t, "--pre-split", "1"), filepath.Join(t.TempDir(), "backup")
	d.Write("m", at(1, 1))
	d.halite("backup", dest)
	d.Write("m", at(100_000, 2), at(100_060, 3))
	d.stop(syscall.SIGTERM)
	var damaged string
	for _, path := range filesMatching(t, d.dir, "runs", "*") {
		if len(filesMatching(t, dest, "runs", filepath.Base(path))) == 0 {
			damaged = path
		}
	}
	flipByte(t, damaged)

	d.start()
	require.Regexp(t, filepath.Base(damaged)+` of table default, region 2: .*checksum\nNo new backup`, failure(t, "backup", dest, "--url", d.URL))
	d.stop(syscall.SIGTERM)
	report := fmt.Sprintf(`Where   table default, region 2
File    %s
Damage  the file is damaged: it fails its checksum
Lost    up to 2 values of the family samples, from 1970-01-02T03:46:40Z to 1970-01-02T03:47:40Z
`, damaged)
	require.Contains(t, failure(t, "check", "--data-dir", d.dir), report)
	require.Contains(t, success(t, "check", d.dir, "--set-aside"), report)
	require.FileExists(t, filepath.Join(d.dir, "damaged", "1", filepath.Base(damaged)))
	success(t, "check", d.dir)

	d.start()
	d.Write("m", at(100_120, 4))
	d.Query("m[2d]", 100_120).Is(200, `[[1,"1"],[100120,"4"]]`)
	d.halite("backup", dest)

	flipByte(t, filesMatching(t, dest, "runs", "*")[0])
	require.Contains(t, failure(t, "check", dest), "backup --verify")
	require.Contains(t, failure(t, "check", dest, "--set-aside"), "is for a data directory")
	require.Contains(t, failure(t, "restore", dest, "--data-dir", t.TempDir()), "--allow-damage")
	require.Contains(t, d.halite("backup", dest, "--verify"), "in 1 run had")
	success(t, "check", dest)
}

func TestDamagedWALIsSetAside(t *testing.T) {
	d := startHalite(t)
	for i, series := range []string{"lost", "kept", "kept"} {
		d.Write(series, at(int64(i), 7))
	}
	d.stop(syscall.SIGKILL)
	flipByte(t, filesMatching(t, d.dir, "wal", "*.wal")[0])
	require.Contains(t, failure(t, d.argv[1:]...), "halite check")
	require.Contains(t, success(t, "check", d.dir, "--set-aside"), "WAL records 1 to 1")

	d.start()
	d.Write("lost", at(3, 8))
	d.restart(syscall.SIGKILL)
	d.Query("kept[1m]", 3).Is(200, `[[1,"7"],[2,"7"]]`)
	require.Equal(t, 1, strings.Count(d.Query("lost[1m]", 3).Is(200, `[[3,"8"]]`).Body, "values"))
}
