package wal

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	segmentFormat = "after-%016x.v1.wal"
	markerFormat  = "start-%016x"

	writeCategory vfs.DiskWriteCategory = "wal"
)

// A directory is where a log keeps its files.
type directory struct {
	fs   vfs.FS
	path string
}

func (d directory) file(format string, p Position) string {
	return d.fs.PathJoin(d.path, fmt.Sprintf(format, uint64(p)))
}

func parseName(format, name string) (p Position, ok bool) {
	_, err := fmt.Sscanf(name, format, &p)
	return p, err == nil && name == fmt.Sprintf(format, uint64(p))
}

// list returns the positions in the names of segments and of markers, ascending.
func (d directory) list() (segments, markers []Position, err error) {
	names, err := d.fs.List(d.path)
	if err != nil {
		return nil, nil, err
	}
	slices.Sort(names)
	for _, name := range names {
		if p, ok := parseName(segmentFormat, name); ok {
			segments = append(segments, p)
		} else if p, ok := parseName(markerFormat, name); ok {
			markers = append(markers, p)
		} else if strings.HasPrefix(name, "after-") && strings.HasSuffix(name, ".wal") {
			return nil, nil, fmt.Errorf("the format of %s is unknown to this release", d.fs.PathJoin(d.path, name))
		}
	}
	return segments, markers, nil
}

// create makes the directory and its missing parents, durably. It syncs every
// parent, since an earlier attempt may have made one and then failed.
func (d directory) create() error {
	if err := d.fs.MkdirAll(d.path, 0o750); err != nil {
		return err
	}
	for ; d.fs.PathDir(d.path) != d.path; d.path = d.fs.PathDir(d.path) {
		err := directory{d.fs, d.fs.PathDir(d.path)}.sync()
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.EINVAL) {
			return nil // Nothing was made in a directory that is not ours to write.
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d directory) sync() error {
	f, err := d.fs.OpenDir(d.path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// remove deletes a file durably, if it exists.
func (d directory) remove(format string, p Position) error {
	if err := d.fs.Remove(d.file(format, p)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return d.sync()
}

// moveMarker durably replaces all start markers by one at p. On a disk that has
// no room for it, there is none afterwards.
func (d directory) moveMarker(p Position) error {
	_, markers, err := d.list()
	if err != nil {
		return err
	}
	if f, err := d.fs.Create(d.file(markerFormat, p), writeCategory); err == nil {
		if err := errors.Join(f.Close(), d.sync()); err != nil {
			return err
		}
	}
	for _, old := range markers {
		if old < p {
			if err := d.remove(markerFormat, old); err != nil {
				return err
			}
		}
	}
	return nil
}
