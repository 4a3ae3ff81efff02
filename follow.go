package heddle

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/event"
)

// Events yields the stored events that follow sequence number after, and then
// those to come, with the deltas of replies in progress, until ctx ends. A slow
// reader holds up nobody: it catches up from the journal.
func (s *Session) Events(ctx context.Context, after int64) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		f := follower{session: s, cursor: max(after, 0), yield: yield}
		f.follow(ctx)
	}
}

// Timeline is like [Session.Events], but ends with the last event that is stored.
func (s *Session) Timeline(ctx context.Context, after int64) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for e, err := range event.Read(ctx, s.agent.store, s.id, max(after, 0)) {
			if err != nil {
				yield(Event{}, s.describe(err))
				return
			}
			if !yield(project(s.ID(), e), nil) {
				return
			}
		}
	}
}

// errFollowed ends a follower whose reader has had enough, or all of its run.
var errFollowed = errors.New("nothing more to follow")

// follower merges a journal with the reply in progress, for one reader.
type follower struct {
	session *Session
	// run, if set, is the only run to show.
	run    *Run
	cursor int64
	yield  func(Event, error) bool

	// draft is the reply in progress, of which the reader has had shown deltas.
	draft *draft
	shown int
	text  strings.Builder
}

func (f *follower) follow(ctx context.Context) {
	r := f.session.agent.residents.hold(f.session.ID())
	defer r.release()
	watcher := r.watch(topicRecords | topicDeltas | topicSettled)
	defer watcher.close()
	var err error
	for changed := topicRecords | topicSettled; err == nil; {
		if err = f.catchUp(ctx, r, changed); err == nil {
			changed, err = watcher.next(ctx)
		}
	}
	if !errors.Is(err, errFollowed) {
		f.yield(Event{}, err)
	}
}

func (f *follower) catchUp(ctx context.Context, r *resident, changed topic) (err error) {
	recent, whole := r.eventsAfter(f.cursor)
	var settled *event.Event
	if f.run != nil && changed&topicSettled != 0 && !slices.ContainsFunc(recent, f.run.endsWith) {
		if settled, err = f.run.settled(ctx); err != nil {
			return err
		}
	}
	for _, e := range recent {
		if err := f.showStored(e); err != nil {
			return err
		}
	}
	if changed&topicRecords != 0 && !whole || settled != nil && settled.Seq > f.cursor {
		for e, err := range event.Read(ctx, f.session.agent.store, f.session.id, f.cursor) {
			if err == nil {
				err = f.showStored(e)
			}
			if err != nil {
				return f.session.describe(err)
			}
		}
	}
	if settled != nil {
		return errFollowed
	}
	return f.showDeltas(r)
}

func (f *follower) showStored(e *event.Event) error {
	f.cursor = e.Seq
	if f.run != nil && e.Run != f.run.id {
		return nil
	}
	shown := project(f.session.ID(), e)
	switch {
	case shown.Type == EventReply && shown.Message != nil:
		if err := f.complete(shown); err != nil {
			return err
		}
	case shown.Type != EventStep: // a step's manifest comes just before its reply
		if err := f.reset(); err != nil {
			return err
		}
	}
	if err := f.show(shown); err != nil || f.run == nil || e.Ended == nil {
		return err
	}
	f.run.ended.Store(e)
	return errFollowed
}

// complete makes the deltas agree with the reply that is about to be shown.
func (f *follower) complete(reply Event) error {
	text := reply.Message.Text()
	rest, agrees := strings.CutPrefix(text, f.text.String())
	if !agrees {
		if err := f.reset(); err != nil {
			return err
		}
	}
	f.forget()
	if f.run == nil || rest == "" {
		return nil
	}
	return f.show(Event{Type: EventText, RunID: reply.RunID, Text: rest})
}

func (f *follower) showDeltas(r *resident) error {
	current, deltas := r.readDraft()
	if current == nil || current.after != f.cursor || f.run != nil && current.run != f.run.id {
		return nil
	}
	if current != f.draft {
		if err := f.reset(); err != nil {
			return err
		}
		f.draft = current
	}
	for ; f.shown < len(deltas); f.shown++ {
		delta := Event{Type: EventReasoning, RunID: current.run, Text: deltas[f.shown].text}
		if !deltas[f.shown].reasoning {
			delta.Type = EventText
			f.text.WriteString(delta.Text)
		}
		if err := f.show(delta); err != nil {
			return err
		}
	}
	return nil
}

// reset withdraws the deltas that were shown, if any.
func (f *follower) reset() error {
	defer f.forget()
	if f.shown == 0 {
		return nil
	}
	return f.show(Event{Type: EventReset, RunID: f.draft.run})
}

func (f *follower) forget() {
	f.draft, f.shown = nil, 0
	f.text.Reset()
}

func (f *follower) show(e Event) error {
	if !f.yield(e, nil) {
		return errFollowed
	}
	return nil
}
