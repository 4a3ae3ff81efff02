package heddle

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/clip"
	"github.com/heddle/heddle/internal/event"
	"github.com/heddle/heddle/internal/fold"
	"github.com/heddle/heddle/internal/jsonx"
	"github.com/heddle/heddle/internal/plan"
	"github.com/heddle/heddle/internal/safely"
	"github.com/heddle/heddle/internal/tokens"
	"github.com/heddle/heddle/internal/toolcall"
	"github.com/heddle/heddle/model"
)

// request returns the step's request, without its history and snapshot.
func (w *worker) request() model.Request {
	req := model.Request{
		Tools: w.toolbox.definitions, System: w.frame.system.Text, OutputSchema: w.outputSchema(),
		CacheKey: w.fold.Created.CacheKey, Env: w.view.env, Memo: &w.memo,
	}
	// A choice that demands a call would never let the run end.
	if choice, run := w.agent.opts.ToolChoice, w.fold.Run; choice == model.ToolChoiceNone || run != nil && run.Steps == 0 {
		req.ToolChoice = choice
	}
	return req
}

// ask streams the model's reply, and adds it whole or not at all. The exception
// is a run that is stopped, which keeps the text that had arrived. Unless the
// request has just been made smaller, an empty reply is taken for an overflow.
func (w *worker) ask(ctx context.Context, fitted plan.Plan, shrunk bool) error {
	if err := w.commit(ctx); err != nil {
		return err
	}
	req := w.request()
	req.Snapshot, req.SnapshotTrusted = fitted.Snapshot, fitted.SnapshotTrusted
	w.fold.Window.Fill(&req, w.frame.memoryMessage, math.MaxInt)

	var wire *model.Wire
	var warnings []string
	draft := w.resident.startDraft(w.fold.Run.ID, w.fold.Seq)
	reply, err := w.streamStep(ctx, &req, &fitted, func(chunk model.Chunk) {
		wire = cmp.Or(chunk.Wire, wire)
		if chunk.Warning != "" {
			warnings = append(warnings, chunk.Warning)
		}
		if chunk.Reset {
			draft = w.resident.startDraft(draft.run, draft.after)
		}
		w.resident.extendDraft(draft, chunk.Reasoning, true)
		w.resident.extendDraft(draft, chunk.Text, false)
	})
	afterResults := len(req.Messages) > 0 && req.Messages[len(req.Messages)-1].Role == model.RoleTool
	if !shrunk && fitted.Tokens.History > minCeiling && isEmpty(reply, err, afterResults) {
		err = &model.Error{Failure: model.FailureOverflow, Message: "the reply is empty, as it is from some servers when a request is too large"}
	}
	if err != nil && (overflowIn(err) != nil || ctx.Err() != nil && !endsRun(context.Cause(ctx))) {
		return modelError(err) // the same step is asked again, now or on resuming
	}
	step := w.manifest(&req, fitted, wire)
	for _, warning := range warnings {
		w.warn(step, warning)
	}
	if err != nil {
		if failure, ok := errors.AsType[*model.Error](err); ok {
			step.RequestID = clip.Clean(failure.RequestID)
		}
		w.add(event.Event{Step: step})
		if text := clip.Clean(draft.text()); ctx.Err() != nil && strings.TrimSpace(text) != "" {
			w.add(event.Event{Reply: &event.Reply{Message: w.fold.Messages, Parts: []model.Part{model.TextPart(text)}, Stopped: true}})
		}
		return modelError(err)
	}
	stored := w.acceptReply(reply)
	w.account(step, reply, stored.Parts)
	w.findCallInText(step, stored)
	w.add(event.Event{Step: step})
	if len(stored.Parts) == 0 && stored.Finish == model.FinishStop && !afterResults {
		return errorf(CodeModel, "%s gave an empty reply", step.Model)
	}
	w.add(event.Event{Reply: stored})
	return nil
}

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

// warn logs a warning and adds it to the step, unless the run has had it.
func (w *worker) warn(step *event.Step, warning string) {
	if warning = clip.Clean(warning); !slices.Contains(w.fold.Run.Warnings, warning) && !slices.Contains(step.Warnings, warning) {
		step.Warnings = append(step.Warnings, warning)
		w.agent.log.Warn(warning, "session", w.ID(), "model", step.Model)
	}
}

// findCallInText notices a reply that is only a call written as text. Such a call
// never runs: the model is asked once more, and after that the run has a warning.
func (w *worker) findCallInText(step *event.Step, reply *event.Reply) {
	if reply.Key != "" || reply.Finish != model.FinishStop || step.Schema.Hash != "" || step.ToolChoice == model.ToolChoiceNone {
		return
	}
	name, found := toolcall.InText((&model.Message{Parts: reply.Parts}).Text(), w.toolbox.has)
	switch run := w.fold.Run; {
	case !found:
	case run.Reminded || run.Steps+1 >= w.agent.opts.Limits.Steps:
		w.warn(step, "the model wrote a call of "+name+" as text, so it did not run: the server may lack a parser for this model's tool calls")
	default:
		reply.CallInText = name
	}
}

// stream sends one request through the middleware, and returns its reply.
func (w *worker) stream(ctx context.Context, m model.Model, req *model.Request, onChunk func(model.Chunk)) (*model.Reply, error) {
	return safely.Get(w.agent.log, "the model", func() (*model.Reply, error) {
		req.Model = m.Name()
		send := model.StreamFunc(m.Stream)
		for _, wrap := range slices.Backward(w.agent.opts.ModelMiddleware) {
			send = wrap(send)
		}
		var reply *model.Reply
		for chunk, err := range send(ctx, req) {
			if err != nil {
				return nil, err
			}
			reply = cmp.Or(chunk.Reply, reply)
			onChunk(chunk)
		}
		if reply == nil {
			return nil, fmt.Errorf("the stream of %s ended without a reply", m.Name())
		}
		if err := fold.CheckParts(model.RoleAssistant, reply.Parts); err != nil {
			return nil, fmt.Errorf("the reply of %s is malformed: %w", m.Name(), err)
		}
		return reply, nil
	})
}

func modelError(err error) *Error {
	failure, _ := errors.AsType[*model.Error](err)
	switch {
	case mayBlameHistory(err):
		return errorf(event.CodeInvalidRequest, "%w", err)
	case failure != nil && failure.Failure != "":
		return errorf(Code("model_"+failure.Failure), "%w", err)
	default:
		return errorf(CodeModel, "%w", err)
	}
}

// manifest records a request, with the text of only those blobs that the journal lacks.
func (w *worker) manifest(req *model.Request, fitted plan.Plan, wire *model.Wire) *event.Step {
	f := &w.frame
	step := &event.Step{
		Index: w.fold.Steps, Model: w.view.model.Name(),
		System: f.system.Blob, Memory: f.memory.Blob, Schema: f.schema.Blob, Tools: w.toolbox.blob,
		Snapshot: event.NewBlob(req.Snapshot), Messages: [2]int{w.fold.Window.From, w.fold.Messages}, ToolChoice: req.ToolChoice,
		Tokens: fitted.Tokens, Size: fitted.Size, Budget: w.limits().Budget, Dropped: fitted.Dropped, SnapshotTrusted: req.SnapshotTrusted,
	}
	if wire != nil {
		f.params.set(string(wire.Params))
		step.Encoder, step.Params, step.Digest = wire.Encoder, f.params.Blob, wire.Digest
	}
	for _, blob := range step.Blobs() {
		if slices.Contains(w.fold.Blobs, blob.Hash) {
			blob.Text = ""
		}
	}
	if w.setup.budget.ForgetSnapshots || w.fold.Window.Snapshots[step.Snapshot.Hash] != "" {
		step.Snapshot.Text = ""
	}
	return step
}

// account adds what a reply cost to its step, and judges whether the count can be believed.
func (w *worker) account(step *event.Step, reply *model.Reply, parts []model.Part) {
	if reply.Model != step.Model {
		step.Answered = reply.Model
	}
	step.Served, step.RequestID = clip.Clean(reply.ServedModel), clip.Clean(reply.RequestID)
	if reply.StopDetails != nil && jsonx.Check(reply.StopDetails) == nil {
		step.StopDetails = slices.Clone(reply.StopDetails)
	}
	estimate, reported := step.Tokens.Total(), reply.Usage.InputTokens
	if reply.UsageSummed {
		reported = 0 // The sum of several requests does not tell the size of one.
	}
	step.Usage, step.Trusted = reply.Usage, w.gauge().Plausible(estimate, reported)
	switch {
	case reply.Usage == model.Usage{}:
		step.Usage = model.Usage{InputTokens: step.Size, OutputTokens: tokens.Message(&model.Message{Parts: parts})}
		step.Estimated = true
	case !step.Trusted && reported > 0 && step.Size > 2*minCeiling && !w.warned:
		w.warned = true
		w.agent.log.Warn("the provider counted far less input than was sent: it may be truncating prompts",
			"session", w.ID(), "model", step.Model, "counted", reported, "estimated", step.Size)
	}
}

// acceptReply makes a reply safe to send again: clean text, no blank message,
// call ids that are unique in the window, and arguments that are JSON objects.
func (w *worker) acceptReply(reply *model.Reply) *event.Reply {
	stored := &event.Reply{Message: w.fold.Messages, Parts: clip.CleanParts(reply.Parts), Finish: cmp.Or(reply.Finish, model.FinishStop)}
	var ids []string
	for i, part := range stored.Parts {
		if part.Call == nil {
			continue
		}
		call := &model.ToolCall{ID: clip.Clean(part.Call.ID), Name: cmp.Or(clip.Clean(part.Call.Name), "unnamed")}
		if call.ID == "" || slices.Contains(ids, call.ID) || w.calls.Has(w.fold, call.ID) {
			call.ID = newID("call_")
		}
		written := part.Call.Arguments
		if !w.agent.opts.StrictArguments && stored.Finish == model.FinishStop {
			call.Name, written = w.toolbox.mend(call.Name, written)
		}
		var problem string
		if call.Arguments, problem = acceptArguments(written, stored.Finish); problem != "" {
			if stored.Problems == nil {
				stored.Problems = map[int]string{}
			}
			stored.Problems[len(ids)] = problem
		}
		stored.Parts[i].Call, ids = call, append(ids, call.ID)
	}
	if len(ids) > 0 {
		stored.Key = newID("")
	} else if isBlank(stored.Parts) {
		stored.Parts = nil
	}
	return stored
}

// acceptArguments replaces arguments that are broken with {}, and says why the call cannot run.
func acceptArguments(written string, finish model.Finish) (arguments, problem string) {
	const quoted = 300
	arguments = clip.Clean(written)
	if strings.TrimSpace(arguments) == "" {
		arguments = "{}"
	}
	if err := jsonx.Check(json.RawMessage(arguments)); err != nil {
		arguments, problem = "{}", fmt.Sprintf("The arguments are not valid JSON (%v). They began: %s", err, clip.Head(arguments, quoted))
	} else if !jsonx.IsObject(json.RawMessage(arguments)) {
		arguments, problem = "{}", "The arguments must be a JSON object, and were: "+clip.Head(arguments, quoted)
	}
	switch finish {
	case model.FinishLength:
		problem = "The call did not run, because the output limit cut its reply."
	case model.FinishRefused:
		problem = "The call did not run, because its reply was refused."
	}
	return arguments, problem
}

// isBlank reports whether parts have neither an image nor any text but spaces.
func isBlank(parts []model.Part) bool {
	return !slices.ContainsFunc(parts, func(p model.Part) bool {
		return p.Image != nil || p.Kind == model.KindText && strings.TrimSpace(p.Text) != ""
	})
}
