// Package reply writes the server's own answers in the envelope of Prometheus' API.
package reply

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/halitedb/halite/regions"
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
func Data(w http.ResponseWriter, data any) {
	send(w, http.StatusOK, Envelope[any]{Status: "success", Data: data})
}

var errorTypes = map[int]string{
	http.StatusBadRequest:          "bad_data",
	http.StatusUnauthorized:        "unauthorized",
	http.StatusForbidden:           "forbidden",
	http.StatusNotFound:            "not_found",
	http.StatusConflict:            "conflict",
	http.StatusInternalServerError: "internal",
	http.StatusServiceUnavailable:  "unavailable",
}

// Error answers with the given status.
func Error(w http.ResponseWriter, status int, err error) {
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	send(w, status, Envelope[any]{Status: "error", ErrorType: errorTypes[status], Error: err.Error()})
}

// Outcome answers 204 if err is nil, or else with the status of its class in package regions.
func Outcome(w http.ResponseWriter, err error) {
	switch {
	case err == nil:
		w.WriteHeader(http.StatusNoContent)
	case errors.Is(err, regions.ErrInvalid):
		Error(w, http.StatusBadRequest, err)
	case errors.Is(err, regions.ErrNoTable):
		Error(w, http.StatusNotFound, err)
	case errors.Is(err, regions.ErrExists):
		Error(w, http.StatusConflict, err)
	case errors.Is(err, regions.ErrUnavailable):
		Error(w, http.StatusServiceUnavailable, err)
	default:
		Error(w, http.StatusInternalServerError, err)
	}
}

func send(w http.ResponseWriter, status int, e Envelope[any]) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(e) // it fails only if the client has gone
}
