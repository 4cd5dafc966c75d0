package promapi

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// discard is a client that reads at no cost.
type discard struct{ header http.Header }

func (d discard) Header() http.Header            { return d.header }
func (discard) WriteHeader(int)                  {}
func (discard) Write(b []byte) (int, error)      { return io.Discard.Write(b) }
func (discard) SetWriteDeadline(time.Time) error { return nil }

// BenchmarkRequest measures the server's part of a request, without the network.
func BenchmarkRequest(b *testing.B) {
	h := newHarness(b, Options{})
	h.writeFleet(1000, rising(360))
	require.NoError(b, h.store.Flush(b.Context()))
	few := panel(`rate(m_total{host=~"1."}[1m])`, 0, 3600)
	for _, c := range []struct{ name, path, encoding string }{
		{"scalar", `query?query=1&time=1`, ""},
		{"one-point", `query?query=m_total{host="1"}&time=3000`, ""},
		{"one-line", panel(`m_total{host="1"}`, 0, 3600) + "&nocache=1", ""},
		{"one-line-cached", panel(`m_total{host="1"}`, 0, 3600), ""},
		{"ten-lines", few + "&nocache=1", ""},
		{"ten-lines-cached", few, ""},
		{"ten-lines-cached-gzip", few, "gzip"},
		{"all-lines-cached", panel(`m_total`, 0, 3600), ""},
		{"all-points", `query?query=m_total&time=3000`, ""},
		{"series", `series?match[]=m_total`, ""},
		{"label-values", `label/host/values`, ""},
	} {
		b.Run(c.name, func(b *testing.B) {
			h.data(c.path)
			r := httptest.NewRequestWithContext(b.Context(), http.MethodGet, target(c.path), nil)
			r.Header.Set("Accept-Encoding", c.encoding)
			b.ReportAllocs()
			for b.Loop() {
				h.server.Config.Handler.ServeHTTP(discard{http.Header{}}, r)
			}
		})
	}
}
