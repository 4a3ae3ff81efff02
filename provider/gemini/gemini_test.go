package gemini_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/apitest"
	pt "github.com/heddle/heddle/internal/testkit/providertest"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/provider/gemini"
)

func serving(events ...string) *gemini.Model {
	return gemini.New(gemini.Options{Model: "gemini-3-pro", APIKey: "key", MaxRetries: -1, HTTPClient: pt.Serving(pt.Events(events...))})
}

func ending(reason string) string { return `{"candidates":[{"finishReason":"` + reason + `"}]}` }

func TestSignaturesStayOnTheirParts(t *testing.T) {
	m := serving(`{"candidates":[{"content":{"parts":[{"text":"hm","thought":true},{"text":"a","thoughtSignature":"A"},`+
		`{"text":"b"},{"text":"c"},{"text":"","thoughtSignature":"B"}]}}]}`, ending("STOP"))
	got := pt.Succeed(t, m, pt.Hello())
	pt.Contains(t, pt.Body(t, m, &model.Request{Messages: []*model.Message{got.Message()}}),
		`"parts":[{"text":"a","thoughtSignature":"A"},{"text":"bc"},{"text":"","thoughtSignature":"B"}]`)
}

func TestEndings(t *testing.T) {
	for _, event := range []string{`{"promptFeedback":{"blockReason":"SAFETY"}}`, ending("RECITATION")} {
		if got := pt.Succeed(t, serving(event), pt.Hello()).Reply.Finish; got != model.FinishRefused {
			t.Errorf("%s ends as %s", event, got)
		}
	}
	called := serving(`{"candidates":[{"content":{"parts":[{"functionCall":{"name":"f"}}]}}]}`, ending("FUNCTION_CALL"))
	if got := pt.Succeed(t, called, pt.Hello()).Reply.Finish; got != model.FinishStop {
		t.Errorf("an unknown reason ends as %s", got)
	}
	pt.Fail(t, serving(ending("MALFORMED_FUNCTION_CALL")), pt.Hello(), model.FailureUnavailable, "MALFORMED_FUNCTION_CALL")
	pt.Fail(t, serving(ending("MISSING_THOUGHT_SIGNATURE")), pt.Hello(), model.FailureInvalid)
}

func TestOlderModelsGetResultImagesFromTheUser(t *testing.T) {
	server, call := pt.Server(t, apitest.Text("ok")), pt.Assistant(pt.Call("a", "f", "{}"))
	pt.Succeed(t, gemini.New(gemini.Options{Model: "gemini-2.5-flash", BaseURL: server.URL}), &model.Request{
		Messages: []*model.Message{pt.User("hi"), call, pt.Results(call, model.ImagePart("image/png", []byte("png")))},
	})
	sent := server.Requests()[0]
	if last := sent.Last(); last.Role != model.RoleUser || last.Images != 1 {
		t.Errorf("the last message is %+v", last)
	}
	pt.Contains(t, string(sent.Body), "!thoughtSignature")
}

func TestExtraBodyMergesIntoTheGenerationConfig(t *testing.T) {
	m := gemini.New(gemini.Options{Model: "m", APIKey: "key", Temperature: new(0.5), ExtraBody: map[string]any{
		"generationConfig": map[string]any{"thinkingConfig": map[string]any{"includeThoughts": true}},
	}})
	pt.Contains(t, pt.Body(t, m, pt.Hello()), `"generationConfig":{"temperature":0.5,"thinkingConfig":{"includeThoughts":true}}`)
}

func TestAddressAndKey(t *testing.T) {
	t.Setenv("GEMINI_API_KEY", "")
	pt.Contains(t, fmt.Sprint(gemini.New(gemini.Options{Model: "m"}).Check(nil)), "GEMINI_API_KEY")
	server := pt.Server(t, apitest.Text("ok"))
	pt.Succeed(t, gemini.New(gemini.Options{Model: "models/m", BaseURL: strings.TrimSuffix(server.URL, "/v1"), APIKey: "key"}), pt.Hello())
	if sent := server.Requests()[0]; sent.Path != "/v1beta/models/m:streamGenerateContent?alt=sse" || sent.Header.Get("X-Goog-Api-Key") != "key" {
		t.Errorf("sent %v to %s", sent.Header, sent.Path)
	}
}
