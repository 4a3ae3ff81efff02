package service

import (
	"cmp"
	"context"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
)

func prompt(ctx context.Context, session *heddle.Session, in api.PromptParams) (api.Started, error) {
	run, err := session.Prompt(ctx, in.Local())
	return started(ctx, in.Session, in.Wait, run, err)
}

func answer(ctx context.Context, session *heddle.Session, in api.AnswerParams) (api.Started, error) {
	run, err := session.Answer(ctx, in.PendingID, in.Local())
	return started(ctx, in.Session, in.Wait, run, err)
}

func resume(ctx context.Context, session *heddle.Session, in api.ResumeParams) (api.Started, error) {
	run, err := session.Resume(ctx)
	return started(ctx, in.Session, in.Wait, run, err)
}

func retry(ctx context.Context, session *heddle.Session, in api.RetryParams) (api.Started, error) {
	run, err := api.RetryRun(ctx, session, in.RunID)
	return started(ctx, in.Session, in.Wait, run, err)
}

// started names the run that a call gave, or waits for its result.
func started(ctx context.Context, in api.Session, wait bool, run *heddle.Run, err error) (api.Started, error) {
	if err != nil {
		return api.Started{}, err
	}
	if wait {
		result, err := await(ctx, run)
		return api.Started{Result: &result}, err
	}
	return api.Started{SessionID: in.SessionID, RunID: run.ID(), After: run.After()}, nil
}

// await is [heddle.Run.Wait], except that a run that failed is a result like any other.
func await(ctx context.Context, run *heddle.Run) (api.Result, error) {
	result, err := run.Wait(ctx)
	if result.Error != nil {
		err = nil
	}
	return api.ResultOf(result), err
}

func stop(ctx context.Context, session *heddle.Session, _ api.Session) (api.None, error) {
	return api.None{}, session.Stop(ctx)
}

func compact(ctx context.Context, session *heddle.Session, _ api.Session) (api.None, error) {
	return api.None{}, session.Compact(ctx)
}

func handOff(ctx context.Context, session *heddle.Session, in api.HandoffParams) (api.None, error) {
	return api.None{}, session.HandOff(ctx, in.To, in.Reason)
}

func setContext(ctx context.Context, session *heddle.Session, in api.ContextParams) (api.None, error) {
	return api.None{}, session.SetContext(ctx, in.Local())
}

func (s service) run(ctx context.Context, in api.Run) (*heddle.Run, error) {
	session, err := s.sessions.Get(ctx, in.SessionID)
	if err != nil {
		return nil, err
	}
	return session.Run(ctx, in.RunID)
}

func (s service) result(ctx context.Context, in api.RunParams) (api.Result, error) {
	run, err := s.run(ctx, in.Run)
	switch {
	case err != nil:
		return api.Result{}, err
	case in.Wait:
		return await(ctx, run)
	default:
		result, err := run.Result(ctx)
		return api.ResultOf(result), err
	}
}

func (s service) stopRun(ctx context.Context, in api.Run) (api.None, error) {
	run, err := s.run(ctx, in)
	if err == nil {
		err = run.Stop(ctx)
	}
	return api.None{}, err
}

func (s service) runEvents(ctx context.Context, in api.RunEventsParams) (Events, error) {
	run, err := s.run(ctx, in.Run)
	if err != nil {
		return nil, err
	}
	// A run that was retried starts again, and a reader from before then still gets all that it missed.
	return run.EventsAfter(ctx, cmp.Or(in.After, run.After())), nil
}

func (s service) events(ctx context.Context, in api.EventsParams) (Events, error) {
	session, err := s.sessions.Get(ctx, in.SessionID)
	if err != nil {
		return nil, err
	}
	// Such a position is from an earlier session with this id, and would hide this one's events.
	if in.After > 0 {
		info, err := session.Info(ctx)
		if err != nil {
			return nil, err
		}
		if in.After > info.Seq {
			return nil, api.Errorf(heddle.CodeInvalid, "session %q has no event %d: its last is %d", in.SessionID, in.After, info.Seq)
		}
	}
	return session.Events(ctx, in.After), nil
}
