package backup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/halitedb/halite/bucket"
	"github.com/halitedb/halite/regions"
)

const (
	lockRenewal = 10 * time.Second
	// lockLapse is how long a lock outlives a holder that died.
	lockLapse = time.Minute
)

// A Bucket is an Archive in a bucket. It serves one backup or restore at a time.
type Bucket struct {
	bucket bucket.Bucket
	// locked ends when the lock is lost or closed.
	locked context.Context
}

// InBucket returns the archive in a bucket.
func InBucket(b bucket.Bucket) *Bucket { return &Bucket{bucket: b, locked: context.Background()} }

func (b *Bucket) String() string { return b.bucket.String() }

// Open implements Archive.
func (b *Bucket) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	return b.bucket.Open(ctx, name)
}

// List implements Archive.
func (b *Bucket) List(ctx context.Context, folder string) (map[string]int64, error) {
	if folder != "" {
		folder += "/"
	}
	objects, err := b.bucket.List(ctx, folder)
	sizes := map[string]int64{}
	for _, o := range objects {
		name, _, _ := strings.Cut(strings.TrimPrefix(o.Name, folder), "/")
		sizes[name] = o.Size
	}
	return sizes, err
}

// Put implements Archive.
func (b *Bucket) Put(ctx context.Context, name string, contents io.Reader) error {
	if err := context.Cause(b.locked); err != nil {
		return err
	}
	return b.bucket.Put(ctx, name, contents)
}

// Remove implements Archive.
func (b *Bucket) Remove(ctx context.Context, name string) error {
	if err := context.Cause(b.locked); err != nil {
		return err
	}
	return b.bucket.Delete(ctx, name)
}

// Lock implements Archive. The lock is an object that lapses unless it is rewritten.
func (b *Bucket) Lock(ctx context.Context) (io.Closer, error) {
	held, err := b.bucket.List(ctx, regions.LockFile)
	if err != nil {
		return nil, err
	}
	errHeld := fmt.Errorf("%w: another backup or restore is writing to %s; if that was killed, try again in a minute", ErrRefused, b)
	l := &bucketLock{bucket: b.bucket}
	if len(held) > 0 && held[0].Name == regions.LockFile {
		if l.version = held[0].Version; time.Since(held[0].Modified) < lockLapse {
			return nil, errHeld
		}
	}
	if err := l.renew(ctx); errors.Is(err, bucket.ErrConflict) {
		return nil, errHeld
	} else if err != nil {
		return nil, err
	}
	l.lasts, l.end = context.WithCancelCause(context.WithoutCancel(ctx))
	b.locked = l.lasts
	l.renewing.Go(l.keep)
	return l, nil
}

type bucketLock struct {
	bucket   bucket.Bucket
	lasts    context.Context
	end      context.CancelCauseFunc
	renewing sync.WaitGroup

	version bucket.Version
	next    string // the contents of a renewal whose outcome is unknown
}

var errUnlocked = errors.New("the archive is not locked")

func (l *bucketLock) renew(ctx context.Context) error {
	if l.next == "" {
		l.next = rand.Text()
	}
	version, err := bucket.Swap(ctx, l.bucket, regions.LockFile, []byte(l.next), l.version)
	if err == nil {
		l.version, l.next = version, ""
	}
	return err
}

func (l *bucketLock) keep() {
	for renewed := time.Now(); ; {
		select {
		case <-l.lasts.Done():
			return
		case <-time.After(lockRenewal):
		}
		if err := l.renew(l.lasts); err == nil && time.Since(renewed) < lockLapse {
			renewed = time.Now()
		} else if err == nil { // another may have come and gone: MinIO lets If-Match pass on a deleted object
			l.end(fmt.Errorf("the lock on %s has lapsed", l.bucket))
		} else if errors.Is(err, bucket.ErrConflict) || time.Since(renewed) > lockLapse/2 {
			l.end(fmt.Errorf("the lock on %s is lost: %w", l.bucket, err))
		}
	}
}

func (l *bucketLock) Close() error {
	l.end(errUnlocked)
	l.renewing.Wait()
	if !errors.Is(context.Cause(l.lasts), errUnlocked) {
		return nil // it may be another's by now
	}
	return l.bucket.Delete(context.Background(), regions.LockFile)
}
