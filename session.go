package heddle

import (
	"context"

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
