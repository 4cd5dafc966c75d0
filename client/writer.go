package client

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"
	"time"
)

// WriterOptions configure a Writer. Zero values are the defaults.
type WriterOptions struct {
	Cells    int           // in a batch; 10,000 by default
	Interval time.Duration // that a cell waits for others at most; a second by default
}

// A Writer gathers cells and puts them in batches, in order, one batch being sent
// while the next fills. It is safe for concurrent use.
//
// Cells are durable only once Flush or Close has returned nil. A batch that fails,
// after its retries, stops the Writer, and every call returns that error. A
// *RefusedError does not: it is returned by the next Flush or Close.
type Writer struct {
	client *Client
	ctx    context.Context
	opts   WriterOptions

	mu       sync.Mutex
	series   []Series
	cells    int
	timer    *time.Timer
	sending  chan error // of the batch on its way, if any
	refusals []Refusal
	err      error
}

// NewWriter returns a Writer that sends until ctx ends. The caller must Close it.
func (c *Client) NewWriter(ctx context.Context, opts WriterOptions) *Writer {
	opts.Cells, opts.Interval = cmp.Or(opts.Cells, 10_000), cmp.Or(opts.Interval, time.Second)
	return &Writer{client: c, ctx: ctx, opts: opts}
}

// Add queues copies of labels and cells, as one Series. It blocks while a full batch waits for the one before.
func (w *Writer) Add(labels Labels, cells ...Cell) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err != nil || len(cells) == 0 {
		return w.err
	}
	if w.cells == 0 {
		w.timer = time.AfterFunc(w.opts.Interval, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.send()
		})
	}
	w.series = append(w.series, Series{maps.Clone(labels), cloneCells(cells)})
	if w.cells += len(cells); w.cells >= w.opts.Cells {
		w.send()
	}
	return w.err
}

// send starts the batch on its way. The caller holds mu.
func (w *Writer) send() {
	if w.await(); w.cells == 0 {
		return
	}
	w.timer.Stop()
	series, done := w.series, make(chan error, 1)
	w.series, w.cells = make([]Series, 0, len(series)), 0
	if w.err == nil {
		w.sending = done
		go func() { done <- w.client.Put(w.ctx, series...) }()
	}
}

// await takes the outcome of the batch on its way. The caller holds mu.
func (w *Writer) await() {
	const mostRefusals = 1000
	if w.sending == nil {
		return
	}
	err := <-w.sending
	w.sending = nil
	if refused, ok := errors.AsType[*RefusedError](err); !ok {
		w.err = err
	} else if len(w.refusals) < mostRefusals {
		w.refusals = append(w.refusals, refused.Refusals...)
	}
}

// Flush returns once all that was added is durable.
func (w *Writer) Flush() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.flush()
}

func (w *Writer) flush() error {
	w.send()
	if w.await(); w.err != nil || len(w.refusals) == 0 {
		return w.err
	}
	refused := &RefusedError{w.refusals}
	w.refusals = nil
	return refused
}

// Close is Flush, and ends the Writer.
func (w *Writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	err := w.flush()
	w.err = cmp.Or(w.err, ErrClosed)
	return err
}
