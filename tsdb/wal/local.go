package wal

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// keptBufferBytes is the size past which a frame's buffer is kept only while it is well used.
const keptBufferBytes = 1 << 20

// A segment is a file that holds the durable records from after+1 through last.
type segment struct {
	after, last Position
	size        int64
}

// Local is a Log in a directory of a file system.
type Local struct {
	dir  directory
	opts Options

	truncating sync.Mutex

	// These belong to the goroutine that set mu.writing.
	writer struct {
		file   vfs.File // the last segment, or nil if the next frame starts a new one
		offset int64
		spare  frame
	}

	mu struct {
		sync.Mutex
		changed sync.Cond // writing was cleared
		writing bool
		closed  bool

		pending  frame // the records after durable that no writer has taken
		inFlight int   // bytes that the writer has taken
		last     Position
		durable  Position
		logged   Position // the last in any segment; below durable only until the first commit
		segments []segment

		failure error // of the last commit
		retryAt time.Time
		stats   Stats
	}
}

var _ Log = (*Local)(nil)

// Append implements Log.
func (l *Local) Append(record []byte) (Position, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.mu.closed:
		return 0, ErrClosed
	case l.mu.failure != nil:
		return 0, l.mu.failure
	}
	l.mu.pending = l.mu.pending.with(record)
	l.mu.last++
	return l.mu.last, nil
}

// Sync implements Log. All calls that wait while a commit fails get its error.
// A later one writes the same records again, to a new segment.
func (l *Local) Sync(p Position) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	p = min(p, l.mu.last)
	for failures := l.mu.stats.Failures; l.mu.durable < p; {
		switch failing := l.mu.failure != nil; {
		case failing && l.mu.stats.Failures != failures:
			return l.mu.failure
		case l.mu.writing:
			l.mu.changed.Wait()
		case l.mu.closed:
			return ErrClosed
		case failing && l.tooSoonToRetry():
			return l.mu.failure
		default:
			l.commit()
		}
	}
	return nil
}

// tooSoonToRetry needs l.mu. A clock that is set back does not prolong the wait.
func (l *Local) tooSoonToRetry() bool {
	wait := l.mu.retryAt.Sub(l.opts.Now())
	return wait > 0 && wait <= l.opts.RetryInterval
}

// asWriter runs work with the role of writer, which must be free, and without
// l.mu, which must be held.
func (l *Local) asWriter(work func() error) error {
	l.mu.writing = true
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		l.mu.writing = false
		l.mu.changed.Broadcast()
	}()
	return work()
}

// awaitWriter needs l.mu.
func (l *Local) awaitWriter() {
	for l.mu.writing {
		l.mu.changed.Wait()
	}
}

// commit writes the pending frame. It needs l.mu, and that there is no writer.
func (l *Local) commit() {
	f, first, last, logged := l.mu.pending, l.mu.durable+1, l.mu.last, l.mu.logged
	l.mu.pending, l.mu.inFlight = l.writer.spare[:headerLen], len(f)
	err := l.asWriter(func() error { return l.write(f, first, logged) })
	l.mu.inFlight = 0
	if err != nil {
		l.mu.pending, l.writer.spare = append(f, l.mu.pending.payload()...), newFrame()
		if l.mu.failure != nil {
			l.mu.retryAt = l.opts.Now().Add(l.opts.RetryInterval)
		}
		l.mu.failure = fmt.Errorf("cannot write the write-ahead log: %w", err)
		l.mu.stats.Failures++
		return
	}

	if l.writer.offset == int64(len(f)) {
		// A segment that a crash left without records had this name, and was replaced.
		l.mu.segments = slices.DeleteFunc(l.mu.segments, func(s segment) bool { return s.after == logged })
		l.mu.segments = append(l.mu.segments, segment{after: logged})
	}
	current := &l.mu.segments[len(l.mu.segments)-1]
	current.last, current.size = last, l.writer.offset
	l.mu.durable, l.mu.logged, l.mu.failure, l.mu.retryAt = last, last, nil, time.Time{}
	l.mu.stats.Records += uint64(last - first + 1)
	l.mu.stats.Bytes += uint64(len(f))
	l.mu.stats.Syncs++
	if l.writer.spare = f; cap(f) > keptBufferBytes && len(f) < cap(f)/8 {
		l.writer.spare = newFrame()
	}
}

// write makes a frame durable, in a new segment after logged if need be. It is
// for the writer. After an error the segment is abandoned.
func (l *Local) write(f frame, first, logged Position) (err error) {
	w := &l.writer
	if w.offset >= l.opts.SegmentBytes {
		if err := l.closeSegment(); err != nil {
			return err
		}
	}
	if w.file == nil {
		file, err := l.dir.fs.Create(l.dir.file(segmentFormat, logged), writeCategory)
		if err != nil {
			return err
		}
		w.file = file
	}
	f.seal(w.offset, first)
	// Write, unlike WriteAt, may scribble on a frame that a retry still needs.
	if _, err = w.file.WriteAt(f, w.offset); err == nil {
		err = w.file.SyncData()
	}
	if err == nil && w.offset == 0 {
		err = l.dir.sync()
	}
	if err != nil {
		return errors.Join(err, l.closeSegment())
	}
	w.offset += int64(len(f))
	return nil
}

// closeSegment is for the writer.
func (l *Local) closeSegment() error {
	file := l.writer.file
	if file == nil {
		return nil
	}
	l.writer.file, l.writer.offset = nil, 0
	return file.Close()
}

// Last implements Log.
func (l *Local) Last() Position {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.mu.last
}

// SizeAfter implements Log. It takes the records of a segment to be equally long.
func (l *Local) SizeAfter(p Position) (size int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p < l.mu.last {
		size = int64(l.mu.inFlight + len(l.mu.pending.payload()))
	}
	for _, s := range l.mu.segments {
		if from := max(p, s.after); from < s.last {
			size += int64(float64(s.size) * (float64(s.last-from) / float64(s.last-s.after)))
		}
	}
	return size
}

// Stats returns the log's counters and state.
func (l *Local) Stats() Stats {
	l.mu.Lock()
	defer l.mu.Unlock()
	stats := l.mu.stats
	stats.Segments, stats.Failing = len(l.mu.segments), l.mu.failure
	for _, s := range l.mu.segments {
		stats.Size += s.size
	}
	return stats
}

// Truncate implements Log. It deletes the segments that hold no record after p.
func (l *Local) Truncate(p Position) error {
	l.truncating.Lock()
	defer l.truncating.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	// A frame that is being written may be bound for a segment that seems obsolete.
	for l.mu.writing && p >= l.mu.logged {
		l.mu.changed.Wait()
	}
	if l.mu.closed {
		return ErrClosed
	}
	n := 0
	for n < len(l.mu.segments) && l.mu.segments[n].last <= p {
		n++
	}
	obsolete := slices.Clone(l.mu.segments[:n])
	if p >= l.mu.logged {
		return l.asWriter(func() error { return errors.Join(l.closeSegment(), l.remove(obsolete)) })
	}
	l.mu.Unlock()
	defer l.mu.Lock()
	return l.remove(obsolete)
}

// remove deletes the oldest segments. It needs l.truncating and takes l.mu.
func (l *Local) remove(oldest []segment) error {
	if len(oldest) == 0 {
		return nil
	}
	if err := l.dir.moveMarker(oldest[len(oldest)-1].last); err != nil {
		return fmt.Errorf("truncate the write-ahead log: %w", err)
	}
	for _, s := range oldest {
		if err := l.dir.remove(segmentFormat, s.after); err != nil {
			return fmt.Errorf("truncate the write-ahead log: %w", err)
		}
		l.mu.Lock()
		l.mu.segments = l.mu.segments[1:]
		l.mu.Unlock()
	}
	return nil
}

// Close implements Log.
func (l *Local) Close() error {
	l.truncating.Lock()
	defer l.truncating.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.awaitWriter()
	if l.mu.closed {
		return ErrClosed
	}
	l.mu.closed = true
	if l.mu.durable < l.mu.last {
		l.commit()
	}
	if l.writer.file == nil {
		return l.mu.failure
	}
	next := l.mu.last + 1
	return l.asWriter(func() error {
		w, end := &l.writer, newFrame()
		end.seal(w.offset, next)
		_, err := w.file.WriteAt(end, w.offset)
		return errors.Join(err, w.file.SyncData(), l.closeSegment())
	})
}
