package rewind

import (
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
)

// tracker follows calls through events, to tell which of them ran.
type tracker struct {
	// batch holds the calls of the last reply, and background the detached ones by handle.
	batch      []*trackedCall
	background map[string]*trackedCall
}

type trackedCall struct {
	event.Effect
	ran bool
}

// newTracker knows of the background calls whose results the fold still waits for.
func newTracker(from *fold.Session) *tracker {
	t := &tracker{background: map[string]*trackedCall{}}
	for _, call := range from.Background {
		tracked := &trackedCall{event.Effect{CallID: call.ID, Tool: call.Name, Arguments: call.Arguments}, true}
		if call.Ended != nil {
			tracked.end(call.Ended)
		}
		t.background[call.Handle()] = tracked
	}
	return t
}

// note returns the call of which an event tells the conversation, if that call ran.
func (t *tracker) note(e *event.Event) *event.Effect {
	var told *trackedCall
	switch {
	case e.Reply != nil:
		t.batch = nil
		for call := range (&model.Message{Parts: e.Reply.Parts}).Calls() {
			t.batch = append(t.batch, &trackedCall{Effect: event.Effect{CallID: call.ID, Tool: call.Name, Arguments: call.Arguments}})
		}
	case e.Called != nil:
		t.batch = []*trackedCall{{Effect: event.Effect{CallID: e.Called.ID, Tool: e.Called.Name, Arguments: string(e.Called.Arguments), Workflow: true}}}
	case e.CallStarted != nil:
		t.find(e, e.CallStarted.Call).ran = true
	case e.CallUndone != nil:
		t.find(e, e.CallUndone.Call).ran = false
	case e.CallWaiting != nil && e.CallWaiting.Pending.Kind == tool.WaitExternal:
		t.find(e, e.CallWaiting.Call).ran = true
	case e.Answered != nil && e.Answered.Answer.Arguments != nil && e.Answered.Pending.RelayedID == "":
		t.find(e, e.Answered.Call).Arguments = string(e.Answered.Answer.Arguments)
	case e.CallEnded != nil && e.CallEnded.Detached != "":
		t.background[e.CallEnded.Detached] = t.find(e, e.CallEnded.Call)
	case e.CallEnded != nil:
		call := t.find(e, e.CallEnded.Call)
		if call.end(e.CallEnded); e.Background == "" && e.CallEnded.Transfer == "" { // a rewind undoes a hand-off
			told = call
		}
	case e.Input != nil:
		told = t.background[e.Input.Delivers]
	}
	if told == nil || !told.ran {
		return nil
	}
	told.Seq = e.Seq
	return &told.Effect
}

// find returns the call that an event is about, or one that goes nowhere.
func (t *tracker) find(e *event.Event, index int) *trackedCall {
	switch {
	case e.Background != "":
		if t.background[e.Background] == nil { // it began on the part of the branch that stays
			t.background[e.Background] = &trackedCall{ran: true}
		}
		return t.background[e.Background]
	case index >= 0 && index < len(t.batch):
		return t.batch[index]
	default:
		return &trackedCall{}
	}
}

func (c *trackedCall) end(ended *event.CallEnded) {
	result := &ended.Result
	c.CallID, c.Tool, c.Result, c.Failed, c.Unknown = result.CallID, result.Name, result.Text(), result.IsError, ended.Unknown
}
