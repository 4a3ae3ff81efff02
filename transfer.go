package heddle

import (
	"cmp"
	"context"
	"io"

	"github.com/heddle/heddle/internal/record/transfer"
	"github.com/heddle/heddle/journal"
)

// ForkOptions says what [Session.Fork] makes.
type ForkOptions struct {
	// ID is the new session's. Without one, it gets a new one.
	ID string `json:"id,omitzero"`
	// Steps is how many of the first steps to keep. Zero means all that are finished.
	Steps int `json:"steps,omitzero"`
	// Before, in place of Steps, keeps what came before the message with this index, as [Session.Rewind] does.
	Before *int `json:"before,omitzero"`
}

// ForkPoint says where a fork came from.
type ForkPoint struct {
	SessionID string `json:"session_id"`
	// Seq is the number of the last event that was copied.
	Seq int64 `json:"seq"`
}

// Fork copies the session's events, up to the end of a step or to a message, into a new session
// with an empty inbox. A run that is unfinished there ends as cancelled in the copy.
// The copy of a child has the same parent, and so no more permissions.
func (s *Session) Fork(ctx context.Context, opts ForkOptions) (*Session, error) {
	head, err := s.head(ctx)
	if err != nil {
		return nil, err
	}
	seq, err := s.forkPoint(ctx, opts)
	if err != nil {
		return nil, s.describe(err)
	}
	var draft transfer.Draft
	defer draft.Close()
	if err := transfer.Fork(ctx, s.agent.store, s.id, seq, &draft); err != nil {
		return nil, s.describe(err)
	}
	return s.agent.createCopy(ctx, opts.ID, journal.Head{Parent: head.Parent}, &draft)
}

// forkPoint numbers the last event that a fork copies.
func (s *Session) forkPoint(ctx context.Context, opts ForkOptions) (int64, error) {
	if opts.Before == nil {
		return transfer.EndOfSteps(ctx, s.agent.store, s.id, opts.Steps)
	}
	if opts.Steps != 0 {
		return 0, errorf(CodeInvalid, "a fork keeps a number of steps, or what came before a message, and not both")
	}
	now, err := s.loadFold(ctx)
	if err != nil {
		return 0, err
	}
	return s.atMessage(ctx, *opts.Before, placeBefore)(now)
}

// Export writes the session's journal and inbox as JSON Lines, for [Sessions.Import].
func (s *Session) Export(ctx context.Context, to io.Writer) error {
	return s.ExportWith(ctx, to, ExportOptions{})
}

// ExportOptions says what an export holds beside a session's journal and inbox.
type ExportOptions struct {
	// Children adds the session's descendants in the same store, whichever agent's they are.
	Children bool
	// Jobs adds those that prompt an exported session, run a workflow in it, or run an action with its session_id.
	Jobs bool
	// PluginData adds the values of [plugin.Data] that an exported session owns.
	PluginData bool
}

// ExportWith is [Session.Export] with more than the one session. Children and plugins' data need a store that is a [journal.Eraser].
func (s *Session) ExportWith(ctx context.Context, to io.Writer, opts ExportOptions) error {
	out := &watchedWriter{to: to}
	err := transfer.Export(ctx, s.agent.store, s.id, transfer.Include(opts), out)
	return cmp.Or(out.err, sessionError(s.ID(), err))
}

// watchedWriter keeps a writer's failure, to tell it from one of the store.
type watchedWriter struct {
	to  io.Writer
	err error
}

func (w *watchedWriter) Write(data []byte) (n int, _ error) {
	n, w.err = w.to.Write(data)
	return n, w.err
}

func (a *Agent) createCopy(ctx context.Context, id string, head journal.Head, draft *transfer.Draft) (*Session, error) {
	if err := transfer.CheckNotAncestor(ctx, a.store, a.engine.ID(id), head.Parent); err != nil {
		return nil, sessionError(id, err)
	}
	return a.create(ctx, id, head, draft)
}
