package engine

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/heddle/heddle/internal/budget/plan"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/model"
)

// streamStep sends a step's request. A provider that refuses something in the
// history would refuse every later request too, so a refusal is put to the test.
// The history is blamed only if the unchanged request is refused again, a changed
// one is accepted, and the unchanged one is then refused once more.
func (s *sender) streamStep(ctx context.Context, req *model.Request, fitted *plan.Plan, onChunk func(model.Chunk)) (*model.Reply, error) {
	reply, refusal := s.stream(ctx, s.view.model, req, onChunk)
	if !mayBlameHistory(refusal) {
		return reply, refusal
	}
	trials := plan.Trials(s.fold, !s.view.setup.Budget.DisableWithholding)
	if len(trials) == 0 {
		return nil, refusal
	}
	resend := func() (*model.Reply, error) {
		onChunk(model.Chunk{Reset: true})
		return s.stream(ctx, s.view.model, req, onChunk)
	}
	if reply, err := resend(); !mayBlameHistory(err) {
		return reply, err
	}
	for _, trial := range trials {
		var wire *model.Wire // readers see nothing of a trial, since its reply may not be used
		reply, err := s.stream(ctx, s.view.model, s.trialRequest(req, &trial.Window), func(chunk model.Chunk) { wire = cmp.Or(chunk.Wire, wire) })
		if mayBlameHistory(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		if reply, err := resend(); !mayBlameHistory(err) {
			return reply, err
		}
		if trial.Control != nil {
			if _, err := s.stream(ctx, s.view.model, s.trialRequest(req, trial.Control), func(model.Chunk) {}); err == nil {
				continue
			} else if !mayBlameHistory(err) {
				return nil, err
			}
		}
		if trial.Cuts == nil {
			return nil, hiddenOverflow(refusal)
		}
		onChunk(model.Chunk{Wire: wire})
		s.withhold(trial, refusal, fitted)
		return reply, nil
	}
	return nil, refusal
}

// withhold records that the model no longer sees what the trial left out.
func (s *sender) withhold(trial plan.Trial, refusal error, fitted *plan.Plan) {
	before, cuts := fitted.Size, trial.Cuts
	fitted.Tokens.History = trial.Window.Tokens
	fitted.Size = s.calibration().Size(fitted.Tokens.Total())
	reason := "the provider refused the request, and took it without these: " + clip.Clean(refusal.Error())
	s.journal.add(event.Event{Trimmed: &event.Trimmed{Cuts: cuts, Reason: reason, Before: before, After: fitted.Size}})
	s.engine.Logger.Warn("the provider refused a part of the history, which the model no longer sees",
		"session", s.id.Session, "refs", plan.Refs(cuts), "error", refusal)
}

// mayBlameHistory reports whether err may be about what a request holds. Among
// fallbacks, one must have refused it, and none have failed in a way that passes:
// or else a later request could succeed for that reason alone.
func mayBlameHistory(err error) (refused bool) {
	for _, failure := range modelFailures(err) {
		switch {
		case failure.Status == http.StatusNotFound, failure.Status == http.StatusInternalServerError:
			// Routers and local servers answer so for a model that takes no images.
			if strings.Contains(strings.ToLower(failure.Message), "image") {
				refused = true
			} else if failure.Failure == model.FailureUnavailable {
				return false
			}
		case failure.Failure == model.FailureUnavailable, failure.Failure == model.FailureRateLimit:
			return false
		case failure.Failure == model.FailureInvalid:
			refused = true
		}
	}
	return refused
}

// modelFailures lists the failure of each model that was asked.
func modelFailures(err error) (failures []*model.Error) {
	switch err := err.(type) { //nolint:errorlint // this is the walk that errors.As makes, without its early stop
	case *model.Error:
		return []*model.Error{err}
	case interface{ Unwrap() error }:
		return modelFailures(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, inner := range err.Unwrap() {
			failures = append(failures, modelFailures(inner)...)
		}
	}
	return failures
}
