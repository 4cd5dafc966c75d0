package server

import (
	"errors"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/halitedb/halite/server/reply"
)

var (
	errStarting = errors.New("the server is starting: try again shortly")
	errStopping = errors.New("the server is shutting down: try again shortly")
)

// A gate passes requests to a handler that exists only between open and shut,
// and answers 503 before and after.
type gate struct {
	inFlight sync.RWMutex // each request holds it for reading; shut takes it for good
	handler  atomic.Pointer[http.Handler]
}

func (g *gate) open(h http.Handler) { g.handler.Store(&h) }

// shut turns new requests away at once, and returns when the others have ended.
func (g *gate) shut() { g.inFlight.Lock() }

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !g.inFlight.TryRLock() {
		reply.Error(w, http.StatusServiceUnavailable, errStopping)
		return
	}
	defer g.inFlight.RUnlock()
	if h := g.handler.Load(); h != nil {
		(*h).ServeHTTP(w, r)
	} else {
		reply.Error(w, http.StatusServiceUnavailable, errStarting)
	}
}
