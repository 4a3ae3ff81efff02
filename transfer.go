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
	out := &watchedWriter{to: to}
	err := transfer.Export(ctx, s.agent.store, s.id, out)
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

// Import stores an exported session under id or, if that is empty, its own. It
// checks the whole export first, and starts no run. A child stays bound to its
// parent: until that is imported too, the child can be read, and its calls are denied.
// An export of over 32 MiB goes through a temporary file, and is not held in memory.
func (s *Sessions) Import(ctx context.Context, from io.Reader, id string) (*Session, error) {
	a := s.agent
	draft := transfer.Draft{Screen: a.screenEvents(ctx, id)}
	defer draft.Close()
	header, err := transfer.Read(from, &draft)
	if err == nil {
		err = a.screenQueued(ctx, id, draft.Meta(), header.Inbox)
	}
	if err != nil {
		return nil, refusal(id, err)
	}
	session, err := a.createCopy(ctx, cmp.Or(id, header.ID), journal.Head{Parent: header.Parent, CreatedAt: header.Created, Archived: header.Archived}, &draft)
	for i := 0; err == nil && i < len(header.Inbox); i++ {
		queued := header.Inbox[i]
		_, err = a.store.Submit(ctx, session.id, queued.Key, func(journal.Head, []journal.Entry) ([]byte, error) { return queued.Entry, nil })
	}
	return session, storeError(err)
}

func (a *Agent) createCopy(ctx context.Context, id string, head journal.Head, draft *transfer.Draft) (*Session, error) {
	if err := transfer.CheckNotAncestor(ctx, a.store, a.engine.ID(id), head.Parent); err != nil {
		return nil, sessionError(id, err)
	}
	return a.create(ctx, id, head, draft)
}
