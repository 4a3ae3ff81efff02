package anthropic_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/apitest"
	pt "github.com/heddle/heddle/internal/testkit/providertest"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/provider/anthropic"
)

func TestFreeFormOutputIsNotClosed(t *testing.T) {
	within := func(schema string) string { return `{"type":"object","properties":{"a":` + schema + `}}` }
	for schema, free := range map[string]bool{
		`{"type":"object"}`:                                                                         true,
		`{"type":"object","properties":{}}`:                                                         true,
		`{"type":"object","additionalProperties":{"type":"string"}}`:                                true,
		`{"type":"object","properties":{"a":{"type":"string"}},"additionalProperties":true}`:        true,
		`{"type":"object","properties":{"a":{"type":"string"}},"required":["b"]}`:                   true,
		`{"type":"object","properties":{"a":{"$ref":"#/$defs/b"}},"$defs":{"b":{"type":"object"}}}`: true,
		within(`{"type":["object","null"]}`):                                                        true,
		within(`{"type":"array","items":{"type":"object"}}`):                                        true,
		within(`{"anyOf":[{"type":"string"},{"type":"object"}]}`):                                   true,
		within(`{"type":"object","patternProperties":{"^x":true}}`):                                 true,
		within(`{}`):                                     true,
		within(`true`):                                   true,
		within(`{"type":"string"}`):                      false,
		within(within(`{"enum":["x",1]}`)):               false,
		`{"type":"object","additionalProperties":false}`: false,
	} {
		server, req := pt.Server(t, apitest.Text("{}")), pt.Hello()
		req.System, req.OutputSchema = "Be brief.", []byte(schema)
		pt.Succeed(t, anthropic.New(anthropic.Options{Model: "claude-sonnet-5-5", BaseURL: server.URL}), req)
		sent := server.Requests()[0]
		if stated := strings.HasSuffix(sent.System, schema); stated != free || (sent.OutputSchema == nil) != free || !strings.HasPrefix(sent.System, "Be brief.") {
			t.Errorf("%s is sent as %s", schema, sent.Body)
		}
	}
}

// stepper takes steps under given snapshots, at a server that binds thinking.
type stepper struct {
	t      *testing.T
	server *apitest.Server
	model  model.Model
	req    *model.Request
}

func newStepper(t *testing.T) *stepper {
	s := &stepper{t: t, server: pt.Server(t), req: pt.Hello()}
	s.server.EnforceBinding()
	s.model, s.req.Memo = anthropic.New(anthropic.Options{Model: "claude-opus-5-5", BaseURL: s.server.URL}), new(model.Memo)
	return s
}

// step returns the role and last word of each snapshot that was sent.
func (s *stepper) step(snapshot string, trusted bool) (shown []string) {
	s.t.Helper()
	req := s.req
	req.Snapshot, req.SnapshotTrusted = "snapshot "+snapshot, trusted
	s.server.Enqueue(apitest.Reply{Reasoning: "hm", Calls: []apitest.Call{{Name: "f"}}})
	got := pt.Succeed(s.t, s.model, req)
	sent := s.server.Requests()[len(req.Expired)]
	if rebuilt := pt.Body(s.t, s.model, pt.Restored(s.t, req)); rebuilt != string(sent.Body) {
		s.t.Errorf("sent %s, but rebuilt %s", sent.Body, rebuilt)
	}
	req.Expired = append(req.Expired, model.ExpiredSnapshot{Before: len(req.Messages), Text: req.Snapshot, Trusted: trusted})
	req.Messages = append(req.Messages, got.Message(), pt.Results(got.Message()))
	for _, message := range sent.Messages {
		if _, word, found := strings.Cut(message.Text, "snapshot "); found {
			shown = append(shown, string(message.Role)+" "+word)
		}
	}
	return shown
}

func TestOnlyATrustedSnapshotHasTheSystemRole(t *testing.T) {
	s := newStepper(t)
	for _, step := range []struct {
		snapshot string
		trusted  bool
		want     []string
	}{
		{"clock", true, []string{"system clock"}},
		{"page", false, []string{"system clock", "user page"}},
		{"todo", false, []string{"system clock", "user todo"}},
		{"todo", true, []string{"system clock", "system todo"}},
		{"todo", false, []string{"system clock", "system todo", "user todo"}},
	} {
		if got := s.step(step.snapshot, step.trusted); !slices.Equal(got, step.want) {
			t.Errorf("the snapshots are %q, want %q", got, step.want)
		}
	}
}

func TestUntrustedSnapshotCostsThinkingOnlyWhenItChanges(t *testing.T) {
	s := newStepper(t)
	for range 4 {
		if got := s.step("page", false); !slices.Equal(got, []string{"user page"}) {
			t.Errorf("the snapshots are %q", got)
		}
	}
	if dropped := s.server.DroppedThinking(); dropped != 0 {
		t.Errorf("%d thinking blocks were dropped under one snapshot", dropped)
	}
	if got := s.step("other", false); !slices.Equal(got, []string{"user other"}) || s.server.DroppedThinking() != 4 {
		t.Errorf("after a change the snapshots are %q, and %d blocks were dropped", got, s.server.DroppedThinking())
	}
}

func TestFirstEncoderStillRebuildsItsRequests(t *testing.T) {
	req := pt.Hello()
	req.Snapshot, req.OutputSchema = "now", []byte(`{"type":"object"}`)
	stored := model.Wire{Encoder: "anthropic.messages/1", Params: []byte(`{"model":"claude-opus-5-5","issuer":"anthropic","max_tokens":9,"temperature":0.5,"binding":true}`)}
	const want = `{"model":"claude-opus-5-5","messages":[{"role":"user","content":[{"type":"text","text":"hello"}]},` +
		`{"role":"system","clear_at":"next_user_message","content":[{"type":"text","text":"now"}]}],"stream":true,"max_tokens":9,"temperature":0.5,` +
		`"output_config":{"format":{"type":"json_schema","schema":{"type":"object","additionalProperties":false}}},` +
		`"thinking":{"type":"adaptive","block_binding":{"prefix_mismatch_behavior":"drop_block"}}}`
	if body, _, err := serving(anthropic.Options{Model: "m"}, "").Replay(stored, req); string(body) != want {
		t.Errorf("rebuilt %s (error %v)", body, err)
	}
}
