package event

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

// Omitted says where to find what an event does not store again. A fold has no
// need of it, and other readers get it back from [ReadWhole] and [WholeAt].
type Omitted struct {
	// State numbers an event that holds the whole state, and then each that has changed it since.
	State []int64 `json:"state,omitempty"`
	// Pending numbers an earlier wait, which lists the open waits and those answered since.
	Pending int64 `json:"pending,omitzero"`
}

// OmitsState reports whether the event's record leaves out its state.
func (e *Event) OmitsState() bool { return e.Omitted != nil && len(e.Omitted.State) > 0 }

// OmitsPending reports whether the event's record leaves out the open waits.
func (e *Event) OmitsPending() bool { return e.Omitted != nil && e.Omitted.Pending != 0 }

// State points to the state in a run's start, wait or end, or in a rewind. It is nil for any other event.
func (e *Event) State() *state.State {
	if e.RunStarted != nil {
		return &e.RunStarted.State
	}
	if e.Rewound != nil {
		return &e.Rewound.State
	}
	if outcome := cmp.Or(e.Parked, e.Ended); outcome != nil {
		return &outcome.State
	}
	return nil
}

// Changes returns what the event does to the state.
func (e *Event) Changes() []state.Change {
	switch {
	case e.RunStarted != nil:
		return e.RunStarted.Changes
	case e.Input != nil:
		return e.Input.Changes
	case e.Called != nil:
		return e.Called.Changes
	case e.Merged != nil:
		return e.Merged.Changes
	default:
		return nil
	}
}

// stored returns the event without what it omits.
func (e *Event) stored() *Event {
	if e.Omitted == nil {
		return e
	}
	short := *e
	short.Format = e.MinFormat()
	short.RunStarted, short.Parked, short.Ended = clone(e.RunStarted), clone(e.Parked), clone(e.Ended)
	if held := short.State(); held != nil && e.OmitsState() {
		*held = state.State{}
	}
	if short.Parked != nil && e.OmitsPending() {
		short.Parked.Pending = nil
	}
	return &short
}

func clone[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}

// ReadWhole is [Read], with what the events omit put back.
func ReadWhole(ctx context.Context, store journal.Store, id journal.ID, after int64) iter.Seq2[*Event, error] {
	return func(yield func(*Event, error) bool) {
		r := restorer{store: store, id: id}
		for e, err := range Read(ctx, store, id, after) {
			if err == nil {
				err = r.restore(ctx, e)
			}
			if !yield(e, err) || err != nil {
				return
			}
		}
	}
}

// WholeAt is [At], with what the event omits put back.
func WholeAt(ctx context.Context, store journal.Store, id journal.ID, seq int64) (*Event, error) {
	e, err := At(ctx, store, id, seq)
	if err == nil {
		err = (&restorer{store: store, id: id}).restore(ctx, e)
	}
	if err != nil {
		return nil, err
	}
	return e, nil
}

var errBadReference = errors.New("it refers to an event that does not hold what it omits")

// restorer puts back what events omit. It keeps the last state, which the next mostly builds on.
type restorer struct {
	store journal.Store
	id    journal.ID
	// state is what the events in from give.
	state state.State
	from  []int64
}

func (r *restorer) restore(ctx context.Context, e *Event) (err error) {
	if held := e.State(); held != nil && e.OmitsState() {
		if err := r.replay(ctx, e); err != nil {
			return err
		}
		if *held, err = r.state.Shown().Replay(e.Changes()); err != nil {
			return Damaged(e.Seq, err)
		}
	}
	if e.Parked != nil && e.OmitsPending() {
		e.Parked.Pending, err = r.pending(ctx, e)
	}
	return err
}

// replay brings r to the state before e.
func (r *restorer) replay(ctx context.Context, e *Event) error {
	from := e.Omitted.State
	if len(r.from) > len(from) || !slices.Equal(r.from, from[:len(r.from)]) {
		r.from = nil
	}
	for _, seq := range from[len(r.from):] {
		earlier, err := At(ctx, r.store, r.id, seq)
		switch {
		case err != nil:
			return err
		case len(r.from) > 0:
			r.state, err = r.state.Replay(earlier.Changes())
		case earlier.State() == nil || earlier.OmitsState():
			err = errBadReference
		default:
			r.state = *earlier.State()
		}
		if err != nil {
			return Damaged(e.Seq, err)
		}
		r.from = append(r.from, seq)
	}
	return nil
}

func (r *restorer) pending(ctx context.Context, e *Event) ([]tool.Pending, error) {
	var listed []tool.Pending
	answered := map[string]bool{}
	for earlier, err := range Read(ctx, r.store, r.id, e.Omitted.Pending-1) {
		switch {
		case err != nil:
			return nil, err
		case earlier.Seq == e.Seq && listed != nil:
			return slices.DeleteFunc(listed, func(p tool.Pending) bool { return answered[p.ID] }), nil
		case earlier.Seq == e.Omitted.Pending && earlier.Parked != nil:
			listed = earlier.Parked.Pending
		case earlier.Answered != nil:
			answered[earlier.Answered.Pending.ID] = true
		}
	}
	return nil, Damaged(e.Seq, errBadReference)
}
