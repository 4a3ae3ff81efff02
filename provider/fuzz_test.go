package provider_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/apitest"
	pt "github.com/heddle/heddle/internal/testkit/providertest"
	"github.com/heddle/heddle/model"
)

// sampleStream returns the test server's stream for a reply with every kind of part.
func sampleStream(t testing.TB, f format) string {
	reply := apitest.Reply{Reasoning: "a b", Text: "c d", Calls: []apitest.Call{{Name: "f", Arguments: "{}"}}}
	server := pt.Server(t, reply, reply)
	pt.Succeed(t, f.at(server), pt.Hello())
	sent := server.Requests()[0]
	again, err := http.NewRequest(http.MethodPost, strings.TrimSuffix(server.URL, "/v1")+sent.Path, bytes.NewReader(sent.Body))
	if err != nil {
		t.Fatal(err)
	}
	again.Header = sent.Header
	response, err := http.DefaultClient.Do(again)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	stream, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(stream)
}

// FuzzReply checks that any bytes give a classified error, or a reply that can be sent back.
func FuzzReply(f *testing.F) {
	for i, format := range formats {
		f.Add(uint8(i), sampleStream(f, format))
		f.Add(uint8(i), wholeBodies[format.name])
	}
	f.Add(uint8(0), pt.Events(`{"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","text":"a"}],
"content":[{"thinking":[{"text":"b"}]}],"tool_calls":[{"id":"a","extra_content":{"b":1}}]}}]}`, "[DONE]"))
	f.Fuzz(func(t *testing.T, which uint8, stream string) {
		m := formats[int(which)%len(formats)].serving(stream)
		got := pt.Collect(t.Context(), m, pt.Hello())
		if got.Reply == nil {
			if _, classified := errors.AsType[*model.Error](got.Err); !classified {
				t.Fatalf("error = %v", got.Err)
			}
			return
		}
		ids := map[string]bool{"": true}
		for call := range got.Message().Calls() {
			if ids[call.ID] || call.Arguments == "" {
				t.Fatalf("call = %+v", call)
			}
			ids[call.ID], call.Arguments = true, "{}"
		}
		for _, part := range got.Reply.Parts {
			if part.Image != nil {
				part.Image.MediaType = "image/png"
			}
		}
		pt.Body(t, m, &model.Request{Messages: []*model.Message{pt.User("hello"), got.Message()}})
	})
}

func TestNoPrefixOfAStreamPassesForAShorterReply(t *testing.T) {
	eachFormat(t, func(t *testing.T, f format) {
		stream := sampleStream(t, f)
		for end := 0; end < len(stream); end += 7 {
			got := pt.Collect(t.Context(), f.serving(stream[:end]), pt.Hello())
			if got.Err == nil && (got.Text != "c d" || len(got.Reply.Parts) != 3 || end < len(stream)/2) {
				t.Fatalf("accepted %q", stream[:end])
			}
		}
	})
}
