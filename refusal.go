package heddle

import (
	"context"
	"math"
	"net/http"
	"strings"

	"github.com/heddle/heddle/internal/clip"
	"github.com/heddle/heddle/internal/event"
	"github.com/heddle/heddle/internal/plan"
	"github.com/heddle/heddle/model"
)

// streamStep sends a step's request. A provider that refuses something in the
// history would refuse every later request too, so it is asked again without each
// suspect in turn. Cuts are recorded, and fitted updated, only once it accepts a
// request that has them: a refusal with another cause costs the history nothing.
func (w *worker) streamStep(ctx context.Context, req *model.Request, fitted *plan.Plan, onChunk func(model.Chunk)) (*model.Reply, error) {
	reply, refusal := w.stream(ctx, w.view.model, req, onChunk)
	if !mayBlameHistory(refusal) {
		return reply, refusal
	}
	for _, cuts := range plan.Suspects(w.fold) {
		trial, trimmed := *req, w.fold.Window.Trimmed(cuts)
		trial.Expired = nil
		trimmed.Fill(&trial, w.frame.memoryMessage, math.MaxInt)

		var wire *model.Wire
		var streamed bool
		onChunk(model.Chunk{Reset: true})
		reply, err := w.stream(ctx, w.view.model, &trial, func(chunk model.Chunk) {
			if chunk.Wire != nil {
				wire, chunk.Wire = chunk.Wire, nil // the step describes the first request, unless this one is accepted
			}
			streamed = streamed || chunk.Text != ""
			onChunk(chunk)
		})
		if mayBlameHistory(err) {
			continue
		}
		if err == nil || streamed {
			onChunk(model.Chunk{Wire: wire})
			w.withhold(cuts, refusal, fitted)
		}
		return reply, err
	}
	return nil, refusal
}

func (w *worker) withhold(cuts []event.Cut, refusal error, fitted *plan.Plan) {
	before := fitted.Size
	fitted.Tokens.History = w.fold.Window.Trimmed(cuts).Tokens
	fitted.Size = w.gauge().Size(fitted.Tokens.Total())
	reason := "the provider refused the request, and took it without these: " + clip.Clean(refusal.Error())
	w.add(event.Event{Trimmed: &event.Trimmed{Cuts: cuts, Reason: reason, Before: before, After: fitted.Size}})
	w.agent.log.Warn("the provider refused a part of the history, which the model no longer sees",
		"session", w.ID(), "refs", refsOf(cuts), "error", refusal)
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
