package promapi

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"sync/atomic"

	"github.com/halitedb/halite/failure"
)

const (
	// maxBodyBytes leaves room for the longest query with every byte escaped.
	maxBodyBytes = 4 * maxQueryBytes
	// A body up to smallBodyBytes is always taken, so that large ones cannot crowd it out.
	smallBodyBytes = 64 << 10
	// Bodies still arriving may hold 1/arrivingShare of the queries' memory. Parsing one takes several times its size.
	arrivingShare = 32
)

var errTooManyBodies = errors.New("too many large requests are arriving at once: try again shortly")

func (a *API) readParams(w http.ResponseWriter, r *http.Request) (params, error) {
	if r.Method != http.MethodPost {
		form, err := url.ParseQuery(r.URL.RawQuery)
		return params{form: form}, formError(err)
	}
	defer a.meter(w, r)()
	err := r.ParseForm()
	if err == nil {
		err = r.ParseMultipartForm(maxBodyBytes)
	}
	return params{form: r.Form}, formError(err)
}

func (a *API) readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	defer a.meter(w, r)()
	body, err := io.ReadAll(r.Body)
	return body, formError(err)
}

// meter puts r.Body under the limits, until done is called.
func (a *API) meter(w http.ResponseWriter, r *http.Request) (done func()) {
	body := &meteredBody{
		ReadCloser: http.MaxBytesReader(w, r.Body, maxBodyBytes),
		total:      &a.arriving, limit: max(maxBodyBytes, a.control.Options().Memory/arrivingShare),
	}
	r.Body = body
	return func() { a.arriving.Add(-body.read) }
}

// A meteredBody counts its bytes in a shared total, as it has no query to charge yet.
type meteredBody struct {
	io.ReadCloser
	total       *atomic.Int64
	limit, read int64
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.read += int64(n)
	if b.total.Add(int64(n)) > b.limit && b.read > smallBodyBytes {
		return n, errTooManyBodies
	}
	return n, err
}

func formError(err error) error {
	switch {
	case err == nil, errors.Is(err, http.ErrNotMultipart):
		return nil
	case errors.Is(err, errTooManyBodies):
		return failure.Unavailable.Wrap(errTooManyBodies)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return failure.Unavailable.Errorf("the request body did not arrive in time")
	case is[*http.MaxBytesError](err):
		return failure.Invalid.Errorf("the request body is over the limit of %d bytes", maxBodyBytes)
	default:
		return failure.Invalid.Errorf("error parsing form values: %w", err)
	}
}
