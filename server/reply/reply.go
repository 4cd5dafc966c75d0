// Package reply writes the server's own answers in the envelope of Prometheus' API.
package reply

import (
	"encoding/json"
	"net/http"

	"github.com/halitedb/halite/failure"
)

// An Envelope is a JSON reply: data, or else an error.
type Envelope[T any] struct {
	Status    string   `json:"status"`
	Data      T        `json:"data,omitzero"`
	ErrorType string   `json:"errorType,omitempty"`
	Error     string   `json:"error,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`
	Infos     []string `json:"infos,omitempty"`
}

// Data answers 200.
func Data(w http.ResponseWriter, data any) { Success(w, Envelope[any]{Data: data}) }

// Success answers 200 with an envelope that may have more than data.
func Success[T any](w http.ResponseWriter, e Envelope[T]) {
	e.Status = "success"
	send(w, http.StatusOK, e)
}

// Fail answers with an error. One of no class is the server's fault.
func Fail(w http.ResponseWriter, err error) {
	Failure(w, failure.Of(err, failure.Internal), Envelope[any]{Error: err.Error()})
}

// Refuse answers with an error. One of no class is the caller's fault.
func Refuse(w http.ResponseWriter, err error) {
	Failure(w, failure.Of(err, failure.Invalid), Envelope[any]{Error: err.Error()})
}

// Failure answers with an envelope that has its message, and perhaps data.
func Failure[T any](w http.ResponseWriter, class failure.Class, e Envelope[T]) {
	class.Advise(w.Header())
	e.Status, e.ErrorType = "error", class.ErrorType()
	send(w, class.Status(), e)
}

var errorTypes = map[int]string{
	http.StatusBadRequest:          "bad_data",
	http.StatusUnauthorized:        "unauthorized",
	http.StatusForbidden:           "forbidden",
	http.StatusNotFound:            "not_found",
	http.StatusInternalServerError: "internal",
	http.StatusServiceUnavailable:  "unavailable",
}

// Error answers with the given status.
func Error(w http.ResponseWriter, status int, err error) {
	if status == http.StatusServiceUnavailable {
		failure.Unavailable.Advise(w.Header())
	}
	send(w, status, Envelope[any]{Status: "error", ErrorType: errorTypes[status], Error: err.Error()})
}

// Outcome answers 204 if err is nil, and is Fail if not.
func Outcome(w http.ResponseWriter, err error) {
	if err != nil {
		Fail(w, err)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func send[T any](w http.ResponseWriter, status int, e Envelope[T]) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(e) // it fails only if the client has gone
}
