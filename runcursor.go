package heddle

import (
	"context"
	"iter"
)

// After returns the sequence number that [Run.Events] follows.
func (r *Run) After() int64 { return r.after }

// EventsAfter is like [Run.Events], but follows the given sequence number. It
// lets a reader that was cut off go on where it stopped.
func (r *Run) EventsAfter(ctx context.Context, after int64) iter.Seq2[Event, error] {
	return (&Run{session: r.session, id: r.id, after: max(after, 0)}).Events(ctx)
}
