package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/heddle/heddle/internal/backoff"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/safely"
	"github.com/heddle/heddle/internal/screen"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/internal/tools/batch"
	"github.com/heddle/heddle/internal/tools/steps"
	"github.com/heddle/heddle/tool"
)

const (
	// maxAttempts is how often an idempotent step is tried. The pause between them doubles from firstPause.
	maxAttempts = 10
	firstPause  = 500 * time.Millisecond
	// briefTimer is the longest timer that is not worth entering the tool again for.
	briefTimer = time.Second
)

// Step implements [tool.Step] and [tool.IdempotentStep].
func (s *stepper) Step(ctx context.Context, step steps.Step) (steps.Value, error) {
	s.turn.take()
	defer s.turn.give()
	_, err := s.use("step", step.Name)
	for err == nil {
		switch progress := s.call.Steps[step.Name]; {
		case progress.Ended != nil:
			return progress.Ended.Value, errorOf(progress.Ended)
		case progress.Started && (!progress.Idempotent || !step.Idempotent):
			err = s.endStep(step, &event.StepEnded{Error: "the process ended while the step was running, so its outcome is unknown", Unknown: true})
		case progress.Failures > 0:
			pause := backoff.Jitter(firstPause << (progress.Failures - 1))
			_, err = s.await(ctx, fmt.Sprintf("retry:%s#%d", step.Name, progress.Failures), tool.Pending{Kind: tool.WaitTimer, Name: step.Name}, pause)
			if err != nil {
				break
			}
			fallthrough
		default:
			err = s.attempt(ctx, step)
		}
	}
	return steps.Value{}, err
}

func errorOf(ended *event.StepEnded) error {
	switch {
	case ended.Unknown:
		return &tool.StepError{Name: ended.Step, Message: ended.Error, Err: tool.ErrOutcomeUnknown}
	case ended.Error != "":
		return &tool.StepError{Name: ended.Step, Message: ended.Error}
	default:
		return nil
	}
}

// attempt commits a step's start, runs it, and commits its outcome. A step that
// is interrupted with its call stays open, for the next process to decide on.
func (s *stepper) attempt(ctx context.Context, step steps.Step) error {
	if err := s.check(ctx); err != nil {
		return err
	}
	if _, err := screen.Pass(ctx, s.storeHook(), step.Name, (*screen.Screen).Fixed); err != nil {
		return fmt.Errorf("a step's name was refused: %w", err)
	}
	s.journal.addFor(s.call, event.Event{StepStarted: &event.StepStarted{CallRef: s.call.Ref(), Step: step.Name, Idempotent: step.Idempotent}})
	if err := s.commit(); err != nil {
		return err
	}
	s.attempts.Add(1)
	defer s.attempts.Done()
	ctx, done := s.stepContext(ctx)
	defer done()
	var value steps.Value
	var err error
	s.turn.without(func() {
		value, err = safely.Get(s.engine.Logger, "step "+step.Name, func() (steps.Value, error) { return step.Run(ctx, s.call.Key+"/"+step.Name) })
	})
	ended := &event.StepEnded{Value: steps.Value{Usage: value.Usage}}
	timedOut := errors.Is(context.Cause(ctx), batch.ErrTimeout)
	switch {
	case s.closed:
		return s.stop
	case err == nil:
		if err = s.checkValue(value); err == nil {
			ended.Value = value
		}
	case s.ctx.Err() != nil, errors.Is(err, s.engine.ErrClosed) && s.engine.Lifetime.IsClosing():
		return s.check(ctx)
	case step.Idempotent && (timedOut || errors.Is(err, tool.ErrTransient) || isLater(err)) && s.call.Steps[step.Name].Failures+1 < maxAttempts:
		ended.Retry = true
	case ctx.Err() != nil:
		ended.Unknown, err = true, fmt.Errorf("the step was interrupted (%w), so its outcome is unknown", context.Cause(ctx))
	default:
		ended.Unknown = errors.Is(err, tool.ErrOutcomeUnknown)
	}
	if err != nil {
		ended.Error = cmp.Or(clip.Clean(err.Error()), "the step failed")
	}
	return s.endStep(step, ended)
}

// stepContext gives a step its timeout, and hides the journal from it. A sibling
// that cancels ctx because it has to wait, as in an errgroup, does not interrupt the step.
func (s *stepper) stepContext(ctx context.Context) (_ context.Context, done func()) {
	own, cancel := context.WithCancelCause(context.WithValue(context.WithoutCancel(ctx), steps.Key{}, nil))
	stopCaller := context.AfterFunc(ctx, func() {
		if cause := context.Cause(ctx); !isSuspension(cause) {
			cancel(cause)
		}
	})
	stopCall := context.AfterFunc(s.ctx, func() { cancel(context.Cause(s.ctx)) })
	limited, stopTimer := context.WithTimeoutCause(own, s.timeout, batch.ErrTimeout)
	return limited, func() {
		stopCaller()
		stopCall()
		stopTimer()
		cancel(nil)
	}
}

func (s *stepper) checkValue(value steps.Value) error {
	if limit := s.view.Limits.ResultBytes; len(value.JSON) > limit {
		return fmt.Errorf("the step ran, but its value has more than %d bytes", limit)
	}
	if err := jsonx.Check(value.JSON); err != nil {
		return fmt.Errorf("the step ran, but its value cannot be stored: %w", err)
	}
	for _, write := range value.Writes {
		if err := write.Check(s.slots()...); err != nil {
			return fmt.Errorf("the step ran, but its writes were refused: %w", err)
		}
	}
	return nil
}

func (s *stepper) endStep(step steps.Step, ended *event.StepEnded) error {
	ctx, done := withGrace(s.ctx, hookGrace) // the effect has happened, so a stop must not cost its value
	defer done()
	spent, failed := steps.Value{Usage: ended.Value.Usage}, ended.Error != ""
	ended, err := screen.Pass(ctx, s.storeHook(), ended, (*screen.Screen).StepEnded)
	if err != nil {
		ended = &event.StepEnded{Value: spent, Error: "the step ran, but its outcome was withheld: " + clip.Clean(err.Error()), Unknown: true}
	} else if failed { // it is cut only now, since a hook would not know half of what it looks for
		ended.Error = cmp.Or(clip.Head(ended.Error, 4<<10), "the step failed")
	}
	ended.CallRef, ended.Step = s.call.Ref(), step.Name
	s.journal.addFor(s.call, event.Event{StepEnded: ended})
	return s.commit()
}

// Wait implements [tool.Sleep], [tool.Await], [tool.Approval] and [tool.Ask].
func (s *stepper) Wait(ctx context.Context, kind tool.WaitKind, name string, question tool.Suspension, timeout time.Duration) (tool.Answer, error) {
	s.turn.take()
	defer s.turn.give()
	key, err := s.use(string(kind), name)
	if err != nil {
		return tool.Answer{}, err
	}
	pending, err := pendingOf(kind, &question)
	if err != nil {
		return tool.Answer{}, err
	}
	pending.Name = cmp.Or(pending.Name, name)
	return s.await(ctx, key, pending, timeout)
}

// await returns the answer to a wait. If the journal has none, it opens the wait, and blocks the branch.
func (s *stepper) await(ctx context.Context, key string, pending tool.Pending, timeout time.Duration) (tool.Answer, error) {
	for s.call.StepAnswers[key] == nil {
		err := s.check(ctx)
		switch wait := s.call.StepWait(key); {
		case err != nil:
		case wait == nil:
			if err = s.wait(ctx, s.call, &event.CallWaiting{Pending: pending, Step: key}, timeout); err == nil {
				err = s.commit()
			}
		case wait.Pending.Kind == tool.WaitTimer && time.Until(wait.Pending.ExpiresAt) <= briefTimer:
			err = s.sitOut(ctx, wait)
		default:
			s.block(ctx, key)
		}
		if err != nil {
			return tool.Answer{}, err
		}
	}
	answered := s.call.StepAnswers[key]
	answer, failure := answered.Answer, &tool.StepError{Name: pending.Name, Message: answered.Answer.Error, Err: tool.ErrRejected}
	switch {
	case answer.Decision != tool.Reject:
		return answer, nil
	case answered.Expired:
		failure.Err = tool.ErrExpired
	default:
		failure.Message = "it was rejected: " + cmp.Or(answer.Error, "no reason was given")
	}
	return answer, failure
}

// sitOut lets a brief timer run out.
func (s *stepper) sitOut(ctx context.Context, wait *event.CallWaiting) error {
	s.turn.without(func() {
		select {
		case <-alarm(wait.Pending.ExpiresAt):
		case <-ctx.Done():
		}
	})
	if s.stop != nil || s.call.StepWait(wait.Step) == nil || !event.IsDue(wait.Pending.ExpiresAt) {
		return s.stop
	}
	s.expire(s.call, wait)
	return s.commit()
}

// block returns when the wait has ended, the call is suspended, or ctx ends.
func (s *stepper) block(ctx context.Context, key string) {
	release := make(chan struct{})
	s.blocked[key] = release
	s.rest()
	s.turn.without(func() {
		select {
		case <-release:
		case <-ctx.Done():
		}
	})
	if s.stop == nil && s.blocked[key] != nil {
		delete(s.blocked, key)
		s.branches++
	}
}
