// Package transfer makes sessions from events: new ones, forks and imports.
package transfer

import (
	"context"
	"errors"
	"fmt"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
)

// InvalidError says why a request for a session is refused. Any other error is the store's or a reader's.
type InvalidError struct{ error }

func invalidf(format string, args ...any) error { return InvalidError{fmt.Errorf(format, args...)} }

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

// Fork adds to an empty draft a session's events up to the end of its first keep steps
// or, if that is 0, of all that are finished. A run that is unfinished there ends as cancelled,
// and so does a background call.
func Fork(ctx context.Context, store journal.Store, id journal.ID, keep int, to *Draft) error {
	var (
		folded  fold.Session
		pending []*event.Event // the events since the last boundary
	)
	for e, err := range event.Read(ctx, store, id, 0) {
		if err == nil && keep > 0 && folded.Steps == keep && (e.Step != nil || e.RunStarted != nil) {
			break
		}
		if err == nil {
			err = folded.Apply(e)
		}
		if err != nil {
			return err
		}
		pending = append(pending, e)
		if folded.Run == nil || folded.Run.Batch == nil && (e.Reply != nil || e.Merged != nil) {
			for _, e := range pending {
				if err := to.Add(e); err != nil {
					return err
				}
			}
			pending = nil
		}
	}
	kept := &to.folded
	if keep != 0 && kept.Steps != keep {
		return invalidf("cannot keep %d steps: session %q has %d that are finished", keep, id.Session, kept.Steps)
	}
	if err := cancelBackground(to); err != nil || kept.Run == nil {
		return err
	}
	open := kept.Outcome()
	open.Reason, open.Code, open.Message = "cancelled", "cancelled", "the session was forked here"
	return to.Add(&event.Event{Seq: kept.Seq + 1, At: event.Now(), Run: kept.Run.ID, Ended: open})
}

// cancelBackground ends a copy's open background calls, which go on in the original alone.
func cancelBackground(to *Draft) error {
	for _, call := range to.folded.Background {
		if call.Ended != nil {
			continue
		}
		text := model.TextPart("The session was forked while the call was open. It goes on in the original session, and its result is not known here.")
		result := model.ToolResult{CallID: call.ID, Name: call.Name, Content: []model.Part{text}, IsError: true}
		for _, e := range [...]event.Event{{Cancelled: new(call.Ref())}, {CallEnded: &event.CallEnded{Call: call.Index, Result: result, Unknown: true}}} {
			e.Seq, e.At, e.Background = to.folded.Seq+1, event.Now(), call.Handle()
			if err := to.Add(&e); err != nil {
				return err
			}
		}
	}
	return nil
}
