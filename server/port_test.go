package server

import (
	"context"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestProtocolOf(t *testing.T) {
	for start, want := range map[string]protocol{
		"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n": speaksGRPC,
		"POST /api/v1/write HTTP/1.1\r\n":  speaksHTTP,
		"PUT /x HTTP/1.1\r\n":              speaksHTTP,
		"put m 1 1 a=b\n":                  speaksLines,
		"put /var/log 1 1 a=b\r\n":         speaksLines,
		"\ufeffput m 1 1 a=b\n":            speaksLines,
		"\tput m 1 1 a=b":                  speaksLines,
		"\n":                               speaksLines,

		// What a web page can have a browser send.
		"patch / HTTP/1.1\r\n\r\nput m 1 1 a=b\n":                        speaksHTTP,
		"x /" + strings.Repeat("a", 2*maxFirstLine) + " HTTP/1.1\r\nput": speaksHTTP,
		"\x16\x03\x01\nput m 1 1 a=b\n":                                  speaksOther,
		"\x00\x03\x00\x08\nput m 1 1 a=b\n":                              speaksOther,
		"a\x00\x01\nput m 1 1 a=b\n":                                     speaksOther,
		"":                                                               speaksOther,
	} {
		require.Equal(t, want, protocolOf([]byte(start), true), "%.40q", start)
		for n := range min(len(start), 100) { // however it is cut into packets
			require.Contains(t, []protocol{undecided, want}, protocolOf([]byte(start[:n]), false), "%.40q", start[:n])
		}
	}
}

func FuzzProtocolOf(f *testing.F) {
	f.Add("patch", "/", "put m 1 1 a=b\n")
	f.Fuzz(func(t *testing.T, method, target, body string) {
		protocolOf([]byte(body), true)
		if request := method + " " + target + " HTTP/1.1\r\n" + body; !strings.Contains(method+target, "\n") {
			require.NotEqual(t, speaksLines, protocolOf([]byte(request), false))
		}
	})
}

// A failingListener is out of descriptors at first.
type failingListener struct {
	net.Listener
	failures int
}

func (l *failingListener) Accept() (net.Conn, error) {
	if l.failures--; l.failures >= 0 {
		return nil, syscall.EMFILE
	}
	return l.Listener.Accept()
}

func TestFullPortDropsStrangersFirst(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := newPort(&failingListener{listener, 3}, nil, 2, slog.New(slog.DiscardHandler), nil)
	ctx, stop := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { p.serve(ctx) })
	defer serving.Wait()
	defer stop()

	dial := func() net.Conn {
		client, err := net.Dial("tcp", listener.Addr().String())
		require.NoError(t, err)
		t.Cleanup(func() { _ = client.Close() })
		return client
	}
	dialKnown := func() (client, served net.Conn) {
		client = dial()
		_, err := io.WriteString(client, "version\n")
		require.NoError(t, err)
		served, err = p.lines.Accept()
		require.NoError(t, err)
		served.(*conn).vouch("")
		return client, served
	}
	requireClosed := func(client net.Conn) {
		_, err := client.Read(make([]byte, 1))
		require.ErrorIs(t, err, io.EOF)
	}

	client, served := dialKnown()
	stranger := dial()
	_, second := dialKnown()
	requireClosed(stranger)
	requireClosed(dial())
	require.NoError(t, second.Close())
	dialKnown()

	_, err = io.WriteString(client, "exit\n")
	require.NoError(t, err)
	require.NoError(t, client.Close())
	got, err := io.ReadAll(served)
	require.NoError(t, err)
	require.Equal(t, "version\nexit\n", string(got))
}
