// Package apitest is a loopback model server for tests. It gives scripted
// replies, records what it was sent, and refuses what real providers refuse.
//
//	server := apitest.New(apitest.Calling("read_file", `{"path":"a"}`), apitest.Text("done"))
//	defer server.Close()
//	m := openai.New(openai.Options{Model: "test", BaseURL: server.URL})
//	...
//	if err := server.Err(); err != nil { t.Fatal(err) }
//
// The path of each request selects its wire format, so one server serves them all.
package apitest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"github.com/heddle/heddle/model"
)

// Reply is what the server answers to one request.
type Reply struct {
	Text      string
	Reasoning string
	Calls     []Call
	// Usage is not reported if it is zero.
	Usage model.Usage
	// Finish defaults to a normal end.
	Finish model.Finish

	// Status, if set, makes the reply this HTTP status with Header and Body,
	// exactly as they are.
	Status int
	Header http.Header
	Body   string

	// Hold, if set, pauses the stream after its deltas until the channel is
	// closed, the client leaves or the server closes.
	Hold <-chan struct{}
	// Cut ends the stream after its deltas, with no finish.
	Cut bool
}

// Call is a tool call. In a [Reply], an empty ID gets one that no other has.
type Call struct{ ID, Name, Arguments string }

// Text returns a reply that says text.
func Text(text string) Reply { return Reply{Text: text} }

// Calling returns a reply that calls one tool.
func Calling(name, arguments string) Reply {
	return Reply{Calls: []Call{{Name: name, Arguments: arguments}}}
}

// Error returns an HTTP error with a message that every format's client can read.
func Error(status int, message string) Reply {
	return Reply{Status: status, Body: encode(object{"error": object{"message": message}})}
}

// Raw returns a reply whose body is sent as it is, with status 200.
func Raw(body string) Reply { return Reply{Status: http.StatusOK, Body: body} }

// Server is a running test server. Its methods are safe for concurrent use.
type Server struct {
	// URL is the base URL for any provider. It ends in "/v1".
	URL string

	http    *httptest.Server
	answer  func(*Request) Reply
	closing chan struct{}
	close   sync.Once

	mu       sync.Mutex
	queue    []Reply
	requests []*Request
	refusals []error
	minted   int
	binding  bool
	trusting bool
	dropped  int
}

// New starts a server that gives the replies in order. A request that finds
// none left is refused.
func New(replies ...Reply) *Server {
	s := NewFunc(nil)
	s.Enqueue(replies...)
	return s
}

// NewFunc starts a server that asks answer for each reply, when none is queued.
// Answer sees only valid requests. It may block, and may be called concurrently.
func NewFunc(answer func(*Request) Reply) *Server {
	s := &Server{answer: answer, closing: make(chan struct{})}
	s.http = httptest.NewServer(http.HandlerFunc(s.serve))
	s.URL = s.http.URL + "/v1"
	return s
}

// Close stops the server. It may be called again.
func (s *Server) Close() {
	s.close.Do(func() {
		close(s.closing)
		s.http.Close()
	})
}

// Enqueue adds replies to the end of the queue.
func (s *Server) Enqueue(replies ...Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = append(s.queue, replies...)
}

// Requests returns every request so far, refused ones included.
func (s *Server) Requests() []*Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Err returns the reasons for which requests were refused, or nil if none was.
func (s *Server) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(s.refusals...)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // The client left.
	}
	request, format, err := parse(r, body)
	reply, queued, err := s.admit(request, err)
	if err != nil {
		reply = Reply{Status: http.StatusBadRequest, Body: encode(object{
			"error": object{"type": "invalid_request_error", "message": err.Error()},
		})}
	} else if !queued {
		reply = s.answer(request)
	}
	if reply.Status != 0 {
		maps.Copy(w.Header(), reply.Header)
		w.WriteHeader(reply.Status)
		_, _ = io.WriteString(w, reply.Body)
		return
	}

	w.Header().Set("Content-Type", "text/event-stream")
	deltas, ending := format.stream(request, s.withIDs(reply))
	_, _ = io.WriteString(w, strings.Join(deltas, ""))
	if reply.Hold != nil {
		_ = http.NewResponseController(w).Flush()
		select {
		case <-reply.Hold:
		case <-r.Context().Done():
			return
		case <-s.closing:
			return
		}
	}
	if !reply.Cut {
		_, _ = io.WriteString(w, strings.Join(ending, ""))
	}
}

// admit records a request, and takes its reply from the queue if it is valid.
func (s *Server) admit(request *Request, invalid error) (reply Reply, queued bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, request)
	if invalid == nil && request.forged && !s.trusting {
		invalid = errors.New("a signature or encrypted reasoning could not be verified")
	}
	if invalid == nil && s.binding {
		invalid = s.checkBinding(request)
	}
	if invalid == nil && len(s.queue) == 0 && s.answer == nil {
		invalid = errors.New("the script has no reply left")
	}
	if invalid != nil {
		s.refusals = append(s.refusals, fmt.Errorf("request %d: %w", len(s.requests)-1, invalid))
		return Reply{}, false, invalid
	}
	if queued = len(s.queue) > 0; queued {
		reply, s.queue = s.queue[0], s.queue[1:]
	}
	return reply, queued, nil
}

func (s *Server) withIDs(reply Reply) Reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	reply.Calls = slices.Clone(reply.Calls)
	for i, call := range reply.Calls {
		s.minted++
		reply.Calls[i].ID = cmp.Or(call.ID, fmt.Sprintf("call_%d", s.minted))
	}
	return reply
}
