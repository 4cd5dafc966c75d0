package regions

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/field"
)

// A call between servers is a request and a stream of frames. Numbers are
// uvarints, and a text or a list starts with its length.
//
//	request: | version | catalog id | procedure | table name | table id | span ... | question |
//	span:    | first salt | last salt |
//	frame:   | 'a' | answer |    any number, in the procedure's own encoding
//	         | 'z' |             last, after success
//	         | 'e' | gob |       last, after a failure
const (
	callVersion = 1

	answerFrame  = 'a'
	successFrame = 'z'
	failureFrame = 'e'
)

// A procedure answers a question that has come from another server.
type procedure func(ctx context.Context, s Share, question []byte, reply *bufio.Writer) error

// procedures is complete once packages are initialised.
var procedures = map[string]procedure{}

func defineProcedure(name string, p procedure) {
	if procedures[name] != nil {
		panic("two coprocessors are named " + name)
	}
	procedures[name] = p
}

// appendCallPrefix names the cluster, since a server of another may have inherited an address.
func (s *Store) appendCallPrefix(dst []byte) []byte {
	return field.AppendSized(append(dst, callVersion), s.catalog.Load().ID)
}

func (t *Table) appendCall(dst []byte, name string, spans []rowkey.Span) []byte {
	dst = field.AppendSized(field.AppendSized(t.store.appendCallPrefix(dst), name), t.name)
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, t.id), uint64(len(spans)))
	for _, span := range spans {
		dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(span.First)), uint64(span.Last))
	}
	return dst
}

var errMalformedCall = errors.New("a message from another server is malformed")

// An Admission puts a read for another server under this one's limits. Its end gets the outcome.
type Admission func(ctx context.Context, table, coprocessor string) (_ context.Context, end func(error) error, _ error)

var replyWriters = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 32<<10) }}

// Answer carries out a request that another server has given to Peers.Send. The
// outcome is part of the reply; an error says that this could not be sent.
func (s *Store) Answer(ctx context.Context, request []byte, admit Admission, w io.Writer) error {
	reply := replyWriters.Get().(*bufio.Writer)
	defer replyWriters.Put(reply)
	reply.Reset(w)
	defer reply.Reset(nil)
	if err := s.answer(ctx, request, admit, reply); err != nil {
		return errors.Join(reply.WriteByte(failureFrame), gob.NewEncoder(reply).Encode(newFarError(err)), reply.Flush())
	}
	return errors.Join(reply.WriteByte(successFrame), reply.Flush())
}

func (s *Store) answer(ctx context.Context, request []byte, admit Admission, reply *bufio.Writer) (err error) {
	r := field.Reader{Rest: request}
	if version := r.Uvarint(); version != callVersion {
		return fmt.Errorf("a call from another server has version %d, and this one knows %d", version, callVersion)
	}
	if string(r.Sized()) != s.catalog.Load().ID {
		return errorOf(errMoved, "a server of another cluster has its owner's address")
	}
	name, tableName, id := string(r.Sized()), string(r.Sized()), r.Uvarint()
	var spans []rowkey.Span
	for n := r.Uvarint(); n > 0 && !r.Failed; n-- {
		spans = append(spans, rowkey.Span{First: rowkey.Salt(r.Uvarint()), Last: rowkey.Salt(r.Uvarint())})
	}
	t, err := s.Table(tableName)
	switch {
	case r.Failed:
		return errMalformedCall
	case procedures[name] == nil:
		return fmt.Errorf("this server's version lacks the coprocessor %.64q", name)
	case err != nil || t.id != id: // one of the two has not yet heard of a new or dropped table
		return errMoved
	}
	if name != writeProcedure {
		var end func(error) error
		if ctx, end, err = admit(ctx, tableName, name); err != nil {
			return err
		}
		defer func() { err = end(err) }()
	}
	return procedures[name](ctx, t.share(spans), r.Rest, reply)
}

// A farError is an error that has come from another server. It is each of the
// errors that the original was, as far as their texts can tell.
type farError struct {
	Message string
	Causes  []string
}

func newFarError(err error) farError {
	far := farError{Message: err.Error()}
	for queue := []error{err}; len(queue) > 0; queue = queue[1:] {
		switch e := queue[0].(type) { //nolint:errorlint // this is the walk that package errors does not offer
		case nil:
			continue
		case farError:
			far.Causes = append(far.Causes, e.Causes...)
		case interface{ Unwrap() error }:
			queue = append(queue, e.Unwrap())
		case interface{ Unwrap() []error }:
			queue = append(queue, e.Unwrap()...)
		}
		far.Causes = append(far.Causes, queue[0].Error())
	}
	return far
}

func (e farError) Error() string { return e.Message }

func (e farError) Is(target error) bool { return slices.Contains(e.Causes, target.Error()) }

// A farCall is a call that is under way on another server.
type farCall struct {
	reply    *bufio.Reader
	err      error // of sending
	answered bool
	settle   func() // ends the watch over a silent server
}

// send starts a call, which lasts until ctx ends.
func (t *Table) send(ctx context.Context, l leg, request []byte) *farCall {
	if l.address == "" {
		return &farCall{err: errMoved, settle: func() {}}
	}
	// A paused server keeps its connections open, so only the loss of its regions gives it away.
	const usualAnswer = 250 * time.Millisecond
	ctx, abandon := context.WithCancel(ctx)
	watching, stopWatching := context.WithCancel(ctx)
	watch := time.AfterFunc(usualAnswer, func() {
		if t.awaitMove(watching, l) {
			abandon()
		}
	})
	c := &farCall{settle: func() { watch.Stop(); stopWatching() }}
	reply, err := t.store.peers.Send(ctx, l.address, request)
	if c.reply = bufio.NewReader(reply); errors.Is(err, ErrNotSent) {
		c.err = errorOf(errMoved, "%w", err)
	} else if err != nil {
		c.err = silence{err}
	}
	return c
}

// each calls decode at the start of each answer, and returns the outcome of the call.
func (c *farCall) each(decode func(*bufio.Reader) error) error {
	defer c.settle()
	for c.err == nil {
		frame, err := c.reply.ReadByte()
		c.settle()
		switch {
		case err != nil:
			return c.broken(err)
		case frame == successFrame:
			_, _ = c.reply.ReadByte() // reaching the end frees the stream without a reset
			return nil
		case frame == answerFrame:
			c.answered, c.err = true, decode(c.reply)
		default:
			var far farError
			if err := gob.NewDecoder(c.reply).Decode(&far); err != nil {
				return c.broken(err)
			}
			c.err = final(far, c.answered)
		}
	}
	return c.err
}

// broken describes a failure to read the reply.
func (c *farCall) broken(err error) error {
	if c.answered {
		return errorOf(ErrUnavailable, "another server's answer broke off: %s", err.Error())
	}
	return silence{err}
}

// final keeps a call that has given answers from being tried again.
func final(err error, answered bool) error {
	if answered && errors.Is(err, errMoved) {
		return errorOf(ErrUnavailable, "a region moved during the request: %s", err.Error())
	}
	return err
}

// readSized reads a length of four bytes, and then that many. It allocates only as they arrive.
func readSized(r io.Reader) ([]byte, error) {
	var length uint32
	if err := binary.Read(r, binary.LittleEndian, &length); err != nil {
		return nil, err
	}
	contents := bytes.NewBuffer(make([]byte, 0, min(length, 64<<10)+bytes.MinRead))
	_, err := io.CopyN(contents, r, int64(length))
	return contents.Bytes(), err
}
