// Package console is the web console: static files that talk to the HTTP API.
//
// The scripts are plain ES modules, served as they are written. Every URL in
// them is relative, so the console works wherever its server is mounted.
// static/marked is the npm package marked 18.4.2, unchanged, of which only the
// lexer is used.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"
)

//go:embed static
var files embed.FS

// policy allows the console's own files and API, and no HTML from strings.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// mediaTypes stands in for package mime, which on Windows follows the registry.
var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
	"":      "text/plain; charset=utf-8",
}

// Serve answers a request for the page, at the root, or for a file under
// /console/, given its path below the agent's prefix. It writes nothing for any other, and reports false.
func Serve(w http.ResponseWriter, r *http.Request, route string) (served bool) {
	route = strings.TrimPrefix(route, "/")
	name, isFile := strings.CutPrefix(route, "console/")
	if route == "" {
		name = "index.html"
	} else if !isFile || name == "index.html" {
		return false
	}
	data, err := files.ReadFile("static/" + name)
	if err != nil || r.Method != http.MethodGet && r.Method != http.MethodHead {
		return false
	}
	header := w.Header()
	// Relative URLs need the page's own to end in a slash, also under a prefix.
	if asked, _, _ := strings.Cut(r.RequestURI, "?"); route == "" && asked != "" && !strings.HasSuffix(asked, "/") {
		header.Set("Location", "./"+path.Base(asked)+"/")
		w.WriteHeader(http.StatusTemporaryRedirect)
		return true
	}
	header.Set("Content-Type", mediaTypes[path.Ext(name)])
	header.Set("Content-Security-Policy", policy)
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(data)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(data))
	return true
}
