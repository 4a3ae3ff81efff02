package provider_test

import (
	"os"
	"testing"

	"github.com/heddle/heddle/internal/testkit/llamatest"
	pt "github.com/heddle/heddle/internal/testkit/providertest"
	"github.com/heddle/heddle/model"
)

// strictRoles is a check like those in Mistral's and Gemma's chat templates.
const strictRoles = `{%- for message in messages %}
	{%- if not loop.first and message.role == 'user' and messages[loop.index0 - 1].role in ['user', 'tool'] %}
		{{- raise_exception('Conversation roles must alternate user/assistant/user/assistant/...') }}
	{%- endif %}
{%- endfor %}`

func TestRoleOrderIsLearnedFromARealChatTemplate(t *testing.T) {
	template, err := os.ReadFile("../internal/testkit/llamatest/chat.jinja")
	if err != nil {
		t.Fatal(err)
	}
	server := llamatest.Start(t, llamatest.Options{Args: []string{"--chat-template", strictRoles + string(template)}})
	for _, f := range formats[:3] { // The server does not speak Gemini's format.
		t.Run(string(f.name), func(t *testing.T) {
			req := afterCall(model.TextPart("done"))
			req.Messages, req.Snapshot = append(req.Messages, pt.User("stop")), "noon"
			got := pt.Collect(t.Context(), f.open(settings{name: "plain", url: server.URL + "/v1"}), req)
			if got.Err != nil {
				t.Fatal(got.Err)
			}
			pt.Contains(t, got.Message().Text(), llamatest.Answer)
			pt.Contains(t, string(got.Wire.Params), `"alternate":true`)
		})
	}
}
