package control

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/halitedb/halite/failure"
)

// Reasons for which a query is stopped or turned away.
var (
	ErrKilled    = failure.Killed.Errorf("query was killed by an administrator")
	ErrMemory    = failure.OverLimit.Errorf("query met a memory limit")
	ErrClosed    = failure.Unavailable.Errorf("the server is shutting down")
	ErrQueueFull = failure.Unavailable.Errorf("the table has its share of the queue's limit of %d waiting queries; try again later, or send fewer at once", maxWaiting)
)

const howToNarrow = "select fewer series with more label matchers, aggregate them, shorten the time range or raise the step"

// A MemoryError says that a query met a memory limit.
type MemoryError struct {
	Limit  int64 // bytes
	Shared bool  // other queries had a part in it
	Table  bool  // the limit is the table's, and not the server's
}

// Unwrap makes a MemoryError an ErrMemory, which can be told even from another server's error.
// If the limit is shared, the same query may succeed later.
func (e *MemoryError) Unwrap() []error {
	if e.Shared {
		return []error{ErrMemory, failure.Unavailable}
	}
	return []error{ErrMemory}
}

func (e *MemoryError) Error() string {
	limit := humanize.IBytes(uint64(e.Limit))
	if e.Table && e.Shared {
		return fmt.Sprintf("query stopped: the table's queries met its memory limit of %s; try again later, or %s", limit, howToNarrow)
	}
	if e.Table {
		return fmt.Sprintf("query needs more than the table's memory limit of %s; %s", limit, howToNarrow)
	}
	if e.Shared {
		return fmt.Sprintf("query stopped: the running queries met the memory limit of %s for all queries together; try again later, or %s", limit, howToNarrow)
	}
	return fmt.Sprintf("query needs more than the memory limit of %s for one query; %s", limit, howToNarrow)
}

// A TimeoutError says that a query met the time limit that it holds.
type TimeoutError time.Duration

func (e TimeoutError) Error() string {
	return fmt.Sprintf("query timed out at the limit of %s; %s", time.Duration(e), howToNarrow)
}

// Unwrap makes a TimeoutError a context.DeadlineExceeded.
func (TimeoutError) Unwrap() error { return context.DeadlineExceeded }

// outcome names the way in which a query ended.
func outcome(err error) string {
	switch {
	case err == nil:
		return "ok"
	case errors.Is(err, ErrMemory):
		return "memory_limit"
	case errors.Is(err, ErrQueueFull):
		return "queue_full"
	case errors.Is(err, context.DeadlineExceeded):
		return "timeout"
	case errors.Is(err, ErrKilled):
		return "killed"
	case errors.Is(err, context.Canceled), errors.Is(err, ErrClosed):
		return "canceled"
	default:
		return "error"
	}
}
