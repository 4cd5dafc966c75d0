package server

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestGuard(t *testing.T) {
	// Each want lists what is allowed: r for reads, w for writes, a for admin calls.
	check := func(peer, host, header, want, wantIfAnonymous string) {
		t.Helper()
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.RemoteAddr, r.Host = peer, host
		for line := range strings.Lines(header) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
			r.Header.Set(name, strings.TrimSpace(value))
		}
		allowed := func(g guard) (letters string) {
			require.NoError(t, g.check(r, public))
			for i, need := range []access{read, write, administer} {
				if g.check(r, need) == nil {
					letters += "rwa"[i : i+1]
				}
			}
			return letters
		}
		require.Equal(t, want, allowed(guard{}))
		require.Equal(t, wantIfAnonymous, allowed(guard{allowAnonymous: true}))
	}
	const local, here = "127.0.0.1:5000", "localhost:4242"
	for _, host := range []string{here, "LOCALHOST", "127.0.0.1:4242", "127.8.8.8", "[::1]:4242", "[::1]"} {
		check(local, host, "", "rwa", "rwa")
		check("[::1]:5000", host, "Origin: http://"+host, "rwa", "rwa")
	}
	for _, host := range []string{"rebound.example:4242", "localhost.example", "127.0.0.1.example", "192.0.2.1", ""} {
		check(local, host, "", "", "rw")
	}
	check(local, "rebound.example", "Origin: http://rebound.example", "", "rw")
	check("192.0.2.1:5000", here, "", "rw", "rw")

	for _, origin := range []string{"https://site.example", "http://localhost:3000", "null", "::"} {
		check(local, here, "Origin: "+origin, "", "")
	}
	check(local, here, "Sec-Fetch-Site: cross-site\nSec-Fetch-Dest: image", "", "")
	check(local, here, "Sec-Fetch-Site: same-site\nSec-Fetch-Dest: iframe", "", "")
	check(local, here, "Sec-Fetch-Site: cross-site\nSec-Fetch-Dest: document", "r", "r")
	check(local, here, "Sec-Fetch-Site: none\nSec-Fetch-Dest: document", "rwa", "rwa")

	for _, header := range []string{"Forwarded: for=x", "X-Forwarded-For: 127.0.0.1", "x-forwarded-proto:", "X-Real-IP: ::1", "Via: 1.1 p"} {
		check(local, here, header, "rw", "rw")
	}
}
