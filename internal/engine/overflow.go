package engine

import (
	"context"
	"errors"
	"math"
	"net/http"
	"slices"

	"github.com/heddle/heddle/internal/budget/plan"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/model"
)

// This file recognises a request that is too large when its server does not say so.

// isEmpty reports whether the model wrote nothing and gave no reason. After
// tool results it may have nothing to add, and reasoning may use up its output limit.
func isEmpty(reply *model.Reply, err error, afterResults bool) bool {
	switch {
	case err != nil:
		return errors.Is(err, model.ErrEmptyReply)
	case len(reply.Parts) > 0 || reply.Finish == model.FinishRefused:
		return false
	case reply.Finish == model.FinishLength:
		return reply.Usage.OutputTokens <= 1
	default:
		return !afterResults
	}
}

// mayHideOverflow reports an outcome that most often has another cause, so that only
// a trial can tell. One is an empty reply for which the server counted no input, as if
// it had not read the request. The other is an internal error in a second run in a
// row, or in a run that was parked twice.
func (s *sender) mayHideOverflow(reply *model.Reply, err error) bool {
	if err == nil {
		return len(reply.Parts) == 0 && reply.Finish != model.FinishRefused && reply.Usage.InputTokens == 0
	}
	parked := s.fold.Run.Postponed
	return slices.ContainsFunc(modelFailures(err), isInternalError) && (plan.FollowsUnanswered(s.fold) || parked != nil && parked.Attempt == 2)
}

// isInternalError reports a fault that the server itself admits, by its status or in its stream.
func isInternalError(failure *model.Error) bool {
	return failure.Failure == model.FailureUnavailable && failure.Err == nil &&
		(failure.Status == http.StatusInternalServerError || failure.Status == 0)
}

// answersShorter reports whether the model answers a request once its history is much shorter.
func (s *sender) answersShorter(ctx context.Context, req *model.Request) bool {
	trial, ok := plan.Shortened(s.fold)
	if !ok {
		return false
	}
	reply, err := s.stream(ctx, s.view.model, s.trialRequest(req, &trial.Window), func(model.Chunk) {})
	return err == nil && len(reply.Parts) > 0
}

// trialRequest returns a request with a trial's history in place of its own.
func (s *sender) trialRequest(req *model.Request, history *fold.Window) *model.Request {
	changed := *req
	changed.Expired = nil
	history.Fill(&changed, s.builder.prefix.memoryMessage, math.MaxInt)
	return &changed
}

// hiddenOverflow returns the overflow that a failure stands for, or an empty reply if that is nil.
func hiddenOverflow(failure error) *model.Error {
	message := "the reply is empty, as it is from some servers when a request is too large"
	if failure != nil {
		message = "it refused the request, and took a shorter one: " + failure.Error()
	}
	return &model.Error{Failure: model.FailureOverflow, Message: message}
}
