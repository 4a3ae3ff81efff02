package engine

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strings"

	"github.com/heddle/heddle/internal/budget/plan"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

// sender asks the model, streams its reply to the readers, and adds it to the journal.
type sender struct {
	*session
	builder   *builder
	publisher Publisher
	cache     *replyCache
}

// ask makes the step's request, after a summary if the host asked for one. If
// the provider finds the request too large, it compacts and asks once more.
func (s *sender) ask(ctx context.Context, contributions []window.Contribution, compact bool) error {
	reason := ""
	if compact {
		reason = hostAsked
	}
	for retried := false; ; retried = true {
		fitted, err := s.builder.fit(ctx, contributions, reason)
		if err == nil {
			err = s.builder.checkSize(fitted)
		}
		if err != nil {
			return err
		}
		err = s.send(ctx, fitted, retried)
		overflow := overflowIn(err)
		if overflow == nil {
			return err
		}
		if s.builder.recordOverflow(overflow, fitted); retried {
			return err
		}
		reason = "the provider found the request too large"
	}
}

// send streams the model's reply, and adds it whole or not at all. The exception
// is a run that is stopped, which keeps the text that was shown. Unless the
// request has just been made smaller, an empty reply is taken for an overflow.
func (s *sender) send(ctx context.Context, fitted plan.Plan, shrunk bool) error {
	if err := s.journal.commit(ctx); err != nil {
		return err
	}
	req := s.builder.request()
	req.Snapshot, req.SnapshotTrusted = fitted.Snapshot, fitted.SnapshotTrusted
	s.fold.Window.Fill(&req, s.builder.prefix.memoryMessage, math.MaxInt)

	var (
		wire     *model.Wire
		warnings []string
		stream   = s.newHoldBack()
	)
	onChunk := func(chunk model.Chunk) {
		wire = cmp.Or(chunk.Wire, wire)
		if chunk.Warning != "" {
			warnings = append(warnings, chunk.Warning)
		}
		if chunk.Reset || chunk.Retry != nil { // a draft follows the last event
			stream.restart()
		}
		stream.add(ctx, chunk)
	}
	reply, err := s.streamStep(ctx, &req, &fitted, onChunk)
	afterResults := len(req.Messages) > 0 && req.Messages[len(req.Messages)-1].Role == model.RoleTool
	switch {
	case shrunk:
	case fitted.Tokens.History > minCeiling && isEmpty(reply, err, afterResults):
		err = hiddenOverflow(nil)
	case s.mayHideOverflow(reply, err) && s.answersShorter(ctx, &req):
		onChunk(model.Chunk{Reset: true})
		if reply, err = s.streamStep(ctx, &req, &fitted, onChunk); s.mayHideOverflow(reply, err) {
			err = hiddenOverflow(err)
		}
	}
	interrupted := ctx.Err() != nil && !tool.EndsRun(context.Cause(ctx))
	if err != nil && (overflowIn(err) != nil || interrupted || ctx.Err() == nil && s.postponement(err) != nil) {
		return modelError(err) // the same step is asked again, now or on resuming
	}
	step := s.builder.manifest(&req, fitted, wire)
	for _, warning := range warnings {
		s.warn(step, warning)
	}
	if err != nil {
		if failure, ok := errors.AsType[*model.Error](err); ok {
			step.RequestID = clip.Clean(failure.RequestID)
		}
		s.journal.add(event.Event{Step: step})
		if text := clip.Clean(stream.shownText); ctx.Err() != nil && strings.TrimSpace(text) != "" {
			s.journal.add(event.Event{Reply: &event.Reply{Message: s.fold.Messages, Parts: []model.Part{model.TextPart(text)}, Stopped: true}})
		}
		return modelError(err)
	}
	s.recordUsage(step, reply, reply.Parts)
	passed, askAgain, err := s.guardReply(ctx, reply, stream)
	if err != nil || askAgain != "" {
		s.dropReply(step, askAgain)
		return err
	}
	stored := s.acceptReply(passed)
	s.findCallInText(step, stored)
	s.journal.add(event.Event{Step: step})
	if len(stored.Parts) == 0 && stored.Finish == model.FinishStop && !afterResults && (passed == reply || isBlank(reply.Parts)) {
		return Errorf(codeModel, "%s gave an empty reply", step.Model)
	}
	s.journal.add(event.Event{Reply: stored})
	return nil
}

func overflowIn(err error) *model.Error {
	if failure, ok := errors.AsType[*model.Error](err); ok && failure.Failure == model.FailureOverflow {
		return failure
	}
	return nil
}

// modelError gives a model's failure its code.
func modelError(err error) error {
	failure, _ := errors.AsType[*model.Error](err)
	switch {
	case mayBlameHistory(err):
		return Errorf(event.CodeInvalidRequest, "%w", err)
	case failure != nil && failure.Failure != "":
		return Errorf(string("model_"+failure.Failure), "%w", err)
	default:
		return Errorf(codeModel, "%w", err)
	}
}
