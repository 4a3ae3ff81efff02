package agui

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/server/internal/service"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

// stream turns a session's events into the protocol's.
type stream struct {
	in     *Input
	access *service.Access
	yield  func(Event) bool
	// gone reports that the client has stopped reading.
	gone bool
	// seq is the sequence number of the last stored event. The client already has the events up to known.
	seq, known int64

	// replyIsNext is set between a step and its stored reply, whose text is
	// taken from the reply itself so that it follows the reasoning.
	replyIsNext bool

	runID   string
	replies int
	// tools holds the name of each of the run's calls, by id.
	tools  map[string]string
	result *heddle.Result
	usage  []usage

	state     state.State
	sentState *state.State
	// messages is the conversation as the client has it, without the draft.
	messages []message
	draft    draft
	// discarded counts the drafts that were discarded.
	discarded int
}

func newStream(in *Input, access *service.Access, yield func(Event) bool) *stream {
	return &stream{in: in, access: access, yield: yield, tools: map[string]string{}, messages: append([]message{}, in.Messages...)}
}

func (s *stream) send(e Event) { s.gone = s.gone || !s.yield(e) }

func (s *stream) sendMessages() {
	s.send(Event{Type: "MESSAGES_SNAPSHOT", Messages: slices.Clone(s.messages)})
}

func (s *stream) translate(e heddle.Event) error {
	if e.Seq != 0 && e.RunID == "" { // such as a background call's, whose place in the conversation has its handle
		return nil
	}
	if e.Seq != 0 {
		// A client that rejoins a run that is parked or waits is told again why nothing comes.
		stillParked := e.Seq == s.known && (e.Type == heddle.EventRunParked || e.Type == heddle.EventRunWaiting)
		if err := s.track(e); err != nil || e.Seq <= s.known && !stillParked {
			return err
		}
	} else if s.seq < s.known || s.replyIsNext && e.Type == heddle.EventText {
		return nil
	}
	// The state at a run's start lacks the client's own values, which come with the input.
	if e.Message != nil && e.Message.Origin == heddle.OriginPrompt || e.Type == heddle.EventMerged || s.sentState == nil && s.replies > 0 {
		s.sendState()
	}
	switch e.Type {
	case heddle.EventText:
		s.sendText(s.replyID(s.replies+1), e.Text)
	case heddle.EventReasoning:
		s.sendReasoning(s.replyID(s.replies+1), e.Text)
	case heddle.EventReset:
		s.discardDraft()
	case heddle.EventStep:
		s.count(e.Step)
	case heddle.EventReply:
		s.sendReply(s.replyID(s.replies), e.Message)
	case heddle.EventCallEnded:
		if !event.IsWorkflow(e.RunID) { // whose call is not in the conversation
			s.sendResult(e.Call)
		}
	case heddle.EventRunWaiting:
		s.sendWaits(e.Result)
	case heddle.EventHandedOff:
		s.send(Event{Type: "CUSTOM", Name: string(e.Type), Value: customValue{HandedOff: e.HandedOff}})
	case heddle.EventRetrying, heddle.EventRunParked:
		s.send(Event{Type: "CUSTOM", Name: string(e.Type), Value: customValue{Delay: e.Delay}})
	}
	return nil
}

// track records what later events depend on, whether or not this one is sent.
func (s *stream) track(e heddle.Event) (err error) {
	s.seq, s.replyIsNext = e.Seq, e.Type == heddle.EventStep
	switch e.Type {
	case heddle.EventRunStarted:
		s.runID, s.state, s.replies, s.result = e.RunID, *e.State, 0, nil
	case heddle.EventRunRetried:
		s.result = nil
	case heddle.EventRunWaiting, heddle.EventRunEnded:
		s.result, s.state = e.Result, e.Result.State
	case heddle.EventReply:
		s.replies++
		if e.Message != nil {
			for call := range e.Message.Calls() {
				s.tools[call.ID] = call.Name
			}
		}
	}
	s.state, err = s.state.Replay(e.Changes)
	return err
}

// replyID names the run's nth reply, the same however often it is sent.
func (s *stream) replyID(n int) string { return fmt.Sprintf("%s-%d", s.runID, n) }

func inputID(e heddle.Event) string { return fmt.Sprintf("%s-input-%d", e.RunID, e.Message.Index) }

func (s *stream) count(step *heddle.Step) {
	i := slices.IndexFunc(s.usage, func(u usage) bool { return u.Model == step.Model })
	if i < 0 {
		i, s.usage = len(s.usage), append(s.usage, usage{Model: step.Model})
	}
	u := &s.usage[i]
	u.InputTokens += step.Usage.InputTokens
	u.OutputTokens += step.Usage.OutputTokens
	u.CachedInputTokens += step.Usage.CachedTokens
	u.CacheWriteInputTokens += step.Usage.CacheWriteTokens
}

// sendResult leaves out the results that the client itself gave.
func (s *stream) sendResult(call *heddle.Call) {
	if slices.ContainsFunc(s.in.Messages, func(m message) bool { return m.Role == roleTool && m.ToolCallID == call.ID }) {
		return
	}
	m := message{ID: call.ID + "-result", Role: roleTool, ToolCallID: call.ID, Content: contentOf(call.Result.Content)}
	s.messages = append(s.messages, m)
	s.send(Event{Type: "TOOL_CALL_RESULT", MessageID: m.ID, ToolCallID: call.ID, Role: roleTool, Content: m.Content})
}

// finish sends the last event, which says how the run stands.
func (s *stream) finish() {
	if s.result != nil {
		s.sendState()
	}
	result := cmp.Or(s.result, &heddle.Result{})
	if result.Error != nil && result.StopReason != heddle.StopCancelled {
		failure := Failure(result.Error.Code, result.Error.Message)
		failure.Usage = s.usage
		s.send(failure)
		return
	}
	s.send(Event{
		Type: "RUN_FINISHED", ThreadID: s.in.ThreadID, RunID: s.in.RunID,
		Result: result.Output, Outcome: s.outcomeOf(result), Usage: s.usage,
	})
}

func (s *stream) outcomeOf(result *heddle.Result) outcome {
	if result.StopReason == heddle.StopCancelled {
		return outcome{Type: "cancelled"}
	}
	var (
		calls      []string
		interrupts []interrupt
	)
	for _, wait := range result.Pending {
		switch {
		case !s.needsClient(result.RunID, wait):
		case wait.Kind == tool.WaitExternal && s.tools[wait.CallID] == wait.Tool:
			calls = append(calls, wait.CallID)
		default: // also a sub-agent's external call, which is not in this conversation
			interrupts = append(interrupts, interruptOf(result.RunID, wait))
		}
	}
	if len(interrupts) > 0 {
		return outcome{Type: "interrupt", Interrupts: interrupts}
	}
	return outcome{Type: "success", PendingToolCallIDs: calls}
}
