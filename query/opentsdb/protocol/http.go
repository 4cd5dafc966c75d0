package protocol

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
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

// A gzip reader has 40 KiB of state, and Telegraf compresses every 50 points.
var gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}

// Decoded calls use with a body that is freed of its Content-Encoding.
func Decoded(header http.Header, body io.Reader, use func(io.Reader) error) error {
	switch encoding := strings.ToLower(header.Get("Content-Encoding")); encoding {
	case "", "identity":
		return use(body)
	case "gzip", "x-gzip":
		z := gzipReaders.Get().(*gzip.Reader)
		defer gzipReaders.Put(z)
		if err := z.Reset(body); err != nil {
			return fmt.Errorf("the body is not gzip: %w", err)
		}
		return use(z)
	case "deflate":
		z, err := zlib.NewReader(body)
		if err != nil {
			return fmt.Errorf("the body is not deflate: %w", err)
		}
		return use(z)
	default:
		return Errorf(http.StatusUnsupportedMediaType, "Unsupported Content-Encoding %.100q: use gzip or deflate", encoding)
	}
}
