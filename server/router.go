package server

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/tracectx"
	"github.com/heddle/heddle/server/internal/console"
	"github.com/heddle/heddle/server/internal/service"
)

// route is matched by hand, because [http.ServeMux] tidies and redirects paths
// whose segments, such as "..", are good session ids.
type route struct {
	method   string
	segments []string
	// operation names the rule for who may call. Without one, anyone may.
	operation string
	serve     handler
}

// handler gets the path's values by placeholder. It returns an error only if it has written nothing.
type handler func(w http.ResponseWriter, r *http.Request, access *service.Access, path map[string]string) error

// handle adds the route of an operation.
func (s *Server) handle(operation, method, pattern string, serve handler) {
	s.routes = append(s.routes, route{method, strings.Split(pattern, "/"), operation, serve})
}

// handleOpen adds a route that anyone may call.
func (s *Server) handleOpen(method, pattern string, serve func(http.ResponseWriter, *http.Request) error) {
	s.handle("", method, pattern, func(w http.ResponseWriter, r *http.Request, _ *service.Access, _ map[string]string) error {
		return serve(w, r)
	})
}

// ServeHTTP answers one request.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength != 0 {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(s.opts.ReadTimeout)) // a host's wrapper may not support it
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if parent := r.Header.Get("Traceparent"); parent != "" {
		r = r.WithContext(tracectx.With(r.Context(), parent, strings.Join(r.Header.Values("Tracestate"), ",")))
	}
	id, path := s.group.splitAgent("/" + strings.TrimPrefix(cmp.Or(r.URL.RawPath, r.URL.EscapedPath()), "/"))
	if err := s.dispatch(w, r, id, path); err != nil {
		cmp.Or(s.group.servers[id], s).refuse(w, r, err) // in the log of the agent that was meant
	}
}

// dispatch answers a request for an escaped path below the prefix of the agent with the id.
func (s *Server) dispatch(w http.ResponseWriter, r *http.Request, id, path string) error {
	if path != healthPath && path != readyPath { // which a load balancer asks for under any name
		if err := s.checkHost(r); err != nil {
			return err
		}
	}
	if answered, err := s.checkOrigin(w, r); answered || err != nil {
		return err
	}
	named, err := s.group.serverOf(id)
	if err != nil {
		return cmp.Or(s.checkGuarded(r, path), err)
	}
	return named.servePath(w, r, path)
}

// isGuarded reports whether a path needs a token even if it has no route.
func isGuarded(path string) bool { return strings.HasPrefix(path+"/", "/v1/") }

func (s *Server) checkGuarded(r *http.Request, path string) (err error) {
	if isGuarded(path) {
		_, err = s.identify(r)
	}
	return err
}

// servePath answers a request for an escaped path among the agent's routes.
func (s *Server) servePath(w http.ResponseWriter, r *http.Request, path string) error {
	var allowed []string
	segments := strings.Split(path, "/")
	for _, route := range s.routes {
		values, matches := route.match(segments)
		if matches && (route.method == r.Method || route.method == http.MethodGet && r.Method == http.MethodHead) {
			return s.serveRoute(w, r, route, values)
		}
		if matches {
			allowed = append(allowed, route.method)
		}
	}
	if err := s.checkGuarded(r, path); err != nil {
		return err
	}
	switch {
	case allowed != nil:
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		return api.Errorf(api.CodeMethod, "this route takes %s, not %.20s", strings.Join(allowed, ", "), r.Method)
	case !isGuarded(path) && console.Serve(w, r, path): // which needs no token
		return nil
	default:
		return api.Errorf(api.CodeUnknownOperation, "there is no route %.200q: /openapi.json lists them", r.URL.Path)
	}
}

// serveRoute refuses a caller before their request is read.
func (s *Server) serveRoute(w http.ResponseWriter, r *http.Request, route route, path map[string]string) error {
	if route.operation == "" {
		return route.serve(w, r, nil, path)
	}
	access, err := s.identify(r)
	if err == nil {
		err = access.Allow(route.operation)
	}
	if err != nil {
		return err
	}
	return route.serve(w, r, access, path)
}

func (r route) match(segments []string) (values map[string]string, matches bool) {
	if len(segments) != len(r.segments) {
		return nil, false
	}
	for i, pattern := range r.segments {
		if pattern != segments[i] && (!strings.HasPrefix(pattern, "{") || segments[i] == "") {
			return nil, false
		}
	}
	values = map[string]string{}
	for i, pattern := range r.segments {
		if strings.HasPrefix(pattern, "{") {
			values[strings.Trim(pattern, "{}")], _ = url.PathUnescape(segments[i]) // net/http has checked the escapes
		}
	}
	return values, true
}
