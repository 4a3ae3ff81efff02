package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/screen"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/tool"
)

// maxRejections ends a call that waits again whenever a prompt rejects its wait.
const maxRejections = 100

// pendingOf describes the wait that a running tool asks for.
func pendingOf(kind tool.WaitKind, s *tool.Suspension) (tool.Pending, error) {
	pending := tool.Pending{Kind: kind, Prompt: s.Prompt, Payload: slices.Clone(s.Payload), Usage: s.Usage}
	if relay := s.Relay; relay != nil {
		pending.Kind, pending.Tool, pending.Arguments, pending.Key = relay.Kind, relay.Tool, relay.Arguments, relay.Key
		pending.Prompt, pending.ExpiresAt, pending.RelayedID = cmp.Or(s.Prompt, relay.Prompt), relay.ExpiresAt, relay.ID
		pending.Name, pending.Idempotent = relay.Name, relay.Idempotent
	}
	for _, value := range [...]json.RawMessage{pending.Payload, pending.Arguments} {
		if value != nil && jsonx.Check(value) != nil {
			return pending, errors.New("the tool suspended with a payload that is not JSON")
		}
	}
	return pending, nil
}

// waitOrEnd is wait for a call whose tool is not running, and so cannot be given the error.
func (r *runner) waitOrEnd(ctx context.Context, call *fold.Call, wait *event.CallWaiting, timeout time.Duration) {
	if err := r.wait(ctx, call, wait, timeout); err != nil {
		r.addResult(call, r.guard(call, &event.CallEnded{Result: errorResult("The call ended, because " + err.Error())}))
	}
}

// wait fills in what a wait lacks from its call, and records it, unless a plugin
// refuses to have it stored. Without a timeout of its own, it gets the agent's.
func (r *runner) wait(ctx context.Context, call *fold.Call, wait *event.CallWaiting, timeout time.Duration) (err error) {
	ctx, done := withGrace(ctx, hookGrace)
	defer done()
	if wait, err = screen.Pass(ctx, r.storeHook(), wait, (*screen.Screen).CallWaiting); err != nil {
		return fmt.Errorf("what it asked was withheld: %w", err)
	}
	pending := &wait.Pending
	wait.Call, pending.CallID, pending.Background = call.Index, call.ID, call.Handle()
	pending.ID, pending.Prompt = event.NewID("w_")[:12], clip.Clean(pending.Prompt)
	if pending.Tool == "" {
		pending.Tool, pending.Arguments, pending.Key = call.Name, json.RawMessage(call.Arguments), call.Key
	}
	if timeout == 0 && pending.Kind != tool.WaitTimer {
		timeout = r.view.Limits.WaitTimeout
	}
	if timeout != 0 || pending.Kind == tool.WaitTimer && pending.ExpiresAt.IsZero() {
		pending.ExpiresAt = fold.Earliest(pending.ExpiresAt, event.Now().Add(timeout.Round(time.Microsecond)))
	}
	// A child's call is offered by the ancestor that relays it, or else two workers could run it.
	if pending.Kind == tool.WaitExternal && r.parent == (journal.ID{}) && r.engine.Indexes() {
		wait.Offer = offerKey(pending)
		r.offer(wait)
	}
	r.journal.addFor(call, event.Event{CallWaiting: wait})
	r.useSignals(fold.Batch{call})
	r.inbox.changed.fire() // there may be a new time to wake at
	return nil
}

// answer ends a wait.
func (s *session) answer(call *fold.Call, wait *event.CallWaiting, answered event.Answered) {
	answered.Call, answered.Pending = call.Index, wait.Pending
	s.withdraw(wait)
	s.journal.addFor(call, event.Event{Answered: &answered})
	s.inbox.changed.fire()
}

// takeAnswer records the answer in an inbox entry, if its wait is among those of calls.
func (s *session) takeAnswer(calls fold.Batch, entry event.Entry) {
	if call, wait := calls.Waiting(entry.Answer.Pending); call != nil {
		s.answer(call, wait, event.Answered{Answer: entry.Answer.Answer})
	} else {
		s.journal.discard(entry, "an answer came after its wait had ended")
	}
}

// readInput reads new input, and returns a time by which waits may expire. If one is about to, it does not rely on
// the store's reports: a commit waits for any answer, claim or signal that is being stored, and later ones are too late.
func (r *runner) readInput(ctx context.Context, calls fold.Batch) (now time.Time) {
	now = time.Now()
	r.journal.readNewInput(ctx)
	for call, wait := range calls.Waits() {
		if wait.Pending.Kind != tool.WaitTimer && isOver(call, wait, now) {
			_ = r.journal.commitAndRead(ctx) // the next commit reports a failure
			break
		}
	}
	return now
}

func isOver(call *fold.Call, wait *event.CallWaiting, now time.Time) bool {
	deadline := call.Deadline(wait)
	return !deadline.IsZero() && !deadline.After(now)
}

// takeAnswers ends each of the calls' waits that has been answered, has expired by now, or is rejected by a prompt.
func (r *runner) takeAnswers(calls fold.Batch, now time.Time) {
	r.takeAside()
	rejects := false
	if r.detached == nil {
		for _, entry := range r.inbox.take(func(e event.Entry) bool { return e.Answer != nil && e.Run == r.fold.Run.ID }) {
			r.takeAnswer(calls, entry)
		}
		rejects = r.inbox.Has(event.Entry.RejectsWaits)
	}
	for call, wait := range calls.Waits() {
		if isOver(call, wait, now) {
			r.expire(call, wait)
		} else if rejects {
			r.reject(call, wait)
		}
	}
}

// expire ends a wait whose time is up, or offers an idempotent call again if only its claim's is.
func (s *session) expire(call *fold.Call, wait *event.CallWaiting) {
	answer := tool.Answer{Decision: tool.Reject, Error: "nobody answered in time"}
	switch claimed := call.IsClaimed(wait); {
	case wait.Pending.Kind == tool.WaitTimer:
		answer = tool.Answer{Decision: tool.Approve}
	case claimed && wait.Pending.Idempotent && !event.IsDue(wait.Pending.ExpiresAt):
		s.journal.addFor(call, event.Event{Lapsed: new(call.Claims[wait.Pending.ID])})
		s.offer(wait)
		return
	case claimed && wait.Pending.RelayedID != "": // the other session knows of no claim
		answer.Error = "the worker that claimed it did not answer in time, so it may or may not have taken effect"
	}
	s.answer(call, wait, event.Answered{Answer: answer, Expired: true})
}

func (r *runner) reject(call *fold.Call, wait *event.CallWaiting) {
	if r.rejected == nil {
		r.rejected = map[*fold.Call]int{}
	}
	r.rejected[call]++
	r.answer(call, wait, event.Answered{Answer: tool.Answer{Decision: tool.Reject, Error: "the user sent a new message instead"}})
}
