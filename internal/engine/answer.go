package engine

import (
	"errors"
	"fmt"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/tool"
)

// AcceptAnswer checks that an answer suits its wait, so that a mistake does not
// use the wait up, and returns it in the form that is stored.
func (e *Engine) AcceptAnswer(wait *event.CallWaiting, answer tool.Answer) (_ tool.Answer, err error) {
	kind := wait.Pending.Kind
	approves := answer.Decision == tool.Approve || answer.Decision == tool.ApproveAlways
	switch {
	case !approves && answer.Decision != tool.Reject && answer.Decision != "":
		return answer, fmt.Errorf("unknown decision %q: use approve, approve_always or reject", answer.Decision)
	case kind == tool.WaitApproval && (answer.Decision == "" || answer.Result != nil):
		return answer, errors.New("it waits for approval: approve or reject it")
	case kind == tool.WaitTimer && (answer.Decision == "" || answer.Result != nil):
		return answer, errors.New("it is a timer: approve it to end it early, or reject it")
	case kind != tool.WaitExternal && answer.Claim != "":
		return answer, errors.New("only an external call can have a claim")
	case kind == tool.WaitSignal && answer.Decision != tool.Reject && answer.Result == nil:
		return answer, errors.New("it waits for a signal: give its value as the result, or reject it")
	case answer.Arguments != nil && wait.Step != "" && wait.Pending.RelayedID == "":
		return answer, errors.New("the call has started, so its arguments cannot change")
	case kind != tool.WaitApproval && kind != tool.WaitTimer && answer.Decision != tool.Reject && answer.Result == nil && answer.Error == "":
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
		if !wait.Suspended && wait.Step == "" { // the runner checks in any case
			if err := e.Config().Catalog.CheckArguments(wait.Pending.Tool, answer.Arguments); err != nil {
				return answer, fmt.Errorf("invalid arguments: %w", err)
			}
		}
	}
	answer.By, answer.Error = clip.Clean(answer.By), clip.Clean(answer.Error)
	return answer, nil
}
