package workload

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// Script says how the server answers.
type Script struct {
	// Steps is the step at which the model stops calling the tool. Zero means never.
	Steps int
	// Chunks is the number of pieces in the final text.
	Chunks int
	// Delay comes before each reply.
	Delay time.Duration
}

// TextBytes is the size of the final text.
func (s Script) TextBytes() (size int) {
	for i := range s.Chunks {
		size += len(words[i%len(words)])
	}
	return size
}

// Serve starts a Chat Completions server on loopback. Its chunks have the shape
// of OpenAI's, padding that varies included, and each is flushed by itself.
func Serve(script Script) *httptest.Server {
	var replies atomic.Int64
	buffers := sync.Pool{New: func() any { return new(bytes.Buffer) }}
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := buffers.Get().(*bytes.Buffer)
		defer buffers.Put(body)
		body.Reset()
		if _, err := body.ReadFrom(r.Body); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		results := bytes.Count(body.Bytes(), []byte(`"tool_call_id"`))
		if script.Steps > 0 && bytes.Count(body.Bytes(), []byte(lineStart)) < results*resultLines {
			http.Error(w, "results were shortened", http.StatusBadRequest)
			return
		}
		time.Sleep(script.Delay)
		w.Header().Set("Content-Type", "text/event-stream")
		out := stream{w: w, id: strconv.FormatInt(replies.Add(1), 10)}
		isSummary := script.Steps == 0 && bytes.Contains(body.Bytes(), []byte("Write a summary"))
		out.delta(`{"role":"assistant","content":""}`, "null")
		if isSummary || script.Steps > 0 && results >= script.Steps-1 {
			for i := range script.Chunks {
				out.delta(`{"content":"`+words[i%len(words)]+`"}`, "null")
			}
			out.delta(`{}`, `"stop"`)
		} else {
			out.delta(`{"tool_calls":[{"index":0,"id":"call_`+out.id+`","type":"function","function":{"name":"lookup","arguments":""}}]}`, "null")
			out.delta(`{"tool_calls":[{"index":0,"function":{"arguments":"{\"key\":"}}]}`, "null")
			out.delta(`{"tool_calls":[{"index":0,"function":{"arguments":"\"k`+out.id+`\"}"}}]}`, "null")
			out.delta(`{}`, `"tool_calls"`)
		}
		input := body.Len() / 4
		out.chunk(fmt.Sprintf(`"choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":12,"total_tokens":%d}`, input, input+12))
		_, _ = fmt.Fprint(w, "data: [DONE]\n\n")
	}))
}

var words = []string{" The", " records", " are", " all", " in", " order", "."}

type stream struct {
	w    http.ResponseWriter
	id   string
	sent int
}

func (s *stream) delta(delta, finish string) {
	s.chunk(`"choices":[{"index":0,"delta":` + delta + `,"logprobs":null,"finish_reason":` + finish + `}],"usage":null`)
}

func (s *stream) chunk(members string) {
	s.sent++
	_, _ = fmt.Fprintf(s.w, `data: {"id":"chatcmpl-%s","object":"chat.completion.chunk","created":1700000000,"model":"bench",%s,"obfuscation":"%x"}`+"\n\n",
		s.id, members, s.sent*7919)
	_ = http.NewResponseController(s.w).Flush()
}
