package heddle

import (
	"context"
	"errors"

	"github.com/heddle/heddle/internal/storage/shortcut"
	"github.com/heddle/heddle/journal"
)

// Backlog counts the agent's unfinished work, in every process that shares its
// store. Its cost grows with that work, and not with the number of idle sessions.
func (a *Agent) Backlog(ctx context.Context) (backlog journal.Backlog, err error) {
	if counter, can := shortcut.Of[journal.BacklogCounter](a.store); can {
		backlog, err = counter.CountBacklog(ctx, a.ID())
	} else {
		backlog, err = a.listBacklog(ctx)
	}
	if err != nil {
		return journal.Backlog{}, errorf(CodeStore, "cannot count the unfinished work: %w", err)
	}
	return backlog, nil
}

// listBacklog counts through [journal.Store] alone.
func (a *Agent) listBacklog(ctx context.Context) (backlog journal.Backlog, err error) {
	for _, err := range a.heads(ctx, journal.Query{Phase: journal.Waiting}) {
		if err != nil {
			return backlog, err
		}
		backlog.Waiting++
	}
	for listed, err := range a.heads(ctx, journal.Query{Unfinished: true}) {
		if err != nil {
			return backlog, err
		}
		head, entries, err := a.store.Inbox(ctx, listed.ID)
		switch {
		case errors.Is(err, journal.ErrNotFound):
		case err != nil:
			return backlog, err
		case head.Phase == journal.Active && head.WakeAt.IsZero():
			backlog.Working++
		case head.Phase == journal.Active:
			backlog.Parked++
		}
		backlog.Queued += len(entries)
	}
	return backlog, nil
}
