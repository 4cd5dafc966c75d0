package server

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWithoutAnAuthFile(t *testing.T) {
	// Each want lists what is allowed: to read, write, administer, operate and act as a peer.
	check := func(from, host, header, want, wantIfAnonymous string) {
		t.Helper()
		fields := http.Header{}
		for line := range strings.Lines(header) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
			fields.Set(name, strings.TrimSpace(value))
		}
		allowed := func(allowAnonymous bool) (letters string) {
			for i, need := range []access{read, write, administer, operate, peer} {
				c := &call{need: need, table: "a", changesByGET: need == write, address: from, host: host, header: fields}
				if _, err := (&guard{allowAnonymous: allowAnonymous}).decide(t.Context(), c); err == nil {
					letters += "rwaop"[i : i+1]
				}
			}
			return letters
		}
		require.Equal(t, want, allowed(false))
		require.Equal(t, wantIfAnonymous, allowed(true))
	}
	const local, here = "127.0.0.1:5000", "localhost:4242"
	for _, host := range []string{here, "LOCALHOST", "127.0.0.1:4242", "127.8.8.8", "[::1]:4242", "[::1]"} {
		check(local, host, "", "rwaop", "rwaop")
		check("[::1]:5000", host, "Origin: http://"+host, "rwaop", "rwaop")
	}
	for _, host := range []string{"rebound.example:4242", "localhost.example", "127.0.0.1.example", "192.0.2.1", ""} {
		check(local, host, "", "", "rw")
	}
	check(local, "rebound.example", "Origin: http://rebound.example", "", "rw")
	check("192.0.2.1:5000", here, "", "rw", "rw")

	for _, origin := range []string{"https://site.example", "http://localhost:3000", "null", "::"} {
		check(local, here, "Origin: "+origin, "", "")
	}
	check(local, "localhost", "Sec-Fetch-Site: cross-site\nOrigin: http://localhost", "", "") // port 80, calling 443
	check(local, here, "Sec-Fetch-Site: cross-site\nSec-Fetch-Dest: image", "", "")
	check(local, here, "Sec-Fetch-Site: same-site\nSec-Fetch-Dest: iframe", "", "")
	check(local, here, "Sec-Fetch-Site: cross-site\nSec-Fetch-Dest: document", "r", "r")
	check(local, here, "Sec-Fetch-Site: none\nSec-Fetch-Dest: document", "rwaop", "rwaop")
	check(local, here, "Sec-Fetch-Site: same-origin\nOrigin: https://proxy.example\nVia: 1.1 p", "rw", "rw")
	check("192.0.2.1:5000", "metrics.example", "User-Agent: Mozilla/5.0", "", "r") // an image, over plain HTTP

	for _, header := range []string{"Forwarded: for=x", "X-Forwarded-For: 127.0.0.1", "x-forwarded-proto:", "X-Real-IP: ::1", "Via: 1.1 p"} {
		check(local, here, header, "rw", "rw")
	}
}
