package apitest_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/apitest"
)

func TestInvalidRequestsAreRefused(t *testing.T) {
	const (
		user      = `{"role":"user","content":"hi"}`
		call      = `{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"f","arguments":"{}"}}]}`
		result    = `{"role":"tool","tool_call_id":"a","content":""}`
		chat      = `/chat/completions {"model":"m","messages":[` + user + `,%s]}`
		responses = `/responses {"model":"m","store":false,"input":[` + user + `,%s]}`
		messages  = `/messages {"model":"m","max_tokens":1,"messages":[` + user + `,%s]}`
		gemini    = `/models/gemini-3:streamGenerateContent {"contents":[%s]}`
		tools     = `"tools":[{"name":"f","input_schema":{"type":"object"},"function":{"name":"f","parameters":{"type":"object"}}}]`
		gpt       = `/chat/completions {"model":"gpt-5.6-sol","messages":[` + user + `],%s}`
		claude    = `/messages {"model":"claude-opus-5-5","max_tokens":2000,"messages":[` + user + `],%s}`
		vertex    = `/publishers/anthropic/models/m:streamRawPredict {"max_tokens":1,"messages":[` + user + `],%s}`
		mistral   = `/chat/completions {"model":"mistral-large-latest","messages":[` + user + `,%s]}`
	)
	marked := `{"role":"user","content":[{"type":"text","text":"a","cache_control":{}}]},`
	for _, test := range []struct{ form, messages, want string }{
		{chat, call + "," + result, "<nil>"},
		{chat, call, "unanswered"},
		{chat, call + "," + user + "," + result, "unanswered"},
		{chat, result, "orphan"},
		{chat, call + "," + result + "," + result, "orphan"},
		{chat, call + "," + result + "," + call + "," + result, "repeated"},
		{chat, strings.Replace(call, "{}", "{", 1) + "," + result, "not a JSON object"},
		{chat, `{"role":"assistant","content":" "}`, "blank"},
		{chat, `{"role":"assistant","content":null}`, "blank"},
		{responses, `{"type":"function_call","call_id":"a","name":"f","arguments":"{}"}`, "unanswered"},
		{responses, `{"type":"function_call_output","call_id":"a","output":""}`, "orphan"},
		{responses, `{"type":"reasoning","summary":[{"text":"a"}],"encrypted_content":"forged"},{"role":"assistant","content":"a"}`, "verified"},
		{responses, `{"type":"reasoning","summary":[]}`, "following item"},
		{messages, `{"role":"assistant","content":[{"type":"tool_use","id":"a.b","name":"f","input":{}}]}`, "does not match"},
		{messages, `{"role":"assistant","content":[{"type":"thinking","signature":"forged"},{"type":"text","text":"a"}]}`, "verified"},
		{messages, `{"role":"user","content":[{"type":"text","text":"a"},{"type":"tool_result"}]}`, "come first"},
		{messages, `{"role":"system","clear_at":"next_user_message","content":"a"}`, "beta header"},
		{messages, strings.Repeat(marked, 5) + user, "at most 4"},
		{gemini, `{"role":"model","parts":[{"functionCall":{"name":"f","args":{}}}]}`, "missing a thought_signature"},
		{gemini, `{"role":"model","parts":[{"text":"a","thoughtSignature":"forged"}]}`, "verified"},
		{gemini, `{"role":"user","parts":[{"functionResponse":{"name":"f","response":{}}}]}`, "orphan"},
		{gemini, `{"role":"user","parts":[{"text":""}]}`, "blank"},
		{`/models/gemini-3.8-flash:streamGenerateContent {"contents":[{"role":"user","parts":[{"text":"a"}]}],%s}`,
			`"generationConfig":{"thinkingConfig":{"thinkingLevel":"MINIMAL"}}`, "MINIMAL"},
		{gpt, tools, "use /v1/responses"},
		{gpt, tools + `,"reasoning_effort":"none"`, "<nil>"},
		{gpt, `"temperature":0`, "temperature"},
		{gpt, `"max_tokens":9`, "max_tokens"},
		{claude, `"temperature":0`, "temperature"},
		{claude, tools + `,"tool_choice":{"type":"any"}`, "tool_choice"},
		{claude, `"thinking":{"type":"enabled","budget_tokens":1024}`, "thinking.type.enabled"},
		{claude, `"output_config":{"format":{"schema":{"type":"array","items":{"type":"object"}}}}`, "additionalProperties"},
		{vertex, `"anthropic_version":"vertex-2023-10-16"`, "<nil>"},
		{vertex, `"anthropic_version":"vertex-2023-10-16","model":"m"`, "cannot name a model"},
		{mistral, call + "," + result, "length of 9"},
		{mistral, strings.ReplaceAll(call+","+result+","+user, `"a"`, `"abcdefghi"`), "after role 'tool'"},
	} {
		server := apitest.NewFunc(func(*apitest.Request) apitest.Reply { return apitest.Text("ok") })
		path, body, _ := strings.Cut(fmt.Sprintf(test.form, test.messages), " ")
		request, err := http.NewRequest(http.MethodPost, server.URL+path, strings.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		request.Header.Set("Anthropic-Version", "2023-06-01")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		server.Close()
		if err := server.Err(); !strings.Contains(fmt.Sprint(err), test.want) || (err == nil) != (response.StatusCode == http.StatusOK) {
			t.Errorf("%s: status %d, error %v, want %s", body, response.StatusCode, err, test.want)
		}
	}
}
