package wal

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Local is a Log in a directory of a file system.
type Local struct {
	queue
	dir directory

	truncating sync.Mutex

	// These belong to the goroutine that set mu.writing.
	writer struct {
		file   vfs.File // the last segment, or nil if the next frame starts a new one
		offset int64
		zeroed int64 // where the zeros after offset end, if there are any
		small  int   // how many frames in a row were
	}
}

// A sync that grows a file must also write its inode or the journal, which doubles
// the cost of a small frame. So a log of those writes zeros ahead of itself. Large
// frames would gain little for being written twice.
const smallFramesInARow = 32

var zeros [256 << 10]byte

var _ Log = (*Local)(nil)

func (l *Local) awaitTurn() { l.gather() }

func (l *Local) store(f frame, first, last Position) error {
	l.mu.Lock()
	logged := l.mu.logged
	l.mu.Unlock()
	if err := l.write(f, first, logged); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.writer.offset == int64(len(f)) {
		// A segment that a crash left without records had this name, and was replaced.
		l.mu.segments = slices.DeleteFunc(l.mu.segments, func(s segment) bool { return s.after == logged })
		l.mu.segments = append(l.mu.segments, segment{after: logged})
	}
	current := &l.mu.segments[len(l.mu.segments)-1]
	current.last, current.size, l.mu.logged = last, l.writer.offset, last
	return nil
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
		err = l.zeroAhead(len(f))
	}
	if err == nil {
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

// zeroAhead is for the writer, who has just written a frame at its offset.
func (l *Local) zeroAhead(frameBytes int) error {
	w := &l.writer
	if w.small++; frameBytes >= smallFrameBytes {
		w.small = 0
	}
	end := w.offset + int64(frameBytes)
	if w.small < smallFramesInARow || end <= w.zeroed {
		return nil
	}
	n := min(end, int64(len(zeros))) // a short segment stays short
	w.zeroed = end + n
	if _, err := w.file.WriteAt(zeros[:n], end); !vfs.IsNoSpaceError(err) {
		return err
	}
	return nil
}

// closeSegment is for the writer.
func (l *Local) closeSegment() error {
	file := l.writer.file
	if file == nil {
		return nil
	}
	l.writer.file, l.writer.offset, l.writer.zeroed = nil, 0, 0
	return file.Close()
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
