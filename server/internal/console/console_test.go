package console_test

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/heddle/heddle/server/internal/console"
)

func get(target string, header ...string) (w *httptest.ResponseRecorder, served bool) {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, target, nil)
	if header != nil {
		r.Header.Set(header[0], header[1])
	}
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { served = console.Serve(w, r, r.URL.Path) })
	http.StripPrefix(prefix, handler).ServeHTTP(w, r)
	return w, served
}

func TestFilesAreServedWithAPolicyAndRevalidated(t *testing.T) {
	for target, media := range map[string]string{"/": "text/html", "/console/js/main.js": "text/javascript", "/console/css/base.css": "text/css"} {
		w, _ := get(prefix + target)
		header := w.Header()
		if w.Code != http.StatusOK || !strings.HasPrefix(header.Get("Content-Type"), media) ||
			!strings.Contains(header.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s: %d %v", target, w.Code, header)
		}
		if again, _ := get(prefix+target, "If-None-Match", header.Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s again: %d", target, again.Code)
		}
	}
	if w, _ := get(prefix); w.Header().Get("Location") != "."+prefix+"/" {
		t.Errorf("a prefix without its slash gives %d %v", w.Code, w.Header())
	}
	for _, target := range []string{"/other", "/console/", "/console/js", "/console/index.html", "/console/../console.go"} {
		if w, served := get(prefix + target); served || len(w.Header()) > 0 {
			t.Errorf("%s was served", target)
		}
	}
}

func TestScriptsAreTypedAndParseNoHTML(t *testing.T) {
	scripts := os.DirFS("static/js")
	names, err := fs.Glob(scripts, "*.js")
	if err != nil || len(names) == 0 {
		t.Fatal(names, err)
	}
	parsesHTML := regexp.MustCompile(`(inner|outer|Adjacent|set|parse)HTML|DOMParser|document\.write`)
	for _, name := range names {
		source, err := fs.ReadFile(scripts, name)
		if err != nil || !strings.HasPrefix(string(source), "// @ts-check") || parsesHTML.Match(source) {
			t.Errorf("%s lacks @ts-check, or has %q (%v)", name, parsesHTML.Find(source), err)
		}
	}
}
