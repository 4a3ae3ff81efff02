package provider_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/apitest"
	pt "github.com/heddle/heddle/internal/testkit/providertest"
	"github.com/heddle/heddle/model"
)

// texts returns all the strings in a JSON value, joined.
func texts(body string) (all string) {
	for decoder := json.NewDecoder(strings.NewReader(body)); ; {
		token, err := decoder.Token()
		if err != nil {
			return all
		}
		all += fmt.Sprint(token)
	}
}

func TestRecordedReasoningGoesBackToItsIssuerOnly(t *testing.T) {
	eachFormat(t, func(t *testing.T, f format) {
		count := 0
		for _, recording := range pt.Recordings(t, string(f.name)) {
			got, req := pt.Succeed(t, f.serving(recording.Stream), pt.Hello()), pt.Hello()
			req.Messages = append(req.Messages, got.Message(), pt.Results(got.Message()), pt.User("go on"))
			req = pt.Restored(t, req)
			body := pt.Body(t, f.serving(""), req)
			if (f.name == apitest.Chat || f.name == apitest.Messages) && !strings.Contains(texts(body), got.Reasoning) {
				t.Errorf("%s: the reasoning did not go back: %s", recording.Name, body)
			}
			for _, secret := range recording.Secrets() {
				count++
				pt.Contains(t, body, secret)
				pt.Contains(t, pt.Body(t, f.open(settings{name: f.model, url: "https://elsewhere.test"}), req), "!"+secret)
				for _, other := range formats {
					if other.name != f.name {
						pt.Contains(t, pt.Body(t, other.serving(""), req), "!"+secret)
					}
				}
			}
		}
		if count == 0 {
			t.Error("no recording has a signature")
		}
	})
}

func TestConversationMovesThroughAllFormats(t *testing.T) {
	server, req := pt.Server(t), pt.Hello()
	req.Memo, req.Tools = new(model.Memo), []model.Tool{{Name: "look.up"}}
	for step := range 3 * len(formats) {
		f := formats[step%len(formats)]
		server.Enqueue(apitest.Reply{
			Reasoning: "thought of " + string(f.name),
			Calls:     []apitest.Call{{ID: fmt.Sprint("functions.look:", step), Name: "look_up", Arguments: "{}"}},
		})
		reply := pt.Succeed(t, f.at(server), req).Message()
		req.Messages = append(req.Messages, reply, pt.Results(reply, picture))

		want := step / len(formats)
		if f.name == apitest.Gemini {
			want = 0 // Its thoughts are unsigned summaries.
		}
		body := string(server.Requests()[step].Body)
		if strings.Count(body, "thought of ") != want || strings.Count(body, "thought of "+string(f.name)) != want {
			t.Errorf("step %d should have %d thoughts, all of %s: %s", step, want, f.name, body)
		}
	}
}
