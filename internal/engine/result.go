package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/screen"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/internal/text/picture"
	"github.com/heddle/heddle/internal/tools/batch"
	"github.com/heddle/heddle/internal/tools/toolsearch"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
)

func errorResult(text string) model.ToolResult {
	return model.ToolResult{Content: []model.Part{model.TextPart(clip.Clean(text))}, IsError: true}
}

// refuse ends a call that does not run now. One that started before may have had its effect.
func (r *runner) refuse(call *fold.Call, reason string) {
	if call.Started {
		r.endUnknown(call, "The call was interrupted and could not be repeated. "+reason, true)
		return
	}
	r.addResult(call, r.guard(call, &event.CallEnded{Result: errorResult(reason)}))
}

// endUnknown ends a call that started and never finished. The guard may count that as a failure.
func (r *runner) endUnknown(call *fold.Call, why string, isFailure bool) {
	ended := &event.CallEnded{
		Result:  errorResult(why + " Its outcome is unknown: it may or may not have taken effect. Check before you repeat it."),
		Unknown: true,
	}
	if call.Wait != nil {
		ended.Usage = call.Wait.Pending.Usage
	}
	for _, wait := range call.StepWaits {
		ended.Usage = ended.Usage.Add(wait.Pending.Usage)
	}
	if isFailure {
		r.guard(call, ended)
	}
	r.addResult(call, ended)
}

// end records the result of a call that ran.
func (r *runner) end(ctx context.Context, call *fold.Call, outcome batch.Outcome) {
	result := outcome.Result
	if outcome.Err != nil {
		result = tool.Result{Content: errorResult(outcome.Err.Error()).Content, IsError: true, Usage: result.Usage}
	}
	original := result
	if len(r.view.plugins.Names()) > 0 || r.checkRequired() != nil {
		// The effect has happened, so a stop must not cost its result.
		ctx, done := withGrace(ctx, hookGrace)
		defer done()
		seen, err := plugin.ToolResult.Run(ctx, r.engine.Registry, plugin.Outcome{Call: r.callMaker(call)(), Result: result})
		if err == nil {
			outcome.Result = seen.Result
			outcome, err = screen.Pass(ctx, r.storeHook(), outcome, screenOutcome)
			seen.Result = outcome.Result
		}
		if err != nil {
			seen.Result = tool.Result{Content: errorResult("The call ran, but its result was withheld: " + err.Error()).Content, IsError: true}
		}
		seen.Result.Usage = result.Usage
		result = seen.Result
	}
	ended := &event.CallEnded{
		Result: model.ToolResult{Content: acceptContent(result.Content, r.view.Limits.ResultBytes), IsError: result.IsError},
		Usage:  result.Usage,
	}
	if len(result.Raw) <= r.view.Limits.ResultBytes && result.Raw != nil && jsonx.Check(result.Raw) == nil {
		ended.Raw = slices.Clone(result.Raw)
	}
	if !result.IsError {
		ended.Writes = outcome.Writes
		ended.Direct = r.toolOf(call) != nil && r.toolOf(call).ReturnDirect
		if call.Name == toolsearch.Name {
			if result.Raw == nil { // it was dropped, since a hook changed the text alone
				result.Raw = original.Raw
			}
			ended.Revealed = toolsearch.Found(result)
		}
	}
	if call.Edited && (r.detached != nil || r.isModelsBatch()) { // a workflow's result is for a program
		note(ended, "The approver changed the arguments to "+call.Arguments)
	}
	r.addResult(call, r.guard(call, ended))
}

func screenOutcome(s *screen.Screen, outcome batch.Outcome) batch.Outcome {
	outcome.Result, outcome.Writes = s.Result(outcome.Result), s.Writes(outcome.Writes)
	return outcome
}

// acceptContent keeps the clean text and the images of a result, up to a size.
// Text that grows much when it is stored, as binary data does, is cut sooner.
func acceptContent(content []model.Part, maxBytes int) (accepted []model.Part) {
	room, storedRoom := maxBytes, clip.StoredLimit(maxBytes)
	for _, part := range content {
		if part.Image != nil {
			var err error
			if part, err = picture.Accept(*part.Image); err != nil {
				part = model.TextPart("[An image is left out: " + err.Error() + ".]")
			}
		}
		if part.Image != nil {
			if room -= len(part.Image.Data); room >= 0 {
				accepted = append(accepted, part)
			}
		} else if part.Text != "" {
			allowed := part.Text[:min(len(part.Text), room)]
			text, stored := clip.Storable(allowed, storedRoom)
			accepted = append(accepted, model.TextPart(clip.Clean(text)))
			if len(text) < len(allowed) {
				return append(accepted, cutNotice(maxBytes-room+len(text)))
			}
			room, storedRoom = room-len(part.Text), storedRoom-stored
		}
		if room < 0 {
			return append(accepted, cutNotice(maxBytes))
		}
	}
	return accepted
}

func cutNotice(kept int) model.Part {
	return model.TextPart(fmt.Sprintf("\n[The result was cut at %d bytes.]", kept))
}

// guard counts repeats of the call. It warns the model of them, and stops a run that keeps failing.
func (r *runner) guard(call *fold.Call, ended *event.CallEnded) *event.CallEnded {
	if r.view.DisableGuard || !r.isModelsBatch() {
		return ended
	}
	if r.failures == nil {
		r.failures = batch.FailuresIn(r.fold.State)
	}
	var failures int
	failures, ended.Guard = batch.Guard(r.failures, call.Name, call.Fingerprint, ended.Result.IsError)
	if failures == batch.WarnAt {
		note(ended, fmt.Sprintf("Warning: this same call has failed %d times. Change your approach: one more failure stops the run.", failures))
	}
	if !ended.Result.IsError && !ended.Direct {
		if n := r.fold.Window.Repeats(call, &ended.Result) + 1; n >= batch.WarnAt {
			note(ended, fmt.Sprintf("Warning: this same call has given this same result %d times. Use the result, or try something else.", n))
		}
	}
	ended.Tripped = failures >= batch.StopAt
	return ended
}

func note(ended *event.CallEnded, text string) {
	ended.Result.Content = append(slices.Clip(ended.Result.Content), model.TextPart("\n\n["+text+"]"))
}

func (r *runner) addResult(call *fold.Call, ended *event.CallEnded) {
	ended.Call, ended.Result.CallID, ended.Result.Name = call.Index, call.ID, call.Name
	ended.Transfer = r.transferOf(call)
	for _, wait := range (fold.Batch{call}).Waits() {
		r.withdraw(wait)
	}
	r.journal.addFor(call, event.Event{CallEnded: ended})
}
