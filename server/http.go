package server

import (
	"bytes"
	"cmp"
	"io"
	"mime"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/server/internal/service"
)

// endpoint is an operation as HTTP has it.
type endpoint struct {
	service.Operation
	api.Layout
	body shape
}

func (s *Server) addOperations() {
	noBody := shapeIn(newRegistry(), reflect.TypeFor[api.None]())
	endpoints := make([]endpoint, len(s.operations))
	for i, op := range s.operations {
		e := endpoint{Operation: op, Layout: api.LayoutOf(op.In)}
		e.body = noBody
		if e.Body != nil {
			e.body = s.document.shapeOf(e.Body.Type)
		}
		endpoints[i] = e
		s.handle(op.Name, op.Method, op.Path, func(w http.ResponseWriter, r *http.Request, access *service.Access, path map[string]string) error {
			return s.serveOperation(w, r, path, endpoint{access.Bind(op), e.Layout, e.body})
		})
	}
	s.document.describe(endpoints)
}

func (s *Server) serveOperation(w http.ResponseWriter, r *http.Request, path map[string]string, e endpoint) error {
	params := reflect.New(e.In)
	if err := s.readParams(w, r, path, e, params.Elem()); err != nil {
		return err
	}
	if e.Follow != nil {
		return s.serveEvents(w, r, e.Operation, params.Interface())
	}
	if e.Download != nil {
		return s.serveDownload(w, r, e, params.Interface())
	}
	if e.Upload != nil {
		return s.serveUpload(w, r, e, params.Interface())
	}
	out, err := e.Call(r.Context(), params.Interface())
	if err != nil {
		return err
	}
	switch out := out.(type) {
	case api.None:
		w.WriteHeader(http.StatusNoContent)
		return nil
	case api.Result: // also of a call that is otherwise only accepted
		return s.writeJSON(w, http.StatusOK, api.MediaJSON, out)
	default:
		return s.writeJSON(w, e.Status, api.MediaJSON, out)
	}
}

func (s *Server) readParams(w http.ResponseWriter, r *http.Request, path map[string]string, e endpoint, params reflect.Value) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return api.Errorf(heddle.CodeInvalid, "the query is malformed: %v", err)
	}
	// A reader that reconnects keeps its first URL, so the header wins.
	if last := r.Header.Get("Last-Event-ID"); last != "" && e.Follow != nil {
		query.Set("after", last)
	}
	if e.Name == api.Erase.Name && len(query) > 0 { // to pass over ?dry_run=true would erase
		return api.Errorf(heddle.CodeInvalid, "an erasure takes no query: put meta and dry_run in the body")
	}
	if err := e.Fill(params, path, query); err != nil || e.Upload != nil {
		return err
	}
	into := any(new(api.None))
	if e.Body != nil {
		into = params.FieldByIndex(e.Body.Index).Addr().Interface()
	}
	data, err := s.readJSON(w, r)
	if err != nil {
		return err
	}
	if len(data) == 0 && e.needsBody() {
		return api.Errorf(api.CodeMalformed, "the request needs a JSON body")
	}
	return e.body.decode(data, into)
}

// needsBody is false where no body can stand for {}, which must never empty the env.
func (e endpoint) needsBody() bool {
	return e.Method == http.MethodPut || e.Method == http.MethodPatch || e.Name == api.Import.Name || e.Name == api.ImportHistory.Name
}

// readJSON returns the body, which is empty or well-formed JSON within the limits.
func (s *Server) readJSON(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	data, err := s.readBody(w, r)
	if err != nil || len(data) == 0 {
		return nil, err
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff")) // as in a file that Windows saved
	return data, refuseBadJSON(data, 0)
}

func (s *Server) readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength == 0 {
		return nil, nil
	}
	if r.ContentLength > s.opts.MaxRequestBytes {
		return nil, tooLarge(s.opts.MaxRequestBytes)
	}
	data, err := io.ReadAll(&bodyReader{server: s, response: w, request: r})
	if err != nil || len(data) == 0 {
		return nil, err
	}
	return data, checkMedia(r, api.MediaJSON)
}

func checkMedia(r *http.Request, want string) error {
	given := r.Header.Get("Content-Type")
	media, options, _ := mime.ParseMediaType(given)
	if r.Method == http.MethodPatch && media == "application/merge-patch+json" {
		media = api.MediaJSON
	}
	if charset := strings.ToLower(options["charset"]); media != want || charset != "" && charset != "utf-8" {
		return api.Errorf(api.CodeMediaType, "the body must be %s in UTF-8, but its Content-Type is %.100q", want, given)
	}
	if coding := r.Header.Get("Content-Encoding"); coding != "" && coding != "identity" {
		return api.Errorf(api.CodeMediaType, "the body must not be compressed, but its Content-Encoding is %.100q", coding)
	}
	return nil
}

func tooLarge(limit int64) error {
	return api.Errorf(api.CodeTooLarge, "the request is larger than the limit of %d bytes, which --max-request-bytes (in Go, MaxRequestBytes) raises", limit)
}

func tooSlow(limit time.Duration) error {
	return api.Errorf(api.CodeTimeout, "the request did not arrive whole within %v", limit)
}

func (s *Server) refuse(w http.ResponseWriter, r *http.Request, err error) {
	p := s.problem(r.Context(), err)
	request := r.Method
	if p.Code != heddle.CodeBlocked { // what a guardrail has blocked may be an id or a name in the path
		request += " " + r.URL.Path
	}
	s.logRefusal(r.Context(), request, r.RemoteAddr, p)
	unread := r.ContentLength != 0 && r.Body != http.NoBody
	control := http.NewResponseController(w)
	if unread {
		_ = control.EnableFullDuplex()        // or else the answer waits for the body
		w.Header().Set("Connection", "close") // or else a late part of it is taken for the next request
	}
	s.writeProblem(w, p)
	if unread {
		// Many clients read nothing until they have sent everything, and would see
		// only a broken pipe. The read deadline bounds this.
		_ = control.Flush()
		_, _ = io.Copy(io.Discard, r.Body)
	}
}

func (s *Server) writeProblem(w http.ResponseWriter, p api.Problem) {
	switch p.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Bearer realm="heddle"`)
	case http.StatusServiceUnavailable, http.StatusTooManyRequests:
		w.Header().Set("Retry-After", strconv.Itoa(cmp.Or(p.RetryAfter, 2)))
	}
	_ = s.writeJSON(w, p.Status, api.MediaProblem, p) // a Problem always encodes
}

func (s *Server) writeJSON(w http.ResponseWriter, status int, media string, value any) error {
	data, err := jsonx.Marshal(value)
	if err == nil {
		s.write(w, status, media, append(data, '\n'))
	}
	return err
}

func (s *Server) write(w http.ResponseWriter, status int, media string, data []byte) {
	w.Header().Set("Content-Type", media)
	w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = writePaced(w, http.NewResponseController(w).SetWriteDeadline, s.opts.WriteTimeout, data) // there is nobody to tell
}

// writePaced gives each piece of data its own deadline, so that a reader is
// dropped for stalling but not for being slow.
func writePaced(w io.Writer, setDeadline func(time.Time) error, timeout time.Duration, data []byte) error {
	for piece := range slices.Chunk(data, 64<<10) {
		_ = setDeadline(time.Now().Add(timeout)) // a host's wrapper may not support it
		if _, err := w.Write(piece); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) serveDocument(w http.ResponseWriter, _ *http.Request) error {
	return s.writeJSON(w, http.StatusOK, api.MediaJSON, s.document.OpenAPI)
}
