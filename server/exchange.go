package server

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// An exchange is the reply to one request. It knows its status, and adds the
// headers that every route needs.
type exchange struct {
	http.ResponseWriter
	status int // 0 until it is settled
}

var noSniffing, noFraming = []string{"nosniff"}, []string{"DENY"}

// measured serves a route, and observes its time by status.
func measured(durations prometheus.ObserverVec, handle func(*exchange, *http.Request)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		began, e := time.Now(), &exchange{ResponseWriter: w}
		handle(e, r)
		e.settle()
		durations.WithLabelValues(strconv.Itoa(e.status)).Observe(time.Since(began).Seconds())
	}
}

func (e *exchange) WriteHeader(status int) {
	if e.status != 0 {
		return
	}
	// No content is to be run as a script, or shown in another page's frame to catch
	// clicks. A write's reply has none, and is much cheaper without any header.
	if e.status = status; status != http.StatusNoContent {
		header := e.Header()
		header["X-Content-Type-Options"], header["X-Frame-Options"] = noSniffing, noFraming
	}
	e.ResponseWriter.WriteHeader(status)
}

func (e *exchange) settle() { e.WriteHeader(http.StatusOK) }

func (e *exchange) Write(p []byte) (int, error) {
	e.settle()
	return e.ResponseWriter.Write(p)
}

// FlushError is for http.ResponseController.
func (e *exchange) FlushError() error {
	e.settle()
	return http.NewResponseController(e.ResponseWriter).Flush()
}

// Unwrap is for http.ResponseController.
func (e *exchange) Unwrap() http.ResponseWriter { return e.ResponseWriter }
