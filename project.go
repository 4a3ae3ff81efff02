package heddle

import (
	"github.com/heddle/heddle/internal/budget/plan"
	"github.com/heddle/heddle/internal/budget/readback"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

// project returns the public form of a stored event.
func project(session string, e *event.Event) Event {
	out := Event{Seq: e.Seq, At: e.At, RunID: e.Run, Background: e.Background, Agent: e.Agent}
	switch {
	case e.Created != nil:
		out.Type = EventCreated
	case e.Action != nil:
		out.Type, out.Action = EventAction, &Action{ActionKind(e.Action.Kind), e.Action.Names}
	case e.Pushed != nil:
		out.Type, out.Contributions = EventContextSet, e.Pushed.Contributions
	case e.Rewound != nil:
		out.Type, out.State, out.Rewound = EventRewound, new(e.Rewound.State.Shown()), new(rewoundOf(e.Rewound, e.Rewound.Effects))
	case e.Renamed != nil:
		out.Type, out.Text = EventRenamed, e.Renamed.Title
	case e.HandedOff != nil:
		out.Type, out.HandedOff = EventHandedOff, &HandedOff{e.HandedOff.From, e.HandedOff.To, e.HandedOff.Reason, e.HandedOff.By}
	case e.RunStarted != nil:
		out.Type, out.State = EventRunStarted, new(e.RunStarted.State.Shown())
	case e.Input != nil:
		out.Type, out.Changes = EventInput, shownChanges(e.Input.Changes)
		out.Message = messageOf(e.Input.Message, &model.Message{Role: model.RoleUser, Parts: e.Input.Parts}, e)
	case e.Discarded != nil:
		out.Type, out.Text = EventDiscarded, e.Discarded.Reason
	case e.Step != nil:
		out.Type, out.Step = EventStep, new(stepOf(e))
	case e.Reply != nil:
		if out.Type = EventReply; len(e.Reply.Parts) > 0 {
			out.Message = messageOf(e.Reply.Message, &model.Message{Role: model.RoleAssistant, Parts: e.Reply.Parts}, e)
		}
	case e.CallStarted != nil:
		out.Type, out.Call = EventCallStarted, &Call{ID: e.CallStarted.ID, Name: e.CallStarted.Name}
	case e.CallWaiting != nil:
		out.Type, out.Pending = EventCallWaiting, &e.CallWaiting.Pending
	case e.Answered != nil:
		out.Type, out.Pending, out.Answer = EventAnswered, &e.Answered.Pending, &e.Answered.Answer
	case e.CallEnded != nil:
		result := &e.CallEnded.Result
		out.Type, out.Call = EventCallEnded, &Call{ID: result.CallID, Name: result.Name, Result: result, OutcomeUnknown: e.CallEnded.Unknown, Detached: e.CallEnded.Detached}
	case e.Merged != nil:
		out.Type, out.Changes = EventMerged, shownChanges(e.Merged.Changes)
		out.Conflicts, out.Failures = e.Merged.Conflicts, e.Merged.Failures
		if len(e.Merged.Cuts) > 0 {
			out.Relief = &Relief{Stage: StagePreview, Reason: "new results were too large to show whole", Items: plan.Refs(e.Merged.Cuts)}
		}
	case e.Retrying != nil:
		out.Type, out.Delay = EventRetrying, delayOf(e.Retrying)
	case e.Postponed != nil:
		out.Type, out.Delay = EventRunParked, delayOf(&e.Postponed.Delay)
	case e.Reopened != nil:
		out.Type = EventRunRetried
	case e.CallUndone != nil:
		out.Type, out.Call = EventCallUndone, &Call{ID: e.CallUndone.ID, Name: e.CallUndone.Name}
	case e.Parked != nil:
		out.Type, out.Result = EventRunWaiting, new(resultOf(session, e.Run, PhaseWaiting, e.Parked))
	case e.Ended != nil:
		out.Type, out.Result = EventRunEnded, new(resultOf(session, e.Run, PhaseTerminal, e.Ended))
	case !projectDurable(e, &out):
		out.Type, out.Relief = projectRelief(e)
	}
	if out.Result != nil {
		out.Result.Agent = e.Agent
	}
	return out
}

// projectDurable fills in an event of a workflow, a step, a signal or a claim, and reports whether e is one.
func projectDurable(e *event.Event, out *Event) bool {
	call := func(ref event.CallRef, step *CallStep) *Call { return &Call{ID: ref.ID, Name: ref.Name, Step: step} }
	lease := func(c *event.Claim) *Lease { return &Lease{c.Pending, c.Attempt, c.Until} }
	switch {
	case e.Called != nil:
		out.Type, out.Changes = EventCalled, shownChanges(e.Called.Changes)
		out.Call = &Call{ID: e.Called.ID, Name: e.Called.Name, Arguments: &e.Called.Arguments}
	case e.StepStarted != nil:
		out.Type, out.Call = EventCallStepStarted, call(e.StepStarted.CallRef, &CallStep{Name: e.StepStarted.Step})
	case e.StepEnded != nil:
		step := e.StepEnded
		out.Type, out.Call = EventCallStepEnded, call(step.CallRef, &CallStep{step.Step, step.Value.JSON, step.Error, step.Unknown, step.Retry})
	case e.CallPaused != nil:
		out.Type, out.Call = EventCallPaused, call(*e.CallPaused, nil)
	case e.Cancelled != nil:
		out.Type, out.Call = EventCallCancelled, call(*e.Cancelled, nil)
	case e.Claimed != nil:
		out.Type, out.Lease = EventCallClaimed, lease(e.Claimed)
	case e.Lapsed != nil:
		out.Type, out.Lease = EventClaimLapsed, lease(e.Lapsed)
	case e.Signaled != nil:
		out.Type, out.Text, out.Answer = EventSignal, e.Signaled.Name, &tool.Answer{Result: e.Signaled.Value, By: e.Signaled.By}
	}
	return out.Type != ""
}

func projectRelief(e *event.Event) (EventType, *Relief) {
	switch {
	case e.Trimmed != nil:
		t := e.Trimmed
		return EventTrimmed, &Relief{Stage: StageTrim, Reason: t.Reason, Before: t.Before, After: t.After, Items: plan.Refs(t.Cuts)}
	case e.Overflowed != nil:
		return EventOverflowed, &Relief{Stage: StageOverflow, Reason: e.Overflowed.Error, Before: e.Overflowed.Size}
	case e.Compacting != nil:
		return EventCompactionStarted, &Relief{Stage: StageSummary, Reason: e.Compacting.Reason, Before: e.Compacting.Before}
	case e.Aborted != nil:
		return EventCompactionFailed, &Relief{Stage: StageSummary, Reason: e.Aborted.Error, Usage: e.Aborted.Usage}
	case e.Compacted != nil:
		c := e.Compacted
		relief := &Relief{Stage: StageSummary, Before: c.Before, After: c.After, Summary: c.Text, Until: c.Until, Usage: c.Usage}
		for _, n := range c.Pinned {
			relief.Items = append(relief.Items, readback.MessageRef(n))
		}
		return EventCompactionCompleted, relief
	default:
		return "unknown", nil
	}
}

func shownChanges(changes []state.Change) (shown []state.Change) {
	for _, change := range changes {
		if change.Key != state.KeyToolGuard {
			shown = append(shown, change)
		}
	}
	return shown
}
