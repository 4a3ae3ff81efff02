package openai_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	pt "github.com/heddle/heddle/internal/testkit/providertest"
	"github.com/heddle/heddle/model"
)

// writing returns a stream with one event for each piece of text.
func writing(finish string, pieces ...string) string {
	var events []string
	for _, piece := range pieces {
		events = append(events, delta(fmt.Sprintf(`"content":%q`, piece)))
	}
	return pt.Events(append(events, `{"choices":[{"finish_reason":"`+finish+`"}]}`)...)
}

func TestThinkTagsWhereverTheStreamIsSplit(t *testing.T) {
	for _, test := range []struct{ written, reasoning, text, finish, system string }{
		{written: "<think>\nHm.\n</think>\n\nFour.", reasoning: "Hm.\n", text: "Four."},
		{written: "\n<think>\n\n</think>\n\nFour.", text: "Four."},
		{written: "<think>a < b</think><think>c</think>Four.", reasoning: "a < bc", text: "Four."},
		{written: "<think>Hm.</think>End it with </think>.", reasoning: "Hm.", text: "End it with </think>."},
		{written: "[THINK]Hm.[/THINK]Four.", reasoning: "Hm.", text: "Four."},
		{written: "◁think▷嗯◁/think▷四", reasoning: "嗯", text: "四"},
		{written: "<thinking>Hm.</thinking>Four.", reasoning: "Hm.", text: "Four."},
		{written: "<think>Hm.</think>Four.", system: "What is <think>?", reasoning: "Hm.", text: "Four."},
		{written: "<think>Hm, so </thi", finish: "length", reasoning: "Hm, so </thi"},
		// The chat template opened the tag.
		{written: "Hm.\n</think>\n\nFour.", reasoning: "Hm.", text: "Four."},
		{written: "</think>Four.", text: "Four."},
		// These are answers, and stay as they are.
		{written: "  <b>Four</b>"},
		{written: "<thi"},
		{written: "Models write <think>this</think> first."},
		{written: "It ends at `</think>` as a rule."},
		{written: "The tag </think> ends it."},
		{written: "<think> and </think> are tags."},
		{written: "<think> opens the reasoning."},
		{written: `{"tag":"a.</think>b"}`},
		{written: "Sound.</reasoning><answer>4</answer>"},
		{written: "<reasoning>Hm.</reasoning><answer>4</answer>", system: "Explain in <reasoning> tags."},
	} {
		if test.reasoning == "" {
			test.text = cmp.Or(test.text, test.written)
		}
		splits := [][]string{strings.Split(test.written, "")}
		for i := range test.written {
			splits = append(splits, []string{test.written[:i], test.written[i:]})
		}
		for _, pieces := range splits {
			req := pt.Hello()
			req.System = test.system
			got := pt.Succeed(t, serving("", writing(cmp.Or(test.finish, "stop"), pieces...)), req)
			var reasoning string
			if first := got.Reply.Parts[0]; first.Kind == model.KindReasoning {
				reasoning = first.Text
			}
			if got.Text != test.text || got.Message().Text() != test.text || got.Reasoning != test.reasoning || reasoning != test.reasoning {
				t.Errorf("%q: streamed %q and %q, then gave %+v", pieces, got.Reasoning, got.Text, got.Reply.Parts)
				break
			}
		}
	}
}

func TestThoughtsAreNeverStreamedAsText(t *testing.T) {
	if got := pt.Succeed(t, serving("", writing("stop", "<th", "ink>Hm.</", "think>Four.")), pt.Hello()); got.Resets != 0 {
		t.Errorf("%d resets", got.Resets)
	}
}

func TestThinkingMayEndAtACall(t *testing.T) {
	stream := pt.Events(delta(`"content":"<think>Look it up."`), delta(`"tool_calls":[{"id":"a","function":{"name":"f"}}]`), "[DONE]")
	got := pt.Succeed(t, serving("", stream), pt.Hello())
	if parts := got.Reply.Parts; len(parts) != 2 || parts[0].Kind != model.KindReasoning || parts[0].Text != "Look it up." || parts[1].Call == nil {
		t.Errorf("parts = %+v", parts)
	}
}
