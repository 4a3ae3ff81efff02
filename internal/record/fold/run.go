package fold

import (
	"encoding/json"
	"slices"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
)

// Verdict is why a run needs no further step. It is empty while it needs one.
type Verdict string

// The verdicts. New input clears the first two.
const (
	Answered Verdict = "answered"
	Returned Verdict = "returned"
	CutOff   Verdict = "cut_off"
	Refused  Verdict = "refused"
	Tripped  Verdict = "tripped"
	// CallFailed means that the call of a workflow gave an error.
	CallFailed Verdict = "call_failed"
)

// Run is an unfinished run.
type Run struct {
	ID      string
	Waiting bool
	Verdict Verdict
	Trace   event.Trace `json:",omitzero"`
	// AppVersion is that of the last process that started the run or made a request for it.
	AppVersion string `json:",omitzero"`
	// Postponed is the last failure that may pass, until the run makes progress.
	// Parked holds from then until the run's next event.
	Postponed *event.Postponed `json:",omitzero"`
	Parked    bool             `json:",omitzero"`
	// Workflow names the tool of a run that has no model.
	Workflow string `json:",omitzero"`
	// Input is the text of the first prompt, and Text that of the last reply.
	Input, Text string
	Schema      json.RawMessage `json:",omitzero"`
	Tools       []model.Tool    `json:",omitzero"`

	Prompts, Steps, Replies int
	// Results counts the results of background calls that the run has taken.
	Results int `json:",omitzero"`
	// Continued and Corrected count the further steps that plugins and the schema asked for.
	Continued, Corrected   int
	Usage, CompactionUsage model.Usage
	Conflicts              []string        `json:",omitzero"`
	Failures               []state.Failure `json:",omitzero"`
	Warnings               []string        `json:",omitzero"`
	// StopDetails is the provider's explanation of why it refused the last step.
	StopDetails json.RawMessage `json:",omitzero"`
	// CallInText names the tool whose call the last reply wrote as text, and
	// Reminded reports that the model has been told not to.
	CallInText string `json:",omitzero"`
	Reminded   bool   `json:",omitzero"`
	// Transfers counts the replies since the last prompt that have tried to hand the session off.
	Transfers int `json:",omitzero"`
	// AskedAgain counts the replies that guardrails have dropped since the last one that passed.
	AskedAgain int `json:",omitzero"`

	// Batch holds the calls of the last reply until they are merged.
	Batch Batch `json:",omitzero"`
	// PendingFrom numbers the last event that lists all of the open waits, if one does.
	PendingFrom int64 `json:",omitzero"`
	// Snapshot is the hash of the last step's snapshot.
	Snapshot        string
	SnapshotTrusted bool `json:",omitzero"`
}

func newRun(e *event.Event) *Run {
	run := &Run{ID: e.Run, AppVersion: e.RunStarted.AppVersion, Trace: e.RunStarted.Trace}
	if again := e.RunStarted.Again; again != nil {
		run.Prompts, run.Input, run.Schema, run.Tools = 1, again.Input, again.Schema, again.Tools
	}
	return run
}

// RunID returns the id of the unfinished run, or "".
func (s *Session) RunID() string {
	if s.Run == nil {
		return ""
	}
	return s.Run.ID
}

// Outcome describes the run so far.
func (s *Session) Outcome() *event.Outcome {
	run := s.Run
	return &event.Outcome{
		Text: run.Text, State: s.State.Shown(), Pending: run.Batch.Pending(),
		Conflicts: slices.Clone(run.Conflicts), Failures: slices.Clone(run.Failures), Warnings: slices.Clone(run.Warnings),
		Steps: run.Steps, Usage: run.Usage, Compaction: run.CompactionUsage, Workflow: run.Workflow,
	}
}

func (s *Session) applyToRun(e *event.Event) error {
	switch {
	case e.Input != nil && e.Input.Message == s.Messages:
		return s.input(e.Input)
	case e.Called != nil && event.IsWorkflow(s.Run.ID):
		return s.called(e.Called)
	case e.Step != nil && e.Step.Index == s.Steps:
		s.step(e.Step)
	case e.Reply != nil && e.Reply.Message == s.Messages:
		return s.reply(e.Reply)
	case e.Overflowed != nil:
		s.Overflow = e.Overflowed
		s.Calibration = Calibration{Model: e.Overflowed.Model, Estimate: e.Overflowed.Estimate, Reported: e.Overflowed.Size}
	case e.Ended != nil:
		if e.Ended.Reason == "failed" && s.Run.Prompts+s.Run.Results > 0 {
			s.Failed = s.Run
		}
		s.StopReason = e.Ended.Reason
		s.Run, s.Refused = nil, e.Ended.Code == event.CodeInvalidRequest
		if s.Overflow != nil && s.Overflow.Guessed {
			s.Overflow = nil
		}
	default:
		return errUnexpectedEvent
	}
	return nil
}

func (s *Session) input(in *event.Input) (err error) {
	run, message := s.Run, &model.Message{Role: model.RoleUser, Parts: in.Parts}
	s.addMessage(Entry{Message: message, Origin: in.Origin, Run: run.ID})
	if run.Verdict == Answered || run.Verdict == Returned {
		run.Verdict = ""
	}
	switch in.Origin {
	case event.FromPrompt:
		s.Prompted, run.Transfers = s.Messages, 0
		if run.Prompts++; run.Input == "" {
			run.Input = message.Text()
			s.setTitle(run.Input)
		}
	case event.FromPlugin:
		run.Continued++
	case event.FromValidation:
		run.Corrected++
	case event.FromReminder:
		run.Reminded = true
	case event.FromGuardrail:
		run.AskedAgain++
	case event.FromCall:
		if err := s.deliver(in); err != nil {
			return err
		}
	case event.FromRewind:
		s.Abandoned.Untold = false
	}
	if err := s.Window.cut(in.Cuts); err != nil {
		return err
	}
	if in.Schema != nil {
		run.Schema = in.Schema
	}
	if len(in.Tools) > 0 {
		run.Tools = in.Tools
	}
	s.State, err = s.State.Replay(in.Changes)
	return err
}

func (s *Session) called(called *event.Called) (err error) {
	s.Run.Batch = Batch{{ID: called.ID, Key: called.ID, Name: called.Name, Arguments: string(called.Arguments), Specialist: s.Specialist}}
	s.Run.Workflow = called.Name
	s.setTitle(called.Name)
	s.State, err = s.State.Replay(called.Changes)
	return err
}

func (s *Session) step(step *event.Step) {
	s.Steps++
	s.Run.Steps++
	s.Model, s.Run.AppVersion = step.Model, step.AppVersion
	s.spend(step.Usage)
	if step.Trusted {
		s.Calibration = s.Calibration.update(step.Model, step.Tokens.Total(), step.Usage.InputTokens)
		if s.Overflow != nil && step.Usage.InputTokens > s.Overflow.Size {
			s.Overflow = nil // the model's window has grown
		}
	}
	for _, blob := range step.Blobs() {
		s.rememberBlob(blob.Hash)
	}
	s.Run.Snapshot, s.Run.SnapshotTrusted = step.Snapshot.Hash, step.SnapshotTrusted
	s.Run.StopDetails, s.Run.Warnings = step.StopDetails, append(s.Run.Warnings, step.Warnings...)
	s.Window.keepSnapshot(step.Snapshot)
	s.Window.Sent = s.Messages
}

func (s *Session) reply(reply *event.Reply) error {
	run, message := s.Run, &model.Message{Role: model.RoleAssistant, Parts: reply.Parts}
	if len(reply.Parts) > 0 {
		s.addMessage(Entry{Message: message, Snapshot: run.Snapshot, SnapshotTrusted: run.SnapshotTrusted})
	}
	run.Replies, run.AskedAgain = run.Replies+1, 0
	run.Text, run.Batch, run.CallInText = message.Text(), newBatch(message, reply, s.Specialist), reply.CallInText
	switch {
	case reply.Finish == model.FinishLength:
		run.Verdict = CutOff
	case reply.Finish == model.FinishRefused:
		run.Verdict = Refused
	case run.Batch == nil && !reply.Stopped:
		run.Verdict = Answered
	}
	if run.Batch != nil && reply.Key == "" {
		return errUnexpectedEvent
	}
	return nil
}

func (s *Session) addMessage(entry Entry) {
	entry.N = s.Messages
	s.Window.add(entry)
	s.Messages++
}
