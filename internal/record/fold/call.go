package fold

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/tool"
)

// Call is the progress of one tool call.
type Call struct {
	Index         int
	ID, Name, Key string
	// Arguments are the model's, or those of the approver if Edited.
	Arguments string
	Edited    bool
	// Specialist names the agent that made the call, unless that is the first.
	Specialist string `json:",omitzero"`
	// Problem says why the call cannot run.
	Problem string

	// Started is true from the call's start until its result or suspension.
	Started, Idempotent bool
	Approved            bool
	// Wait is the latest wait of the call as a whole, which is open until Answer is set.
	Wait   *event.CallWaiting `json:",omitzero"`
	Answer *tool.Answer       `json:",omitzero"`
	Ended  *event.CallEnded   `json:",omitzero"`
	// Reentry is the last suspension that was answered. A later wait for approval keeps it.
	Reentry *event.Answered `json:",omitzero"`

	// Steps has the steps of a durable call, StepWaits its open waits, and StepAnswers
	// the ends of its other waits. Paused holds from when the tool returns until one more wait ends.
	Steps       map[string]Step            `json:",omitzero"`
	StepWaits   []*event.CallWaiting       `json:",omitzero"`
	StepAnswers map[string]*event.Answered `json:",omitzero"`
	Paused      bool                       `json:",omitzero"`

	// Claims has the last claim on each external wait, by the wait's id. One that has lapsed has no Until.
	Claims map[string]event.Claim `json:",omitzero"`

	// Detached is set on a background call.
	Detached *Detached `json:",omitzero"`
}

// Step is the progress of one step of a durable call.
type Step struct {
	// Started is true while an attempt has no outcome.
	Started, Idempotent bool
	// Failures counts the attempts that are followed by another.
	Failures int
	Ended    *event.StepEnded `json:",omitzero"`
}

// Ref names the call in an event.
func (c *Call) Ref() event.CallRef { return event.CallRef{Call: c.Index, ID: c.ID, Name: c.Name} }

// Waits reports whether the call can do nothing until a wait has ended.
func (c *Call) Waits() bool { return c.Ended == nil && (c.Paused || c.Wait != nil && c.Answer == nil) }

// StepWait returns the open wait of a durable call that has the key, or nil.
func (c *Call) StepWait(key string) *event.CallWaiting {
	if i := slices.IndexFunc(c.StepWaits, func(wait *event.CallWaiting) bool { return wait.Step == key }); i >= 0 {
		return c.StepWaits[i]
	}
	return nil
}

// Deadline is when one of the call's waits, or the claim on it, runs out. It is zero for never.
func (c *Call) Deadline(wait *event.CallWaiting) time.Time {
	return Earliest(wait.Pending.ExpiresAt, c.Claims[wait.Pending.ID].Until)
}

// IsClaimed reports whether a worker holds the wait, or did when that ended.
func (c *Call) IsClaimed(wait *event.CallWaiting) bool {
	return !c.Claims[wait.Pending.ID].Until.IsZero()
}

// Attempt numbers the claim that holds the wait or, if none does, the next.
func (c *Call) Attempt(wait *event.CallWaiting) int {
	last := c.Claims[wait.Pending.ID].Attempt
	if c.IsClaimed(wait) {
		return last
	}
	return last + 1
}

// Earliest returns the earlier of two times, where zero means never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Suspended reports whether the tool itself asked for the call's latest wait.
func (c *Call) Suspended() bool { return c.Wait != nil && c.Wait.Suspended }

// Fingerprint is the same for calls of one tool with equal arguments.
func (c *Call) Fingerprint() string {
	arguments := c.Arguments
	if canonical, err := jsonx.Canonical(json.RawMessage(arguments)); err == nil {
		arguments = string(canonical)
	}
	return event.NewBlob(c.Name + "\x00" + arguments).Hash
}

// callOf returns the index of the call that an event is about.
func callOf(e *event.Event) int {
	switch {
	case e.CallStarted != nil:
		return e.CallStarted.Call
	case e.CallUndone != nil:
		return e.CallUndone.Call
	case e.CallWaiting != nil:
		return e.CallWaiting.Call
	case e.Answered != nil:
		return e.Answered.Call
	case e.CallEnded != nil:
		return e.CallEnded.Call
	case e.StepStarted != nil:
		return e.StepStarted.Call
	case e.StepEnded != nil:
		return e.StepEnded.Call
	case e.CallPaused != nil:
		return e.CallPaused.Call
	case e.Claimed != nil:
		return e.Claimed.Call
	case e.Lapsed != nil:
		return e.Lapsed.Call
	default:
		return -1
	}
}

// applyToCall folds an event of an open call, in the batch or in the background.
func (s *Session) applyToCall(call *Call, e *event.Event) error {
	switch {
	case e.CallStarted != nil:
		call.Started, call.Idempotent = true, e.CallStarted.Idempotent
	case e.CallUndone != nil:
		call.Started = false
	case e.CallWaiting != nil && e.CallWaiting.Step != "":
		call.StepWaits = append(call.StepWaits, e.CallWaiting)
	case e.CallWaiting != nil:
		call.Started, call.Wait, call.Answer = call.Started && !e.CallWaiting.Suspended, e.CallWaiting, nil
	case e.Answered != nil:
		return s.answer(call, e.Answered)
	case e.CallEnded != nil:
		call.Ended, call.Steps, call.StepWaits, call.StepAnswers = e.CallEnded, nil, nil, nil
		s.spendFor(call, e.CallEnded.Usage)
	case e.StepStarted != nil && call.Steps[e.StepStarted.Step].Ended == nil:
		call.startStep(e.StepStarted)
	case e.StepEnded != nil && call.Steps[e.StepEnded.Step].Started:
		call.endStep(e.StepEnded)
		s.spendFor(call, e.StepEnded.Value.Usage)
	case e.CallPaused != nil && len(call.StepWaits) > 0:
		call.Paused = true
	case e.Claimed != nil && call.openWait(e.Claimed.Pending) != nil:
		if call.Claims == nil {
			call.Claims = map[string]event.Claim{}
		}
		call.Claims[e.Claimed.Pending] = *e.Claimed
	case e.Lapsed != nil && call.Claims[e.Lapsed.Pending].Attempt > 0:
		call.Claims[e.Lapsed.Pending] = event.Claim{Attempt: e.Lapsed.Attempt}
	default:
		return errUnexpectedEvent
	}
	return nil
}

func (c *Call) startStep(started *event.StepStarted) {
	if c.Steps == nil {
		c.Steps = map[string]Step{}
	}
	c.Steps[started.Step] = Step{Started: true, Idempotent: started.Idempotent, Failures: c.Steps[started.Step].Failures}
}

func (c *Call) endStep(ended *event.StepEnded) {
	step := Step{Ended: ended}
	if ended.Retry {
		step = Step{Failures: c.Steps[ended.Step].Failures + 1}
	}
	c.Steps[ended.Step] = step
}

func (c *Call) openWait(id string) *event.CallWaiting {
	if c.Ended == nil && c.Wait != nil && c.Answer == nil && c.Wait.Pending.ID == id {
		return c.Wait
	}
	for _, wait := range c.StepWaits {
		if wait.Pending.ID == id {
			return wait
		}
	}
	return nil
}

func (s *Session) answer(call *Call, answered *event.Answered) error {
	wait := call.openWait(answered.Pending.ID)
	if wait == nil || answered.Signal && !s.useSignal(wait.Pending.Name) {
		return errUnexpectedEvent
	}
	if wait.Step != "" {
		if call.StepAnswers == nil {
			call.StepAnswers = map[string]*event.Answered{}
		}
		call.StepAnswers[wait.Step], call.Paused = &event.Answered{Answer: answered.Answer, Expired: answered.Expired}, false
		call.StepWaits = slices.DeleteFunc(slices.Clone(call.StepWaits), func(open *event.CallWaiting) bool { return open == wait })
		return nil
	}
	answer := answered.Answer
	if call.Answer = &answer; wait.Suspended {
		call.Reentry = answered
	}
	if wait.Suspended || wait.Pending.Kind != tool.WaitApproval || answer.Decision == tool.Reject {
		return nil
	}
	call.Approved = true
	if answer.Arguments != nil {
		call.Arguments, call.Edited = string(answer.Arguments), true
	}
	if answer.Decision == tool.ApproveAlways {
		s.Approved = append(s.Approved, call.ApprovalKey())
	}
	return nil
}
