package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/screen"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
)

// guardReply returns a whole reply as the plugins leave it, or else the message with which one asks again.
func (s *sender) guardReply(ctx context.Context, given *model.Reply, stream *holdBack) (_ *model.Reply, askAgain string, err error) {
	hook := s.storeHook()
	if hook == nil && !stream.guarded {
		return given, "", nil
	}
	reply := *given
	if reply.Parts, err = screen.Pass(ctx, hook, reply.Parts, (*screen.Screen).Calls); err != nil || !stream.guarded {
		return &reply, "", err
	}
	value := plugin.Reply{Text: textOf(reply.Parts, model.KindText), Reasoning: textOf(reply.Parts, model.KindReasoning)}
	for _, part := range reply.Parts {
		if part.Call != nil {
			value.Calls = append(value.Calls, *part.Call)
		}
	}
	left, err := s.runReplyHook(ctx, value)
	switch {
	case err != nil:
		return nil, "", Errorf(CodeHook, "%w", err)
	case left.Block != "":
		return nil, "", Errorf(codeBlocked, "a guardrail blocked the reply: %s", left.Block)
	case left.AskAgain != "" && s.fold.Run.AskedAgain >= maxCorrections:
		return nil, "", Errorf(codeBlocked, "a guardrail refused %d replies in a row: %s", maxCorrections+1, left.AskAgain)
	case left.AskAgain != "":
		return nil, left.AskAgain, nil
	}
	stream.show(left.Text, left.Reasoning)
	reply.Parts = withText(withText(reply.Parts, model.KindText, left.Text), model.KindReasoning, left.Reasoning)
	return &reply, "", nil
}

func (s *sender) runReplyHook(ctx context.Context, reply plugin.Reply) (plugin.Reply, error) {
	run := s.fold.Run
	reply.SessionID, reply.RunID, reply.Meta, reply.Count = s.id.Session, run.ID, s.fold.Created.Meta, run.AskedAgain
	left, err := plugin.RunReply.Run(ctx, s.engine.Registry, reply)
	left.Text, left.Reasoning, left.AskAgain = clip.Clean(left.Text), clip.Clean(left.Reasoning), strings.TrimSpace(left.AskAgain)
	return left, err
}

// dropReply records the step of a reply that did not pass, since it was paid for.
func (s *sender) dropReply(step *event.Step, askAgain string) {
	s.journal.add(event.Event{Step: step})
	if askAgain != "" {
		s.journal.addText(event.FromGuardrail, askAgain)
	}
}

// textOf joins the text of the parts of one kind.
func textOf(parts []model.Part, kind model.Kind) string {
	var text strings.Builder
	for _, part := range parts {
		if part.Kind == kind {
			text.WriteString(part.Text)
		}
	}
	return clip.Clean(text.String())
}

// withText returns parts of which those of one kind read as given. If that is a change, they
// become one, without their opaque data: that signs the old text, and may hold a copy of it.
func withText(parts []model.Part, kind model.Kind, text string) []model.Part {
	if textOf(parts, kind) == text {
		return parts
	}
	isOfKind := func(part model.Part) bool { return part.Kind == kind }
	at := max(slices.IndexFunc(parts, isOfKind), 0)
	for kind == model.KindText && at < len(parts) && parts[at].Kind == model.KindReasoning {
		at++
	}
	parts = slices.DeleteFunc(slices.Clone(parts), isOfKind)
	if text == "" {
		return parts
	}
	return slices.Insert(parts, at, model.Part{Kind: kind, Text: text})
}
