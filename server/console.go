package server

import (
	"net/http"

	"github.com/heddle/heddle/server/internal/console"
)

// serveConsole answers, without a token, the requests outside /v1/ that no route
// takes. It returns an error only if it has written nothing.
func (s *Server) serveConsole(w http.ResponseWriter, r *http.Request) error {
	if console.Serve(w, r) {
		return nil
	}
	return noRoute(r)
}
