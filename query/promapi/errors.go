package promapi

import (
	"errors"
	"runtime"

	"github.com/prometheus/prometheus/promql"

	"github.com/halitedb/halite/failure"
)

func invalidParam(name string, err error) error {
	return failure.Invalid.Errorf("invalid parameter %q: %w", name, err)
}

func is[T error](err error) bool {
	_, ok := errors.AsType[T](err)
	return ok
}

// classOf sees through the errors of Prometheus' engine, which have no Unwrap.
func classOf(err error) failure.Class {
	otherwise := failure.Unevaluable
	switch {
	case is[promql.ErrQueryTimeout](err):
		otherwise = failure.Timeout
	case is[promql.ErrQueryCanceled](err):
		otherwise = failure.Canceled
	case is[runtime.Error](err): // a panic that the engine recovered
		otherwise = failure.Internal
	}
	return failure.Of(err, otherwise)
}
