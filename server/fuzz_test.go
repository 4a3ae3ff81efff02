package server

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/api"
)

// inProcess gives talk a server with the session "s" and no socket. Its context
// ends, on a fake clock, when nothing else can happen.
func inProcess(t *testing.T, talk func(t *testing.T, ctx context.Context, s *Server)) {
	synctest.Test(t, func(t *testing.T) {
		agent, err := heddle.New(heddle.Options{Model: heddletest.Always(heddletest.Say("hello")), Logger: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		defer agent.Close(t.Context())
		if _, err := agent.Sessions().Open(t.Context(), "s"); err != nil {
			t.Fatal(err)
		}
		s, err := New(agent, Options{DisableAuth: true})
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		talk(t, ctx, s)
	})
}

// answerHTTP requires that no request is the server's fault, and that a refusal has a code and a cause.
func answerHTTP(t *testing.T, line, body string) {
	r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(line + " HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n\r\n")))
	if err != nil {
		t.Skip("net/http refuses it")
	}
	r.Body, r.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
	inProcess(t, func(t *testing.T, ctx context.Context, s *Server) {
		w := httptest.NewRecorder()
		s.ServeHTTP(w, r.WithContext(ctx))
		var problem api.Problem
		switch text := w.Body.String(); {
		case ctx.Err() != nil: // it was a stream or a wait
		case w.Code == http.StatusInternalServerError,
			w.Code >= 400 && (json.Unmarshal([]byte(text), &problem) != nil || problem.Code == "" || problem.Detail == ""),
			w.Header().Get("Content-Type") == api.MediaJSON && !json.Valid([]byte(text)),
			r.URL.Path == "/v1/ag-ui" && w.Code == http.StatusOK && !strings.Contains(text, "RUN_FINISHED") && !strings.Contains(text, "RUN_ERROR"):
			t.Fatalf("HTTP %d: %s", w.Code, text)
		}
	})
}

func FuzzHTTP(f *testing.F) {
	f.Add("POST /v1/sessions", `{"id": "a/..", "meta": {"k": [1]}}`)
	f.Add("POST /v1/sessions/s/prompt", `{"input": "hi", "idempotency_key": "k", "follow_up": true}`)
	f.Add("POST /v1/sessions/s/fork", `{"steps": 1}`)
	f.Add("GET /v1/sessions/%73/messages?from=0&limit=10", "")
	f.Add("GET /v1/sessions?cursor=a_1", "")
	f.Add("GET /v1/sessions/s/steps/1", "")
	f.Add("GET /v1/sessions/s/events?after=0", "")
	f.Add("PATCH /v1/env", `{"A": null}`)
	f.Fuzz(answerHTTP)
}

func FuzzAGUI(f *testing.F) {
	f.Add(`{"threadId":"s","runId":"r","state":{"a":1},"messages":[{"id":"1","role":"user","content":"hi"}],"tools":[{"name":"t","parameters":{}}]}`)
	f.Add(`{"threadId":"t","runId":"r","context":[{"description":"d","value":"v"}],"messages":[
		{"id":"1","role":"assistant","toolCalls":[{"id":"c","function":{"name":"t","arguments":"{}"}}]},{"id":"2","role":"tool","toolCallId":"c"},
		{"id":"3","role":"user","content":[{"type":"image","source":{"type":"data","value":"AAAA","mimeType":"image/png"}}]}]}`)
	f.Add(`{"threadId":"s","runId":"r","resume":[{"interruptId":"i","status":"resolved","payload":true}]}`)
	f.Fuzz(func(t *testing.T, body string) { answerHTTP(t, "POST /v1/ag-ui", body) })
}

// Whatever a line holds, the replies are JSON-RPC, and the call after it is answered.
func FuzzRPC(f *testing.F) {
	f.Add(`{"jsonrpc":"2.0","id":1,"method":"session.prompt","params":{"id":"s","input":"hi"}}`)
	f.Add(`[7,{"jsonrpc":"2.0","method":"sessions.list","params":[]},{"jsonrpc":"2.0","id":"a","method":"x"}]`)
	f.Fuzz(func(t *testing.T, line string) {
		inProcess(t, func(t *testing.T, ctx context.Context, s *Server) {
			near, far := net.Pipe()
			defer time.Sleep(3 * finishGrace) // for the timers that end a connection
			defer near.Close()
			go s.serveConnection(ctx, far)
			go func() {
				_, _ = io.WriteString(near, `{"jsonrpc":"2.0","method":"auth","params":{}}`+"\n"+line+"\n"+
					`{"jsonrpc":"2.0","id":"the last call","method":"agent.get"}`+"\n") // without it, no reply comes
			}()
			answered := false
			for replies := bufio.NewReader(near); ; {
				reply, err := replies.ReadString('\n')
				if err != nil {
					break
				}
				if !json.Valid([]byte(reply)) || !strings.Contains(reply, `"jsonrpc":"2.0"`) || strings.Contains(reply, `"code":-32603`) {
					t.Errorf("got %s", reply)
				}
				answered = answered || strings.Contains(reply, `"id":"the last call","result"`)
			}
			if !answered {
				t.Error("the next call got no answer")
			}
		})
	})
}
