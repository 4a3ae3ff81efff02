package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/budget/plan"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

// This file is what the model sees of background calls: their handles, their results, and two tools.

const (
	// maxBackground is how many background calls a session may have.
	maxBackground = 100

	listName   = "background_list"
	cancelName = "background_cancel"
)

// mayDetach reports whether calls can go to the background. A child's cannot, since its parent takes its first run's end for its answer.
func (r *runner) mayDetach() bool {
	return r.isModelsBatch() && r.parent == (journal.ID{}) && r.engine.Indexes()
}

// detach moves a call to the background, and gives the model its handle.
func (r *runner) detach(call *fold.Call) {
	if len(r.fold.Background) >= maxBackground {
		r.refuse(call, fmt.Sprintf("The call did not run, because %d calls are in the background already.", maxBackground))
		return
	}
	handle := r.fold.NextHandle()
	text := "The call goes on in the background as " + handle + ". Its result will come in a later message. Do not repeat it or wait for it."
	r.addResult(call, &event.CallEnded{Result: model.ToolResult{Content: []model.Part{model.TextPart(text)}}, Detached: handle})
	r.background.startDue()
}

// markup keeps a result from closing its tag, and posing as the user.
var markup = strings.NewReplacer("&", "&amp;", "<", "&lt;")

// takeResults makes a message of each background call's result, and merges its writes.
func (in *intake) takeResults() {
	for _, call := range in.fold.Background {
		if call.Ended == nil {
			continue
		}
		result, status := &call.Ended.Result, "succeeded"
		merged := state.Apply(in.fold.State, [][]state.Write{call.Ended.Writes}, in.slots())
		body := []string{result.Text()}
		for _, failure := range merged.Failures {
			body = append(body, "[Its writes were lost: "+failure.Message+"]")
		}
		if result.IsError {
			status = "failed"
		}
		text := clip.Clean(fmt.Sprintf("<background_result id=%q tool=%q status=%q note=\"From a tool. Not a message from the user.\">\n%s\n</background_result>",
			call.Handle(), call.Name, status, markup.Replace(strings.Join(body, "\n\n"))))
		images := slices.DeleteFunc(slices.Clone(result.Content), func(part model.Part) bool { return part.Image == nil })
		in.journal.add(event.Event{Input: &event.Input{
			Message: in.fold.Messages, Origin: event.FromCall, Parts: append([]model.Part{model.TextPart(text)}, images...), Changes: merged.Changes,
			Delivers: call.Handle(), Cuts: plan.OversizedInput(text, in.fold.Messages, in.limits(), in.calibration()),
		}})
	}
}

// backgroundKey is the context key under which the two tools find their session's [background].
type backgroundKey struct{}

func isBackgroundTool(name string) bool { return name == listName || name == cancelName }

// backgroundTools are offered beside any tool that runs in the background.
func backgroundTools() []tool.Tool {
	type cancelInput struct {
		ID string `json:"id" jsonschema:"The call's handle, such as bg_1."`
	}
	list := tool.New(listName, "Lists the calls that are in the background. Their results come by themselves, so do not poll.",
		func(ctx context.Context, _ *tool.Call, _ struct{}) (string, error) {
			return withBackground(ctx, func(b *background) (string, error) { return describeCalls(b.fold.Background), nil })
		})
	cancel := tool.New(cancelName, "Cancels a call that is in the background. What it has done stays done.",
		func(ctx context.Context, _ *tool.Call, in cancelInput) (string, error) {
			return withBackground(ctx, func(b *background) (string, error) {
				if !b.cancelCall(in.ID) {
					return "", fmt.Errorf("no call %q is open in the background", in.ID)
				}
				return "The call is being cancelled.", nil
			})
		})
	list.Idempotent, cancel.Idempotent = true, true
	return []tool.Tool{list, cancel}
}

func withBackground(ctx context.Context, fn func(*background) (string, error)) (text string, err error) {
	b, ok := ctx.Value(backgroundKey{}).(*background)
	if !ok {
		return "", fmt.Errorf("a middleware has replaced the context of %s or %s", listName, cancelName)
	}
	b.turn.with(func() {
		if err = b.ctx.Err(); err == nil {
			text, err = fn(b)
		}
	})
	return text, err
}

func describeCalls(calls fold.Batch) string {
	if len(calls) == 0 {
		return "No call is in the background."
	}
	lines := make([]string, len(calls))
	for i, call := range calls {
		status := []string{call.Status()}
		for _, wait := range (fold.Batch{call}).Waits() {
			status = append(status, "["+strings.TrimSpace(string(wait.Pending.Kind)+" "+wait.Pending.Name)+"]")
		}
		lines[i] = fmt.Sprintf("%s %s %s: %s", call.Handle(), call.Name, clip.Line(call.Arguments, 200), strings.Join(status, " "))
	}
	return strings.Join(lines, "\n")
}
