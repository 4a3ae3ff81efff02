package heddle

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/event"
	"github.com/heddle/heddle/internal/fold"
	"github.com/heddle/heddle/internal/jsonx"
	"github.com/heddle/heddle/internal/plan"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
)

// Step is one request to the model.
type Step struct {
	// Index counts from 0 through the session.
	Index int       `json:"index"`
	RunID string    `json:"run_id"`
	At    time.Time `json:"at"`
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

// corrected scales the parts of an estimate so that they add up to size.
func corrected(estimate event.Tokens, size int) Tokens {
	t, total := Tokens(estimate), max(estimate.Total(), 1)
	t.History = size
	for _, part := range [...]*int{&t.Tools, &t.System, &t.Memory, &t.Summary, &t.Snapshot, &t.Schema} {
		*part = int(float64(*part) * float64(size) / float64(total))
		t.History -= *part
	}
	return t
}

func stepOf(e *event.Event) Step {
	s := e.Step
	return Step{
		Index: s.Index, RunID: e.Run, At: e.At, Model: cmp.Or(s.Answered, s.Model), Tokens: corrected(s.Tokens, s.Size), Estimate: s.Size,
		Budget: s.Budget, PressureLine: plan.PressureLine(s.Budget), Usage: s.Usage, UsageEstimated: s.Estimated, Dropped: s.Dropped,
		ServedModel: s.Served, RequestID: s.RequestID, StopDetails: s.StopDetails, Warnings: s.Warnings,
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
// provider, by the first of replayers that knows its format.
func (s *Session) Explain(ctx context.Context, step int, replayers ...model.Replayer) (Explanation, error) {
	var (
		x        = Explanation{Relief: []Relief{}, Changes: []state.Change{}}
		folded   fold.Session
		manifest *event.Step
		blobs    = map[string]string{}
	)
	for e, err := range event.Read(ctx, s.agent.store, s.id, 0) {
		if err == nil && manifest == nil {
			err = folded.Apply(e)
		}
		if err != nil {
			return x, s.describe(err)
		}
		if manifest != nil {
			if e.Merged != nil {
				x.Changes = append(x.Changes, shownChanges(e.Merged.Changes)...)
			}
			if e.Merged != nil || e.Step != nil || e.Ended != nil {
				break
			}
		} else if e.Step != nil {
			for _, blob := range e.Step.Blobs() {
				blobs[blob.Hash] = cmp.Or(blob.Text, blobs[blob.Hash])
			}
			if e.Step.Index == step {
				manifest, x.Step = e.Step, stepOf(e)
			}
		} else if folded.Steps == step {
			x.addRelief(project(s.ID(), e))
		}
	}
	if manifest == nil {
		return x, errorf(CodeNotFound, "session %q has no step %d: it has %d, counted from 0", s.ID(), step, folded.Steps)
	}
	if len(x.Dropped) > 0 {
		at := len(x.Relief)
		if at > 0 && x.Relief[at-1].Stage == StageSummary && x.Relief[at-1].Until > 0 {
			at-- // the drop was tried first
		}
		x.Relief = slices.Insert(x.Relief, at, Relief{Stage: StageDrop, Reason: "trimming did not bring the request under the pressure line", Items: x.Dropped})
	}
	if err := x.rebuild(&folded, manifest, blobs); err != nil {
		return x, err
	}
	r := s.agent.residents.hold(s.ID())
	defer r.release()
	if own, ok := r.currentModel().(model.Replayer); ok {
		replayers = append([]model.Replayer{own}, replayers...)
	}
	x.encode(manifest, json.RawMessage(blobs[manifest.Params.Hash]), replayers)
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

func (x *Explanation) rebuild(folded *fold.Session, manifest *event.Step, blobs map[string]string) error {
	x.Snapshot = folded.Window.Snapshots[manifest.Snapshot.Hash]
	x.Request = &model.Request{
		System: blobs[manifest.System.Hash], Snapshot: x.Snapshot, SnapshotTrusted: manifest.SnapshotTrusted,
		ToolChoice: manifest.ToolChoice, CacheKey: folded.Created.CacheKey,
	}
	folded.Window.Fill(x.Request, fold.UserMessage(blobs[manifest.Memory.Hash]), math.MaxInt)
	if schema := blobs[manifest.Schema.Hash]; schema != "" {
		x.Request.OutputSchema = json.RawMessage(schema)
	}
	if tools := blobs[manifest.Tools.Hash]; tools != "" {
		return jsonx.Unmarshal([]byte(tools), &x.Request.Tools)
	}
	return nil
}

func (x *Explanation) encode(manifest *event.Step, params json.RawMessage, replayers []model.Replayer) {
	if manifest.Encoder == "" {
		x.Note = "there is no body: the model did not encode one"
		return
	}
	x.Note = fmt.Sprintf("there is no body: no model here has the encoder %s", manifest.Encoder)
	for _, replayer := range replayers {
		body, digest, err := replayer.Replay(model.Wire{Encoder: manifest.Encoder, Params: params, Digest: manifest.Digest}, x.Request)
		switch {
		case errors.Is(err, errors.ErrUnsupported):
			continue
		case err != nil:
			x.Note = "there is no body: " + err.Error()
		case digest == manifest.Digest:
			x.Exact, x.Note = true, ""
		case manifest.Snapshot.Hash != "" && x.Snapshot == "":
			x.Note = "this is a reconstruction: the step's snapshot was not kept"
		default:
			x.Note = "this is a reconstruction: it differs from what was sent, which middleware may have changed"
		}
		x.Body = string(body)
		return
	}
}
