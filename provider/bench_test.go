package provider_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	pt "github.com/heddle/heddle/internal/testkit/providertest"
	"github.com/heddle/heddle/model"
)

const (
	chunkStart = `{"id":"chatcmpl-1","object":"chat.completion.chunk","created":1,"model":"m","choices":[{"index":0,"delta":`
	textChunk  = chunkStart + `{"content":"w%d "},"finish_reason":null}],"obfuscation":"%d"}`
	callChunk  = chunkStart + `{"tool_calls":[{"index":0,"id":"a","function":{"name":"f","arguments":"{}"}}]},"finish_reason":"tool_calls"}]}`
)

// bareRead is the floor for a stream: it decodes only the fields that it needs.
func bareRead(b *testing.B, client *http.Client, url string, body []byte) (text string) {
	response, err := client.Post(url, "application/json", bytes.NewReader(body))
	if err != nil {
		b.Fatal(err)
	}
	defer response.Body.Close()
	var all strings.Builder
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		data, isData := bytes.CutPrefix(lines.Bytes(), []byte("data: "))
		if !isData || string(data) == "[DONE]" {
			continue
		}
		var chunk struct {
			Choices []struct {
				Delta struct {
					Content   string
					ToolCalls []struct {
						Function struct{ Name, Arguments string }
					} `json:"tool_calls"`
				}
			}
		}
		if err := json.Unmarshal(data, &chunk); err != nil {
			b.Fatal(err)
		}
		all.WriteString(chunk.Choices[0].Delta.Content)
	}
	return all.String()
}

// BenchmarkChunks reads a reply of 1,000 Chat Completions chunks from memory.
func BenchmarkChunks(b *testing.B) {
	chunks := make([]string, 1000)
	for i := range chunks {
		chunks[i] = fmt.Sprintf(textChunk, i, i)
	}
	stream := pt.Events(append(chunks, "[DONE]")...)
	b.Run("floor", func(b *testing.B) {
		for b.Loop() {
			bareRead(b, pt.Serving(stream), "http://127.0.0.1", []byte("{}"))
		}
	})
	b.Run("heddle", func(b *testing.B) {
		for m := formats[0].serving(stream); b.Loop(); {
			pt.Succeed(b, m, pt.Hello())
		}
	})
}

// BenchmarkRun takes N steps over loopback, each adding a call and a 2 KB result.
// Both sides include the time of a server that only discards the request.
func BenchmarkRun(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, pt.Events(callChunk, "[DONE]"))
	}))
	defer server.Close()
	result := strings.Repeat("result ", 300)
	for _, steps := range []int{10, 100, 500} {
		b.Run(fmt.Sprint(steps, "/floor"), func(b *testing.B) {
			for b.Loop() {
				body := []byte(`{"model":"m","stream":true,"messages":[{"role":"user","content":"hello"}]}`)
				for range steps {
					bareRead(b, server.Client(), server.URL, body)
					quoted, _ := json.Marshal(result)
					body = fmt.Appendf(body[:len(body)-2], `,{"role":"assistant","tool_calls":[{"id":"a","type":"function",`+
						`"function":{"name":"f","arguments":"{}"}}]},{"role":"tool","tool_call_id":"a","content":%s}]}`, quoted)
				}
			}
		})
		b.Run(fmt.Sprint(steps, "/heddle"), func(b *testing.B) {
			for m := formats[0].open(settings{name: "m", url: server.URL}); b.Loop(); {
				req := pt.Hello()
				req.Memo = new(model.Memo)
				for range steps {
					reply := pt.Succeed(b, m, req).Message()
					req.Messages = append(req.Messages, reply, pt.Results(reply, model.TextPart(result)))
				}
			}
		})
	}
}
