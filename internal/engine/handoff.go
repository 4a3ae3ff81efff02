package engine

import (
	"cmp"
	"context"
	"fmt"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/internal/tools/transfer"
	"github.com/heddle/heddle/journal"
)

// maxRefusedTransfers is how many replies may try to hand off past the limit before the run ends.
const maxRefusedTransfers = 2

// specialist names the one whose configuration holds, or is empty for the first agent.
// A background call stays with the agent that made it.
func (s *session) specialist() string {
	if s.detached != nil {
		return s.detached.Specialist
	}
	return s.fold.Specialist
}

// handOff records that an agent takes over, unless it has the session already. No batch may be open.
func (s *session) handOff(to, reason, by string) {
	h := &event.HandedOff{From: cmp.Or(s.fold.Specialist, s.engine.AgentID), To: to, First: to == s.engine.AgentID, Reason: reason, By: by}
	if h.Specialist() != s.fold.Specialist {
		s.journal.add(event.Event{HandedOff: h})
		s.probing = "" // the next request may go to another endpoint
	}
}

func isHandoff(e event.Entry) bool { return e.Handoff != nil }

// takeHandoffs records the host's hand-offs.
func (s *session) takeHandoffs() {
	for _, entry := range s.inbox.take(isHandoff) {
		s.handOff(entry.Handoff.To, entry.Handoff.Reason, event.ByHost)
	}
}

// leaveMissingAgent gives the session back to the first agent, since this process lacks
// its specialist. While another process may have that one, the error leaves the run to it.
func (s *session) leaveMissingAgent() error {
	later := &Later{Err: Errorf(codeAgentMissing, "this process has no agent %q, so the run is left to another", s.fold.Specialist), handOff: true}
	if s.engine.hasPeers() && s.postponement(later) != nil {
		return later
	}
	s.handOff(s.engine.AgentID, fmt.Sprintf("the configuration no longer has the agent %q", s.fold.Specialist), event.ByRuntime)
	return nil
}

// refuseTransfer ends a call that may not hand the session off, and reports whether it has.
func (r *runner) refuseTransfer(call *fold.Call) bool {
	if r.transferOf(call) == "" {
		return false
	}
	switch run := r.fold.Run; {
	case run.Batch.Transfer() != nil:
		r.refuse(call, fmt.Sprintf("The call did not run, because the conversation was already handed to %q.", run.Batch.Transfer().Ended.Transfer))
	case run.Transfers >= r.view.Limits.Handoffs:
		r.refuse(call, "The call did not run, because the conversation has been handed over too often. Answer the user yourself.")
	default:
		return false
	}
	return true
}

// transferOf names the agent to which a call would hand the session, if it is a transfer. A client's tool of such a name is none.
func (r *runner) transferOf(call *fold.Call) string {
	if t := r.toolOf(call); t == nil || t.Run == nil || t.Background {
		return ""
	}
	return r.view.transfers[call.Name]
}

// followTransfer hands the session off, if a call of the batch that was just merged has asked for that.
func (r *runner) followTransfer(calls fold.Batch) {
	if call := calls.Transfer(); call != nil {
		r.handOff(call.Ended.Transfer, clip.Head(clip.Clean(transfer.Reason(call.Arguments)), event.MaxReasonChars), event.ByModel)
	}
}

// callerKey is the context key under which a tool's context has the agent that called it.
type callerKey struct{ session journal.ID }

// CallerIn names the agent of a session whose call has the context, if that session's agent has specialists.
func CallerIn(ctx context.Context, session journal.ID) string {
	name, _ := ctx.Value(callerKey{session}).(string)
	return name
}
