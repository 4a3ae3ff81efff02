package display

import (
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
)

func TestAReplyIsShownWholeWhateverBecameOfItsDeltas(t *testing.T) {
	for _, c := range []struct {
		deltas      []string // an empty one is a reset
		reply, want string
		warns       bool
	}{
		{nil, "No deltas.", "No deltas.\n", false},
		{[]string{"Some "}, "Some deltas.\n", "Some deltas.\n", false},
		{[]string{"One ", "two", "", "On", "e two t"}, "One two three", "One two three\n", false},
		{[]string{"One two", "", "One ", "more"}, "One more", "One two\nOne more\n", true},
		{[]string{"One two", "", "One"}, "One", "One two\nOne\n", true},
	} {
		var replies, log strings.Builder
		p := NewPrinter(&replies, &log, terminal.Style{})
		for _, delta := range c.deltas {
			if delta == "" {
				p.Show(heddle.Event{Type: heddle.EventReset})
			} else {
				p.Show(heddle.Event{Type: heddle.EventText, Text: delta})
			}
		}
		p.Show(heddle.Event{Type: heddle.EventReply, Message: &heddle.Message{Message: model.Message{Parts: []model.Part{model.TextPart(c.reply)}}}})
		p.Show(heddle.Event{Type: heddle.EventRunEnded, Result: &heddle.Result{StopReason: heddle.StopCompleted, Text: c.reply}})
		if replies.String() != c.want || strings.Contains(log.String(), "broke off") != c.warns {
			t.Errorf("%q gives %q and logs %q", c.deltas, replies.String(), log.String())
		}
	}
}

func TestArgumentsAreShortAndInTheModelsOrder(t *testing.T) {
	for object, want := range map[string]string{
		`{}`: "", `{"command": "ls -l"}`: "ls -l", `{"n": null}`: "null", `{"cut": `: `{"cut":`, `[1]`: "[1]",
		`{"to": "\u4e2d", "about": "a b", "n": [1]}`: `to=中 about="a b" n=[1]`,
	} {
		if got := arguments(object, 40); got != want {
			t.Errorf("%s is shown as %q, want %q", object, got, want)
		}
	}
}

func TestAResumedCallShowsOnlyItsOwnArguments(t *testing.T) {
	for relayedID, want := range map[string]string{"": "→ helper a.txt\n", "wait_1": "→ helper\n"} {
		var log strings.Builder
		p := NewPrinter(&log, &log, terminal.Style{})
		pending := &tool.Pending{CallID: "c", Arguments: []byte(`{"path":"a.txt"}`), RelayedID: relayedID}
		p.Show(heddle.Event{Type: heddle.EventAnswered, Pending: pending, Answer: &tool.Answer{Decision: tool.Approve}})
		p.Show(heddle.Event{Type: heddle.EventCallStarted, Call: &heddle.Call{ID: "c", Name: "helper"}})
		if log.String() != want {
			t.Errorf("relayed from %q: got %q, want %q", relayedID, log.String(), want)
		}
	}
}

func TestAnEventInTheMiddleOfAReplyIsShownAfterIt(t *testing.T) {
	var out strings.Builder
	p := NewPrinter(&out, &out, terminal.Style{})
	p.Show(heddle.Event{Type: heddle.EventText, Text: "Once"})
	p.Show(heddle.Event{Type: heddle.EventTrimmed, Relief: &heddle.Relief{Stage: heddle.StageTrim, Items: []string{"a"}, Before: 9, After: 5}})
	p.Show(heddle.Event{Type: heddle.EventReply, Message: &heddle.Message{Message: model.Message{Parts: []model.Part{model.TextPart("Once only.")}}}})
	if want := "Once only.\n· trimmed 1 old item, 9 → 5 tokens\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
