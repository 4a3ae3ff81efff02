package engine

import (
	"context"
	"time"

	"github.com/heddle/heddle/internal/record/event"
)

// RecordEdits is [Engine.Work] for the titles and the rewinds that start no run. It leaves all other input alone.
func (e *Engine) RecordEdits(ctx context.Context, job Job) (_ *State, wakeAt time.Time, err error) {
	inbox := openMailbox(e, e.ID(job.Session))
	defer inbox.close()
	_, state, err := e.loadLeased(ctx, job, inbox)
	if err != nil {
		return state, wakeAt, err
	}
	l := newLoop(ctx, e, job, state, inbox)
	defer l.background.cancel()
	l.takeEdits()
	if err := l.journal.commit(ctx); err != nil {
		return nil, wakeAt, err
	}
	return state, wakeAt, nil
}

func (s *session) takeEdits() {
	for _, entry := range s.inbox.take(event.Entry.IsEdit) {
		switch {
		case entry.Rename != nil:
			s.journal.add(event.Event{Renamed: entry.Rename})
		case s.mustRewind(entry):
			s.journal.add(event.Event{Rewound: entry.Rewind})
		default:
			s.journal.discard(entry, "a rewind came after the history had changed")
		}
	}
}
