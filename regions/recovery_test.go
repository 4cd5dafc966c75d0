package regions_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/record"
	"github.com/halitedb/halite/tsdb/sample"
)

func TestPowerCutAtEveryFileOperation(t *testing.T) {
	for n := 1; ; n++ {
		disk, acknowledged := &faultyDisk{storage: storage{mem: vfs.NewCrashableMem()}}, contents{}
		s := openManual(t, regions.Options{FS: disk.fs(), PreSplit: 1})
		write := func(series string) {
			batch := contents{series: {at(noon, 1)}}
			if s.write(batch); disk.survivor == nil {
				acknowledged[series] = batch[series]
			}
		}
		_, survivor := disk.during(fault{at: n}, func() {
			write("a")
			s.flush()
			write("b")
			require.NoError(t, s.table().Split(t.Context(), s.table().Regions()[0].ID))
			write("c")
			s.compact()
			write("d")
			require.NoError(t, s.Close())
		})
		if survivor == nil {
			require.Greater(t, n, 100)
			return
		}
		s.opts.FS = survivor.mem
		s.open()
		got := s.read(everything)
		require.Subset(t, got, acknowledged, "operation %d", n)
		require.LessOrEqual(t, len(got), len(acknowledged)+1)
		require.Len(t, s.runFiles(), s.Status().Runs, "no file is left over")
		require.NoError(t, s.Close())
	}
}

func TestRestartUnderTheSameBudget(t *testing.T) {
	const budget = 8 << 20
	mem := vfs.NewCrashableMem()
	s := openManual(t, regions.Options{FS: mem, Memory: budget})
	want := contents{}
	for start := noon - day; s.Status().MemStoreBytes+s.Status().IndexBytes < budget*8/10; start += 10 * minute {
		batch := manySeries("m", 0, 3000, start)
		s.write(batch)
		want = join(want, batch)
	}
	crashed := openManual(t, regions.Options{FS: mem.CrashClone(vfs.CrashCloneCfg{}), Memory: budget})
	require.Less(t, crashed.Status().MemStoreBytes+crashed.Status().IndexBytes, int64(budget))
	requireSame(t, want, crashed.read("m"))
}

func rewriteFile(t *testing.T, fs vfs.FS, path string, change func([]byte) []byte) {
	f := must(fs.Open(path))
	contents := must(io.ReadAll(f))
	require.NoError(t, f.Close())
	f = must(fs.Create(path, vfs.WriteCategoryUnspecified))
	must(f.Write(change(contents)))
	require.NoError(t, f.Close())
}

// Each file of a region is damaged in turn: its dictionary and its run of samples.
func TestDamageStaysInItsRegion(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"truncated": func(b []byte) []byte { return b[:len(b)/2] },
		"flipped":   func(b []byte) []byte { b[40] ^= 1; return b },
	} {
		t.Run(name, func(t *testing.T) {
			s := openManual(t, regions.Options{PreSplit: 2})
			require.NoError(t, s.CreateTable("other", regions.Schema{}))
			s.write(contents{"m": {at(noon-day, 1)}})
			s.flush()
			for _, path := range s.runFiles() {
				require.NoError(t, s.Close())
				var original []byte
				rewriteFile(t, s.opts.FS, path, func(b []byte) []byte { original = append(original, b...); return damage(b) })
				s.open()
				_, _, _, err := scan(t, s.table(), tsdb.Request{Range: sample.AllTime()})
				require.ErrorContains(t, err, fmt.Sprintf("region %d: reading %s", s.table().Regions()[0].ID, path))

				elsewhere := contents{}
				for series, samples := range manySeries("m", 0, 10, noon) {
					if s.table().Regions()[1].Span.Contains(setOf(series).Salt()) {
						elsewhere[series] = samples
					}
				}
				s.write(elsewhere)
				other := must(s.Table("other"))
				must(other.Write(t.Context(), elsewhere.batch(sample.Samples)))
				got, _, _, err := scan(t, other, tsdb.Request{Range: sample.AllTime()})
				require.NoError(t, err)
				requireSame(t, elsewhere, got)

				_ = s.Close() // reports a region that cannot flush
				rewriteFile(t, s.opts.FS, path, func([]byte) []byte { return original })
				s.open()
				require.Len(t, s.read("m"), 1+len(elsewhere))
			}
		})
	}
}

func TestRefusesADirectoryThatItWouldHarm(t *testing.T) {
	s := openManual(t, regions.Options{})
	s.write(contents{"m": {at(noon, 1)}})
	_, err := regions.Open(s.opts)
	require.ErrorContains(t, err, "another server")
	require.NoError(t, s.Close())

	files := s.runFiles()
	rewriteFile(t, s.opts.FS, "db/records/catalog", func(b []byte) []byte {
		return []byte(strings.Replace(string(b), "halite-record 1", "halite-record 2", 1))
	})
	_, err = regions.Open(s.opts)
	require.ErrorContains(t, err, "format version 2")
	require.NoError(t, s.opts.FS.Remove("db/records/catalog"))
	_, err = regions.Open(s.opts)
	require.ErrorContains(t, err, "no catalog")
	require.ElementsMatch(t, files, s.runFiles())
}

// A fullDisk refuses new bytes until a run is removed, or the test frees it.
type fullDisk struct {
	vfs.FS
	full, reportsIt atomic.Bool
}

func newFullDisk() *fullDisk {
	d := new(fullDisk)
	d.FS = errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		switch {
		case op.Kind == errorfs.OpRemove && strings.HasSuffix(op.Path, ".sst") && d.hasBytes(op.Path):
			d.full.Store(false)
		case d.full.Load() && (op.Kind == errorfs.OpFileWrite || op.Kind == errorfs.OpFileWriteAt):
			return syscall.ENOSPC
		}
		return nil
	}))
	return d
}

func (d *fullDisk) hasBytes(path string) bool {
	info, err := d.Stat(path)
	return err == nil && info.Size() > 0
}

func (d *fullDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	if !d.reportsIt.Load() {
		return vfs.DiskUsage{}, errors.ErrUnsupported
	}
	if d.full.Load() {
		return vfs.DiskUsage{TotalBytes: 1 << 30}, nil
	}
	return vfs.DiskUsage{AvailBytes: 1 << 29, TotalBytes: 1 << 30}, nil
}

func TestDiskFilledThenFreed(t *testing.T) {
	for _, reportsIt := range []bool{false, true} {
		disk := newFullDisk()
		disk.reportsIt.Store(reportsIt)
		s := openManual(t, regions.Options{FS: disk})
		first, second := contents{"a": {at(noon, 1)}}, contents{"b": {at(noon, 1)}}
		s.write(first)

		disk.full.Store(true)
		s.now.Add(hour)
		require.ErrorIs(t, s.Maintain(t.Context()), syscall.ENOSPC)
		for range 2 {
			_, err := s.tryWrite(second)
			require.ErrorIs(t, err, regions.ErrUnavailable)
		}
		require.NotEmpty(t, s.Status().ReadOnly)
		requireSame(t, first, s.read("a"))

		disk.full.Store(false)
		s.pass(1)
		require.Empty(t, s.Status().ReadOnly)
		s.write(second)
		s.inEveryState(func() { requireSame(t, join(first, second), s.read(everything)) })
	}
}

func TestExpiryNeedsNoFreeSpace(t *testing.T) {
	disk := newFullDisk()
	s := openManual(t, regions.Options{FS: disk, Retention: 48 * time.Hour})
	s.write(contents{"m": {at(noon-day, 1), at(noon, 2)}})
	require.NoError(t, s.Close())
	s.now.Add(day + hour)
	disk.full.Store(true)
	s.open()
	require.False(t, disk.full.Load())
	s.write(contents{"m": {at(noon+day, 3)}})
	s.inEveryState(func() { requireSame(t, contents{"m": {at(noon, 2), at(noon+day, 3)}}, s.read("m")) })
}

// failing returns a file system that fails the operations for which a test's switch says so.
func failing(mem vfs.FS, fails *atomic.Pointer[func(errorfs.Op) error]) vfs.FS {
	return errorfs.Wrap(mem, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if f := fails.Load(); f != nil {
			return (*f)(op)
		}
		return nil
	}))
}

func writesFail(folder string, err error) *func(errorfs.Op) error {
	return new(func(op errorfs.Op) error {
		if (op.Kind == errorfs.OpFileWrite || op.Kind == errorfs.OpFileWriteAt) && strings.Contains(op.Path, folder) {
			return err
		}
		return nil
	})
}

func TestASeriesFirstSeenWhileTheLogFailsIsDefinedLater(t *testing.T) {
	var fails atomic.Pointer[func(errorfs.Op) error]
	mem := vfs.NewCrashableMem()
	s := openManual(t, regions.Options{FS: failing(mem, &fails), PreSplit: 1})
	fails.Store(writesFail("wal", syscall.EIO))
	for _, series := range []string{"queued", "refused"} {
		_, err := s.tryWrite(contents{series: {at(noon, 1)}})
		require.ErrorIs(t, err, syscall.EIO)
	}
	require.ErrorIs(t, s.Flush(t.Context()), syscall.EIO, "a cut must not pass the durable end of the log")
	fails.Store(nil)
	want := contents{"refused": {at(noon, 2)}}
	if _, err := s.tryWrite(want); err != nil { // resumes the log
		s.write(want)
	}
	s.crash(mem)
	requireSame(t, want, s.read("refused"))
}

// A process dies after a rename but before its sync. The next one deletes what the
// new record does not name, and then the power fails.
func TestRecoveryMakesRecordsDurableBeforeItDeletes(t *testing.T) {
	var fails atomic.Pointer[func(errorfs.Op) error]
	mem := vfs.NewCrashableMem()
	s := openManual(t, regions.Options{FS: failing(mem, &fails), PreSplit: 1})
	want := contents{"m": {at(noon, 1), at(noon+1, 2)}}
	for i := range 2 {
		s.write(contents{"m": want["m"][i : i+1]})
		s.flush()
	}
	dead := false
	fails.Store(new(func(op errorfs.Op) error {
		if dead && op.Kind != errorfs.OpFileClose {
			return syscall.EIO
		}
		dead = dead || op.Kind == errorfs.OpRename
		return nil
	}))
	require.Error(t, s.Compact(t.Context()))
	require.Error(t, s.Close())
	fails.Store(nil)
	s.open()
	require.NoError(t, record.SyncDir(mem, "db/runs"))
	s.crash(mem)
	requireSame(t, want, s.read("m"))
}

func TestAnExpiryThatCouldNotBeCommittedIsCommittedLater(t *testing.T) {
	var fails atomic.Pointer[func(errorfs.Op) error]
	s := openManual(t, regions.Options{FS: failing(vfs.NewMem(), &fails), Retention: 48 * time.Hour})
	s.write(contents{"m": {at(noon-day, 1), at(noon, 2)}})
	s.flush()
	fails.Store(writesFail("records", syscall.ENOSPC))
	s.now.Add(day + hour)
	require.ErrorIs(t, s.Maintain(t.Context()), syscall.ENOSPC)
	fails.Store(nil)
	s.opts.Retention = 0
	s.restart()
	requireSame(t, contents{"m": {at(noon, 2)}}, s.read("m"))
}

func TestADamagedRunDoesNotStopCompaction(t *testing.T) {
	s := openManual(t, regions.Options{PreSplit: 1, CompactionThreshold: 2, BlockingRuns: 8})
	s.write(contents{"m": {at(noon-day, 1)}})
	s.flush()
	before := s.runFiles()
	s.write(contents{"m": {at(noon, 1)}})
	s.flush()
	rewriteFile(t, s.opts.FS, slices.DeleteFunc(s.runFiles(), func(path string) bool { return slices.Contains(before, path) })[0], func(b []byte) []byte { return b[:10] })
	for i := range int64(20) {
		s.write(contents{"m": {at(noon+1+i, 1)}})
		s.flush()
		require.Equal(t, i == 0, s.Maintain(t.Context()) != nil)
	}
	require.Len(t, s.readRange("m", sample.Range{Min: noon + 1, Max: noon + day})["m"], 20)
}

func TestAnIdleDamagedRegionDoesNotPinTheWAL(t *testing.T) {
	s := openManual(t, regions.Options{PreSplit: 1})
	require.NoError(t, s.CreateTable("other", regions.Schema{}))
	s.write(contents{"m": {at(noon, 1)}})
	require.NoError(t, s.Close())
	for _, path := range s.runFiles() {
		require.NoError(t, s.opts.FS.Remove(path))
	}
	s.open()
	must(must(s.Table("other")).Write(t.Context(), contents{"m": {at(noon, 1)}}.batch(sample.Samples)))
	s.now.Add(hour)
	require.Error(t, s.Flush(t.Context()))
	require.Zero(t, s.Status().WALBytes)
}
