package heddle

import (
	"context"

	"github.com/heddle/heddle/internal/engine"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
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
	// hook is set on the handle that SetupSession or PrepareSession gets.
	hook *engine.HookSession
}

func (a *Agent) session(id string) *Session { return &Session{agent: a, id: a.engine.ID(id)} }

// ID returns the session's id.
func (s *Session) ID() string { return s.id.Session }

// SetModel makes m the session's model from its next step on, or the agent's if
// m is nil. A model is not stored: set it in [Options.PrepareSession] to have it
// after a restart, or create the session with [SessionOptions.Model].
func (s *Session) SetModel(m model.Model) {
	if s.hook == nil || !s.hook.SetModel(m) {
		s.agent.live.SetModel(s.ID(), m)
	}
}

// Work does what the session has to do, in the calling goroutine, until it is
// idle or waits. It is for a [Dispatcher]'s workers. The error is
// [journal.ErrLeased] if another writer has the session, and [ErrClosed] if the
// agent closed first. Ending ctx leaves the run to be resumed.
func (s *Session) Work(ctx context.Context) error { return s.describe(s.agent.live.Work(ctx, s.ID())) }

// SessionInfo describes a session as it stands.
type SessionInfo struct {
	SessionSummary
	// Model is the session's [SessionOptions.Model].
	Model string `json:"model,omitzero"`
	// Messages and Steps count those of all branches, so each is the index of the next.
	Messages int `json:"messages"`
	Steps    int `json:"steps"`
	// ActiveAgent names the one that answers next, if the agent has specialists.
	ActiveAgent string `json:"active_agent,omitzero"`
	// State is that of the latest run.
	State state.State `json:"state"`
	// Pending lists the open waits: those of the run, and then those of background calls.
	Pending    []tool.Pending   `json:"pending"`
	Background []BackgroundCall `json:"background,omitempty"`
	// Retryable reports that the latest run has failed, and that [Run.Retry] can go on with it.
	Retryable bool `json:"retryable,omitzero"`
	// Usage leaves out CompactionUsage.
	Usage           model.Usage `json:"usage"`
	CompactionUsage model.Usage `json:"compaction_usage"`
	// ForkedFrom is set for a fork. InheritedUsage is all that had been used by then, which the other two leave out.
	ForkedFrom     ForkPoint   `json:"forked_from,omitzero"`
	InheritedUsage model.Usage `json:"inherited_usage,omitzero"`
}

// Info returns the session's state, open waits and totals. A run counts as active
// from the moment at which its prompt is acknowledged.
func (s *Session) Info(ctx context.Context) (SessionInfo, error) {
	var info SessionInfo
	var unread event.Inbox
	describe := func(head journal.Head, f *fold.Session) {
		head.Status, head.Seq = f.Status(), f.Seq
		info = SessionInfo{
			SessionSummary: summaryOf(head), Messages: f.Messages, Steps: f.Steps, State: f.State.Shown(),
			Pending: []tool.Pending{}, Usage: f.Usage, CompactionUsage: f.CompactionUsage,
			ForkedFrom: ForkPoint{f.Created.Forked.Session, f.Created.Forked.Seq}, InheritedUsage: f.Inherited,
		}
		info.ActiveAgent = s.agent.engine.Speaker(s.agent.engine.Config(), f.Specialist)
		info.Model, info.Retryable = f.Created.Model, f.CanRetry(f.LastRun) && !head.Archived
		info.Pending, info.Background = append(info.Pending, f.Calls().Pending()...), backgroundOf(f, unread)
	}
	err := s.inspect(ctx, describe)
	if err == nil && len(info.Background) > 0 { // in this order, an entry that is consumed meanwhile shows in the fold
		if _, unread, err = s.readInbox(ctx); err == nil {
			err = s.inspect(ctx, describe)
		}
	}
	if err != nil || info.Phase != PhaseTerminal {
		return info, err
	}
	// The inbox is read last, so a prompt that a writer takes meanwhile shows in the head.
	head, inbox, err := s.readInbox(ctx)
	if head.Run == info.RunID {
		head.Run = inbox.NextRun()
	}
	if err == nil && head.Run != "" {
		info.Phase, info.RunID, info.StopReason, info.Retryable = PhaseActive, head.Run, "", false
	}
	return info, err
}

// Idle reports whether every run and background call has ended, and no prompt is queued.
func (s *Session) Idle(ctx context.Context) (bool, error) {
	head, inbox, err := s.readInbox(ctx)
	return err == nil && head.Phase == journal.Idle && head.Background == 0 && inbox.NextRun() == "", err
}

func (s *Session) head(ctx context.Context) (journal.Head, error) {
	if err := checkID("session", s.ID()); err != nil {
		return journal.Head{}, errorf(CodeInvalid, "%w", err)
	}
	head, err := s.agent.live.Head(ctx, s.ID())
	return head, s.describe(err)
}

// inspect calls fn with the session's committed state.
func (s *Session) inspect(ctx context.Context, fn func(journal.Head, *fold.Session)) error {
	head, err := s.head(ctx)
	if err != nil {
		return err
	}
	return s.describe(s.agent.live.Inspect(ctx, head, func(f *fold.Session) { fn(head, f) }))
}

func (s *Session) readInbox(ctx context.Context) (journal.Head, event.Inbox, error) {
	head, inbox, err := s.agent.live.Inbox(ctx, s.ID())
	return head, inbox, s.describe(err)
}

// submit stores the inbox entry that admit returns, as the plugins leave it, and wakes the session.
func (s *Session) submit(ctx context.Context, key string, admit func(journal.Head, event.Inbox) (*event.Entry, error)) (journal.Receipt, error) {
	if err := checkID("session", s.ID()); err != nil {
		return journal.Receipt{}, errorf(CodeInvalid, "%w", err)
	}
	receipt, err := s.submitScreened(ctx, key, admit)
	return receipt, s.describe(err)
}

func (s *Session) describe(err error) error { return sessionError(s.ID(), err) }
