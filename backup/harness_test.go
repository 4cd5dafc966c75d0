package backup_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/halitedb/halite/backup"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	day  = int64(24 * 60 * 60 * 1000)
	noon = 20_000*day + day/2
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newDir() backup.Dir { return backup.Dir{FS: vfs.NewCrashableMem(), Path: "some/dir"} }

// afterPowerCut returns a copy of a directory without what was not synced.
func afterPowerCut(d backup.Dir) backup.Dir {
	return backup.Dir{FS: d.FS.(*vfs.MemFS).CrashClone(vfs.CrashCloneCfg{}), Path: d.Path}
}

func tryOpen(d backup.Dir) (*regions.Store, error) {
	return regions.Open(regions.Options{FS: d.FS, Dir: d.Path, Manual: true, PreSplit: 2, Now: func() time.Time { return time.UnixMilli(noon) }})
}

type store struct {
	*regions.Store
	t   *testing.T
	dir backup.Dir
}

func open(t *testing.T, d backup.Dir) store {
	require.NoError(t, d.FS.MkdirAll(d.Path, 0o700))
	s, err := tryOpen(d)
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return store{s, t, d}
}

// write gives eight series of a metric a sample each.
func (s store) write(table, metric string, at int64) {
	var b regions.Batch
	for i := range 8 {
		b.Add(sample.Samples, labelset.FromLabels(labels.FromStrings("__name__", metric, "i", fmt.Sprint(i))), sample.Sample{Time: at, Value: float64(i)})
	}
	require.NoError(s.t, must(must(s.Table(table)).Write(s.t.Context(), &b)).Cause)
}

// dump returns every table's schema and every sample, one to a line.
func (s store) dump() (lines []string) {
	for _, table := range s.Tables() {
		lines = append(lines, fmt.Sprint(table.Name(), table.Schema()))
		for family := range sample.Family(sample.NumFamilies) {
			for _, selection := range must(table.Select(s.t.Context(), tsdb.Request{Family: family, Range: sample.AllTime()})) {
				for part := range selection.Parts() {
					require.NoError(s.t, selection.Scan(s.t.Context(), part, func(series *tsdb.Series) error {
						for i := range series.Len() {
							lines = append(lines, fmt.Sprint(table.Name(), family, selection.Index().Labels(series.ID), series.At(i)))
						}
						return nil
					}))
				}
				selection.Close()
			}
		}
	}
	slices.Sort(lines)
	return lines
}

func (s store) tryBackUp(to backup.Dir, opts backup.Options) (backup.Result, error) {
	snapshot, err := s.Snapshot(s.t.Context())
	if err != nil {
		return backup.Result{}, err
	}
	defer snapshot.Close()
	return backup.Take(s.t.Context(), snapshot, to, opts)
}

func (s store) backUp(to backup.Dir) backup.Result {
	result, err := s.tryBackUp(to, backup.Options{})
	require.NoError(s.t, err)
	return result
}

func restore(t *testing.T, from backup.Dir) store {
	to := newDir()
	must(backup.Restore(t.Context(), from, to, backup.Options{}))
	return open(t, afterPowerCut(to))
}

// contentsOf checks a backup and returns what restoring it gives.
func contentsOf(t *testing.T, d backup.Dir) []string {
	require.Empty(t, must(backup.Check(t.Context(), d, nil)).Findings)
	s := restore(t, d)
	defer s.Close()
	return s.dump()
}

func runsIn(d backup.Dir) (paths []string) {
	for _, name := range must(d.FS.List(d.Path + "/runs")) {
		paths = append(paths, d.Path+"/runs/"+name)
	}
	slices.Sort(paths)
	return paths
}

func readFile(fs vfs.FS, path string) []byte {
	f := must(fs.Open(path))
	defer f.Close()
	return must(io.ReadAll(f))
}

func writeFile(t *testing.T, fs vfs.FS, path string, contents []byte) {
	require.NoError(t, fs.MkdirAll(fs.PathDir(path), 0o700))
	f := must(fs.Create(path, vfs.WriteCategoryUnspecified))
	must(f.Write(slices.Clone(contents)))
	require.NoError(t, f.Close())
}

// damages are the ways in which a file goes bad.
var damages = map[string]func(t *testing.T, fs vfs.FS, path string){
	"flipped": func(t *testing.T, fs vfs.FS, path string) {
		b := readFile(fs, path)
		b[len(b)/2] ^= 1
		writeFile(t, fs, path, b)
	},
	"truncated": func(t *testing.T, fs vfs.FS, path string) { writeFile(t, fs, path, readFile(fs, path)[:30]) },
	"grown":     func(t *testing.T, fs vfs.FS, path string) { writeFile(t, fs, path, append(readFile(fs, path), 0)) },
	"missing":   func(t *testing.T, fs vfs.FS, path string) { require.NoError(t, fs.Remove(path)) },
}

// atEveryFault runs op on copies of a directory, with a fault at each file
// operation in turn, and passes what each leaves to check.
func atEveryFault(t *testing.T, d backup.Dir, op func(backup.Dir) error, check func(left backup.Dir, succeeded bool)) {
	for n := 1; ; n++ {
		mem := afterPowerCut(d).FS.(*vfs.MemFS)
		var (
			mu        sync.Mutex
			count     int
			survivors []*vfs.MemFS
		)
		err := op(backup.Dir{Path: d.Path, FS: errorfs.Wrap(mem, errorfs.InjectorFunc(func(errorfs.Op) error {
			mu.Lock()
			defer mu.Unlock()
			if count++; count != n {
				return nil
			}
			partly := vfs.CrashCloneCfg{UnsyncedDataPercent: 50, RNG: rand.New(rand.NewPCG(uint64(n), 0))}
			survivors = append(survivors, mem.CrashClone(vfs.CrashCloneCfg{}), mem.CrashClone(partly))
			return syscall.EIO
		}))})
		for _, survivor := range survivors {
			check(backup.Dir{FS: survivor, Path: d.Path}, false)
		}
		if err == nil {
			check(afterPowerCut(backup.Dir{FS: mem, Path: d.Path}), true)
		} else {
			require.ErrorIs(t, err, syscall.EIO)
			check(backup.Dir{FS: mem, Path: d.Path}, false)
		}
		if survivors == nil {
			require.Greater(t, n, 15)
			return
		}
	}
}
