// Package failure sorts errors into the classes that a caller acts on, and
// gives each class its HTTP status and gRPC code.
//
// An error takes its class where it arises, by wrapping a Class. Since that is
// found with errors.Is, it holds across further wrapping and between servers.
package failure

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"google.golang.org/grpc/codes"
)

// A Class says what the caller of a failed request can do about it.
type Class int

// The classes. If an error has several, the first of them counts.
const (
	NotFound    Class = iota // what the request names does not exist
	Exists                   // what it would create is there
	Unavailable              // the same request may succeed later
	TooLarge                 // its body is over a limit
	Unsupported              // its body has an unknown type or encoding
	Invalid                  // it can never succeed
	OverLimit                // it needs more than one request may take
	Killed                   // an administrator stopped it
	Timeout                  // it met its time limit
	Canceled                 // its caller left
	Unevaluable              // the query has no answer on the stored data
	Internal                 // damaged data, or a fault in the server
)

// statusClientClosed is what Prometheus, after nginx, answers to a caller who has left.
const statusClientClosed = 499

var classes = [...]struct {
	text      string // unique, as servers tell each other's errors by their texts
	errorType string
	status    int
	code      codes.Code
}{
	NotFound:    {"not found failure", "not_found", http.StatusNotFound, codes.NotFound},
	Exists:      {"already exists failure", "conflict", http.StatusConflict, codes.AlreadyExists},
	Unavailable: {"passing failure", "unavailable", http.StatusServiceUnavailable, codes.Unavailable},
	TooLarge:    {"body size failure", "bad_data", http.StatusRequestEntityTooLarge, codes.ResourceExhausted},
	Unsupported: {"body type failure", "bad_data", http.StatusUnsupportedMediaType, codes.InvalidArgument},
	Invalid:     {"bad request failure", "bad_data", http.StatusBadRequest, codes.InvalidArgument},
	OverLimit:   {"limit failure", "execution", http.StatusUnprocessableEntity, codes.ResourceExhausted},
	Killed:      {"killed request failure", "execution", http.StatusUnprocessableEntity, codes.Aborted},
	Timeout:     {"time limit failure", "timeout", http.StatusServiceUnavailable, codes.DeadlineExceeded},
	Canceled:    {"canceled request failure", "canceled", statusClientClosed, codes.Canceled},
	Unevaluable: {"evaluation failure", "execution", http.StatusUnprocessableEntity, codes.FailedPrecondition},
	Internal:    {"internal failure", "internal", http.StatusInternalServerError, codes.Internal},
}

// Of returns the class of an error, or otherwise if it has none.
func Of(err error, otherwise Class) Class {
	for c := range Class(len(classes)) {
		if errors.Is(err, c) || c == Timeout && errors.Is(err, context.DeadlineExceeded) || c == Canceled && errors.Is(err, context.Canceled) {
			return c
		}
	}
	return otherwise
}

func (c Class) Error() string { return classes[c].text }

// ErrorType returns the name of the class in the envelope of Prometheus' API.
func (c Class) ErrorType() string { return classes[c].errorType }

// Status returns the HTTP status of the class.
func (c Class) Status() int { return classes[c].status }

// Code returns the gRPC code of the class.
func (c Class) Code() codes.Code { return classes[c].code }

// Advise asks the caller to come back, if that may help.
func (c Class) Advise(reply http.Header) {
	if c == Unavailable {
		reply.Set("Retry-After", "1")
	}
}

// Wrap gives an error the class, and keeps its message. Nil stays nil.
func (c Class) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return &classified{err, c}
}

// Errorf is fmt.Errorf for an error of the class.
func (c Class) Errorf(format string, args ...any) error { return c.Wrap(fmt.Errorf(format, args...)) }

type classified struct {
	error
	class Class
}

func (e *classified) Unwrap() []error { return []error{e.error, e.class} }
