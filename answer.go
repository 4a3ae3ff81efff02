package heddle

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/heddle/heddle/internal/clip"
	"github.com/heddle/heddle/internal/event"
	"github.com/heddle/heddle/internal/fold"
	"github.com/heddle/heddle/internal/jsonx"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/tool"
)

// Answer ends the wait with the given id, from any process, and returns the run,
// which goes on. A wait can be answered once: a second answer gives [ErrAnswered].
func (s *Session) Answer(ctx context.Context, pendingID string, answer tool.Answer) (*Run, error) {
	if s.agent.isClosing() {
		return nil, ErrClosed
	}
	var (
		run     = &Run{session: s}
		wait    *event.CallWaiting
		key     = event.AnswerKey(clip.Head(clip.Clean(pendingID), maxKeyBytes/4))
		unknown = errorf(CodeNotFound, "session %q has no open wait %q", s.ID(), pendingID)
	)
	err := s.inspect(ctx, func(_ journal.Head, f *fold.Session) {
		if f.Run != nil {
			if call := f.Run.Batch.Waiting(pendingID); call != nil {
				run.id, wait = f.Run.ID, call.Wait
			}
		}
	})
	if err != nil {
		return nil, err
	}
	if wait != nil {
		if answer, err = s.agent.acceptAnswer(wait, answer); err != nil {
			return nil, errorf(CodeInvalid, "cannot answer %s: %w", pendingID, err)
		}
	}
	receipt, err := s.submit(ctx, key, func(head journal.Head, in inbox) (*event.Entry, error) {
		if wait == nil || in.currentRun(head) != run.id {
			return nil, unknown
		}
		if at := wait.Pending.ExpiresAt; !at.IsZero() && at.Before(time.Now()) {
			return nil, errorf(CodeAnswered, "the wait %s has expired", pendingID)
		}
		run.after = head.Seq
		return &event.Entry{Run: run.id, Answer: &event.Answer{Pending: pendingID, Answer: answer}}, nil
	})
	if err != nil {
		return nil, err
	}
	if receipt.Duplicate {
		return nil, errorf(CodeAnswered, "the wait %s was already answered, or has expired", pendingID)
	}
	return run, nil
}

// acceptAnswer checks that an answer suits its wait, so that a mistake does not
// use the wait up, and returns it in the form that is stored.
func (a *Agent) acceptAnswer(wait *event.CallWaiting, answer tool.Answer) (_ tool.Answer, err error) {
	kind := wait.Pending.Kind
	approves := answer.Decision == tool.Approve || answer.Decision == tool.ApproveAlways
	switch {
	case !approves && answer.Decision != tool.Reject && answer.Decision != "":
		return answer, fmt.Errorf("unknown decision %q: use approve, approve_always or reject", answer.Decision)
	case kind == tool.WaitApproval && (answer.Decision == "" || answer.Result != nil):
		return answer, errors.New("it waits for approval: approve or reject it")
	case kind != tool.WaitApproval && answer.Decision != tool.Reject && answer.Result == nil && answer.Error == "":
		return answer, errors.New("it waits for a result: give one, or an error, or reject it")
	case answer.Arguments != nil && (kind != tool.WaitApproval || !approves):
		return answer, errors.New("only an approval can change the arguments")
	case len(answer.Writes) > 0 && kind != tool.WaitExternal:
		return answer, errors.New("only the result of an external tool can have writes")
	}
	for _, write := range answer.Writes {
		if err := write.Check(); err != nil {
			return answer, err
		}
	}
	if answer.Result != nil {
		if err := jsonx.Check(answer.Result); err != nil {
			return answer, fmt.Errorf("the result is not JSON: %w", err)
		}
	}
	if answer.Arguments != nil {
		if answer.Arguments, err = jsonx.Canonical(answer.Arguments); err != nil || !jsonx.IsObject(answer.Arguments) {
			return answer, errors.New("the arguments are not a JSON object")
		}
		// With SetupSession, the name may be another tool's. The writer checks in any case.
		if t := a.tools.base[wait.Pending.Tool]; t != nil && !wait.Suspended && a.opts.SetupSession == nil {
			if err := t.Schema.Validate(answer.Arguments); err != nil {
				return answer, fmt.Errorf("invalid arguments: %w", err)
			}
		}
	}
	answer.By, answer.Error = clip.Clean(answer.By), clip.Clean(answer.Error)
	return answer, nil
}
