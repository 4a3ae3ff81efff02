// Package rewind works out how to take a session back to an earlier point.
package rewind

import (
	"cmp"
	"context"
	"slices"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/journal"
)

// The model is told of this many calls, with this many characters of their arguments and of their results.
const (
	maxTold      = 50
	maxToldChars = 400
)

// Place is where a message stands in the journal.
type Place struct {
	// Before numbers the last event before the message. What came only for its sake counts as
	// a part of it: its background, the note of a rewind, and the start of a run that it opens.
	// Results cannot be parted from their calls, so theirs is the place before those.
	Before int64
	// After numbers the event that completed it.
	After int64
	// Origin is set in the user's role only.
	Origin event.Origin
}

// Find returns the place of message n, on any branch.
func Find(ctx context.Context, store journal.Store, id journal.ID, n int) (Place, error) {
	const leadIn = 3 // a note, a background, and a message to start from
	var start int64
	if n >= leadIn {
		var err error
		if start, err = store.Find(ctx, id, event.MessageKey(n-leadIn)); err != nil || start == 0 {
			return Place{}, cmp.Or(err, journal.ErrNotFound)
		}
	}
	// opening and note number the first events that a prompt and a reply would take with them.
	var opening, note, reply int64
	for e, err := range event.Read(ctx, store, id, max(start-1, 0)) {
		switch {
		case err != nil:
			return Place{}, err
		case e.Background != "", event.IsWorkflow(e.Run):
		case e.RunStarted != nil:
			opening, note = e.Seq, 0
		case e.Input != nil:
			origin := e.Input.Origin
			if opening == 0 {
				opening = e.Seq
			}
			if e.Input.Message == n {
				return Place{opening - 1, e.Seq, origin}, nil
			}
			if note = 0; origin == event.FromRewind {
				note = e.Seq
			} else if origin != event.FromBackground {
				opening = 0
			}
		case e.Reply != nil && len(e.Reply.Parts) > 0:
			if reply = e.Seq; note != 0 {
				reply = note
			}
			if opening, note = 0, 0; e.Reply.Message == n {
				return Place{Before: reply - 1, After: e.Seq}, nil
			}
		case e.Merged != nil && e.Merged.Message == n:
			return Place{Before: reply - 1, After: e.Seq}, nil
		}
	}
	return Place{}, journal.ErrNotFound
}

// Plan is a rewind that has not been stored.
type Plan struct {
	Event *event.Rewound
	// Then is the fold at the point that it goes back to.
	Then *fold.Session
	// Effects lists, whole, the calls that ran on the part of the branch that is left.
	Effects []event.Effect
}

// To plans the rewind from the fold now to the point after event seq. Calls of the tools that have no effects are not listed.
func To(ctx context.Context, store journal.Store, id journal.ID, now *fold.Session, seq int64, hasEffects func(tool string) bool) (Plan, error) {
	then, err := fold.LoadAt(ctx, store, id, seq)
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{Event: now.RewindTo(then), Then: then}
	path := now.Tree.Path(seq, then.LastMessage())
	calls := newTracker(then)
	for _, left := range now.Tree.Path(now.Seq, now.LastMessage()).Beyond(path) {
		for e, err := range event.ReadTo(ctx, store, id, left[0]-1, left[1]) {
			if err != nil {
				return Plan{}, err
			}
			if effect := calls.note(e); effect != nil && hasEffects(effect.Tool) {
				plan.Effects = append(plan.Effects, *effect)
			}
		}
	}
	// The model never saw a workflow, and what that held may be for the operator alone.
	all := slices.DeleteFunc(slices.Concat(now.Abandoned.Effects, plan.Effects), func(e event.Effect) bool { return e.Workflow || path.HasEvent(e.Seq) })
	untold := max(len(all)-maxTold, 0)
	plan.Event.Others = now.Abandoned.Others + untold
	for _, effect := range all[untold:] {
		effect.Arguments, effect.Result = clip.Line(effect.Arguments, maxToldChars), clip.Line(effect.Result, maxToldChars)
		plan.Event.Effects = append(plan.Event.Effects, effect)
	}
	return plan, nil
}
