package wal

import (
	"errors"
	"fmt"
	"time"
)

// A Position numbers a record. It grows with every record, also across restarts,
// and 0 is before all.
type Position uint64

// A Log is a durable sequence of records. It is safe for concurrent use.
type Log interface {
	// Append queues a copy of record and does no I/O. After a failed Sync it
	// refuses all records until a Sync succeeds, so a caller that is refused
	// should call Sync(Last()) before it tries again.
	Append(record []byte) (Position, error)
	// Sync returns nil once all records through p are durable. After an error
	// they stay queued, and may yet become durable.
	Sync(p Position) error
	// Last returns the position of the last record appended.
	Last() Position
	// SizeAfter returns about how many bytes of records follow p.
	SizeAfter(p Position) int64
	// Truncate frees what space it can, given that the records through p are no
	// longer needed. It needs no free space itself.
	Truncate(p Position) error
	// Stats returns the log's counters and state.
	Stats() Stats
	// Close syncs the queued records and releases the log.
	Close() error
}

// Options configure a log. The zero value of each is its default.
type Options struct {
	// After is a position that all new records must follow.
	After Position
	// SegmentBytes is the size past which a Local log starts a new segment: 32 MiB by default.
	SegmentBytes int64
	// UploadInterval is the length of a slot, in which a Remote log starts at most one
	// upload: by default 56 ms, so that no second has 20. There are none if it is negative.
	UploadInterval time.Duration
	// RetryInterval is the least time between two attempts to resume a failing
	// log: 100 ms by default, and none if negative. The first attempt never waits.
	RetryInterval time.Duration
	// Now is the clock for RetryInterval.
	Now func() time.Time
}

func (o Options) withDefaults() Options {
	if o.SegmentBytes == 0 {
		o.SegmentBytes = 32 << 20
	}
	if o.UploadInterval == 0 {
		o.UploadInterval = 56 * time.Millisecond
	}
	if o.RetryInterval == 0 {
		o.RetryInterval = 100 * time.Millisecond
	}
	if o.Now == nil {
		o.Now = time.Now
	}
	return o
}

// Stats describe a log. The counters start at 0 with each Open.
type Stats struct {
	Records  uint64 // made durable
	Bytes    uint64 // made durable, framing included
	Syncs    uint64 // group commits that succeeded
	Failures uint64 // group commits that failed

	Size     int64 // bytes in segments
	Segments int
	Failing  error // why Append refuses records, or nil
}

// ErrClosed is returned by a log that has been closed.
var ErrClosed = errors.New("the write-ahead log is closed")

// A CorruptionError locates damage that a crash cannot explain.
type CorruptionError struct {
	File   string
	Offset int64
	Reason string
}

func (e *CorruptionError) Error() string {
	return fmt.Sprintf("write-ahead log %s is damaged at offset %d: %s", e.File, e.Offset, e.Reason)
}
