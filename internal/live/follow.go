package live

import (
	"context"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/model"
)

// Update is what a reader gets: a stored event or, if Event is nil, a delta of a run's reply.
type Update struct {
	Event *event.Event
	Run   string
	Text  string
	// Reasoning marks Text as reasoning. Reset withdraws the deltas since the last reply.
	Reasoning, Reset bool
}

// Follow yields the events after a sequence number, with the deltas of replies in
// progress. If run is not empty, it yields only that run's, until it ends or waits.
func (s *Sessions) Follow(ctx context.Context, id, run string, after int64, yield func(Update) bool) error {
	f := &follower{sessions: s, run: run, cursor: max(after, 0), yield: yield}
	if run != "" {
		h := s.hubs.hold(s.engine.ID(id))
		defer s.hubs.release(h)
		if err := s.waitInLine(ctx, h, run); err != nil {
			return err
		}
		if err := f.skipEarlierRuns(ctx, id); err != nil {
			return err
		}
	}
	return s.watch(ctx, id, topicEvents|topicDeltas|topicSettled, func(h *hub, changed topic) error {
		return f.catchUp(ctx, h, changed)
	})
}

// follower merges a journal with the reply in progress, for one reader.
type follower struct {
	sessions *Sessions
	run      string
	cursor   int64
	yield    func(Update) bool
	// asides counts the last events before the cursor that leave a reply in progress as it is.
	asides int64

	// draft is the reply in progress. The reader has had its first shown deltas, which make up text.
	draft *draft
	shown int
	text  strings.Builder
}

// skipEarlierRuns moves the cursor past the runs that were queued ahead of the one that is followed.
func (f *follower) skipEarlierRuns(ctx context.Context, id string) error {
	head, inbox, err := f.sessions.Inbox(ctx, id)
	if err != nil || head.Seq <= f.cursor+keptRecent {
		return err
	}
	if inbox.OpeningPrompt(head, f.run).IsPrompt() {
		f.cursor = head.Seq
		return nil
	}
	store := f.sessions.engine.Store
	seq, err := store.Find(ctx, head.ID, event.StartKey(f.run))
	if err != nil || seq <= f.cursor+1 {
		return err
	}
	start, err := event.At(ctx, store, head.ID, seq)
	if err == nil && start.RunStarted != nil { // a retry has events before it
		f.cursor = seq - 1
	}
	return err
}

func (f *follower) catchUp(ctx context.Context, h *hub, changed topic) (err error) {
	recent, complete := h.recentAfter(ctx, f.cursor)
	var settled *event.Event
	if f.run != "" && changed&topicSettled != 0 && !slices.ContainsFunc(recent, f.isLast) {
		if settled, err = f.sessions.needsCaller(ctx, h.id.Session, f.run); err != nil {
			return err
		}
	}
	for _, e := range recent {
		if err := f.showStored(e); err != nil {
			return err
		}
	}
	if changed&topicEvents != 0 && !complete || settled != nil && settled.Seq > f.cursor {
		for e, err := range event.ReadWhole(ctx, f.sessions.engine.Store, h.id, f.cursor) {
			if err == nil {
				err = f.showStored(e)
			}
			if err != nil {
				return err
			}
		}
	}
	if settled != nil {
		return errDone
	}
	return f.showDeltas(h)
}

// isLast reports whether an event ends the run that is followed.
func (f *follower) isLast(e *event.Event) bool { return e.Ended != nil && e.Run == f.run }

func (f *follower) showStored(e *event.Event) (err error) {
	if f.cursor, f.asides = e.Seq, f.asides+1; !e.IsAside() {
		f.asides = 0
	}
	switch {
	case f.run != "" && e.Run != f.run:
		return nil
	case e.IsAside():
	case e.Reply != nil && len(e.Reply.Parts) > 0:
		err = f.completeDeltas(e)
	case e.Step == nil: // a step's manifest comes just before its reply
		err = f.reset()
	}
	if err == nil {
		err = f.show(Update{Event: e})
	}
	if err == nil && f.isLast(e) {
		return errDone
	}
	return err
}

// completeDeltas makes the deltas agree with the reply that is about to be shown.
func (f *follower) completeDeltas(reply *event.Event) error {
	rest, agrees := strings.CutPrefix((&model.Message{Parts: reply.Reply.Parts}).Text(), f.text.String())
	if !agrees {
		if err := f.reset(); err != nil {
			return err
		}
	}
	f.forgetDraft()
	if f.run == "" || rest == "" {
		return nil
	}
	return f.show(Update{Run: reply.Run, Text: rest})
}

func (f *follower) showDeltas(h *hub) error {
	current, deltas := h.readDraft()
	if current == nil || current.after > f.cursor || current.after < f.cursor-f.asides || f.run != "" && current.run != f.run {
		return nil
	}
	if current != f.draft {
		if err := f.reset(); err != nil {
			return err
		}
		f.draft = current
	}
	for ; f.shown < len(deltas); f.shown++ {
		delta := deltas[f.shown]
		if !delta.reasoning {
			f.text.WriteString(delta.text)
		}
		if err := f.show(Update{Run: current.run, Text: delta.text, Reasoning: delta.reasoning}); err != nil {
			return err
		}
	}
	return nil
}

// reset withdraws the deltas that were shown, if any.
func (f *follower) reset() error {
	defer f.forgetDraft()
	if f.shown == 0 {
		return nil
	}
	return f.show(Update{Run: f.draft.run, Reset: true})
}

func (f *follower) forgetDraft() {
	f.draft, f.shown = nil, 0
	f.text.Reset()
}

func (f *follower) show(update Update) error {
	if !f.yield(update) {
		return errDone
	}
	return nil
}
