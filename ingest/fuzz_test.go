package ingest

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
)

func FuzzReadBody(f *testing.F) {
	var bodies [3]bytes.Buffer
	last, err := zstd.NewWriter(&bodies[2])
	require.NoError(f, err)
	for i, w := range []io.WriteCloser{gzip.NewWriter(&bodies[0]), zlib.NewWriter(&bodies[1]), last} {
		_, err := w.Write(bytes.Repeat([]byte("sample "), 2000))
		require.NoError(f, err)
		require.NoError(f, w.Close())
		f.Add(uint8(i), bodies[i].Bytes())
	}
	f.Fuzz(func(t *testing.T, encoding uint8, body []byte) {
		b, request := NewBudget(1<<20), httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(body))
		request.Header.Set("Content-Encoding", []string{"gzip", "deflate", "zstd"}[encoding%3])
		if message, err := b.ReadBody(request); err == nil {
			require.LessOrEqual(t, len(message.Bytes), MaxBodyBytes)
			message.Release()
		} else {
			require.NotErrorIs(t, err, ErrRetry)
		}
		requireAllReturned(t, b)
	})
}
