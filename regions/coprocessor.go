package regions

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"iter"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
)

// A Coprocessor is code that runs where the regions are, as in HBase. It takes
// a question Q and gives any number of answers A on each server that it reaches.
//
// On this server both are passed as they are. To and from another they travel by
// encoding/gob, so they must be plain data without interfaces, or have binary marshalers.
// Gob leaves out unexported fields, and drops the sign of a zero that is not in a slice.
type Coprocessor[Q, A any] struct {
	name string
	run  func(ctx context.Context, s Share, question *Q, emit func(A) error) error

	questions gobType[Q]
	answers   gobType[A]
}

// NewCoprocessor defines a coprocessor under a name that no other has. Call it
// to initialise a package-level variable, so that every server knows it.
//
// Run must not change the question, and must stop when emit fails. It may be run
// again after a region has moved, if it had emitted nothing.
func NewCoprocessor[Q, A any](name string, run func(ctx context.Context, s Share, question *Q, emit func(A) error) error) *Coprocessor[Q, A] {
	c := &Coprocessor[Q, A]{name: name, run: run}
	defineProcedure(name, c.answer)
	return c
}

// Each runs c on all regions that overlap span, each exactly once, or fails. It
// calls visit on this goroutine, with answers that are valid only during that call.
func (c *Coprocessor[Q, A]) Each(ctx context.Context, t *Table, span rowkey.Span, question *Q, visit func(A) error) error {
	if t.store.peers == nil {
		return c.run(ctx, t.share([]rowkey.Span{span}), question, visit)
	}
	return t.dispatch(ctx, []rowkey.Span{span}, func(ctx context.Context, legs []leg) (finish []func() error) {
		// This server's leg goes first, so that the others work meanwhile.
		for i, l := range legs {
			if l.local {
				legs[0], legs[i] = l, legs[0]
			}
		}
		for _, l := range legs {
			each := c.start(ctx, t, l, question)
			finish = append(finish, func() error { return each(visit) })
		}
		return finish
	})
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

// Streams is Each with the answers of each run apart, so that ordered ones can
// be merged. A stream's error is its last element. Each stream can be read once,
// and those that are not read end with ctx.
func (c *Coprocessor[Q, A]) Streams(ctx context.Context, t *Table, span rowkey.Span, question *Q) ([]iter.Seq2[A, error], error) {
	if t.store.peers == nil {
		return []iter.Seq2[A, error]{streamOf(func(visit func(A) error) error { return c.Each(ctx, t, span, question, visit) })}, nil
	}
	// There is a stream for each region, which can then follow it to another server.
	var streams []iter.Seq2[A, error]
	for _, server := range legsOf([]rowkey.Span{span}, t.Locations()) {
		for i := range server.spans {
			first := leg{server.spans[i : i+1], server.address, server.local}
			early := c.start(ctx, t, first, question)
			streams = append(streams, streamOf(func(visit func(A) error) error {
				return t.dispatch(ctx, first.spans, func(ctx context.Context, legs []leg) []func() error {
					each := early
					switch {
					case each != nil && len(legs) == 1 && legs[0].address == first.address:
					case len(legs) == 1:
						each = c.start(ctx, t, legs[0], question)
					default:
						each = func(func(A) error) error { return t.errUnreachable(first.spans, errors.New("it has just been split")) }
					}
					early = nil
					return []func() error{func() error { return each(visit) }}
				})
			}))
		}
	}
	return streams, nil
}

func streamOf[A any](each func(visit func(A) error) error) iter.Seq2[A, error] {
	return func(yield func(A, error) bool) {
		left := false
		err := each(func(a A) error {
			if left = !yield(a, nil); left {
				return errStreamEnded
			}
			return nil
		})
		if err != nil && !left {
			yield(*new(A), err)
		}
	}
}

// start sends the question on a leg, and returns the function that visits its answers.
func (c *Coprocessor[Q, A]) start(ctx context.Context, t *Table, l leg, question *Q) (each func(visit func(A) error) error) {
	if l.local {
		return func(visit func(A) error) error {
			answered := false
			err := c.runHere(ctx, t.share(l.spans), question, func(a A) error {
				answered = true
				return visit(a)
			})
			return final(err, answered)
		}
	}
	request := bytes.NewBuffer(t.appendCall(nil, c.name, l.spans))
	if err := c.questions.write(request, nil, true, question); err != nil {
		return func(func(A) error) error { return err }
	}
	call := t.send(ctx, l, request.Bytes())
	return func(visit func(A) error) error {
		var description []byte
		return call.each(func(reply *bufio.Reader) error {
			var a A
			if err := c.answers.read(reply, &description, &a); err != nil {
				return call.broken(err)
			}
			return final(visit(a), true)
		})
	}
}

// runHere runs c on a share of this server, as one of a cluster.
func (c *Coprocessor[Q, A]) runHere(ctx context.Context, s Share, question *Q, emit func(A) error) error {
	settle, sawUnsynced := s.table.store.BeginRead(), s.table.unsynced.watch()
	s.read, s.tenure = new(readExtent), Local[tenure](s)
	if err := s.withRegions(func([]*tsdb.Region) error { return nil }); err != nil {
		return err
	}
	if err := c.run(ctx, s, question, emit); err != nil {
		return err
	}
	if sawUnsynced(s.read) {
		return final(unavailable(settle()), true)
	}
	return nil
}

// answer is c's procedure.
func (c *Coprocessor[Q, A]) answer(ctx context.Context, s Share, encoded []byte, reply *bufio.Writer) error {
	question := new(Q)
	if err := c.questions.read(bytes.NewReader(encoded), new([]byte), question); err != nil {
		return err
	}
	described := false
	return c.runHere(ctx, s, question, func(a A) error {
		err := c.answers.write(reply, []byte{answerFrame}, !described, &a)
		described = described || err == nil
		return err
	})
}
