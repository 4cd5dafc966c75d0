package regions

import (
	"context"
	"errors"
	"iter"

	"github.com/halitedb/halite/rowkey"
)

// A Coprocessor is code that runs where the regions are, as in HBase. It takes
// a question Q and gives any number of answers A on each server that it reaches.
//
// On this server both are passed as they are. To and from another they travel by
// encoding/gob, so they must be plain data, or have binary marshalers.
type Coprocessor[Q, A any] struct {
	name string
	run  func(ctx context.Context, s Share, question *Q, emit func(A) error) error
}

// NewCoprocessor defines a coprocessor under a name that no other has. Call it
// to initialise a package-level variable, so that every server knows it.
//
// Run must not change the question, and must stop when emit fails. It may be run
// again after a region has moved, if it had emitted nothing.
func NewCoprocessor[Q, A any](name string, run func(ctx context.Context, s Share, question *Q, emit func(A) error) error) *Coprocessor[Q, A] {
	return &Coprocessor[Q, A]{name, run}
}

// Each runs c on all regions that overlap span, each exactly once, or fails. It
// calls visit with one answer at a time, which is valid only during that call.
func (c *Coprocessor[Q, A]) Each(ctx context.Context, t *Table, span rowkey.Span, question *Q, visit func(A) error) error {
	return c.run(ctx, Share{t, []rowkey.Span{span}}, question, visit)
}

// Call is Each, and returns the answers. It suits a coprocessor that does not reuse their memory.
func (c *Coprocessor[Q, A]) Call(ctx context.Context, t *Table, span rowkey.Span, question *Q) (answers []A, err error) {
	err = c.Each(ctx, t, span, question, func(a A) error {
		answers = append(answers, a)
		return nil
	})
	return answers, err
}

var errStreamEnded = errors.New("the reader of the stream has left")

// Streams is Each with the answers of each server apart, so that ordered ones
// can be merged. A stream's error is its last element.
func (c *Coprocessor[Q, A]) Streams(ctx context.Context, t *Table, span rowkey.Span, question *Q) ([]iter.Seq2[A, error], error) {
	return []iter.Seq2[A, error]{func(yield func(A, error) bool) {
		err := c.Each(ctx, t, span, question, func(a A) error {
			if !yield(a, nil) {
				return errStreamEnded
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStreamEnded) {
			yield(*new(A), err)
		}
	}}, nil
}
