package compat

import (
	"bytes"
	"crypto/sha256"
	"io"
	"os"
	"path"
	"path/filepath"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/halitedb/halite/bucket"
	"github.com/halitedb/halite/bucket/buckettest"
	"github.com/halitedb/halite/regions"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// frozenAt is the time on the clock of the store that is frozen.
var frozenAt = time.Date(2026, time.March, 10, 12, 0, 0, 0, time.UTC)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A tree is the files of a directory or the objects of a bucket, by name.
type tree map[string][]byte

// A place holds a store in memory: in a bucket if it has one, and else in dataDir.
type place struct {
	fs     vfs.FS
	bucket bucket.Bucket
}

const (
	dataDir   = "db"
	sizeLimit = 1 << 40
)

// readDir leaves out the files that hold no data and last only as long as a process.
func readDir(fs vfs.FS, dir string) tree {
	files := tree{}
	var walk func(folder string)
	walk = func(folder string) {
		for _, name := range must(fs.List(path.Join(dir, folder))) {
			name = path.Join(folder, name)
			if must(fs.Stat(path.Join(dir, name))).IsDir() {
				walk(name)
			} else if name != regions.LockFile && name != "records/reserve.tmp" {
				f := must(fs.Open(path.Join(dir, name)))
				files[name] = must(io.ReadAll(f))
				must(0, f.Close())
			}
		}
	}
	walk("")
	return files
}

func frozen(format, kind string) tree {
	return readDir(vfs.Default, path.Join("testdata", format, kind))
}

func (files tree) save(t *testing.T, dir string) {
	for name, contents := range files {
		require.NoError(t, os.MkdirAll(filepath.Join(dir, path.Dir(name)), 0o750))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), contents, 0o600))
	}
}

func (files tree) inDirectory(t *testing.T) place {
	fs := vfs.NewMem()
	for name, contents := range files {
		require.NoError(t, fs.MkdirAll(path.Join(dataDir, path.Dir(name)), 0o700))
		f := must(fs.Create(path.Join(dataDir, name), vfs.WriteCategoryUnspecified))
		must(f.Write(bytes.Clone(contents)))
		require.NoError(t, f.Close())
	}
	return place{fs: fs}
}

func (files tree) inBucket(t *testing.T) place {
	b := buckettest.New()
	for name, contents := range files {
		require.NoError(t, b.Put(t.Context(), name, bytes.NewReader(contents)))
	}
	return place{vfs.NewMem(), b}
}

func (p place) tree(t *testing.T) tree {
	if p.bucket == nil {
		return readDir(p.fs, dataDir)
	}
	objects := tree{}
	for _, o := range must(p.bucket.List(t.Context(), "")) {
		contents, _, err := p.bucket.Get(t.Context(), o.Name)
		require.NoError(t, err)
		objects[o.Name] = contents
	}
	return objects
}

// with returns a place of the same kind that holds other files.
func (p place) with(t *testing.T, files tree) place {
	if p.bucket == nil {
		return files.inDirectory(t)
	}
	return files.inBucket(t)
}

// copy returns what a server would find if the one that has the place were killed now.
func (p place) copy(t *testing.T) place { return p.with(t, p.tree(t)) }

func (p place) hashes(t *testing.T) map[string][sha256.Size]byte {
	hashes := map[string][sha256.Size]byte{}
	for name, contents := range p.tree(t) {
		hashes[name] = sha256.Sum256(contents)
	}
	return hashes
}

func (p place) tryOpen(now time.Time) (*regions.Store, error) {
	return regions.Open(regions.Options{
		FS: p.fs, Dir: dataDir, Bucket: p.bucket, Manual: true, UploadInterval: time.Microsecond, CacheSize: 8 << 20,
		RetentionSize: sizeLimit, Now: func() time.Time { return now },
	})
}

func (p place) open(t *testing.T, now time.Time) *regions.Store {
	s, err := p.tryOpen(now)
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func (p place) check(t *testing.T, setAside bool) (*regions.Report, error) {
	return regions.Check(t.Context(), regions.CheckOptions{FS: p.fs, Dir: dataDir, Bucket: p.bucket, SetAside: setAside})
}
