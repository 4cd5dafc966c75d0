package wal

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const testDir = "data/wal"

type entry struct {
	position Position
	record   string
}

func open(fs vfs.FS, floor Position, opts Options) (l *Local, replayed []entry, err error) {
	l, err = Open(fs, testDir, floor, func(p Position, record []byte) error {
		replayed = append(replayed, entry{p, string(record)})
		return nil
	}, opts)
	return l, replayed, err
}

func mustOpen(tb testing.TB, fs vfs.FS, floor Position, opts Options) (*Local, []entry) {
	tb.Helper()
	l, replayed, err := open(fs, floor, opts)
	require.NoError(tb, err)
	return l, replayed
}

func mustAppend(tb testing.TB, l *Local, records ...string) (entries []entry) {
	tb.Helper()
	for _, record := range records {
		p, err := l.Append([]byte(record))
		require.NoError(tb, err)
		entries = append(entries, entry{p, record})
	}
	return entries
}

// commit writes one frame.
func commit(tb testing.TB, l *Local, records ...string) []entry {
	tb.Helper()
	entries := mustAppend(tb, l, records...)
	require.NoError(tb, l.Sync(l.Last()))
	return entries
}

func segmentPath(after Position) string { return testDir + "/" + fmt.Sprintf(segmentFormat, after) }

func readFile(tb testing.TB, fs vfs.FS, path string) []byte {
	tb.Helper()
	f, err := fs.Open(path)
	require.NoError(tb, err)
	b, err := io.ReadAll(f)
	require.NoError(tb, errors.Join(err, f.Close()))
	return b
}

func writeFile(tb testing.TB, fs vfs.FS, path string, b []byte) {
	tb.Helper()
	require.NoError(tb, fs.MkdirAll(fs.PathDir(path), 0o750))
	f, err := fs.Create(path, writeCategory)
	require.NoError(tb, err)
	_, err = f.WriteAt(b, 0)
	require.NoError(tb, errors.Join(err, f.Close()))
}

func bytesOnDisk(tb testing.TB, fs vfs.FS) (n int64) {
	tb.Helper()
	names, err := fs.List(testDir)
	require.NoError(tb, err)
	for _, name := range names {
		n += int64(len(readFile(tb, fs, testDir+"/"+name)))
	}
	return n
}

func TestGoldenSegment(t *testing.T) {
	const path = "testdata/after-0000000000000000.v1.wal"
	fs := vfs.NewMem()
	l, _ := mustOpen(t, fs, 0, Options{After: 41})
	want := append(commit(t, l, "first", ""), commit(t, l, string(bytes.Repeat([]byte("long"), 40)))...)
	require.NoError(t, l.Close())
	if *update {
		require.NoError(t, os.WriteFile(path, readFile(t, fs, segmentPath(0)), 0o600))
	}
	stored := readFile(t, vfs.Default, path)
	require.Equal(t, stored, readFile(t, fs, segmentPath(0)))

	fs = vfs.NewMem()
	writeFile(t, fs, segmentPath(0), stored)
	_, replayed := mustOpen(t, fs, 0, Options{})
	require.Equal(t, want, replayed)
	require.Equal(t, Position(42), replayed[0].position)
}

func TestOnRealDisk(t *testing.T) {
	t.Chdir(t.TempDir())
	l, _ := mustOpen(t, vfs.Default, 0, Options{SegmentBytes: 1 << 20})
	want := append(commit(t, l, "small", string(make([]byte, 20<<20))), mustAppend(t, l, "left to Close")...)
	require.NoError(t, l.Close())
	require.ErrorIs(t, l.Close(), ErrClosed)
	require.ErrorIs(t, l.Truncate(1), ErrClosed)
	_, err := l.Append(nil)
	require.ErrorIs(t, err, ErrClosed)

	l, replayed := mustOpen(t, vfs.Default, 1, Options{})
	require.True(t, slices.Equal(want[1:], replayed))
	require.NoError(t, l.Truncate(l.Last()))
	require.NoError(t, l.Close())
	require.Zero(t, bytesOnDisk(t, vfs.Default))
}

func TestPositionsGrowAcrossRestarts(t *testing.T) {
	fs := vfs.NewMem()
	l, _ := mustOpen(t, fs, 0, Options{})
	commit(t, l, "a")
	l, _ = mustOpen(t, fs, 0, Options{After: 10})
	commit(t, l, "b")
	l, _ = mustOpen(t, fs, 20, Options{})
	commit(t, l, "c")
	l, replayed := mustOpen(t, fs, 0, Options{})
	require.Equal(t, []entry{{1, "a"}, {11, "b"}, {21, "c"}}, replayed)

	require.NoError(t, l.Truncate(21))
	l, replayed = mustOpen(t, fs, 0, Options{})
	require.Empty(t, replayed)
	require.Equal(t, []entry{{22, "d"}}, commit(t, l, "d"))
}

func TestSizesAndTruncation(t *testing.T) {
	const frameBytes = headerLen + 2*(1+99)
	fs, record := vfs.NewMem(), string(make([]byte, 99))
	l, _ := mustOpen(t, fs, 0, Options{SegmentBytes: 2 * frameBytes})
	for range 6 {
		commit(t, l, record, record)
	}
	require.Equal(t, Stats{Records: 12, Bytes: 6 * frameBytes, Syncs: 6, Size: 6 * frameBytes, Segments: 3}, l.Stats())
	for p := range Position(13) {
		require.EqualValues(t, (12-p)*frameBytes/2, l.SizeAfter(p))
	}
	for _, c := range []struct {
		through Position
		frames  int64
	}{{3, 6}, {4, 4}, {11, 2}, {12, 0}, {99, 0}} {
		require.NoError(t, l.Truncate(c.through))
		require.Equal(t, c.frames*frameBytes, bytesOnDisk(t, fs))
		require.Equal(t, c.frames*frameBytes, l.Stats().Size)
	}
	mustAppend(t, l, record)
	require.EqualValues(t, 100, l.SizeAfter(12))
}

func TestReplayErrorStopsOpen(t *testing.T) {
	fs, refused := vfs.NewMem(), errors.New("refused")
	l, _ := mustOpen(t, fs, 0, Options{})
	commit(t, l, "a")
	_, err := Open(fs, testDir, 0, func(Position, []byte) error { return refused }, Options{})
	require.ErrorIs(t, err, refused)
}

func TestSteadyStateDoesNotAllocate(t *testing.T) {
	t.Chdir(t.TempDir())
	l, _ := mustOpen(t, vfs.Default, 0, Options{})
	record := make([]byte, 3000)
	var err error
	require.Zero(t, testing.AllocsPerRun(20, func() {
		if _, err = l.Append(record); err == nil {
			err = l.Sync(l.Last())
		}
	}))
	require.NoError(t, errors.Join(err, l.Close()))
}

func TestConcurrentWritersAndTruncation(t *testing.T) {
	var (
		fs        = vfs.NewCrashableMem()
		l, _      = mustOpen(t, fs, 0, Options{SegmentBytes: 500})
		acked     sync.Map
		writers   sync.WaitGroup
		truncated atomic.Uint64
	)
	for w := range 8 {
		writers.Go(func() {
			for i := range 300 {
				record := fmt.Sprint(w, "/", i)
				p, err := l.Append([]byte(record))
				assert.NoError(t, errors.Join(err, l.Sync(p)))
				acked.Store(p, record)
				if w == 0 && i < 200 {
					truncated.Store(uint64(p))
					assert.NoError(t, l.Truncate(p))
				}
			}
		})
	}
	writers.Wait()
	floor := Position(truncated.Load())
	_, replayed := mustOpen(t, fs.CrashClone(vfs.CrashCloneCfg{}), floor, Options{})
	require.Len(t, replayed, 8*300-int(floor))
	for _, e := range replayed {
		want, _ := acked.Load(e.position)
		require.Equal(t, want, e.record)
	}
}
