// Package buckettest is a bucket in memory that fails on demand.
package buckettest

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/halitedb/halite/bucket"
)

// A Kind is a kind of call.
type Kind int

// The kinds of call.
const (
	Get Kind = iota
	List
	Put
	Delete
)

// An Op is one call. Name is a listing's prefix, or the first of the objects to delete.
type Op struct {
	Kind Kind
	Name string
}

// A Fault is what goes wrong with a call. The zero value is nothing.
type Fault struct {
	// Delay makes the call wait first, or fail if its context ends.
	Delay time.Duration
	// Fail makes it fail without any effect.
	Fail bool
	// LoseReply makes it fail after it has taken effect.
	LoseReply bool
	// IgnoreCondition makes a conditional write an ordinary one.
	IgnoreCondition bool
}

// A Bucket is one client's view of objects in memory.
type Bucket struct {
	shared *objects
	inject atomic.Pointer[func(Op) Fault]
}

var _ bucket.Bucket = (*Bucket)(nil)

type objects struct {
	sync.Mutex
	byName map[string]object
}

type object struct {
	bucket.Object
	contents []byte
}

// New returns an empty bucket.
func New() *Bucket { return &Bucket{shared: &objects{byName: map[string]object{}}} }

// Client returns another view of the same objects, with faults of its own.
func (b *Bucket) Client() *Bucket { return &Bucket{shared: b.shared} }

// Clone returns a separate bucket with the objects that this one has now.
func (b *Bucket) Clone() *Bucket {
	b.shared.Lock()
	defer b.shared.Unlock()
	return &Bucket{shared: &objects{byName: maps.Clone(b.shared.byName)}}
}

// Inject has decide called before each of this client's calls; nil ends that. It
// may be called concurrently, and may block or use the bucket, to stage a race.
func (b *Bucket) Inject(decide func(Op) Fault) { b.inject.Store(&decide) }

func (b *Bucket) String() string { return "memory" }

func (b *Bucket) call(ctx context.Context, op Op, effect func(Fault) error) error {
	var fault Fault
	if decide := b.inject.Load(); decide != nil && *decide != nil {
		fault = (*decide)(op)
	}
	if fault.Delay > 0 {
		select {
		case <-time.After(fault.Delay):
		case <-ctx.Done():
		}
	}
	if fault.Fail || ctx.Err() != nil {
		return fmt.Errorf("%s: the bucket is %w", op.Name, bucket.ErrUnavailable)
	}
	b.shared.Lock()
	defer b.shared.Unlock()
	if err := effect(fault); !fault.LoseReply {
		return err
	}
	return fmt.Errorf("%s: the reply is %w", op.Name, bucket.ErrUnavailable)
}

func (b *Bucket) find(ctx context.Context, name string) (found object, err error) {
	err = b.call(ctx, Op{Get, name}, func(Fault) error {
		if found = b.shared.byName[name]; found.Version == bucket.Absent {
			return fmt.Errorf("%s: %w", name, fs.ErrNotExist)
		}
		return nil
	})
	if err != nil {
		return object{}, err
	}
	return found, nil
}

// Get implements bucket.Bucket.
func (b *Bucket) Get(ctx context.Context, name string) ([]byte, bucket.Version, error) {
	o, err := b.find(ctx, name)
	return bytes.Clone(o.contents), o.Version, err
}

// GetRange implements bucket.Bucket.
func (b *Bucket) GetRange(ctx context.Context, name string, offset, length int64) ([]byte, error) {
	o, err := b.find(ctx, name)
	return bytes.Clone(o.contents[min(offset, o.Size):min(offset+length, o.Size)]), err
}

// Open implements bucket.Bucket.
func (b *Bucket) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	o, err := b.find(ctx, name)
	if err != nil {
		return nil, err
	}
	return io.NopCloser(bytes.NewReader(o.contents)), nil
}

// List implements bucket.Bucket.
func (b *Bucket) List(ctx context.Context, prefix string) (listed []bucket.Object, err error) {
	err = b.call(ctx, Op{List, prefix}, func(Fault) error {
		for name, o := range b.shared.byName {
			if strings.HasPrefix(name, prefix) {
				listed = append(listed, o.Object)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return slices.SortedFunc(slices.Values(listed), func(a, b bucket.Object) int { return cmp.Compare(a.Name, b.Name) }), nil
}

// Put implements bucket.Bucket.
func (b *Bucket) Put(ctx context.Context, name string, contents io.Reader) error {
	all, err := io.ReadAll(contents)
	if err != nil {
		return err
	}
	return b.call(ctx, Op{Put, name}, func(Fault) error {
		b.store(name, all)
		return nil
	})
}

// PutIf implements bucket.Bucket.
func (b *Bucket) PutIf(ctx context.Context, name string, contents []byte, old bucket.Version) (version bucket.Version, err error) {
	err = b.call(ctx, Op{Put, name}, func(fault Fault) error {
		if b.shared.byName[name].Version != old && !fault.IgnoreCondition {
			return fmt.Errorf("%s: %w", name, bucket.ErrConflict)
		}
		version = b.store(name, bytes.Clone(contents))
		return nil
	})
	if err != nil {
		return bucket.Absent, err
	}
	return version, nil
}

// store gives equal contents equal versions, as S3 does.
func (b *Bucket) store(name string, contents []byte) bucket.Version {
	version := bucket.Version(fmt.Sprintf("%016x", xxh3.Hash(contents)))
	b.shared.byName[name] = object{bucket.Object{Name: name, Size: int64(len(contents)), Version: version, Modified: time.Now()}, contents}
	return version
}

// Delete implements bucket.Bucket.
func (b *Bucket) Delete(ctx context.Context, names ...string) error {
	if len(names) == 0 {
		return nil
	}
	return b.call(ctx, Op{Delete, names[0]}, func(Fault) error {
		for _, name := range names {
			delete(b.shared.byName, name)
		}
		return nil
	})
}
