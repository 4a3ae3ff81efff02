package heddle

import (
	"context"
	"iter"
	"time"

	"github.com/heddle/heddle/internal/event"
	"github.com/heddle/heddle/internal/fold"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

// Session is a handle on one conversation. It is cheap, holds nothing open and
// is safe for concurrent use. Any number of processes may use the same session.
type Session struct {
	agent *Agent
	id    journal.ID
}

func (a *Agent) session(id string) *Session {
	return &Session{agent: a, id: journal.ID{Agent: a.opts.ID, Session: id}}
}

// ID returns the session's id.
func (s *Session) ID() string { return s.id.Session }

// SetModel makes m the session's model from its next step on, or the agent's if
// m is nil. A model is not stored: set it in [Options.PrepareSession] to have it
// after a restart.
func (s *Session) SetModel(m model.Model) {
	r := s.agent.residents.hold(s.ID())
	defer r.release()
	r.setModel(m)
}

// SessionInfo describes a session as it stands.
type SessionInfo struct {
	SessionSummary
	Messages int `json:"messages"`
	Steps    int `json:"steps"`
	// State is that of the latest run.
	State   state.State    `json:"state"`
	Pending []tool.Pending `json:"pending"`
	// Usage leaves out CompactionUsage.
	Usage           model.Usage `json:"usage"`
	CompactionUsage model.Usage `json:"compaction_usage"`
}

// Info returns the session's state, open waits and totals.
func (s *Session) Info(ctx context.Context) (SessionInfo, error) {
	var info SessionInfo
	err := s.inspect(ctx, func(head journal.Head, f *fold.Session) {
		head.Status, head.Seq = f.Status(), f.Seq
		info = SessionInfo{
			SessionSummary: summaryOf(head), Messages: f.Messages, Steps: f.Steps, State: f.State.Shown(),
			Pending: []tool.Pending{}, Usage: f.Usage, CompactionUsage: f.CompactionUsage,
		}
		if f.Run != nil {
			info.Pending = append(info.Pending, f.Run.Batch.Pending()...)
		}
	})
	return info, err
}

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
)

// Message is a stored message, whole, whatever the model now sees of it.
type Message struct {
	// Index is the N in the refs "message:N" and "result:N:B".
	Index int `json:"index"`
	model.Message
	// Origin is set in the user's role only.
	Origin Origin `json:"origin,omitzero"`
	// Stopped marks a reply that was cut short when its run was stopped.
	Stopped bool      `json:"stopped,omitzero"`
	RunID   string    `json:"run_id"`
	At      time.Time `json:"at"`
}

func messageOf(index int, message *model.Message, e *event.Event) *Message {
	m := &Message{Index: index, Message: *message, RunID: e.Run, At: e.At, Stopped: e.Reply != nil && e.Reply.Stopped}
	if e.Input != nil {
		m.Origin = Origin(e.Input.Origin)
	}
	return m
}

// Messages yields the history from index from on. It reads page by page, so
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

func (s *Session) head(ctx context.Context) (journal.Head, error) {
	if err := checkID("session", s.ID()); err != nil {
		return journal.Head{}, errorf(CodeInvalid, "%w", err)
	}
	head, err := s.agent.store.Head(ctx, s.id)
	return head, s.describe(err)
}

// inspect lends look the fold of all that is committed.
func (s *Session) inspect(ctx context.Context, look func(journal.Head, *fold.Session)) error {
	head, err := s.head(ctx)
	if err != nil {
		return err
	}
	r := s.agent.residents.hold(s.ID())
	defer r.release()
	loaded, err := r.load(ctx, head)
	if err != nil {
		return s.describe(err)
	}
	defer r.keep(loaded)
	look(head, loaded.fold)
	return nil
}

func (s *Session) describe(err error) error { return sessionError(s.ID(), err) }
