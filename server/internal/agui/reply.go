package agui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/model"
)

// draft is the reply in progress. An id is set once its message has started.
type draft struct {
	textID, reasoningID string
	text, reasoning     []byte
	// isReasoning reports that the reasoning message is open. Text closes it.
	isReasoning bool
}

// dropPartial removes the part of this reply that a client kept from a lost connection.
func (s *stream) dropPartial(id string) {
	if s.draft.textID != "" || s.draft.reasoningID != "" {
		return
	}
	partial := func(m message) bool { return m.ID == id || strings.HasPrefix(m.ID, id+"-") }
	if slices.ContainsFunc(s.in.Messages, partial) && slices.ContainsFunc(s.messages, partial) {
		s.messages = slices.DeleteFunc(s.messages, partial)
		s.sendMessages()
	}
}

func (s *stream) sendText(id, text string) {
	if s.draft.textID == "" {
		s.dropPartial(id)
		s.closeReasoning()
		s.draft.textID = id
		s.send(Event{Type: "TEXT_MESSAGE_START", MessageID: id, Role: roleAssistant})
	}
	s.draft.text = append(s.draft.text, text...)
	s.send(Event{Type: "TEXT_MESSAGE_CONTENT", MessageID: id, Delta: quote(text)})
}

func (s *stream) sendReasoning(id, text string) {
	if s.draft.reasoningID == "" {
		s.dropPartial(id)
		// A client keeps reasoning that MESSAGES_SNAPSHOT leaves out, so its id is never used again.
		for attempt := s.discarded; s.draft.reasoningID == "" || s.in.hasMessage(s.draft.reasoningID); attempt++ {
			s.draft.reasoningID = fmt.Sprintf("%s-reasoning-%d", id, attempt)
		}
	}
	if !s.draft.isReasoning {
		s.draft.isReasoning = true
		s.send(Event{Type: "REASONING_START", MessageID: s.draft.reasoningID})
		s.send(Event{Type: "REASONING_MESSAGE_START", MessageID: s.draft.reasoningID, Role: roleReasoning})
	}
	s.draft.reasoning = append(s.draft.reasoning, text...)
	s.send(Event{Type: "REASONING_MESSAGE_CONTENT", MessageID: s.draft.reasoningID, Delta: quote(text)})
}

func (s *stream) closeReasoning() {
	if id := s.draft.reasoningID; s.draft.isReasoning {
		s.draft.isReasoning = false
		s.send(Event{Type: "REASONING_MESSAGE_END", MessageID: id})
		s.send(Event{Type: "REASONING_END", MessageID: id})
	}
}

func (s *stream) closeDraft() {
	s.closeReasoning()
	if id := s.draft.textID; id != "" {
		s.send(Event{Type: "TEXT_MESSAGE_END", MessageID: id})
	}
	s.draft = draft{}
}

// discardDraft removes the draft. The protocol can do that only with a MESSAGES_SNAPSHOT that lacks it.
func (s *stream) discardDraft() {
	if s.draft.textID != "" || s.draft.reasoningID != "" {
		s.closeDraft()
		s.discarded++
		s.sendMessages()
	}
}

// sendReply completes the draft from the stored reply, and sends its calls.
func (s *stream) sendReply(id string, reply *heddle.Message) {
	if reply == nil {
		s.discardDraft()
		return
	}
	s.dropPartial(id)
	if rest, agrees := strings.CutPrefix(reasoningOf(reply), string(s.draft.reasoning)); agrees && rest != "" {
		s.sendReasoning(id, rest)
	}
	if s.draft.reasoningID != "" {
		s.messages = append(s.messages, message{ID: s.draft.reasoningID, Role: roleReasoning, Content: quote(string(s.draft.reasoning))})
	}
	m := message{ID: id, Role: roleAssistant}
	if text := reply.Text(); text != "" {
		m.Content = quote(text)
		if rest := strings.TrimPrefix(text, string(s.draft.text)); rest != "" {
			s.sendText(id, rest)
		}
	}
	s.closeDraft()
	for call := range reply.Calls() {
		m.ToolCalls = append(m.ToolCalls, toolCall{call.ID, "function", function{call.Name, call.Arguments}})
		s.send(Event{Type: "TOOL_CALL_START", ToolCallID: call.ID, ToolCallName: call.Name, ParentMessageID: id})
		s.send(Event{Type: "TOOL_CALL_ARGS", ToolCallID: call.ID, Delta: quote(call.Arguments)})
		s.send(Event{Type: "TOOL_CALL_END", ToolCallID: call.ID})
	}
	if m.Content != nil || m.ToolCalls != nil {
		s.messages = append(s.messages, m)
	}
}

func reasoningOf(reply *heddle.Message) string {
	var text strings.Builder
	for _, part := range reply.Parts {
		if part.Kind == model.KindReasoning {
			text.WriteString(part.Text)
		}
	}
	return text.String()
}
