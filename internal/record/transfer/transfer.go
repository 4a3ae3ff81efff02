// Package transfer makes sessions from events: new ones, forks and imports.
package transfer

import (
	"context"
	"errors"
	"fmt"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/journal"
)

// InvalidError says why a request for a session is refused. Any other error is the store's or a reader's.
type InvalidError struct{ error }

func invalidf(format string, args ...any) error { return InvalidError{fmt.Errorf(format, args...)} }

// Create stores a session whose journal starts with events, if they make a sound
// one. It takes the head's meta and status from their fold.
func Create(ctx context.Context, store journal.Store, head journal.Head, events []*event.Event) error {
	var folded fold.Session
	records := make([]journal.Record, len(events))
	for i, e := range events {
		var err error
		if records[i], err = e.Encode(); err == nil {
			err = folded.Apply(e)
		}
		if err != nil {
			return InvalidError{err}
		}
	}
	if err := folded.Check(); err != nil {
		return InvalidError{err}
	}
	head.Meta, head.Status = folded.Created.Meta, folded.Status()
	if head.CreatedAt.IsZero() {
		head.CreatedAt = event.Now()
	}
	return store.Create(ctx, head, records)
}

// CheckNotAncestor refuses to let a copy of a child take the id of an ancestor
// that is missing from the store, since the copy would then descend from itself.
func CheckNotAncestor(ctx context.Context, store journal.Store, id, ancestor journal.ID) error {
	for ancestor != (journal.ID{}) {
		head, err := store.Head(ctx, ancestor)
		switch {
		case err == nil:
			ancestor = head.Parent
		case !errors.Is(err, journal.ErrNotFound):
			return err
		case ancestor == id:
			return invalidf("the session descends from %q, and so cannot have that id", id.Session)
		default:
			return nil
		}
	}
	return nil
}

// Fork returns a session's events up to the end of its first keep steps or, if
// that is 0, of all that are finished. A run that is unfinished there ends as cancelled.
func Fork(ctx context.Context, store journal.Store, id journal.ID, keep int) ([]*event.Event, error) {
	var (
		events   []*event.Event
		folded   fold.Session
		boundary int            // how many events reach the last boundary
		open     *event.Outcome // the run that is unfinished there
		steps    int
	)
	for e, err := range event.Read(ctx, store, id, 0) {
		if err == nil && keep > 0 && folded.Steps == keep && (e.Step != nil || e.RunStarted != nil) {
			break
		}
		if err == nil {
			err = folded.Apply(e)
		}
		if err != nil {
			return nil, err
		}
		events = append(events, e)
		if folded.Run == nil {
			boundary, open, steps = len(events), nil, folded.Steps
		} else if folded.Run.Batch == nil && (e.Reply != nil || e.Merged != nil) {
			boundary, open, steps = len(events), folded.Outcome(), folded.Steps
		}
	}
	if keep != 0 && steps != keep {
		return nil, invalidf("cannot keep %d steps: session %q has %d that are finished", keep, id.Session, steps)
	}
	events = events[:boundary]
	if open != nil {
		open.Reason, open.Code, open.Message = "cancelled", "cancelled", "the session was forked here"
		events = append(events, &event.Event{Seq: int64(boundary) + 1, At: event.Now(), Run: events[boundary-1].Run, Ended: open})
	}
	return events, nil
}
