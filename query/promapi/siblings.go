package promapi

import (
	"context"
	"io"
	"net/http"

	"github.com/halitedb/halite/query/promapi/promjson"
)

// These let the server's other JSON query APIs read and answer under the same limits.

// Compress returns a handler whose replies are compressed on request.
func (a *API) Compress(h http.Handler) http.Handler { return a.compress(h) }

// ReadBody returns the body of a query, or else the status of the error.
func (a *API) ReadBody(w http.ResponseWriter, r *http.Request) (_ []byte, status int, _ error) {
	body := &meteredBody{
		ReadCloser: http.MaxBytesReader(w, r.Body, maxBodyBytes),
		total:      &a.arriving, limit: max(maxBodyBytes, a.control.Options().Memory/arrivingShare),
	}
	defer func() { a.arriving.Add(-body.read) }()
	text, err := io.ReadAll(body)
	err = formError(err)
	return text, classOf(err).Status(), err
}

// Send answers 200 with JSON. It gives up on a client that stops reading, and when ctx
// ends. After an error the reply can still be replaced, unless it has begun.
func (a *API) Send(ctx context.Context, w http.ResponseWriter, encode func(*promjson.Encoder)) (hasBegun bool, err error) {
	s := sender{w: w, stallTimeout: a.opts.StallTimeout, ctx: ctx}
	defer s.close()
	err = s.sendJSON(encode)
	return s.began, err
}
