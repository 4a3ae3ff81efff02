package provider_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	pt "github.com/heddle/heddle/internal/testkit/providertest"
	"github.com/heddle/heddle/model"
)

// pt.Body compares the digest from the memo with that of a fresh encoding.
func TestMemoNeverChangesTheBody(t *testing.T) {
	var models []provider
	for _, f := range formats {
		for _, s := range []settings{{name: f.model}, {name: "plain"}, {name: f.model, merge: true}, {name: "plain", merge: true}} {
			models = append(models, f.open(s))
		}
	}
	call := pt.Assistant(pt.Call("a", "f", "{}"))
	rapid.Check(t, func(r *rapid.T) {
		text := rapid.SampledFrom([]string{"", "one", "two"})
		message := rapid.Custom(func(r *rapid.T) *model.Message {
			said := model.TextPart(text.Draw(r, "text"))
			return rapid.SampledFrom([]*model.Message{pt.User(said.Text), pt.Assistant(said), call, pt.Results(call, said)}).Draw(r, "kind")
		})
		m := rapid.SampledFrom(models).Draw(r, "model")
		req := &model.Request{Memo: new(model.Memo), Messages: []*model.Message{pt.User("first")}}
		index := func(r *rapid.T) int { return rapid.IntRange(0, len(req.Messages)-1).Draw(r, "index") }
		add := func(r *rapid.T) {
			req.Expired = append(req.Expired, model.ExpiredSnapshot{Before: len(req.Messages), Text: req.Snapshot})
			req.Messages = append(req.Messages, message.Draw(r, "message"))
		}
		r.Repeat(map[string]func(*rapid.T){
			"add": add, "add more": add, "add still more": add,
			"replace": func(r *rapid.T) { req.Messages[index(r)] = pt.User("replaced") },
			"cut": func(r *rapid.T) {
				req.Messages = req.Messages[:index(r)+1]
				req.Expired = slices.DeleteFunc(req.Expired, func(s model.ExpiredSnapshot) bool { return s.Before >= len(req.Messages) })
			},
			"forget":   func(*rapid.T) { req.Expired = req.Expired[len(req.Expired)/2:] },
			"snapshot": func(r *rapid.T) { req.Snapshot = text.Draw(r, "snapshot") },
			"system":   func(r *rapid.T) { req.System = text.Draw(r, "system") },
			"tools":    func(r *rapid.T) { req.Tools = []model.Tool{{Name: "f", Description: text.Draw(r, "description")}} },
			"limit":    func(r *rapid.T) { req.MaxTokens = index(r) },
			"model":    func(r *rapid.T) { m = rapid.SampledFrom(models).Draw(r, "model") },
			"":         func(r *rapid.T) { pt.Body(shrinking{t, r}, m, req) },
		})
	})
}

// shrinking sends a helper's failures to rapid.
type shrinking struct {
	testing.TB
	r *rapid.T
}

func (s shrinking) Fatal(args ...any)                 { s.r.Fatal(args...) }
func (s shrinking) Fatalf(format string, args ...any) { s.r.Fatalf(format, args...) }

// step adds a call and a result of 2 KB, and encodes the request.
func step(t testing.TB, m model.Model, req *model.Request) {
	call := pt.Assistant(pt.Call(fmt.Sprint("call_", len(req.Messages)), "f", "{}"))
	req.Messages = append(req.Messages, call, pt.Results(call, model.TextPart(strings.Repeat("result ", 300))))
	for _, err := range m.Stream(t.Context(), req) {
		if err != nil {
			t.Fatal(err)
		}
		break
	}
}

func TestStepAllocatesNothingForItsHistory(t *testing.T) {
	eachFormat(t, func(t *testing.T, f format) {
		m, req := f.open(settings{name: f.model}), pt.Hello()
		req.Memo = new(model.Memo)
		early := testing.AllocsPerRun(20, func() { step(t, m, req) })
		for range 500 {
			step(t, m, req)
		}
		if late := testing.AllocsPerRun(20, func() { step(t, m, req) }); late > early+10 {
			t.Errorf("a step allocates %v times early and %v times late", early, late)
		}
	})
}
