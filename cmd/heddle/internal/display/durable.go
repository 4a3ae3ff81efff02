package display

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
	"github.com/heddle/heddle/tool"
)

// Call describes a call on one line.
func Call(name string, object json.RawMessage) string {
	return terminal.Line(name, lineChars) + spaced(arguments(string(object), lineChars))
}

// inBackground adds a call's handle, if it has one, to its name.
func inBackground(name, handle string) string {
	if handle == "" {
		return name
	}
	return name + " [" + terminal.Line(handle, lineChars) + "]"
}

// logDurable shows an event of a workflow, a step, a timer, a signal, a claim or a background call.
func (p *Printer) logDurable(e heddle.Event) {
	switch e.Type {
	case heddle.EventCalled:
		p.calls = map[string]call{e.Call.ID: {name: e.Call.Name, arguments: string(*e.Call.Arguments)}}
	case heddle.EventCallStepEnded:
		p.showStep(inBackground(e.Call.Name, e.Background), e.Call.Step)
	case heddle.EventCallWaiting:
		if wait := e.Pending; wait.Kind == tool.WaitTimer {
			p.Note(fmt.Sprintf("%s sleeps until %s (%s)", inBackground(wait.Tool, wait.Background), clock(wait.ExpiresAt), wait.Name))
		}
	case heddle.EventSignal:
		p.Note(terminal.Line(fmt.Sprintf("signal %s: %s", e.Text, e.Answer.Result), 2*lineChars))
	case heddle.EventCallClaimed:
		p.Note(fmt.Sprintf("a worker holds %s until %s", e.Lease.PendingID, clock(e.Lease.Until)))
	case heddle.EventClaimLapsed:
		p.Warn(fmt.Sprintf("the worker's claim on %s ran out, so the call is offered again", e.Lease.PendingID))
	case heddle.EventCallCancelled:
		p.Note(inBackground(e.Call.Name, e.Background) + " is cancelled")
	case heddle.EventRunParked:
		p.Warn(fmt.Sprintf("%s is %s: %s", e.Background, ParkedUntil(e.Delay.Until), e.Delay.Message))
	case heddle.EventInput:
		if e.Message.Origin == heddle.OriginCall {
			p.Note("the model is told how a background call ended")
			p.showMerge(e)
		}
	}
}

func (p *Printer) showStep(of string, step *heddle.CallStep) {
	name := terminal.Line(of+", step "+step.Name, 2*lineChars)
	switch failure := terminal.Line(step.Error, 3*lineChars); {
	case step.OutcomeUnknown:
		p.Line(p.style.Yellow("? " + name + ": interrupted, and may have taken effect"))
	case step.Retry:
		p.Warn(name + " failed, and is tried again: " + failure)
	case step.Error != "":
		p.Line(p.style.Red("✗ " + name + ": " + failure))
	default:
		p.Note(name + ": " + terminal.Line(string(step.Value), lineChars))
	}
}

var decisions = map[tool.Decision]string{tool.Approve: "approved", tool.ApproveAlways: "approved for the session", tool.Reject: "rejected"}

// showDecision says how a wait ended that got no result.
func (p *Printer) showDecision(e heddle.Event) {
	wait, answer := e.Pending, e.Answer
	name, by := inBackground(wait.Tool, wait.Background), " by "+cmp.Or(answer.By, "the host")
	switch ranOut := answer.By == "" && !wait.ExpiresAt.IsZero() && !e.At.Before(wait.ExpiresAt); {
	case wait.Kind == tool.WaitTimer && answer.Decision != tool.Reject && ranOut:
		p.Note(name + " wakes")
	case wait.Kind == tool.WaitTimer && answer.Decision != tool.Reject:
		p.Note(name + ": woken early" + by)
	case answer.Decision == tool.Reject && ranOut:
		p.Note(name + ": the wait expired")
	default:
		p.Note(name + ": " + decisions[answer.Decision] + by)
	}
}
