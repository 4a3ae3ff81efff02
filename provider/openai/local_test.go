package openai_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/apitest"
	pt "github.com/heddle/heddle/internal/testkit/providertest"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/provider/openai"
)

func TestLocalServersGetTheGrammarOnlyWhereItBarsNoCall(t *testing.T) {
	const sound, constrained = `{"n":1}`, `{"n":2}`
	tools := []model.Tool{{Name: "f"}}
	for name, test := range map[string]struct {
		tools  []model.Tool
		choice model.ToolChoice
		// free is the reply to a request without the grammar.
		free     apitest.Reply
		grammars []bool
		text     string
	}{
		"a call":         {tools: tools, free: apitest.Calling("f", "{}"), grammars: []bool{false}},
		"a sound answer": {tools: tools, free: apitest.Text(sound), grammars: []bool{false}, text: sound},
		"a refusal":      {tools: tools, free: apitest.Reply{Text: "No.", Finish: model.FinishRefused}, grammars: []bool{false}, text: "No."},
		"a cut thought":  {tools: tools, free: apitest.Reply{Reasoning: "hm", Finish: model.FinishLength}, grammars: []bool{false}},
		"prose":          {tools: tools, free: apitest.Text("It is one."), grammars: []bool{false, true}, text: constrained},
		"other JSON":     {tools: tools, free: apitest.Text(`{"m":1}`), grammars: []bool{false, true}, text: constrained},
		"nothing":        {tools: tools, free: apitest.Text(" "), grammars: []bool{false, false, true}, text: constrained},
		"no tools":       {grammars: []bool{true}, text: constrained},
		"calls barred":   {tools: tools, choice: model.ToolChoiceNone, grammars: []bool{true}, text: constrained},
	} {
		for _, preset := range []string{"llamacpp", "ollama", "vllm"} {
			t.Run(name+" at "+preset, func(t *testing.T) {
				server := apitest.NewFunc(func(r *apitest.Request) apitest.Reply {
					if r.OutputSchema != nil {
						return apitest.Text(constrained)
					}
					return test.free
				})
				defer server.Close()
				m := openai.New(openai.Options{Preset: preset, Model: "m", BaseURL: server.URL, RetryDelay: 1})
				req := pt.Hello()
				req.Tools, req.ToolChoice, req.OutputSchema = test.tools, test.choice, []byte(`{"type":"object","required":["n"]}`)

				var streamed strings.Builder
				var sent model.Wire
				var reply model.Message
				for chunk, err := range m.Stream(t.Context(), req) {
					if streamed.WriteString(chunk.Text); err != nil {
						t.Fatal(err)
					} else if chunk.Wire != nil {
						sent = *chunk.Wire
					} else if chunk.Reply != nil {
						reply.Parts = chunk.Reply.Parts
					}
				}
				if calls := slices.Collect(reply.Calls()); streamed.String() != test.text || reply.Text() != test.text || len(calls) != len(test.free.Calls) {
					t.Errorf("streamed %q, and the reply is %+v", streamed.String(), reply)
				}

				var grammars []bool
				var last string
				for _, r := range server.Requests() {
					last = string(r.Body)
					grammars = append(grammars, strings.Contains(last, "response_format"))
					pt.Contains(t, last, "required")
				}
				if !slices.Equal(grammars, test.grammars) {
					t.Errorf("the requests had grammars %v, want %v", grammars, test.grammars)
				}
				if body, _, err := m.Replay(sent, req); err != nil || string(body) != last {
					t.Errorf("rebuilt %s, want %s: %v", body, last, err)
				}
			})
		}
	}
}

func TestLlamaServerIsOfferedOnlyTheToolThatItMustCall(t *testing.T) {
	req := pt.Hello()
	req.Tools, req.ToolChoice = []model.Tool{{Name: "first"}, {Name: "second"}}, "second"
	llama := openai.New(openai.Options{Preset: "llamacpp", Model: "m"})
	pt.Contains(t, pt.Body(t, llama, req), `"tool_choice":"required"`, "second", "!first")
	req.ToolChoice = model.ToolChoiceRequired
	pt.Contains(t, pt.Body(t, llama, req), "second", "first")
}
