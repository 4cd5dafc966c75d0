package record

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/halitedb/halite/bucket"
)

// Folder is where a bucket holds records.
const Folder = "records/"

// Fetch stores the contents of an object, which has the form of a record, in v.
func Fetch(ctx context.Context, b bucket.Bucket, name string, v any) (bucket.Version, error) {
	file, version, err := b.Get(ctx, name)
	if err != nil {
		return bucket.Absent, err
	}
	if err := Decode(file, v); err != nil {
		return bucket.Absent, fmt.Errorf("%s/%s: %w", b, name, err)
	}
	return version, nil
}

// Swap replaces the object that has the version old by a record of v, and keeps
// trying until it knows the outcome. A bucket.ErrConflict says that the object now
// holds another write, which may have built on this one. If ctx ends first, the
// error is an ErrUncertain.
func Swap(ctx context.Context, b bucket.Bucket, name string, v any, old bucket.Version) (bucket.Version, error) {
	file, err := encode(v, " "+rand.Text())
	if err != nil {
		return bucket.Absent, err
	}
	var last error
	pauses := &backoff.ExponentialBackOff{InitialInterval: 2 * time.Millisecond, Multiplier: 3, RandomizationFactor: 0.5, MaxInterval: time.Second}
	version, err := backoff.Retry(ctx, func() (version bucket.Version, _ error) {
		if version, last = bucket.Swap(ctx, b, name, file, old); errors.Is(last, bucket.ErrConflict) {
			return version, backoff.Permanent(last)
		}
		return version, last
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
	if err != nil && !errors.Is(last, bucket.ErrConflict) {
		last = fmt.Errorf("%w (%w)", last, ErrUncertain)
	}
	return version, last
}

// A Claim is the records of a bucket that one server takes to be its own. A Write
// succeeds only if nobody else has written the record since this server last did.
// The first one that cannot be known to have succeeded ends the claim on all.
type Claim struct {
	bucket   bucket.Bucket
	patience time.Duration
	lasts    context.Context
	end      func(cause error)

	versions sync.Map // name -> bucket.Version
}

// NewClaim returns a claim without records that holds until ctx ends, which end must
// bring about. A Write tries for as long as patience says, or with 0 without limit.
func NewClaim(ctx context.Context, end func(cause error), b bucket.Bucket, patience time.Duration) *Claim {
	return &Claim{bucket: b, patience: patience, lasts: ctx, end: end}
}

// Take adds a record to the claim by replacing the version old. A conflict, which
// is a bucket.ErrConflict, leaves the claim as it was.
func (c *Claim) Take(name string, v any, old bucket.Version) error {
	ctx := c.lasts
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if c.patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.patience)
		defer cancel()
	}
	version, err := Swap(ctx, c.bucket, Folder+name, v, old)
	if err == nil {
		c.versions.Store(name, version)
	} else if errors.Is(err, ErrUncertain) {
		// With the claim ended, nothing is left for the caller to be careful about.
		err = fmt.Errorf("the record %s is in doubt: %s", name, err.Error())
		c.end(err)
	}
	return err
}

// Write replaces a record of the claim, or creates one. Only one caller at a time may write each.
func (c *Claim) Write(name string, v any) error {
	old, _ := c.versions.LoadOrStore(name, bucket.Absent)
	err := c.Take(name, v, old.(bucket.Version))
	if errors.Is(err, bucket.ErrConflict) {
		err = fmt.Errorf("another server has taken over the record %s", name)
		c.end(err)
	}
	return err
}
