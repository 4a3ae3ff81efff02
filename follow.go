package heddle

import (
	"context"
	"iter"

	"github.com/heddle/heddle/internal/live"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
)

// Events yields the stored events that follow sequence number after, and then
// those to come, with the deltas of replies in progress, until ctx ends. A slow
// reader holds up nobody: it catches up from the journal.
func (s *Session) Events(ctx context.Context, after int64) iter.Seq2[Event, error] {
	return s.follow(ctx, &Run{}, after)
}

// Timeline is like [Session.Events], but ends with the last event that is stored.
func (s *Session) Timeline(ctx context.Context, after int64) iter.Seq2[Event, error] {
	return s.projectAll(event.ReadWhole(ctx, s.agent.store, s.id, max(after, 0)))
}

// BranchTimeline is [Session.Timeline] without the events that rewinds have left. A run that a rewind cut short has no end in it.
func (s *Session) BranchTimeline(ctx context.Context, after int64) iter.Seq2[Event, error] {
	return s.projectAll(fold.BranchEvents(ctx, s.agent.store, s.id, max(after, 0)))
}

func (s *Session) projectAll(events iter.Seq2[*event.Event, error]) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for e, err := range events {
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

// follow yields the events of one run or, if that has no id, of the whole session.
func (s *Session) follow(ctx context.Context, run *Run, after int64) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		err := s.agent.live.Follow(ctx, s.ID(), run.id, after, func(u live.Update) bool {
			switch {
			case u.Event != nil:
				if u.Event.Ended != nil {
					run.ended.Store(u.Event)
				}
				return yield(project(s.ID(), u.Event), nil)
			case u.Reset:
				return yield(Event{Type: EventReset, RunID: u.Run}, nil)
			case u.Reasoning:
				return yield(Event{Type: EventReasoning, RunID: u.Run, Text: u.Text}, nil)
			default:
				return yield(Event{Type: EventText, RunID: u.Run, Text: u.Text}, nil)
			}
		})
		if err != nil {
			yield(Event{}, s.describe(err))
		}
	}
}
