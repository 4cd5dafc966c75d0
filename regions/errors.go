package regions

import (
	"errors"
	"fmt"

	"github.com/halitedb/halite/bucket"
	"github.com/halitedb/halite/failure"
)

// The classes of error that callers tell apart, with errors.Is.
var (
	// ErrUnavailable is passing trouble: the same request may succeed later.
	ErrUnavailable = bucket.ErrUnavailable
	// ErrInvalid is a request that can never succeed.
	ErrInvalid = failure.Invalid.Errorf("invalid request")
	// ErrNoTable is a request for a table that does not exist.
	ErrNoTable = failure.NotFound.Errorf("no such table")
	// ErrNoRegion is an attempt to open a region that has been split or dropped.
	ErrNoRegion = errors.New("no such region")
	// ErrExists is an attempt to create a table twice.
	ErrExists = failure.Exists.Errorf("table exists")
)

// A classError gives an error a class without changing its message.
type classError struct {
	error
	class error
}

func (e classError) Unwrap() []error { return []error{e.error, e.class} }

func errorOf(class error, format string, args ...any) error {
	return classError{fmt.Errorf(format, args...), class}
}

// Unavailable gives another package's error the class ErrUnavailable, and keeps its message.
func Unavailable(err error) error { return classError{err, ErrUnavailable} }

// Invalid is to ErrInvalid as Unavailable is to ErrUnavailable.
func Invalid(err error) error { return classError{err, ErrInvalid} }

// unavailable marks a failure as worth a retry, unless it has another class.
func unavailable(err error) error {
	if _, hasClass := errors.AsType[classError](err); err == nil || hasClass {
		return err
	}
	return classError{err, ErrUnavailable}
}
