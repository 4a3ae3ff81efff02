package provider_test

import (
	"slices"
	"testing"

	pt "github.com/heddle/heddle/internal/testkit/providertest"
	"github.com/heddle/heddle/model"
)

func (f format) serving(stream string) provider {
	return f.open(settings{name: f.model, url: "http://127.0.0.1/v1", client: pt.Serving(stream)})
}

func TestRecordingsParse(t *testing.T) {
	eachFormat(t, func(t *testing.T, f format) {
		recordings := pt.Recordings(t, string(f.name))
		t.Logf("%d recordings", len(recordings))
		for _, want := range recordings {
			got := pt.Collect(t.Context(), f.serving(want.Stream), pt.Hello())
			if got.Err != nil {
				t.Errorf("%s: %v", want.Name, got.Err)
				continue
			}
			if text := got.Message().Text(); text != want.Text || got.Text != want.Text {
				t.Errorf("%s: text = %q, streamed as %q, want %q", want.Name, text, got.Text, want.Text)
			}
			if usage := got.Reply.Usage; usage.InputTokens != want.InputTokens || usage.OutputTokens == 0 || got.Reply.Finish != model.FinishStop {
				t.Errorf("%s: usage = %+v, finish = %s, want %d input tokens", want.Name, usage, got.Reply.Finish, want.InputTokens)
			}
			calls := slices.Collect(got.Message().Calls())
			if len(calls) != len(want.Calls) {
				t.Errorf("%s: %d calls, want %d", want.Name, len(calls), len(want.Calls))
				continue
			}
			for i, call := range calls {
				if call.ID == "" || call.Name != want.Calls[i].Name || !pt.SameJSON(call.Arguments, string(want.Calls[i].Arguments)) {
					t.Errorf("%s: call %d = %+v, want %s", want.Name, i, call, want.Calls[i])
				}
			}
		}
	})
}
