package ingest

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/halitedb/halite/failure"
)

// ErrUnsupported marks a body whose encoding or type is unknown.
var ErrUnsupported = failure.Unsupported.Errorf("unsupported")

// ReadBody returns the whole body of a request, decompressed as its
// Content-Encoding says. Its charge covers the batch that is made from it.
func (b *Budget) ReadBody(r *http.Request) (*Buffer, error) {
	var decompress func(context.Context, []byte) (*Buffer, error)
	switch encoding := strings.ToLower(r.Header.Get("Content-Encoding")); encoding {
	case "", "identity":
	case "gzip", "x-gzip":
		decompress = b.Gunzip
	case "deflate":
		decompress = b.inflate
	case "zstd":
		decompress = b.Unzstd
	default:
		return nil, fmt.Errorf("%w Content-Encoding %.100q: use gzip, deflate, zstd or none", ErrUnsupported, encoding)
	}
	body, err := b.Receive(r.Body, r.ContentLength)
	if err != nil {
		return nil, err
	}
	if decompress != nil {
		defer body.Release()
		return decompress(r.Context(), body.Bytes)
	}
	charge, err := b.awaitDecoding(r.Context(), len(body.Bytes))
	if err != nil {
		body.Release()
		return nil, err
	}
	body.account.release(body.charge)
	body.account, body.charge = b.decoding, charge
	return body, nil
}

// Status returns the HTTP status for a write that failed, and asks the sender
// to come back if that may help. An error of no known class is the sender's.
func Status(header http.Header, err error) int {
	class := failure.Of(err, failure.Invalid)
	class.Advise(header)
	return class.Status()
}
