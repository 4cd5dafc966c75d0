package server

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/query/promapi"
)

// A new route's right follows from its path, so that none is opened by mistake.
func TestEveryRouteIsGuarded(t *testing.T) {
	queries := promapi.New(promapi.Options{})
	defer queries.Close()
	s := &Server{registry: newRegistry(""), durations: newRequestDurations(nil)}
	m := &mount{opts: &s.opts, registry: s.registry, queries: queries}
	require.NoError(t, mountAdmin(m))
	require.NoError(t, mountPrometheus(m))
	routes := append(s.processRoutes(), m.routes...)
	mux := http.NewServeMux()
	s.register(mux, routes)

	for _, rt := range routes {
		method, path, _ := strings.Cut(rt.pattern, " ")
		want := read
		switch {
		case strings.HasPrefix(path, "/-/"):
			want = public
		case path == "/api/v1/write":
			want = write
		case strings.HasPrefix(path, "/api/v1/admin/"), strings.HasPrefix(path, "/debug/"):
			want = administer
		}
		require.Equal(t, want, rt.need, rt.pattern)

		for _, prefix := range []string{"", "/t/other"} {
			target := "http://rebound.example" + prefix + strings.NewReplacer("{$}", "", "{", "", "}", "").Replace(path)
			response := httptest.NewRecorder()
			mux.ServeHTTP(response, httptest.NewRequest(method, target, nil))
			require.Equal(t, want != public, response.Code == http.StatusForbidden, "%s %s", method, target)
		}
	}
}
