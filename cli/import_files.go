package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/halitedb/halite/ingest/bulk"
	"github.com/halitedb/halite/ingest/textfile"
)

var hostAndPort = regexp.MustCompile(`^[^/]+:\d+(/|$)`)

// A fileMark says how much of a file is durable.
type fileMark struct {
	Size    int64
	Changed time.Time
	Line    int64
	Done    bool
	tally
}

// An input is a file or a stream to import.
type input struct {
	name string
	info fs.FileInfo
	mark *fileMark
}

func (in input) isFile() bool { return in.name != "-" && in.info.Mode().IsRegular() }

func (in input) String() string {
	if in.name == "-" {
		return "standard input"
	}
	return in.name
}

// readFiles takes the files in order, so that a later one wins where they conflict.
func (im *importer) readFiles(ctx context.Context) (total tally, err error) {
	inputs, bytes, err := im.findInputs()
	if err != nil {
		return total, err
	}
	loader := im.newLoader(int(im.Parallel))
	var done int64
	advance := func(n int64) {
		done += n
		im.progress.update(done, bytes)
	}
	for i := 0; i < len(inputs) && err == nil; i++ {
		err = im.readFile(ctx, inputs[i], loader, advance)
	}
	err = cmp.Or(loader.Wait(), err)
	for _, in := range inputs {
		total.add(in.mark.tally)
	}
	return total, err
}

// findInputs also returns their size together, or unknownTotal.
func (im *importer) findInputs() (inputs []input, bytes int64, err error) {
	var paths []string
	for _, name := range im.Sources {
		in := input{name: name}
		if name == "-" {
			in.info, err = os.Stdin.Stat()
		} else if in.info, err = os.Stat(name); err == nil && in.info.IsDir() {
			err = fmt.Errorf("%s is a directory: name its files, or give the URL of the database that keeps its data there", name)
		} else if errors.Is(err, fs.ErrNotExist) && hostAndPort.MatchString(name) {
			err = fmt.Errorf("there is no file %s: a database's URL starts with http:// or https://", name)
		}
		path, pathErr := filepath.Abs(name)
		if err = cmp.Or(err, pathErr); err != nil {
			return nil, 0, err
		}
		inputs, paths = append(inputs, in), append(paths, path)
	}
	im.journal = im.openJournal(paths, im.Dialect, im.Time)
	// Once one file is read again, so are all after it, or its values would win over theirs.
	mayResume := true
	for i := range inputs {
		in, key := &inputs[i], fmt.Sprint(i, " ", paths[i])
		in.mark = im.journal.Files[key]
		if !mayResume || !in.isFile() || in.mark == nil || in.mark.Size != in.info.Size() || !in.mark.Changed.Equal(in.info.ModTime()) {
			in.mark = &fileMark{Size: in.info.Size(), Changed: in.info.ModTime()}
		}
		im.journal.Files[key], mayResume = in.mark, in.mark.Done
		if bytes += in.info.Size(); !in.isFile() {
			bytes = math.MinInt64
		}
	}
	return inputs, max(bytes, unknownTotal), nil
}

func (im *importer) readFile(ctx context.Context, in input, loader *bulk.Loader, advance func(bytes int64)) error {
	mark := in.mark
	if mark.Done {
		im.say("%s was imported by an earlier run; --restart reads it again.", in)
		advance(mark.Size)
		return nil
	}
	if mark.Line > 0 {
		im.say("%s: going on after line %d; --restart reads it all again.", in, mark.Line)
	}
	now, faults := time.Now(), mark.Errors
	opts := textfile.Options{Dialect: textfile.Dialect(im.Dialect), Name: in.name, Time: now, Now: now, Skip: mark.Line}
	if im.Time != nil {
		opts.Time = im.Time.Time
	} else if in.isFile() {
		opts.Time = in.info.ModTime() // unlike the present, it is the same when the import is repeated
	}
	opts.Note = func(text string) { im.say("%s: %s", in, text) }
	opts.BadLine = func(line int64, cause error) {
		faults++
		im.complain("%s:%d: %v", in, line, cause)
	}
	flush := func(line int64, isLast bool) error {
		faultsSoFar := faults
		return loader.Flush(ctx, func(r bulk.Receipt) error {
			if r.Cause != "" {
				im.complain("%s: lines %d to %d: %s refused, first %s", in, mark.Line+1, line, plural(r.Refused, "sample"), r.Cause)
			}
			mark.Add(r)
			mark.Line, mark.Errors, mark.Done = max(mark.Line, line), faultsSoFar, isLast
			im.journal.note()
			return nil
		})
	}
	opts.Flush = func(line int64) error { return flush(line, false) }

	r, err := openInput(ctx, in)
	if err == nil {
		defer r.Close()
		err = textfile.Read(ctx, meteredReader{r, advance}, loader, opts)
	}
	if _, isSend := errors.AsType[sendError](err); isSend || ctx.Err() != nil {
		return cmp.Or(err, ctx.Err())
	}
	if err != nil {
		faults++
		im.say("%s: %v", in, err)
	}
	return flush(0, err == nil)
}

func openInput(ctx context.Context, in input) (io.ReadCloser, error) {
	if in.isFile() {
		return os.Open(in.name)
	}
	// A read from a pipe or a terminal cannot be interrupted, so it is left to a goroutine that ends with the process.
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { _ = r.CloseWithError(ctx.Err()) })
	go func() {
		var err error
		stream := os.Stdin
		if in.name != "-" {
			stream, err = os.Open(in.name)
		}
		if err == nil {
			_, err = io.Copy(w, stream)
		}
		_ = w.CloseWithError(err)
	}()
	return r, nil
}

type meteredReader struct {
	io.Reader
	advance func(bytes int64)
}

func (m meteredReader) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	m.advance(int64(n))
	return n, err
}
