package fold

import (
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
)

// Batch is the calls of one reply, in call order.
type Batch []*Call

func newBatch(message *model.Message, reply *event.Reply, specialist string) Batch {
	var batch Batch
	for call := range message.Calls() {
		index := len(batch)
		batch = append(batch, &Call{
			Index: index, ID: call.ID, Name: call.Name, Key: reply.Key + "-" + strconv.Itoa(index),
			Arguments: call.Arguments, Problem: reply.Problems[index], Specialist: specialist,
		})
	}
	return batch
}

// Done reports whether every call has a result.
func (b Batch) Done() bool {
	return !slices.ContainsFunc(b, func(c *Call) bool { return c.Ended == nil })
}

// Waiting returns the open wait that has the id, with its call, or nil.
func (b Batch) Waiting(id string) (*Call, *event.CallWaiting) {
	for _, call := range b {
		if wait := call.openWait(id); wait != nil {
			return call, wait
		}
	}
	return nil, nil
}

// Waits yields the open waits, each with its call. The caller may answer them as it goes.
func (b Batch) Waits() iter.Seq2[*Call, *event.CallWaiting] {
	return func(yield func(*Call, *event.CallWaiting) bool) {
		for _, call := range b {
			for _, wait := range call.StepWaits {
				if !yield(call, wait) {
					return
				}
			}
			if call.Ended == nil && call.Wait != nil && call.Answer == nil && !yield(call, call.Wait) {
				return
			}
		}
	}
}

// Pending returns copies of the open waits.
func (b Batch) Pending() []tool.Pending {
	var pending []tool.Pending
	for _, open := range b.Waits() {
		if pending == nil {
			pending = make([]tool.Pending, 0, len(b))
		}
		wait := open.Pending
		wait.Arguments, wait.Payload = slices.Clone(wait.Arguments), slices.Clone(wait.Payload)
		pending = append(pending, wait)
	}
	return pending
}

// NextExpiry is when the first open wait or claim runs out, or zero.
func (b Batch) NextExpiry() (next time.Time) {
	for call, wait := range b.Waits() {
		next = Earliest(next, call.Deadline(wait))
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
	run := s.Run
	if e.Claimed == nil { // which changes only when a wait runs out
		run.unpark(e)
		run.Waiting = e.Parked != nil
	}
	switch index := callOf(e); {
	case e.Parked != nil:
		if !e.OmitsPending() {
			run.PendingFrom = e.Seq
		}
		return nil
	case e.Merged != nil && run.Batch.Done() && e.Merged.Message == s.Messages:
		return s.merge(e.Merged)
	case run.Batch.open(index):
		call := run.Batch[index]
		if e.CallWaiting != nil || e.CallEnded != nil && len(call.StepWaits) > 0 {
			run.PendingFrom = 0
		}
		if e.CallEnded != nil && e.CallEnded.Detached != "" {
			s.detach(call, e)
		}
		return s.applyToCall(call, e)
	default:
		return errUnexpectedEvent
	}
}

func (s *Session) merge(merged *event.Merged) (err error) {
	run := s.Run
	for _, call := range run.Batch {
		switch {
		case event.IsWorkflow(run.ID):
			if run.Verdict, run.Text = Returned, call.Ended.Result.Text(); call.Ended.Result.IsError {
				run.Verdict = CallFailed
			}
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
	if !event.IsWorkflow(run.ID) {
		s.addMessage(Entry{Message: run.Batch.Results()})
	} else if len(merged.Cuts) > 0 {
		return errUnexpectedEvent
	}
	if slices.ContainsFunc(run.Batch, (*Call).triesTransfer) {
		run.Transfers++
	}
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
