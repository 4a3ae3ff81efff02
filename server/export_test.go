package server

import (
	"strings"

	"github.com/heddle/heddle/server/internal/service"
)

// Surface returns all that a server answers: its routes, as "METHOD PATH", and its JSON-RPC methods.
func (s *Server) Surface() (routes []string, methods map[string]service.Operation) {
	for _, r := range s.routes {
		routes = append(routes, r.method+" "+strings.Join(r.segments, "/"))
	}
	methods = map[string]service.Operation{}
	for name, m := range s.methods {
		methods[name] = m.Operation
	}
	return routes, methods
}
