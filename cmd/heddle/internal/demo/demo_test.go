package demo_test

import (
	"context"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/demo"
	"github.com/heddle/heddle/tool"
)

func open(t *testing.T) (*demo.Demo, *heddle.Session, func(prompt string) heddle.Result) {
	d, err := demo.Open(t.Context(), demo.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := d.Close(context.Background()); err != nil {
			t.Error(err)
		}
	})
	session, err := d.Agent.Sessions().Open(t.Context(), "s")
	if err != nil {
		t.Fatal(err)
	}
	return d, session, func(prompt string) heddle.Result {
		run, err := session.Prompt(t.Context(), heddle.Text(prompt))
		if err != nil {
			t.Fatal(err)
		}
		result, err := run.Wait(t.Context())
		if err != nil {
			t.Fatalf("%s: %v", prompt, err)
		}
		return result
	}
}

func TestTheTourReadsBackWhatTheCompactionRemoved(t *testing.T) {
	d, session, ask := open(t)
	tour := demo.Tour()
	if got, want := ask(tour[0].Prompt).State.String(), `{"copies":10,"order":["Middlemarch","Persuasion","The Odyssey"]}`; got != want {
		t.Errorf("the state is %s, want %s", got, want)
	}
	ask(tour[1].Prompt)
	info, err := session.Info(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if answer := ask(tour[2].Prompt).Text; !strings.Contains(answer, d.DoorCode) {
		t.Errorf("the answer %q lacks the code %s", answer, d.DoorCode)
	}
	asked, err := session.Explain(t.Context(), info.Steps)
	if err != nil {
		t.Fatal(err)
	}
	for _, message := range asked.Request.Messages {
		for _, part := range message.Parts {
			if strings.Contains(part.Text, d.DoorCode) || part.Result != nil && strings.Contains(part.Result.Text(), d.DoorCode) {
				t.Error("the model could still see the code")
			}
		}
	}
}

func TestTheScriptGoesOnChatting(t *testing.T) {
	_, session, ask := open(t)
	for range 2 {
		for _, act := range demo.Tour() {
			ask(act.Prompt)
		}
	}
	for prompt, want := range map[string]string{
		"hello": "I am a script", "list": "supplier.md", "read stock.csv": "Moby-Dick,6,5", "read nothing": "That did not work",
		"search fridays": "supplier.md", "recall collected on": "Fridays",
	} {
		if got := ask(prompt).Text; !strings.Contains(got, want) {
			t.Errorf("%q gives %q, which lacks %q", prompt, got, want)
		}
	}
	waiting := ask("note buy ink")
	if len(waiting.Pending) != 1 {
		t.Fatalf("a note needs no approval: %+v", waiting)
	}
	run, err := session.Answer(t.Context(), waiting.Pending[0].ID, tool.Answer{Decision: tool.Approve})
	if err == nil {
		_, err = run.Wait(t.Context())
	}
	if got := ask("read note.md").Text; err != nil || !strings.Contains(got, "buy ink") {
		t.Errorf("the note reads %q, %v", got, err)
	}
}
