package transfer

import (
	"context"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
)

// EndOfSteps numbers the last event of a session's first keep steps or, if that is 0, of all that are finished.
func EndOfSteps(ctx context.Context, store journal.Store, id journal.ID, keep int) (seq int64, _ error) {
	var folded fold.Session
	steps := 0
	for e, err := range event.Read(ctx, store, id, 0) {
		if err == nil && keep > 0 && folded.Steps == keep && (e.Step != nil || e.RunStarted != nil || e.Rewound != nil) {
			break
		}
		if err == nil {
			err = folded.Apply(e)
		}
		if err != nil {
			return 0, err
		}
		if folded.Run == nil || folded.Run.Batch == nil && (e.Reply != nil || e.Merged != nil || e.HandedOff != nil) {
			seq, steps = e.Seq, folded.Steps
		}
	}
	if keep != 0 && steps != keep {
		return 0, invalidf("cannot keep %d steps: session %q has %d that are finished", keep, id.Session, steps)
	}
	return seq, nil
}

// Fork adds to an empty draft a session's events up to seq, after which no batch is
// open. A run that is unfinished there ends as cancelled, and so does a background call.
func Fork(ctx context.Context, store journal.Store, id journal.ID, seq int64, to *Draft) error {
	kept := &to.folded
	for e, err := range event.ReadTo(ctx, store, id, 0, seq) {
		if err != nil {
			return err
		}
		if e.Created != nil {
			e.Created.Forked = event.Forked{Session: id.Session, Seq: seq}
		}
		if err := to.Add(e); err != nil {
			return err
		}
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
