package server

import (
	"context"
	"net/http"
	"strings"

	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/text/clip"
)

// maxLoggedChars bounds each text of a caller's in a log record.
const maxLoggedChars = 300

// logRefusal records a request that got a problem for its answer. The request is
// named by its HTTP method and path, or its JSON-RPC method, if it has one.
// Headers, queries and bodies may hold secrets, and stay out of the log.
func (s *Server) logRefusal(ctx context.Context, request, remote string, p api.Problem) {
	if !s.opts.LogRefusals {
		return
	}
	attrs := []any{"request", s.loggable(request), "status", p.Status, "code", string(p.Code), "remote", remote}
	if mayQuoteBody := p.Status == http.StatusBadRequest || p.Status == http.StatusUnprocessableEntity; !mayQuoteBody {
		attrs = append(attrs, "detail", s.loggable(p.Detail))
	}
	s.log.WarnContext(ctx, "a request was refused", attrs...)
}

// loggable shortens a caller's text, and hides a token if the caller has misplaced it there.
func (s *Server) loggable(text string) string {
	for _, key := range s.opts.allKeys() {
		text = strings.ReplaceAll(text, key.Token, "[token]")
	}
	return clip.Head(text, maxLoggedChars)
}
