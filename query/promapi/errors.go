package promapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"

	"github.com/prometheus/prometheus/promql"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/regions"
)

// A class is the errorType of a reply, and its status.
type class struct {
	name   string
	status int
}

var (
	badData     = class{"bad_data", http.StatusBadRequest}
	notFound    = class{"not_found", http.StatusNotFound}
	execution   = class{"execution", http.StatusUnprocessableEntity}
	canceled    = class{"canceled", 499}
	internal    = class{"internal", http.StatusInternalServerError}
	timeout     = class{"timeout", http.StatusServiceUnavailable}
	unavailable = class{"unavailable", http.StatusServiceUnavailable}
)

type classError struct {
	error
	class class
}

func (e classError) Unwrap() error { return e.error }

func (c class) wrap(err error) error { return classError{err, c} }

func invalidParam(name string, err error) error {
	return badData.wrap(fmt.Errorf("invalid parameter %q: %w", name, err))
}

func is[T error](err error) bool {
	_, ok := errors.AsType[T](err)
	return ok
}

func classOf(err error) class {
	if e, ok := errors.AsType[classError](err); ok {
		return e.class
	}
	if e, ok := errors.AsType[promql.ErrStorage](err); ok {
		return causeClass(e.Err, internal) // it has no Unwrap
	}
	return causeClass(err, execution)
}

func causeClass(err error, otherwise class) class {
	switch {
	case errors.Is(err, control.ErrMemory), errors.Is(err, control.ErrKilled):
		return execution
	case errors.Is(err, context.DeadlineExceeded), is[promql.ErrQueryTimeout](err):
		return timeout
	case errors.Is(err, context.Canceled), is[promql.ErrQueryCanceled](err):
		return canceled
	case errors.Is(err, regions.ErrUnavailable), errors.Is(err, control.ErrQueueFull), errors.Is(err, control.ErrClosed):
		return unavailable
	case errors.Is(err, regions.ErrNoTable):
		return notFound
	case is[runtime.Error](err): // a panic that the engine recovered
		return internal
	default:
		return otherwise
	}
}
