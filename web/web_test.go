package web

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

var script = strings.Repeat("draw();", 1000)

func unbuilt(t *testing.T) fstest.MapFS {
	status, err := embedded.ReadFile(statusPage)
	require.NoError(t, err)
	return fstest.MapFS{statusPage: {Data: status}}
}

func built(t *testing.T) fstest.MapFS {
	files := unbuilt(t)
	files[appPage] = &fstest.MapFile{Data: []byte(`<meta nonce="STYLE_NONCE">`)}
	files[assets+"main-1.js"] = &fstest.MapFile{Data: []byte(script)}
	return files
}

func get(files fstest.MapFS, path, encoding string) *httptest.ResponseRecorder {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", Site{files}.Page)
	mux.HandleFunc("GET /assets/{file}", Site{files}.Assets())
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil)
	r.Header.Set("Accept-Encoding", encoding)
	mux.ServeHTTP(w, r)
	return w
}

func TestWithoutABuildThePageSaysHowToGetOne(t *testing.T) {
	page := get(unbuilt(t), "/", "")
	require.Equal(t, http.StatusOK, page.Code)
	require.Contains(t, page.Body.String(), "Node.js")
	require.Contains(t, page.Body.String(), "/api/v1/write")
	require.Equal(t, http.StatusNotFound, get(unbuilt(t), "/assets/main-1.js", "").Code)
}

func TestEachPageHasItsOwnNonce(t *testing.T) {
	seen := map[string]bool{}
	for _, files := range []fstest.MapFS{unbuilt(t), built(t), built(t)} {
		page := get(files, "/", "")
		nonce := regexp.MustCompile(`'nonce-(\w{20,})'`).FindStringSubmatch(page.Header().Get("Content-Security-Policy"))[1]
		require.Contains(t, page.Body.String(), `nonce="`+nonce+`"`)
		require.NotContains(t, seen, nonce)
		seen[nonce] = true
	}
}

func TestAssets(t *testing.T) {
	plain := get(built(t), "/assets/main-1.js", "")
	require.Equal(t, script, plain.Body.String())
	require.Contains(t, plain.Header().Get("Content-Type"), "javascript")
	require.Contains(t, plain.Header().Get("Cache-Control"), "max-age")
	require.Less(t, get(built(t), "/assets/main-1.js", "gzip").Body.Len(), len(script)/10)

	// In a rolling upgrade an old server may be asked for a new file, and its answer must not stick.
	for _, path := range []string{"/assets/main-2.js", "/assets/..%2findex.html", "/assets/%2e"} {
		missing := get(built(t), path, "")
		require.GreaterOrEqual(t, missing.Code, http.StatusBadRequest, path)
		require.Empty(t, missing.Header().Get("Cache-Control"), path)
	}
}
