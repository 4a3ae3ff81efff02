package heddle

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/budget/plan"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/explain"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
)

// Step is one request to the model.
type Step struct {
	// Index counts from 0 through the session.
	Index int       `json:"index"`
	RunID string    `json:"run_id"`
	At    time.Time `json:"at"`
	// Agent names the one that asked, if the agent has specialists.
	Agent string `json:"agent,omitzero"`
	// Model is the one that answered.
	Model string `json:"model"`
	// ServedModel and RequestID are the server's own names for the model and the request, if it gave them.
	ServedModel string `json:"served_model,omitzero"`
	RequestID   string `json:"request_id,omitzero"`
	// Tokens is the size that was estimated, part by part, and Estimate their sum.
	Tokens       Tokens `json:"tokens"`
	Estimate     int    `json:"estimate"`
	Budget       int    `json:"budget"`
	PressureLine int    `json:"pressure_line"`
	// Usage is the provider's count, or an estimate if UsageEstimated.
	Usage          model.Usage `json:"usage"`
	UsageEstimated bool        `json:"usage_estimated,omitzero"`
	// Dropped lists the optional contributions that were left out.
	Dropped []string `json:"dropped,omitempty"`
	// StopDetails is the provider's account of a refusal.
	StopDetails json.RawMessage `json:"stop_details,omitzero"`
	// Warnings holds those of [Result.Warnings] that arose at this step.
	Warnings []string `json:"warnings,omitempty"`
}

// Tokens is the size of each part of a request.
type Tokens struct {
	Tools    int `json:"tools"`
	System   int `json:"system"`
	Memory   int `json:"memory"`
	Summary  int `json:"summary"`
	History  int `json:"history"`
	Snapshot int `json:"snapshot"`
	Schema   int `json:"schema"`
}

func stepOf(e *event.Event) Step {
	s := e.Step
	return Step{
		Index: s.Index, RunID: e.Run, At: e.At, Model: cmp.Or(s.Answered, s.Model), Tokens: Tokens(s.Tokens.ScaledTo(s.Size)), Estimate: s.Size,
		Budget: s.Budget, PressureLine: plan.PressureLine(s.Budget), Usage: s.Usage, UsageEstimated: s.Estimated, Dropped: s.Dropped,
		ServedModel: s.Served, RequestID: s.RequestID, StopDetails: s.StopDetails, Warnings: s.Warnings, Agent: e.Agent,
	}
}

// Steps yields the session's steps from index from on.
func (s *Session) Steps(ctx context.Context, from int) iter.Seq2[Step, error] {
	return func(yield func(Step, error) bool) {
		start, err := s.agent.store.Find(ctx, s.id, event.StepKey(max(from, 0)))
		if err != nil {
			yield(Step{}, s.describe(err))
		}
		if err != nil || start == 0 {
			return
		}
		for e, err := range event.Read(ctx, s.agent.store, s.id, start-1) {
			if err != nil {
				yield(Step{}, s.describe(err))
				return
			}
			if e.Step != nil && e.Step.Index >= from && !yield(stepOf(e), nil) {
				return
			}
		}
	}
}

// Explanation is what the model saw at one step, what was left out, and why.
type Explanation struct {
	Step
	// Relief lists what was done since the step before, in order.
	Relief   []Relief `json:"relief"`
	Snapshot string   `json:"snapshot"`
	// Changes is what the step's calls did to the state.
	Changes []state.Change `json:"changes"`
	// Request is the request as the runtime made it, before any middleware.
	Request *model.Request `json:"-"`
	// Body is the request on the wire, or empty if no model could encode it.
	Body string `json:"body"`
	// Exact reports that Body has the digest of what was sent. If not, Note says why.
	Exact bool   `json:"exact"`
	Note  string `json:"note,omitzero"`
}

// Explain rebuilds a past step from the journal, which it reads up to there.
// The body is encoded by the session's model or, where the step used another
// provider, by the first of replayers, or of the specialists' models, that knows its format.
func (s *Session) Explain(ctx context.Context, step int, replayers ...model.Replayer) (Explanation, error) {
	x := Explanation{Relief: []Relief{}, Changes: []state.Change{}}
	stored, err := explain.Load(ctx, s.agent.store, s.id, step)
	if err != nil {
		return x, s.describe(err)
	}
	if stored.Event == nil {
		return x, errorf(CodeNotFound, "session %q has no step %d: it has %d, counted from 0", s.ID(), step, stored.Steps)
	}
	x.Step, x.Request, x.Snapshot = stepOf(stored.Event), stored.Request, stored.Request.Snapshot
	x.Changes = append(x.Changes, shownChanges(stored.Changes)...)
	for _, e := range stored.Before {
		x.addRelief(project(s.ID(), e))
	}
	if len(x.Dropped) > 0 {
		at := len(x.Relief)
		if at > 0 && x.Relief[at-1].Stage == StageSummary && x.Relief[at-1].Until > 0 {
			at-- // the drop was tried first
		}
		x.Relief = slices.Insert(x.Relief, at, Relief{Stage: StageDrop, Reason: "trimming did not bring the request under the pressure line", Items: x.Dropped})
	}
	if own, ok := s.agent.live.Model(ctx, s.ID()).(model.Replayer); ok {
		replayers = append([]model.Replayer{own}, replayers...)
	}
	for _, specialist := range s.agent.engine.Config().Specialists {
		if theirs, ok := specialist.Model.(model.Replayer); ok {
			replayers = append(slices.Clip(replayers), theirs)
		}
	}
	body, note := stored.Encode(slices.Concat(replayers, s.agent.listedReplayers()))
	x.Body, x.Note, x.Exact = string(body), note, note == ""
	return x, nil
}

// addRelief joins the end of a compaction to its start.
func (x *Explanation) addRelief(e Event) {
	if e.Relief == nil {
		return
	}
	if last := len(x.Relief) - 1; last >= 0 && (e.Type == EventCompactionCompleted || e.Type == EventCompactionFailed) && x.Relief[last].Stage == e.Relief.Stage {
		reason := x.Relief[last].Reason
		if e.Type == EventCompactionFailed {
			reason += "; it failed: " + e.Relief.Reason
		}
		e.Relief.Reason, x.Relief = reason, x.Relief[:last]
	}
	x.Relief = append(x.Relief, *e.Relief)
}
