package fold

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
)

// Batch is the calls of one reply, in call order.
type Batch []*Call

// Call is the progress of one tool call.
type Call struct {
	Index         int
	ID, Name, Key string
	// Arguments are the model's, or those of the approver if Edited.
	Arguments string
	Edited    bool
	// Problem says why the call cannot run.
	Problem string

	// Started is true from the call's start until its result or suspension.
	Started, Idempotent bool
	Approved            bool
	// Wait is the call's latest wait, which is open until Answer is set.
	Wait   *event.CallWaiting `json:",omitzero"`
	Answer *tool.Answer       `json:",omitzero"`
	Ended  *event.CallEnded   `json:",omitzero"`
	// Reentry is the last suspension that was answered. A later wait for approval keeps it.
	Reentry *event.Answered `json:",omitzero"`
}

// Waits reports whether the call needs an answer.
func (c *Call) Waits() bool { return c.Wait != nil && c.Answer == nil && c.Ended == nil }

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

func newBatch(message *model.Message, reply *event.Reply) Batch {
	var batch Batch
	for call := range message.Calls() {
		index := len(batch)
		batch = append(batch, &Call{
			Index: index, ID: call.ID, Name: call.Name, Key: reply.Key + "-" + strconv.Itoa(index),
			Arguments: call.Arguments, Problem: reply.Problems[index],
		})
	}
	return batch
}

// Done reports whether every call has a result.
func (b Batch) Done() bool {
	return !slices.ContainsFunc(b, func(c *Call) bool { return c.Ended == nil })
}

// Waiting returns the call whose open wait has the id, or nil.
func (b Batch) Waiting(id string) *Call {
	for _, call := range b {
		if call.Waits() && call.Wait.Pending.ID == id {
			return call
		}
	}
	return nil
}

// Pending returns copies of the open waits.
func (b Batch) Pending() []tool.Pending {
	var pending []tool.Pending
	for i, call := range b {
		if call.Waits() {
			pending = slices.Grow(pending, len(b)-i)
			wait := call.Wait.Pending
			wait.Arguments, wait.Payload = slices.Clone(wait.Arguments), slices.Clone(wait.Payload)
			pending = append(pending, wait)
		}
	}
	return pending
}

// NextExpiry is when the first open wait expires, or zero.
func (b Batch) NextExpiry() time.Time {
	var next time.Time
	for _, call := range b {
		if !call.Waits() {
			continue
		}
		if at := call.Wait.Pending.ExpiresAt; !at.IsZero() && (next.IsZero() || at.Before(next)) {
			next = at
		}
	}
	return next
}

// Results returns the message that answers a batch that is done.
func (b Batch) Results() *model.Message {
	parts := make([]model.Part, len(b))
	for i, call := range b {
		result := call.Ended.Result
		parts[i] = model.Part{Kind: model.KindResult, Result: &result}
	}
	return &model.Message{Role: model.RoleTool, Parts: parts}
}

func (b Batch) open(index int) bool { return index >= 0 && index < len(b) && b[index].Ended == nil }

func (s *Session) applyToBatch(e *event.Event) error {
	batch := s.Run.Batch
	s.Run.Waiting = e.Parked != nil
	switch {
	case e.Parked != nil:
		if !e.OmitsPending() {
			s.Run.PendingFrom = e.Seq
		}
	case e.CallStarted != nil && batch.open(e.CallStarted.Call):
		call := batch[e.CallStarted.Call]
		call.Started, call.Idempotent = true, e.CallStarted.Idempotent
	case e.CallUndone != nil && batch.open(e.CallUndone.Call):
		batch[e.CallUndone.Call].Started = false
	case e.CallWaiting != nil && batch.open(e.CallWaiting.Call):
		call := batch[e.CallWaiting.Call]
		call.Started, call.Wait, call.Answer = call.Started && !e.CallWaiting.Suspended, e.CallWaiting, nil
		s.Run.PendingFrom = 0
	case e.Answered != nil && batch.open(e.Answered.Call) && batch[e.Answered.Call].Waits():
		s.answer(batch[e.Answered.Call], e.Answered.Answer)
	case e.CallEnded != nil && batch.open(e.CallEnded.Call):
		batch[e.CallEnded.Call].Ended = e.CallEnded
		s.spend(e.CallEnded.Usage)
	case e.Merged != nil && batch.Done() && e.Merged.Message == s.Messages:
		return s.merge(e.Merged)
	default:
		return errUnexpectedEvent
	}
	return nil
}

func (s *Session) answer(call *Call, answer tool.Answer) {
	if call.Answer = &answer; call.Suspended() {
		call.Reentry = &event.Answered{Call: call.Index, Pending: call.Wait.Pending, Answer: answer}
	}
	if call.Suspended() || call.Wait.Pending.Kind != tool.WaitApproval || answer.Decision == tool.Reject {
		return
	}
	call.Approved = true
	if answer.Arguments != nil {
		call.Arguments, call.Edited = string(answer.Arguments), true
	}
	if answer.Decision == tool.ApproveAlways {
		s.Approved = append(s.Approved, call.Fingerprint())
	}
}

func (s *Session) merge(merged *event.Merged) (err error) {
	run := s.Run
	for _, call := range run.Batch {
		switch {
		case call.Ended.Tripped:
			run.Verdict = Tripped
		case call.Ended.Direct && run.Verdict == "":
			run.Verdict, run.Text = Returned, call.Ended.Result.Text()
		}
		for _, name := range call.Ended.Revealed {
			if s.Revealed == nil {
				s.Revealed = map[string]int{}
			}
			s.Revealed[name] = merged.Message
		}
	}
	s.addMessage(Entry{Message: run.Batch.Results()})
	run.Batch = nil
	for _, key := range merged.Conflicts {
		if !slices.Contains(run.Conflicts, key) {
			run.Conflicts = append(run.Conflicts, key)
		}
	}
	run.Failures = append(run.Failures, merged.Failures...)
	if s.State, err = s.State.Replay(merged.Changes); err != nil {
		return err
	}
	return s.Window.Preview(merged.Cuts)
}
