// Package bucket is what Halite needs of an object store: named bytes, listings
// that show every finished write, and conditional writes.
//
// Any write may take effect although its call fails, even some time later. So
// whatever decides between writers goes through [Swap].
package bucket

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/halitedb/halite/failure"
)

var (
	// ErrUnavailable marks every failure that says nothing about the object itself.
	ErrUnavailable = failure.Unavailable.Errorf("unavailable")
	// ErrConflict is the refusal of a conditional write.
	ErrConflict = errors.New("another writer came first")
)

// A Version tells apart the contents that an object has had. Equal contents may have equal versions.
type Version string

// Absent is the Version of an object that does not exist.
const Absent Version = ""

// An Object is an entry of a listing.
type Object struct {
	Name     string
	Size     int64
	Version  Version
	Modified time.Time
}

// A Bucket holds objects, whose names are separated by slashes. A missing one is
// an fs.ErrNotExist. Every call gives up by itself if the store stops answering.
// It is safe for concurrent use.
type Bucket interface {
	fmt.Stringer
	// Get returns an object's contents.
	Get(ctx context.Context, name string) ([]byte, Version, error)
	// GetRange returns length bytes from an offset, or as many as there are.
	GetRange(ctx context.Context, name string, offset, length int64) ([]byte, error)
	// Open streams an object's contents.
	Open(ctx context.Context, name string) (io.ReadCloser, error)
	// List returns all objects whose names start with a prefix, in order of name.
	List(ctx context.Context, prefix string) ([]Object, error)

	// Put creates or replaces an object, with all of contents or not at all.
	Put(ctx context.Context, name string, contents io.Reader) error
	// PutIf is Put if the object has the version old, and otherwise an ErrConflict.
	PutIf(ctx context.Context, name string, contents []byte, old Version) (Version, error)
	// Delete removes those of the objects that exist.
	Delete(ctx context.Context, names ...string) error
}

// Swap is PutIf for a caller who repeats it, with the same arguments, after an
// ErrUnavailable. An attempt that took effect unseen makes the next one conflict,
// so Swap looks at who won. Writers who must be told apart need different contents.
func Swap(ctx context.Context, b Bucket, name string, contents []byte, old Version) (Version, error) {
	version, refusal := b.PutIf(ctx, name, contents, old)
	if !errors.Is(refusal, ErrConflict) {
		return version, refusal
	}
	stored, version, err := b.Get(ctx, name)
	switch {
	case err == nil && bytes.Equal(stored, contents):
		return version, nil
	case err == nil || errors.Is(err, fs.ErrNotExist):
		return Absent, refusal
	}
	return Absent, err
}

// ProbeFolder holds the objects of Probe, which a crash may leave behind.
const ProbeFolder = "probes/"

// Probe fails unless the bucket can be written to, and honours both kinds of condition.
func Probe(ctx context.Context, b Bucket) error {
	name := ProbeFolder + rand.Text()
	first, err := Swap(ctx, b, name, []byte("first"), Absent)
	if err == nil {
		_, err = Swap(ctx, b, name, []byte("second"), first)
	}
	if err != nil {
		return fmt.Errorf("trying out conditional writes: %w", err)
	}
	for _, stale := range []Version{Absent, first} {
		if _, err = b.PutIf(ctx, name, []byte("third"), stale); err == nil {
			err = fmt.Errorf("the store behind %s ignores conditional writes (If-None-Match and If-Match), so two servers could overwrite each other's data", b)
		}
		if !errors.Is(err, ErrConflict) {
			return errors.Join(err, b.Delete(ctx, name))
		}
	}
	return b.Delete(ctx, name)
}
