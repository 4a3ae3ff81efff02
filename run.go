package heddle

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync/atomic"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/journal"
)

// Run is a handle on the work that one prompt starts.
type Run struct {
	session *Session
	id      string
	// after is the sequence number that Events follows.
	after int64
	// ended is the run's last event, once this handle has seen it.
	ended atomic.Pointer[event.Event]
}

// Run returns one of the session's runs, or [ErrNotFound].
func (s *Session) Run(ctx context.Context, id string) (*Run, error) {
	head, in, err := s.readInbox(ctx)
	if err != nil {
		return nil, err
	}
	if in.IsQueued(id) && (head.Run != id || head.Phase == journal.Idle) {
		return &Run{session: s, id: id, after: head.Seq}, nil
	}
	start, err := s.agent.store.Find(ctx, s.id, event.StartKey(clip.Head(clip.Clean(id), maxKeyBytes/4)))
	if err != nil {
		return nil, s.describe(err)
	}
	if start == 0 {
		return nil, errorf(CodeNotFound, "session %q has no run %q", s.ID(), id)
	}
	return &Run{session: s, id: id, after: start - 1}, nil
}

// ID returns the run's id.
func (r *Run) ID() string { return r.id }

// Stop is [Session.Stop] for this run, even if it has not started yet.
func (r *Run) Stop(ctx context.Context) error {
	return r.session.stop(ctx, func(head journal.Head, in event.Inbox) string {
		if !in.IsUnfinished(head, r.id) || in.HasStop(r.id) {
			return ""
		}
		return r.id
	})
}

// Retry goes on with a run that has failed, under the same id, with no new message and
// no call repeated. It returns the handle to wait on. Only a session's last run can
// be retried. A run that is parked is tried at once. Any other gives [ErrInvalid] or [ErrRunning].
func (r *Run) Retry(ctx context.Context) (*Run, error) {
	s := r.session
	if s.agent.isClosing() {
		return nil, ErrClosed
	}
	var failed bool
	if err := s.inspect(ctx, func(_ journal.Head, f *fold.Session) { failed = f.CanRetry(r.id) }); err != nil {
		return nil, err
	}
	retried := &Run{session: s, id: r.id}
	_, err := s.submit(ctx, "", func(head journal.Head, in event.Inbox) (*event.Entry, error) {
		retried.after = head.Seq
		switch {
		case in.HasRetry(r.id):
			return nil, errNothingToSend
		case head.Run == r.id && head.Phase == journal.Active && !head.WakeAt.IsZero():
		case in.IsUnfinished(head, r.id):
			return nil, errorf(CodeRunning, "run %s has not ended", r.id)
		case head.Run != r.id || in.NextRun() != "":
			return nil, errorf(CodeInvalid, "run %s cannot be retried, since a later run follows it", r.id)
		case !failed:
			return nil, errorf(CodeInvalid, "run %s cannot be retried, since it did not fail or its prompt was rejected", r.id)
		}
		return &event.Entry{Format: 2, Run: r.id, Retry: true}, nil
	})
	if err != nil && !errors.Is(err, errNothingToSend) {
		return nil, err
	}
	return retried, nil
}

// Wait returns when the run has ended or waits for an answer, and not while it is parked or sleeps. If it ended
// without completing, the error is the result's own. A follow-up that is queued
// behind a waiting run gets that run's result. Ending ctx does not stop the run.
func (r *Run) Wait(ctx context.Context) (Result, error) {
	settled, err := r.await(ctx)
	if err != nil {
		return Result{}, err
	}
	result := *project(r.session.ID(), settled).Result
	result.Output, result.Failures = slices.Clone(result.Output), slices.Clone(result.Failures) // the event may be shared
	if result.Error != nil {
		return result, result.Error
	}
	return result, nil
}

func (r *Run) await(ctx context.Context) (*event.Event, error) {
	if ended := r.ended.Load(); ended != nil {
		return ended, nil
	}
	settled, err := r.session.agent.live.AwaitSettled(ctx, r.session.ID(), r.id)
	return settled, r.session.describe(err)
}

// Result returns how the run stands now. The error is about reading it only.
func (r *Run) Result(ctx context.Context) (Result, error) {
	settled, err := r.settled(ctx)
	if err == nil && (settled == nil || settled.Run != r.id) {
		var active *Result
		err = r.session.inspect(ctx, func(_ journal.Head, f *fold.Session) {
			if f.Run != nil && f.Run.ID == r.id {
				active = new(resultOf(r.session.ID(), r.id, PhaseActive, f.Outcome()))
				if f.Run.Parked {
					active.Parked = delayOf(&f.Run.Postponed.Delay)
				}
			}
		})
		if active != nil {
			return *active, nil
		}
		if err == nil { // it is queued, or has ended meanwhile
			settled, err = r.settled(ctx)
		}
	}
	switch {
	case err != nil:
		return Result{}, err
	case settled == nil || settled.Run != r.id:
		return resultOf(r.session.ID(), r.id, PhaseActive, &event.Outcome{}), nil
	}
	return *project(r.session.ID(), settled).Result, nil
}

func (r *Run) settled(ctx context.Context) (*event.Event, error) {
	settled, err := r.session.agent.live.Settled(ctx, r.session.ID(), r.id)
	return settled, r.session.describe(err)
}

// Events yields the run's events until it ends or waits. They start at the
// prompt, answer or resumption that gave this handle, or else at the run's start.
// The text deltas before each reply add up to that reply's text.
func (r *Run) Events(ctx context.Context) iter.Seq2[Event, error] { return r.EventsAfter(ctx, r.after) }

// After returns the sequence number that [Run.Events] follows.
func (r *Run) After() int64 { return r.after }

// EventsAfter is like [Run.Events], but follows the given sequence number. It
// lets a reader that was cut off go on where it stopped.
func (r *Run) EventsAfter(ctx context.Context, after int64) iter.Seq2[Event, error] {
	return r.session.follow(ctx, r, after)
}
