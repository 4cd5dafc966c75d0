package run

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"github.com/halitedb/halite/bucket"
)

// Folder is where a bucket holds runs.
const Folder = "runs/"

const (
	cacheFileName = "chunks"
	uploaders     = 4
)

// Remote says where a store keeps its runs, if not in its directory.
type Remote struct {
	Bucket bucket.Bucket
	// CacheSize bounds the disk space for copies of runs.
	CacheSize int64
	// UploadTimeout bounds a call of Publish.
	UploadTimeout time.Duration
}

// bucketRuns reads runs from a bucket, through a cache on disk.
type bucketRuns struct {
	Remote
	cache    *diskCache
	fetching singleflight.Group
	fetched  atomic.Int64 // bytes
}

// OpenRemote is Open for runs that are in a bucket, where the store never deletes
// any. The directory, which must be empty, holds the cache and the runs not yet published.
func OpenRemote(fs vfs.FS, dir string, from Remote, cacheSize int64, logger *slog.Logger) (*Store, error) {
	file, err := fs.OpenReadWrite(fs.PathJoin(dir, cacheFileName), vfs.WriteCategoryUnspecified, vfs.RandomReadsOption)
	if err != nil {
		return nil, err
	}
	s, err := Open(fs, dir, cacheSize, logger)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	s.files.remote = &bucketRuns{Remote: from, cache: newDiskCache(file, from.CacheSize, logger)}
	return s, nil
}

// Publish makes new runs fit to be named by a commit record: it moves them to the
// bucket, if there is one. They cannot be read before.
func (s *Store) Publish(ctx context.Context, written ...File) error {
	if s.files.remote == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.files.remote.UploadTimeout)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(uploaders)
	for _, f := range written {
		group.Go(func() error {
			path := s.files.path(f.ID)
			staged, err := s.files.fs.Open(path)
			if err != nil {
				return err
			}
			return errors.Join(s.files.remote.upload(ctx, f, staged), staged.Close(), s.files.fs.Remove(path))
		})
	}
	return group.Wait()
}

func (b *bucketRuns) upload(ctx context.Context, f File, staged vfs.File) error {
	if err := b.Bucket.Put(ctx, Folder+f.ID.FileName(), f.Verified(staged)); err != nil {
		return err
	}
	// New runs are the likeliest to be read, but one must not push out all else.
	if f.Size > b.CacheSize/4 {
		return nil
	}
	contents := make([]byte, min(f.Size, b.cache.chunkBytes))
	for offset := int64(0); offset < f.Size; offset += b.cache.chunkBytes {
		contents = contents[:min(f.Size-offset, b.cache.chunkBytes)]
		if n, _ := staged.ReadAt(contents, offset); n == len(contents) {
			b.cache.add(chunkKey{f.ID, offset / b.cache.chunkBytes}, contents)
		}
	}
	return nil
}

// A bucketRun is one run of bucketRuns.
type bucketRun struct {
	*bucketRuns
	file File
}

func (r bucketRun) ReadAt(p []byte, offset int64) (n int, err error) {
	for size := r.cache.chunkBytes; n < len(p); {
		at := offset + int64(n)
		if at >= r.file.Size {
			return n, io.EOF
		}
		key, within := chunkKey{r.file.ID, at / size}, at%size
		piece := p[n:][:min(int64(len(p)-n), size-within, r.file.Size-at)]
		if !r.cache.read(key, piece, within) {
			contents, err := r.fetch(key)
			if err != nil {
				return n, err
			}
			copy(piece, contents[within:])
		}
		n += len(piece)
	}
	return n, nil
}

// fetch gets a chunk, once for all who want it meanwhile. That is why it runs under no reader's context.
func (r bucketRun) fetch(key chunkKey) ([]byte, error) {
	contents, err, _ := r.fetching.Do(fmt.Sprint(key), func() (any, error) {
		offset := key.number * r.cache.chunkBytes
		length := min(r.cache.chunkBytes, r.file.Size-offset)
		contents, err := r.Bucket.GetRange(context.Background(), Folder+key.run.FileName(), offset, length)
		if err == nil && int64(len(contents)) != length {
			err = errTruncated(offset + length)
		}
		if err == nil {
			r.fetched.Add(length)
			r.cache.add(key, contents)
		}
		return contents, err
	})
	return contents.([]byte), err
}
