package gemini_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/apitest"
	pt "github.com/heddle/heddle/internal/testkit/providertest"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/provider/gemini"
)

func piece(text, finish, token string) string {
	return fmt.Sprintf(`{"candidates":[{"content":{"parts":[{"text":%q}]},"finishReason":%q,"continuationToken":%q}],`+
		`"usageMetadata":{"promptTokenCount":10,"candidatesTokenCount":3}}`, text, finish, token)
}

func pieces(events ...string) apitest.Reply { return apitest.Raw(pt.Events(events...)) }

func servedBy(server *apitest.Server) *gemini.Model {
	return gemini.New(gemini.Options{Model: "gemini-3-pro", BaseURL: server.URL, APIKey: "test-key"})
}

func TestContinuationGoesOn(t *testing.T) {
	server := pt.Server(t,
		pieces(piece("a", "CONTINUATION", "b25l")),
		pieces(piece("b", "", "dHdv"), piece("c", "CONTINUATION", "")), // The token may come first.
		pieces(piece("d", "STOP", "")),
	)
	got := pt.Succeed(t, servedBy(server), pt.Hello())
	if reply := got.Reply; got.Text != "abcd" || got.Resets != 0 || len(reply.Parts) != 1 || reply.Finish != model.FinishStop ||
		reply.Usage != (model.Usage{InputTokens: 30, OutputTokens: 9}) || !reply.UsageSummed {
		t.Errorf("outcome = %+v, reply = %+v", got, reply)
	}
	requests := server.Requests()
	for i, token := range []string{"b25l", "dHdv"} {
		want := strings.TrimSuffix(string(requests[0].Body), "}") + `,"continuationToken":"` + token + `"}`
		if got := string(requests[i+1].Body); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestContinuationThatCannotGoOnIsACutReply(t *testing.T) {
	var endless []apitest.Reply
	for i := range 33 {
		endless = append(endless, pieces(piece("a", "CONTINUATION", strconv.Itoa(i))))
	}
	for name, replies := range map[string][]apitest.Reply{
		"no token":       {pieces(piece("a", "CONTINUATION", ""))},
		"the same token": {endless[0], endless[0]},
		"no end":         endless,
	} {
		got := pt.Succeed(t, servedBy(pt.Server(t, replies...)), pt.Hello())
		if got.Reply.Finish != model.FinishLength || len(got.Text) != len(replies) {
			t.Errorf("%s: reply = %+v", name, got.Reply)
		}
	}
}
