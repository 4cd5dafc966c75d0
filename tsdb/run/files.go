package run

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/objstorage/remote"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// files is the directory of runs, in the form in which Pebble reads external files.
type files struct {
	fs  vfs.FS
	dir string
	// remote, if set, is where the runs are. The directory then has only unpublished ones.
	remote *bucketRuns

	described   sync.Map // file name -> File
	memoryLimit int64    // for in-memory runs
	memoryUsed  atomic.Int64
}

var _ remote.Storage = (*files)(nil)

func (d *files) path(id ID) string { return d.fs.PathJoin(d.dir, id.FileName()) }

// location returns where a run is, for messages.
func (d *files) location(id ID) string {
	if d.remote != nil {
		return fmt.Sprintf("%s/%s%s", d.remote.Bucket, Folder, id.FileName())
	}
	return d.path(id)
}

func (d *files) open(described File) (object, error) {
	if d.remote != nil {
		return object{bucketRun{d.remote, described}, func() error { return nil }}, nil
	}
	f, err := d.fs.Open(d.path(described.ID))
	if err != nil {
		return object{}, err
	}
	return object{f, f.Close}, nil
}

func (d *files) describe(f File) { d.described.Store(f.ID.FileName(), f) }

func (d *files) remove(id ID) error {
	if f, ok := d.described.LoadAndDelete(id.FileName()); ok && d.remote != nil {
		d.remote.cache.forget(f.(File))
	}
	if err := d.fs.Remove(d.path(id)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (d *files) list() (ids []ID, err error) {
	names, err := d.fs.List(d.dir)
	for _, name := range names {
		if id, ok := ParseFileName(name); ok {
			ids = append(ids, id)
		}
	}
	return ids, err
}

func (d *files) lookup(name string) (File, error) {
	f, ok := d.described.Load(name)
	if !ok {
		return File{}, fs.ErrNotExist
	}
	return f.(File), nil
}

// ReadObject opens a run. One that is marked in-memory is read whole, if it fits.
func (d *files) ReadObject(_ context.Context, name string) (remote.ObjectReader, int64, error) {
	described, err := d.lookup(name)
	if err != nil {
		return nil, 0, err
	}
	onDisk, err := d.open(described)
	if err != nil {
		return nil, 0, err
	}
	size := described.Size
	if !described.InMemory {
		return onDisk, size, nil
	}
	release := func() error { d.memoryUsed.Add(-size); return nil }
	if d.memoryUsed.Add(size) > d.memoryLimit {
		return onDisk, size, release()
	}
	contents := make([]byte, size)
	if err := errors.Join(onDisk.ReadAt(context.Background(), contents, 0), onDisk.Close()); err != nil {
		return nil, 0, errors.Join(err, release())
	}
	return object{bytes.NewReader(contents), release}, size, nil
}

// Size returns the size that the commit record gives.
func (d *files) Size(name string) (int64, error) {
	f, err := d.lookup(name)
	return f.Size, err
}

func (d *files) IsNotExistError(err error) bool { return errors.Is(err, fs.ErrNotExist) }

// Pebble neither creates, lists nor deletes external files.

func (d *files) CreateObject(string) (io.WriteCloser, error) { return nil, errors.ErrUnsupported }
func (d *files) List(string, string) ([]string, error)       { return nil, errors.ErrUnsupported }
func (d *files) Delete(string) error                         { return errors.ErrUnsupported }
func (d *files) Close() error                                { return nil }

type object struct {
	contents io.ReaderAt
	close    func() error
}

func (o object) ReadAt(_ context.Context, p []byte, offset int64) error {
	n, err := o.contents.ReadAt(p, offset)
	switch {
	case n == len(p):
		return nil
	case err == nil || errors.Is(err, io.EOF):
		return errTruncated(offset + int64(len(p)))
	}
	return err
}

func errTruncated(end int64) error {
	return fmt.Errorf("the file is truncated: it ends before byte %d", end)
}

func (o object) Close() error { return o.close() }
