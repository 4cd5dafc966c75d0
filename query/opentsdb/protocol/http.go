package protocol

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

// An Error is a failed HTTP call.
type Error struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Details string `json:"details,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an Error with the given status.
func Errorf(code int, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// NoContent is the error for a call that lacks its body.
func NoContent() error { return Errorf(http.StatusBadRequest, "Missing request content") }

// BadJSON is the error for a body that cannot be parsed.
func BadJSON(cause error) error {
	return &Error{http.StatusBadRequest, "Unable to parse the given JSON", cause.Error()}
}

// Reply answers with a value as JSON.
func Reply(w http.ResponseWriter, status int, v any) {
	Begin(w, status)
	_ = json.NewEncoder(w).Encode(v) // it fails only if the client has gone
}

// Begin sends the header of a reply in JSON.
func Begin(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", "application/json; charset=UTF-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.WriteHeader(status)
}

// Fail answers with an error. The status applies unless it is an Error.
func Fail(w http.ResponseWriter, status int, err error) {
	e, ok := errors.AsType[*Error](err)
	if !ok {
		e = &Error{Code: status, Message: err.Error()}
	}
	Reply(w, e.Code, map[string]*Error{"error": e})
}
