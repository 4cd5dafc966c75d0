package textfile

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/halitedb/halite/ingest/bulk"
)

const (
	headBytes           = 256 << 10 // of a file, from which its dialect is read
	defaultMaxLineBytes = 256 << 20
	byteOrderMark       = "\ufeff"
)

// Options say how to read one file. Flush and BadLine are required.
type Options struct {
	Dialect
	Name         string    // of the file, whose ending may tell its format
	Time         time.Time // of samples that have none
	Now          time.Time
	MaxLineBytes int
	// Skip is a line that an earlier Read has flushed. Those up to it are read only for what they say about the rest.
	Skip int64

	// Flush must flush the loader, which holds all that is left of the lines up to the given one.
	Flush   func(line int64) error
	BadLine func(line int64, cause error)
	Note    func(text string) // tells how the file was understood; may be nil
}

// A file is the state of one Read.
type file struct {
	Options
	loader *bulk.Loader
	in     *bufio.Reader
	line   int64 // the last that was read
	clock  clock
}

// A lineParser reads a format that has one record to a line.
type lineParser interface {
	// parse takes a line with its end, if it has one. The line is valid only during the call.
	parse(line []byte) error
	// end returns an error if the file should not have ended yet.
	end() error
}

// Read adds a file, which may be compressed with gzip, to a loader. It returns an
// error if it could not go on. Either way, it flushes all that it has read.
func Read(ctx context.Context, r io.Reader, into *bulk.Loader, opts Options) error {
	in, head, err := open(r)
	if err != nil {
		return err
	}
	opts.MaxLineBytes = cmp.Or(opts.MaxLineBytes, defaultMaxLineBytes)
	f := &file{Options: opts, loader: into, in: in, clock: newClock(opts.TimeUnit, opts.Now)}
	into.ForgetSpellings()
	if f.Format == "" {
		if f.Format, err = detect(opts.Name, head); err != nil {
			return err
		}
	}
	switch f.Format {
	case formatCSV:
		err = f.readCSV(ctx, head)
	case formatJSONLines:
		err = f.readLines(ctx, newJSONParser(f))
	case formatOpenTSDB:
		err = f.readLines(ctx, newOpenTSDBParser(f))
	default:
		err = f.readLines(ctx, newExpositionParser(f))
	}
	if failure, ok := errors.AsType[flushError](err); ok {
		return failure.error
	}
	if f.line < f.Skip {
		into.Discard()
		return err
	}
	return cmp.Or(f.Flush(f.line), err)
}

// A flushError is a failure to store, after which nothing more may be flushed.
type flushError struct{ error }

// open returns a file's text as UTF-8, and a copy of the start of that.
func open(r io.Reader) (in *bufio.Reader, head []byte, err error) {
	peek := func(r io.Reader) {
		in = bufio.NewReaderSize(&stickyReader{r: r}, headBytes)
		if head, err = in.Peek(headBytes); errors.Is(err, io.EOF) || len(head) > 0 {
			err = nil // it comes again after the text
		}
	}
	peek(r)
	if bytes.HasPrefix(head, []byte("\x1f\x8b")) {
		unzipped, err := gzip.NewReader(in)
		if err != nil {
			return nil, nil, fmt.Errorf("reading gzip: %w", err)
		}
		peek(unzipped)
	}
	if len(head) > 0 && head[0] >= byteOrderMark[0] {
		peek(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	}
	if bytes.Contains(head, []byte("\r")) && !bytes.Contains(head, []byte("\n")) {
		peek(transform.NewReader(in, runes.Map(newlineForReturn)))
	}
	return in, bytes.Clone(head), err
}

func newlineForReturn(r rune) rune {
	if r == '\r' {
		return '\n'
	}
	return r
}

// A stickyReader repeats its first error, which a bufio.Reader reports only once.
type stickyReader struct {
	r   io.Reader
	err error
}

func (s *stickyReader) Read(p []byte) (n int, _ error) {
	if s.err == nil {
		n, s.err = s.r.Read(p)
	}
	return n, s.err
}

func (f *file) readLines(ctx context.Context, p lineParser) error {
	var long []byte
	for {
		line, err := f.in.ReadSlice('\n')
		if err != nil {
			long, err = f.finishLine(append(long[:0], line...), err)
			line = long
		}
		switch {
		case err != nil:
			return f.cannotRead(err)
		case len(line) == 0:
			f.report(f.line+1, p.end())
			return nil
		case len(line) > f.MaxLineBytes:
			err = f.errTooLong()
		default:
			err = p.parse(line)
		}
		if f.line++; err != nil {
			f.report(f.line, err)
		}
		if err := f.endRecord(ctx); err != nil {
			return err
		}
	}
}

// finishLine reads the rest of a line that is long or last. Of one that is too long, it keeps enough to tell.
func (f *file) finishLine(line []byte, err error) ([]byte, error) {
	for errors.Is(err, bufio.ErrBufferFull) {
		var more []byte
		if more, err = f.in.ReadSlice('\n'); len(line) <= f.MaxLineBytes {
			line = append(line, more...)
		}
	}
	if errors.Is(err, io.EOF) {
		return line, nil
	}
	return line, err
}

func (f *file) errTooLong() error {
	return fmt.Errorf("the line is over the limit of %d MiB", f.MaxLineBytes>>20)
}

func (f *file) cannotRead(err error) error {
	return fmt.Errorf("cannot read beyond line %d: %w", f.line, err)
}

// endRecord makes room for the next record.
func (f *file) endRecord(ctx context.Context) error {
	const linesBetweenChecks = 1 << 12
	switch {
	case f.line == f.Skip, f.line < f.Skip && f.loader.Full():
		f.loader.Discard()
	case f.loader.Full():
		if err := f.Flush(f.line); err != nil {
			return flushError{err}
		}
	case f.line%linesBetweenChecks != 0:
		return nil
	}
	return ctx.Err()
}

func (f *file) report(line int64, cause error) {
	if cause != nil && line > f.Skip {
		f.BadLine(line, cause)
	}
}

func (f *file) note(format string, args ...any) {
	if f.Note != nil {
		f.Note(fmt.Sprintf(format, args...))
	}
}

// trimLine removes the space around a line, and the mark that each of several joined files may start with.
func trimLine(line []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(line, []byte(byteOrderMark)))
}
