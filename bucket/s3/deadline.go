package s3

import (
	"context"
	"errors"
	"io"
	"time"
)

const (
	// A request may go without progress for patience, plus the time that its body
	// takes at leastBytesPerSecond.
	patience            = 5 * time.Second
	leastBytesPerSecond = 1 << 20
)

var errNoAnswer = errors.New("the store did not answer in time")

// A deadline ends a request that has stalled, and moves on with each sign of life.
type deadline struct {
	timer  *time.Timer
	cancel context.CancelCauseFunc
}

func allowance(bytes int) time.Duration {
	return patience + time.Duration(bytes)*time.Second/leastBytesPerSecond
}

func newDeadline(ctx context.Context, bytes int) (context.Context, deadline) {
	ctx, cancel := context.WithCancelCause(ctx)
	return ctx, deadline{time.AfterFunc(allowance(bytes), func() { cancel(errNoAnswer) }), cancel}
}

func (d deadline) renew(bytes int) { d.timer.Reset(allowance(bytes)) }

// suspend is for while it is not the store that is being waited for.
func (d deadline) suspend() { d.timer.Stop() }

func (d deadline) end() {
	d.suspend()
	d.cancel(nil)
}

// A download is the body of a reply, with a deadline on each read.
type download struct {
	body     io.ReadCloser
	deadline deadline
	failure  func(error) error
}

func (d *download) Read(p []byte) (int, error) {
	d.deadline.renew(0)
	defer d.deadline.suspend()
	n, err := d.body.Read(p)
	if !errors.Is(err, io.EOF) {
		err = d.failure(err)
	}
	return n, err
}

func (d *download) Close() error {
	defer d.deadline.end()
	return d.body.Close()
}

// An upload is the source of a multipart upload, with a deadline on each part.
type upload struct {
	contents io.Reader
	deadline deadline
	err      error // of contents
}

var errSourceFailed = errors.New("the source of the upload failed")

func (u *upload) Read(p []byte) (int, error) {
	u.deadline.suspend()
	defer u.deadline.renew(partBytes)
	n, err := u.contents.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		// The client would take io.ErrUnexpectedEOF for the end, and store a part as the whole.
		u.err, err = err, errSourceFailed
	}
	return n, err
}
