package server

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/heddle/heddle/internal/api"
)

// serveDownload writes JSON Lines as they are read from the store.
func (s *Server) serveDownload(w http.ResponseWriter, r *http.Request, e endpoint, params any) error {
	out := &linesWriter{response: w, timeout: s.opts.WriteTimeout}
	err := e.Download(r.Context(), params, out)
	if err != nil && out.begun {
		s.problem(r.Context(), err) // which logs it, if it is the server's fault
		panic(http.ErrAbortHandler) // so that the reader does not take a part for the whole
	}
	return err
}

// linesWriter begins a response at its first write, so an earlier failure can still be answered.
type linesWriter struct {
	response http.ResponseWriter
	timeout  time.Duration
	begun    bool
}

func (w *linesWriter) Write(data []byte) (int, error) {
	if !w.begun {
		w.begun = true
		w.response.Header().Set("Content-Type", api.MediaLines)
		w.response.Header().Set("Cache-Control", "no-store")
	}
	if writePaced(w.response, http.NewResponseController(w.response).SetWriteDeadline, w.timeout, data) != nil {
		return 0, errReaderGone
	}
	return len(data), nil
}

var errReaderGone = api.Errorf(api.CodeTimeout, "the reader has gone or stalled")

// excerptWriter sends JSON Lines as JSON-RPC notifications. Each has whole lines, so no character is split.
type excerptWriter struct {
	lines   *lineChannel
	request api.Request
	// begun is the start of a line whose end has yet to come.
	begun []byte
}

func (w *excerptWriter) Write(data []byte) (int, error) {
	end := bytes.LastIndexByte(data, '\n') + 1
	if end > 0 {
		excerpt := api.Excerpt{Request: w.request, Lines: api.Lines(string(w.begun) + string(data[:end]))}
		if w.lines.send(api.Message[api.Excerpt]{Version: api.Version, Method: api.MethodLines, Params: excerpt}) != nil {
			return 0, errReaderGone
		}
		w.begun = nil
	}
	w.begun = append(w.begun, data[end:]...)
	return len(data), nil
}

// serveUpload passes a body of JSON Lines on as it arrives.
func (s *Server) serveUpload(w http.ResponseWriter, r *http.Request, e endpoint, params any) error {
	if r.ContentLength > s.opts.MaxRequestBytes {
		return tooLarge(s.opts.MaxRequestBytes)
	}
	body := &bodyReader{server: s, response: w, request: r}
	in := bufio.NewReader(body)
	if _, err := in.Peek(1); err == nil { // an empty body needs no type
		if err := checkMedia(r, api.MediaLines); err != nil {
			return err
		}
	}
	out, err := e.Upload(r.Context(), params, in)
	if err != nil {
		return cmp.Or(body.refusal, err)
	}
	return s.writeJSON(w, e.Status, api.MediaJSON, out)
}

// bodyReader reads a request's body within the server's limits.
type bodyReader struct {
	server   *Server
	response http.ResponseWriter
	request  *http.Request
	size     int64
	// refusal is what to answer, once the body has failed.
	refusal error
}

func (b *bodyReader) Read(p []byte) (int, error) {
	if b.refusal != nil {
		return 0, b.refusal
	}
	n, err := b.request.Body.Read(p)
	switch b.size += int64(n); {
	case b.size > b.server.opts.MaxRequestBytes:
		b.refusal = tooLarge(b.server.opts.MaxRequestBytes)
	case errors.Is(err, io.EOF):
		_ = http.NewResponseController(b.response).SetReadDeadline(time.Time{}) // as when it was set
		b.request.Body = http.NoBody                                            // which tells refuse that nothing is left
	case errors.Is(err, os.ErrDeadlineExceeded):
		b.refusal = tooSlow(b.server.opts.ReadTimeout)
	case err != nil:
		b.refusal = api.Errorf(api.CodeMalformed, "the body could not be read: %v", err)
	}
	return n, cmp.Or(b.refusal, err)
}
