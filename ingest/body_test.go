package ingest

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
)

func gzipped(t *testing.T, message []byte) []byte {
	var body bytes.Buffer
	w, err := gzip.NewWriterLevel(&body, gzip.BestSpeed)
	require.NoError(t, err)
	_, err = w.Write(message)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return body.Bytes()
}

func post(encoding string, body []byte) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(body))
	r.Header.Set("Content-Encoding", encoding)
	return r
}

func TestReadBody(t *testing.T) {
	b := NewBudget(1 << 20)
	check := func(encoding string, body, want []byte) {
		t.Helper()
		got, err := b.ReadBody(post(encoding, body))
		require.NoError(t, err)
		require.True(t, bytes.Equal(want, got.Bytes), "%s, %d bytes", encoding, len(want))
		got.Release()
		requireAllReturned(t, b)
	}
	for _, size := range []int{0, 1, 4096, 4097, 1 << 20} {
		message := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(message[:size/2])
		check("", message, message)
		check("GZIP", gzipped(t, message), message)
		check("gzip", slices.Concat(gzipped(t, message), gzipped(t, []byte("more"))), slices.Concat(message, []byte("more")))
		var deflated bytes.Buffer
		w := zlib.NewWriter(&deflated)
		_, _ = w.Write(message)
		require.NoError(t, w.Close())
		check("deflate", deflated.Bytes(), message)
		if size > 0 {
			check("zstd", zstd.EncodeTo(nil, message), message)
		}
	}
}

func TestReadBodyFailures(t *testing.T) {
	b := NewBudget(1 << 20)
	check := func(encoding string, body []byte, status int, message string) {
		t.Helper()
		_, err := b.ReadBody(post(encoding, body))
		require.ErrorContains(t, err, message)
		require.Equal(t, status, Status(http.Header{}, err))
		requireAllReturned(t, b)
	}
	whole := gzipped(t, []byte("some words, and some more"))
	for cut := range whole {
		check("gzip", whole[:cut], http.StatusBadRequest, "truncated or not gzip")
	}
	whole[len(whole)-5]++
	check("gzip", whole, http.StatusBadRequest, "checksum")
	check("br", nil, http.StatusUnsupportedMediaType, `unsupported Content-Encoding "br"`)
	check("gzip", gzipped(t, make([]byte, MaxBodyBytes+1)), http.StatusRequestEntityTooLarge, "limit of 32 MiB")
}
