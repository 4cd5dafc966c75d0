// Package web serves the browser UI, whose TypeScript source is in this folder.
//
// "make ui" builds it into static/app, from where the next Go build embeds it.
// A binary built without it serves static/status.html instead.
package web

import (
	"bytes"
	"crypto/rand"
	"embed"
	"fmt"
	"io/fs"
	"net/http"

	"github.com/klauspost/compress/gzhttp"
)

//go:embed static
var embedded embed.FS

const (
	appPage    = "static/app/index.html"
	statusPage = "static/status.html"
	assets     = "static/app/assets/"

	// The editor adds its styles at run time, so each reply names a nonce where a page has this word.
	noncePlaceholder = "STYLE_NONCE"

	policy = "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-%s'; img-src 'self'; font-src 'self'; " +
		"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)

// A Site is the UI's files. They are the same for everyone, and tell nothing about the server.
type Site struct{ files fs.FS }

// Embedded returns the site that was built into the binary.
func Embedded() Site { return Site{embedded} }

// Page serves the UI, or else the status page.
func (s Site) Page(w http.ResponseWriter, _ *http.Request) {
	page, err := fs.ReadFile(s.files, appPage)
	if err != nil {
		page, _ = fs.ReadFile(s.files, statusPage) // which is committed, and so always embedded
	}
	nonce := rand.Text()
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", fmt.Sprintf(policy, nonce))
	w.Header().Set("Referrer-Policy", "same-origin")
	w.Header().Set("Cache-Control", "no-store")
	_, _ = w.Write(bytes.ReplaceAll(page, []byte(noncePlaceholder), []byte(nonce)))
}

// Assets serves the script, style sheet, font or image that the path value "file" names.
func (s Site) Assets() http.HandlerFunc {
	return gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The page names its files by a hash of their content. ServeFileFS drops the header from an error.
		w.Header().Set("Cache-Control", "public, max-age=604800")
		http.ServeFileFS(w, r, s.files, assets+r.PathValue("file"))
	}))
}
