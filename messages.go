package heddle

import (
	"context"
	"iter"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/model"
)

// Origin says where a message in the user's role came from.
type Origin string

// The origins of a message.
const (
	OriginPrompt Origin = "prompt"
	// OriginBackground is the section that is stored ahead of a run's input.
	OriginBackground Origin = "background"
	// OriginPlugin is a plugin's request to go on.
	OriginPlugin Origin = "plugin"
	// OriginValidation says that the output did not match its schema.
	OriginValidation Origin = "validation"
	// OriginReminder asks for a real call in place of one that the model wrote as text.
	OriginReminder Origin = "reminder"
	// OriginGuardrail asks for another reply, in place of one that a plugin dropped.
	OriginGuardrail Origin = "guardrail"
	// OriginCall is the result of a background call.
	OriginCall Origin = "call"
	// OriginRewind lists the calls that ran on the branches that rewinds have left.
	OriginRewind Origin = "rewind"
)

// Message is a stored message, whole, whatever the model now sees of it.
type Message struct {
	// Index is the N in the refs "message:N" and "result:N:B". It is never used again, so a rewind leaves a gap.
	Index int `json:"index"`
	model.Message
	// Origin is set in the user's role only.
	Origin Origin `json:"origin,omitzero"`
	// Agent names the one that replied or made the calls, if the agent has specialists.
	Agent string `json:"agent,omitzero"`
	// Stopped marks a reply that was cut short when its run was stopped.
	Stopped bool      `json:"stopped,omitzero"`
	RunID   string    `json:"run_id"`
	At      time.Time `json:"at"`
	// IdempotencyKey is that of a prompt. The API leaves it out.
	IdempotencyKey string `json:"-"`
}

func messageOf(index int, message *model.Message, e *event.Event) *Message {
	m := &Message{Index: index, Message: *message, Agent: e.Agent, RunID: e.Run, At: e.At, Stopped: e.Reply != nil && e.Reply.Stopped}
	if e.Input != nil {
		m.Origin, m.IdempotencyKey = Origin(e.Input.Origin), strings.TrimPrefix(e.Input.Key, event.PromptKey(""))
	}
	return m
}

// Messages yields the current branch's history from index from on. It reads page by page, so
// stopping early costs only what was read.
func (s *Session) Messages(ctx context.Context, from int) iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		for stored, err := range fold.History(ctx, s.agent.store, s.id, max(from, 0)) {
			if err != nil {
				yield(Message{}, s.describe(err))
				return
			}
			if !yield(*messageOf(stored.N, stored.Message, stored.Event), nil) {
				return
			}
		}
	}
}
