package server

import "net/http"

// serveConsole answers, without a token, the requests outside /v1/ that no route
// takes. It returns an error only if it has written nothing.
func (s *Server) serveConsole(_ http.ResponseWriter, r *http.Request) error { return noRoute(r) }
