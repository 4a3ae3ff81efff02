package llamatest_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/llamatest"
)

const (
	schema   = `{"type":"object","properties":{"path":{"type":"string"}},"required":["path"]}`
	question = `{"role":"user","content":"What is this project?"}`
)

// reply is a decoded response.
type reply struct {
	status int
	body   any
}

func post(t *testing.T, url, body string) reply {
	t.Helper()
	response, err := http.Post(url, "application/json", strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	r := reply{status: response.StatusCode}
	if err != nil || json.Unmarshal(data, &r.body) != nil {
		t.Fatalf("bad response %q: %v", data, err)
	}
	return r
}

// at returns the value at a dotted path: a string as it is, anything else as JSON.
func (r reply) at(path string) string {
	value := r.body
	for step := range strings.SplitSeq(path, ".") {
		object, _ := value.(map[string]any)
		list, _ := value.([]any)
		value = object[step]
		if i, err := strconv.Atoi(step); err == nil && i < len(list) {
			value = list[i]
		}
	}
	if text, ok := value.(string); ok {
		return text
	}
	data, _ := json.Marshal(value)
	return string(data)
}

func (r reply) expect(t *testing.T, path, want string) {
	t.Helper()
	if got := r.at(path); got != want {
		t.Errorf("%s is %q, want %q in %v", path, got, want, r.body)
	}
}

func TestModelCallsThenAnswersOnEachAPI(t *testing.T) {
	server := llamatest.Start(t, llamatest.Options{})
	for _, api := range []struct{ path, historyKey, tool, exchange, name, arguments, text string }{
		{
			path: "chat/completions", historyKey: "messages",
			tool: `{"type":"function","function":{"name":"read_file","description":"Read.","parameters":` + schema + `}}`,
			exchange: `{"role":"assistant","tool_calls":[{"id":"c1","type":"function","function":{"name":"read_file","arguments":"{}"}}]},
				{"role":"tool","tool_call_id":"c1","content":"# Title"}`,
			name: "choices.0.message.tool_calls.0.function.name", arguments: "choices.0.message.tool_calls.0.function.arguments",
			text: "choices.0.message.content",
		},
		{
			path: "responses", historyKey: "input",
			tool: `{"type":"function","name":"read_file","description":"Read.","parameters":` + schema + `}`,
			exchange: `{"type":"function_call","call_id":"c1","name":"read_file","arguments":"{}"},
				{"type":"function_call_output","call_id":"c1","output":"# Title"}`,
			name: "output.0.name", arguments: "output.0.arguments", text: "output.0.content.0.text",
		},
		{
			path: "messages", historyKey: "messages",
			tool: `{"name":"read_file","description":"Read.","input_schema":` + schema + `}`,
			exchange: `{"role":"assistant","content":[{"type":"tool_use","id":"c1","name":"read_file","input":{}}]},
				{"role":"user","content":[{"type":"tool_result","tool_use_id":"c1","content":"# Title"}]}`,
			name: "content.0.name", arguments: "content.0.input", text: "content.0.text",
		},
	} {
		t.Run(api.path, func(t *testing.T) {
			ask := func(tools string, history ...string) reply {
				body := fmt.Sprintf(`{"model":"m","max_tokens":64,"tools":[%s],%q:[%s]}`, tools, api.historyKey, strings.Join(history, ","))
				return post(t, server.URL+"/v1/"+api.path, body)
			}
			call := ask(api.tool, question)
			call.expect(t, api.name, llamatest.ToolName)
			if got := strings.ReplaceAll(call.at(api.arguments), " ", ""); got != `{"path":"`+llamatest.ToolPath+`"}` {
				t.Errorf("the arguments are %s", got)
			}
			ask(api.tool, question, api.exchange).expect(t, api.text, llamatest.Answer)
			ask(api.tool, question, api.exchange, question).expect(t, api.text, llamatest.Answer)
			ask("", question).expect(t, api.text, llamatest.Answer)

			answered := `{"type":"message","role":"assistant","content":"Done."}`
			ask(api.tool, question, api.exchange, answered, question).expect(t, api.name, llamatest.ToolName)
		})
	}
}

func TestServerCachesAndOverflows(t *testing.T) {
	server := llamatest.Start(t, llamatest.Options{ContextSize: 512})
	ask := func(size int) reply {
		return post(t, server.URL+"/v1/chat/completions", `{"messages":[{"role":"user","content":"`+strings.Repeat("x", size)+`"}]}`)
	}
	ask(300)
	if cached, _ := strconv.Atoi(ask(350).at("usage.prompt_tokens_details.cached_tokens")); cached < 300 {
		t.Errorf("%d tokens were cached, want at least 300", cached)
	}
	overflow := ask(600)
	overflow.expect(t, "error.type", "exceed_context_size_error")
	overflow.expect(t, "error.n_ctx", "512")
	if overflow.status != http.StatusBadRequest {
		t.Errorf("an overflow has status %d", overflow.status)
	}
}
