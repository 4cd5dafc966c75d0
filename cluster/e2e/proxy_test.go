//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// A link is a TCP proxy. While it is cut it stays silent, as a real partition
// does; when it heals, what was sent meanwhile arrives late.
type link struct {
	address string
	healed  atomic.Pointer[chan struct{}] // nil unless cut
}

func newLink(t *testing.T, target string) *link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	l := &link{address: listener.Addr().String()}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	t.Cleanup(func() {
		cancel()
		require.NoError(t, listener.Close())
		l.heal()
		running.Wait()
	})
	running.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { l.carry(ctx, near, target) })
		}
	})
	return l
}

func (l *link) carry(ctx context.Context, near net.Conn, target string) {
	defer near.Close()
	l.awaitHealing()
	far, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	hangUp := func() { _, _ = near.Close(), far.Close() }
	defer context.AfterFunc(ctx, hangUp)()
	var both sync.WaitGroup
	for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
		both.Go(func() {
			_, _ = io.Copy(ends[0], delayed{ends[1], l})
			hangUp()
		})
	}
	both.Wait()
}

type delayed struct {
	from io.Reader
	link *link
}

func (d delayed) Read(p []byte) (int, error) {
	defer d.link.awaitHealing()
	return d.from.Read(p)
}

func (l *link) awaitHealing() {
	if healed := l.healed.Load(); healed != nil {
		<-*healed
	}
}

func (l *link) cut() { l.healed.Store(new(make(chan struct{}))) }

func (l *link) heal() {
	if healed := l.healed.Swap(nil); healed != nil {
		close(*healed)
	}
}

// A meddler handles one server's request to the bucket. Pass sends it on to the real one.
type meddler func(w http.ResponseWriter, r *http.Request, pass http.HandlerFunc)

// A bucketProxy stands between one server and the S3 server.
type bucketProxy struct {
	*link
	meddler atomic.Pointer[meddler]
}

func newBucketProxy(t *testing.T) *bucketProxy {
	p := new(bucketProxy)
	upstream := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s3Address})
	upstream.Transport = &http.Transport{MaxIdleConnsPerHost: 32}
	upstream.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Package http notices that a client has left only once the body is read.
		body, err := io.ReadAll(r.Body)
		if r.Body = io.NopCloser(bytes.NewReader(body)); err != nil {
			panic(http.ErrAbortHandler)
		}
		if meddle := p.meddler.Load(); meddle != nil {
			(*meddle)(w, r, upstream.ServeHTTP)
		} else {
			upstream.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(front.Close)
	p.link = newLink(t, front.Listener.Addr().String())
	return p
}

func (p *bucketProxy) meddle(m meddler) { p.meddler.Store(&m) }
func (p *bucketProxy) behave()          { p.meddler.Store(nil) }
