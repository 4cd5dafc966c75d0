package ingest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/halitedb/halite/failure"
	"github.com/halitedb/halite/regions"
)

// MaxBodyBytes limits a request body, both as sent and once decompressed.
const MaxBodyBytes = 32 << 20

const (
	firstReadBytes = 64 << 10  // what a body is trusted with before any of it has come
	smallBodyBytes = 256 << 10 // above what Prometheus and vmagent send by default
	minSmallBytes  = 16 << 20  // room for 256 uploads to start, whatever the budget

	// decodeFactor is the memory that a message takes on its way to storage
	// (itself, its batch and its log record), in multiples of its size.
	decodeFactor = 4
	decodeWait   = 5 * time.Second
)

var (
	// ErrRetry marks a failure that may pass: the sender should try again.
	ErrRetry = failure.Unavailable.Errorf("send the request again")

	// ErrTooLarge reports a body over MaxBodyBytes.
	ErrTooLarge = failure.TooLarge.Errorf("the body is over the limit of %d MiB, compressed or not: send fewer samples in each request", MaxBodyBytes>>20)

	errBusy    = fmt.Errorf("other writes are using all the memory for requests: %w", ErrRetry)
	errStalled = fmt.Errorf("the body did not arrive in time: %w", ErrRetry)
)

// A Budget bounds the memory of the write requests in flight.
type Budget struct {
	// Large bodies have their own account, so that they cannot crowd out ordinary ones.
	smallBodies, largeBodies, decoding account

	tables *sync.Map // from a name to its *Budget
}

// An account is what one table may hold of something. All tables together may hold
// a quarter more, so that one of them cannot leave the others with nothing.
type account struct {
	own, all *semaphore.Weighted
	size     int64
}

func newAccount(size int64) account {
	return account{semaphore.NewWeighted(size), semaphore.NewWeighted(size + size/4), size}
}

func (a account) sibling() account { return account{semaphore.NewWeighted(a.size), a.all, a.size} }

// price lets a request that is larger than the whole account run alone.
func (a account) price(bytes int) int64 { return min(int64(bytes), a.size) }

func (a account) tryAcquire(charge int64) bool {
	if !a.own.TryAcquire(charge) {
		return false
	}
	taken := a.all.TryAcquire(charge)
	if !taken {
		a.own.Release(charge)
	}
	return taken
}

func (a account) acquire(ctx context.Context, charge int64) error {
	if err := a.own.Acquire(ctx, charge); err != nil {
		return err
	}
	err := a.all.Acquire(ctx, charge)
	if err != nil {
		a.own.Release(charge)
	}
	return err
}

func (a account) release(charge int64) {
	a.all.Release(charge)
	a.own.Release(charge)
}

// NewBudget returns a Budget in which one table may hold about the given size.
func NewBudget(bytes int64) *Budget {
	quarter := max(bytes/4, 1)
	return &Budget{
		smallBodies: newAccount(max(quarter, minSmallBytes)),
		largeBodies: newAccount(quarter),
		decoding:    newAccount(2 * quarter),
		tables:      new(sync.Map),
	}
}

// Of returns the part of the Budget that a table's requests draw on.
func (b *Budget) Of(table *regions.Table) *Budget {
	part, ok := b.tables.Load(table.Name())
	if !ok {
		part, _ = b.tables.LoadOrStore(table.Name(), &Budget{b.smallBodies.sibling(), b.largeBodies.sibling(), b.decoding.sibling(), b.tables})
	}
	return part.(*Budget)
}

// Receive reads a whole body, whose declared length is negative if unknown.
// The buffer grows as the bytes come, so a length that lies costs nothing.
func (b *Budget) Receive(r io.Reader, length int64) (*Buffer, error) {
	if length > MaxBodyBytes {
		return nil, ErrTooLarge
	}
	most := MaxBodyBytes + 1
	if length >= 0 {
		most = int(length)
	}
	body, err := b.bodyBuffer(min(most, firstReadBytes))
	if err != nil {
		return nil, err
	}
	for got := 0; ; {
		var n int
		n, err = r.Read(body.Bytes[got:])
		got += n
		switch {
		case got > MaxBodyBytes:
			err = ErrTooLarge
		case got == most, length < 0 && errors.Is(err, io.EOF):
			body.Bytes = body.Bytes[:got]
			return body, nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			err = errStalled
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			err = fmt.Errorf("the body is truncated: it ends after %d bytes, short of its declared length", got)
		case err != nil:
			err = fmt.Errorf("reading the body: %w: %w", err, ErrRetry)
		case got == len(body.Bytes):
			body, err = b.grow(body, min(most, 4*got))
		}
		if err != nil {
			if body != nil {
				body.Release()
			}
			return nil, err
		}
	}
}

func (b *Budget) chargeBody(size int) (from account, charge int64, _ error) {
	if from = b.smallBodies; size > smallBodyBytes {
		from = b.largeBodies
	}
	if charge = from.price(size); !from.tryAcquire(charge) {
		return from, 0, errBusy
	}
	return from, charge, nil
}

func (b *Budget) bodyBuffer(size int) (*Buffer, error) {
	from, charge, err := b.chargeBody(size)
	if err != nil {
		return nil, err
	}
	return newBuffer(size, from, charge), nil
}

// Hold charges for a body that is in memory already, and has yet to wait its turn for decoding.
func (b *Budget) Hold(size int) (release func(), _ error) {
	from, charge, err := b.chargeBody(size)
	if err != nil {
		return nil, err
	}
	return func() { from.release(charge) }, nil
}

// grow moves a body to a larger buffer and releases the old one, even on failure.
func (b *Budget) grow(old *Buffer, size int) (*Buffer, error) {
	// The old charge goes first, or a body could be refused for the room that it holds itself.
	old.account.release(old.charge)
	old.charge = 0
	defer old.Release()
	grown, err := b.bodyBuffer(size)
	if err == nil {
		copy(grown.Bytes, old.Bytes)
	}
	return grown, err
}

// Decoding returns a buffer for a decompressed message of the given size. Its
// charge covers the batch that is made from it. It waits briefly for room.
func (b *Budget) Decoding(ctx context.Context, size int) (*Buffer, error) {
	charge, err := b.awaitDecoding(ctx, size)
	if err != nil {
		return nil, err
	}
	return newBuffer(size, b.decoding, charge), nil
}

// Charge is Decoding for a message that is in memory already.
func (b *Budget) Charge(ctx context.Context, size int) (release func(), _ error) {
	charge, err := b.awaitDecoding(ctx, size)
	if err != nil {
		return nil, err
	}
	return func() { b.decoding.release(charge) }, nil
}

func (b *Budget) awaitDecoding(ctx context.Context, size int) (charge int64, _ error) {
	if size > MaxBodyBytes {
		return 0, ErrTooLarge
	}
	charge = b.decoding.price(decodeFactor * size)
	if !b.decoding.tryAcquire(charge) {
		ctx, cancel := context.WithTimeout(ctx, decodeWait)
		defer cancel()
		if b.decoding.acquire(ctx, charge) != nil {
			return 0, errBusy
		}
	}
	return charge, nil
}
