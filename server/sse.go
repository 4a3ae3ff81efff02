package server

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/server/internal/service"
)

func (s *Server) serveEvents(w http.ResponseWriter, r *http.Request, op service.Operation, params any) error {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	events, err := op.Follow(ctx, params)
	if err != nil {
		return err
	}
	stream := s.openStream(w, cancel)
	defer stream.close()
	if r.Method == http.MethodHead {
		return nil
	}
	for e, err := range events {
		if err == nil {
			err = stream.send(string(e.Type), e.Seq, api.EventOf(e))
		}
		if err != nil {
			_ = stream.send(api.StreamError, 0, s.problem(ctx, err)) // the stream ends either way
			return nil
		}
	}
	_ = stream.send(api.StreamEnd, 0, api.None{})
	return nil
}

// eventStream writes server-sent events, and heartbeats between them.
type eventStream struct {
	opts *Options
	// lost is called when the reader has gone or stalled.
	lost func()

	mu        sync.Mutex
	w         http.ResponseWriter // nil once closed
	heartbeat *time.Timer
}

// openStream sends the header. The caller must close the stream before it returns.
func (s *Server) openStream(w http.ResponseWriter, lost func()) *eventStream {
	w.Header().Set("Content-Type", api.MediaEvents)
	w.Header().Set("Cache-Control", "no-store, no-transform")
	w.Header().Set("X-Accel-Buffering", "no")
	stream := &eventStream{opts: &s.opts, lost: lost, w: w}
	beat := func() { _ = stream.write([]byte(": heartbeat\n\n")) } // a failure calls lost
	stream.mu.Lock()
	stream.heartbeat = time.AfterFunc(s.opts.Heartbeat, beat)
	stream.mu.Unlock()
	beat()
	return stream
}

// send writes one event. An empty name and an id of 0 are left out.
func (e *eventStream) send(name string, id int64, value any) error {
	data, err := jsonx.Marshal(value)
	if err != nil {
		return err
	}
	frame := make([]byte, 0, len(data)+64)
	if id != 0 {
		frame = fmt.Appendf(frame, "id: %d\n", id)
	}
	if name != "" {
		frame = fmt.Appendf(frame, "event: %s\n", name)
	}
	return e.write(fmt.Appendf(frame, "data: %s\n\n", data))
}

func (e *eventStream) write(frame []byte) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.w == nil {
		return http.ErrAbortHandler
	}
	control := http.NewResponseController(e.w)
	err := writePaced(e.w, control.SetWriteDeadline, e.opts.WriteTimeout, frame)
	if err == nil {
		err = control.Flush()
	}
	if err != nil {
		e.w = nil
		e.lost()
		return err
	}
	_ = control.SetWriteDeadline(time.Time{}) // HTTP/2 would end a quiet stream at the deadline
	e.heartbeat.Reset(e.opts.Heartbeat)
	return nil
}

func (e *eventStream) close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.w = nil
	e.heartbeat.Stop()
}
