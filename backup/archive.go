package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/record"
)

// An Archive is a place that holds named files. Names are separated by slashes.
// A missing file is an fs.ErrNotExist. Calls on different files may overlap.
type Archive interface {
	fmt.Stringer
	Open(ctx context.Context, name string) (io.ReadCloser, error)
	// List returns the names and sizes of what is directly in a folder, which need not exist.
	List(ctx context.Context, folder string) (map[string]int64, error)
	// CheckOptions returns the options that point a check at the archive.
	CheckOptions() regions.CheckOptions

	// Lock comes before any change. It keeps other writers out, and makes
	// durable all that a writer who died has left to be seen.
	Lock(ctx context.Context) (io.Closer, error)
	// Put creates or replaces a file durably, with all of contents or not at all.
	Put(ctx context.Context, name string, contents io.Reader) error
	Remove(ctx context.Context, name string) error
}

// A Dir is an Archive in a directory, which is created when it is first locked.
type Dir struct {
	FS   vfs.FS
	Path string
}

const (
	tempSuffix = ".tmp"
	copyBytes  = 256 << 10
	// Writing back in steps keeps a large file's fsync from stalling a server on the same disk.
	writeBackBytes = 1 << 20
)

func (d Dir) String() string { return d.Path }

func (d Dir) path(name string) string {
	return d.FS.PathJoin(append([]string{d.Path}, strings.Split(name, "/")...)...)
}

// Open implements Archive.
func (d Dir) Open(_ context.Context, name string) (io.ReadCloser, error) {
	return d.FS.Open(d.path(name), vfs.SequentialReadsOption)
}

// List implements Archive.
func (d Dir) List(_ context.Context, folder string) (map[string]int64, error) {
	names, err := d.FS.List(d.path(folder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	sizes := map[string]int64{}
	for _, name := range names {
		if info, err := d.FS.Stat(d.path(path.Join(folder, name))); err == nil {
			sizes[name] = info.Size()
		} else if errors.Is(err, fs.ErrNotExist) {
			sizes[name] = 0 // a dangling link, or just removed
		} else {
			return nil, err
		}
	}
	return sizes, nil
}

// Lock implements Archive. It is the lock that a server takes on its data directory.
func (d Dir) Lock(context.Context) (io.Closer, error) {
	if err := d.makeDurable(d.Path); err != nil {
		return nil, err
	}
	lock, err := d.FS.Lock(d.path(regions.LockFile))
	if err != nil {
		return nil, fmt.Errorf("locking %s, which a server, backup or restore may be using: %w", d, err)
	}
	for _, folder := range []string{"", regions.RunsDir, regions.RecordsDir} {
		if err := record.SyncDir(d.FS, d.path(folder)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, errors.Join(err, lock.Close())
		}
	}
	return lock, nil
}

// makeDurable creates a directory and its missing parents, if need be, and syncs their names.
func (d Dir) makeDurable(dir string) error {
	parent := d.FS.PathDir(dir)
	_, err := d.FS.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err = d.makeDurable(parent); err == nil {
			err = d.FS.MkdirAll(dir, 0o700)
		}
	}
	if err == nil {
		err = record.SyncDir(d.FS, parent)
	}
	if errors.Is(err, fs.ErrPermission) && d.exists(dir) {
		return nil // someone else made it, in a directory that is theirs
	}
	return err
}

func (d Dir) exists(path string) bool {
	_, err := d.FS.Stat(path)
	return err == nil
}

// Put implements Archive.
func (d Dir) Put(_ context.Context, name string, contents io.Reader) error {
	final := d.path(name)
	folder, temp := d.FS.PathDir(final), final+tempSuffix
	if !d.exists(folder) {
		if err := d.makeDurable(folder); err != nil {
			return err
		}
	}
	f, err := d.FS.Create(temp, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	f = vfs.NewSyncingFile(f, vfs.SyncingFileOptions{BytesPerSync: writeBackBytes})
	if _, err = io.CopyBuffer(f, contents, make([]byte, copyBytes)); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = d.FS.Rename(temp, final)
	}
	if err != nil {
		_ = d.FS.Remove(temp) // only to free its space early: the next attempt removes it too
		return err
	}
	return record.SyncDir(d.FS, folder)
}

// Remove implements Archive.
func (d Dir) Remove(_ context.Context, name string) error { return d.FS.Remove(d.path(name)) }

// requireOnly fails if a folder has anything but the given names, a lock, and what a new volume comes with.
func requireOnly(ctx context.Context, a Archive, folder string, allowed ...string) error {
	found, err := a.List(ctx, folder)
	var strangers []string
	for name := range found {
		if name != regions.LockFile && name != "lost+found" && !slices.Contains(allowed, name) {
			strangers = append(strangers, path.Join(folder, name))
		}
	}
	if len(strangers) > 0 {
		return fmt.Errorf("%w: %s holds %q, and is not empty", ErrRefused, a, slices.Min(strangers))
	}
	return err
}
