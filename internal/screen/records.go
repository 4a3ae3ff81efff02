package screen

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/schedule"
	"github.com/heddle/heddle/tool"
)

// This file walks what the store keeps: inbox entries, jobs and events.

// Entry walks an inbox entry.
func (s *Screen) Entry(e event.Entry) event.Entry {
	e.Prompt = edited(e.Prompt, func(p *event.Prompt) {
		p.Parts, p.Background = s.parts(plugin.ContentPrompt, p.Parts), s.Text(plugin.ContentBackground, p.Background)
		p.State, p.Trace = s.state(p.State), s.trace(p.Trace)
		s.JSON(plugin.ContentFixed, p.Schema)
		s.tools(p.Tools)
		s.Fixed(e.Key)
		p.Call = edited(p.Call, s.call)
	})
	e.Signal = edited(e.Signal, func(signal *event.Signal) {
		s.Fixed(e.Key)
		s.signal(signal)
	})
	e.Answer = edited(e.Answer, func(a *event.Answer) { a.Answer = s.Answer(a.Answer) })
	e.Pushed, e.Rename = edited(e.Pushed, s.pushed), edited(e.Rename, s.renamed)
	e.Handoff = edited(e.Handoff, func(h *event.Handoff) { h.Reason = s.Text(plugin.ContentContext, h.Reason) })
	return e
}

// ImportedEntry is [Screen.Entry] for one that may also hold history from another store.
func (s *Screen) ImportedEntry(e event.Entry) event.Entry {
	e = s.Entry(e)
	e.Rewind = edited(e.Rewind, s.rewound)
	e.Prompt = edited(e.Prompt, func(p *event.Prompt) { p.Again = edited(p.Again, s.again) })
	return e
}

// Job walks a job that is to be scheduled.
func (s *Screen) Job(spec schedule.Spec) schedule.Spec {
	spec.ID, spec.Text, spec.Payload = s.Fixed(spec.ID), s.Text(plugin.ContentPrompt, spec.Text), s.Payload(spec.Payload)
	spec.Arguments = s.JSON(plugin.ContentArguments, spec.Arguments)
	return spec
}

// ImportedJob walks a job that may have fired in another store.
func (s *Screen) ImportedJob(job schedule.Job) schedule.Job {
	job.Spec, job.LastError = s.Job(job.Spec), s.Text(plugin.ContentResult, job.LastError)
	return job
}

// PluginData walks a value that a plugin has kept in another store, and its key.
func (s *Screen) PluginData(key string, value json.RawMessage) json.RawMessage {
	s.Fixed(key)
	return s.JSON(plugin.ContentState, value)
}

// Event walks an event that the engine has not made: a new session's first, or an imported one.
func (s *Screen) Event(e event.Event) event.Event {
	e.Created = edited(e.Created, s.created)
	e.Pushed = edited(e.Pushed, s.pushed)
	e.RunStarted = edited(e.RunStarted, func(r *event.RunStarted) {
		r.State, r.Changes, r.Trace = s.state(r.State), s.changes(r.Changes), s.trace(r.Trace)
		r.Again = edited(r.Again, s.again)
	})
	e.Discarded = edited(e.Discarded, func(d *event.Discarded) {
		d.Key, d.Reason = s.Fixed(d.Key), s.Text(plugin.ContentAnswer, d.Reason) // which may quote a late answer
	})
	e.Rewound, e.Renamed = edited(e.Rewound, s.rewound), edited(e.Renamed, s.renamed)
	e.HandedOff = edited(e.HandedOff, func(h *event.HandedOff) { h.Reason = s.Text(plugin.ContentContext, h.Reason) })
	e.Input = edited(e.Input, s.input)
	e.Parked, e.Ended = edited(e.Parked, s.outcome), edited(e.Ended, s.outcome)
	e.Postponed = edited(e.Postponed, func(p *event.Postponed) {
		p.Collected = edited(p.Collected, func(c *event.Collected) { c.Contributions = s.Contributions(c.Restore()) })
	})
	e.Trimmed = edited(e.Trimmed, func(t *event.Trimmed) { t.Cuts = s.cuts(t.Cuts) })
	e.Compacted = edited(e.Compacted, func(c *event.Compacted) { c.Text = s.Summary(c.Text) })
	e.Step = edited(e.Step, s.step)
	e.Reply = edited(e.Reply, s.reply)
	e.CallWaiting = s.CallWaiting(e.CallWaiting)
	e.Answered = edited(e.Answered, func(a *event.Answered) { a.Pending, a.Answer = s.pending(a.Pending), s.Answer(a.Answer) })
	e.CallEnded = edited(e.CallEnded, func(c *event.CallEnded) {
		result := s.Result(tool.Result{Content: c.Result.Content, Raw: c.Raw})
		c.Result.Content, c.Raw, c.Writes = result.Content, result.Raw, s.Writes(c.Writes)
	})
	e.Called = edited(e.Called, func(c *event.Called) {
		s.call(&c.Call)
		s.Fixed(c.Key)
		c.Changes = s.changes(c.Changes)
	})
	e.StepStarted = edited(e.StepStarted, func(step *event.StepStarted) { s.Fixed(step.Step) })
	e.Signaled, e.StepEnded = edited(e.Signaled, s.signal), s.StepEnded(e.StepEnded)
	e.Merged = edited(e.Merged, func(m *event.Merged) { m.Changes, m.Cuts = s.changes(m.Changes), s.cuts(m.Cuts) })
	return e
}

// Summary walks the text that is to replace older history.
func (s *Screen) Summary(text string) string { return s.Text(plugin.ContentSummary, text) }

func (s *Screen) created(c *event.Created) {
	c.Instruction = s.Text(plugin.ContentInstruction, c.Instruction)
	for _, name := range slices.Sorted(maps.Keys(c.Meta)) {
		if name != "user" && name != "tenant" { // these come from a login, and to block one would lock its owner out
			s.Fixed(name)
			s.Fixed(c.Meta[name])
		}
	}
	s.tools(c.External)
}

// CallWaiting walks a wait, with the name that a durable call has given it.
func (s *Screen) CallWaiting(wait *event.CallWaiting) *event.CallWaiting {
	return edited(wait, func(w *event.CallWaiting) { w.Pending, w.Step = s.pending(w.Pending), s.Fixed(w.Step) })
}

// StepEnded walks the outcome of a durable call's step.
func (s *Screen) StepEnded(ended *event.StepEnded) *event.StepEnded {
	return edited(ended, func(e *event.StepEnded) {
		e.Value.JSON, e.Value.Writes = s.JSON(plugin.ContentResult, e.Value.JSON), s.Writes(e.Value.Writes)
		e.Step, e.Error = s.Fixed(e.Step), s.Text(plugin.ContentResult, e.Error)
	})
}

func (s *Screen) call(c *event.Call) { c.Arguments = s.JSON(plugin.ContentArguments, c.Arguments) }

func (s *Screen) signal(signal *event.Signal) {
	s.Fixed(signal.Name)
	s.Fixed(signal.Key)
	answer := s.Answer(tool.Answer{Result: signal.Value, By: signal.By})
	signal.Value, signal.By = answer.Result, answer.By
}

// trace walks the header in which a caller can put any text.
func (s *Screen) trace(t event.Trace) event.Trace {
	t.State = s.Text(plugin.ContentContext, t.State)
	return t
}

// renamed walks a title as a prompt, whose start it replaces.
func (s *Screen) renamed(r *event.Renamed) { r.Title = s.Text(plugin.ContentPrompt, r.Title) }

func (s *Screen) pushed(p *event.Pushed) { p.Contributions = s.Contributions(p.Contributions) }

func (s *Screen) input(in *event.Input) {
	for _, kind := range kindsOf(in.Origin) {
		in.Parts, in.Cuts = s.parts(kind, in.Parts), each(in.Cuts, func(cut *event.Cut) { cut.Text = s.Text(kind, cut.Text) })
	}
	in.Changes = s.changes(in.Changes)
	s.Fixed(in.Key)
	s.JSON(plugin.ContentFixed, in.Schema)
	s.tools(in.Tools)
}

// kindsOf returns the kinds of text that a message in the user's role holds.
func kindsOf(origin event.Origin) []plugin.ContentKind {
	switch origin {
	case event.FromBackground:
		return []plugin.ContentKind{plugin.ContentBackground}
	case event.FromCall:
		return []plugin.ContentKind{plugin.ContentResult}
	case event.FromRewind:
		return []plugin.ContentKind{plugin.ContentArguments, plugin.ContentResult}
	default:
		return []plugin.ContentKind{plugin.ContentPrompt}
	}
}

func (s *Screen) step(step *event.Step) {
	step.System.Text = s.Text(plugin.ContentInstruction, step.System.Text)
	step.Memory.Text = s.Text(plugin.ContentContext, step.Memory.Text)
	step.Snapshot.Text = s.Text(plugin.ContentContext, step.Snapshot.Text)
}

func (s *Screen) reply(r *event.Reply) {
	r.Parts, r.Problems = s.parts(plugin.ContentReply, r.Parts), maps.Clone(r.Problems)
	for call, problem := range r.Problems { // one may quote the arguments
		r.Problems[call] = s.Text(plugin.ContentArguments, problem)
	}
}

func (s *Screen) outcome(o *event.Outcome) {
	o.Text, o.Message, o.Output = s.Text(plugin.ContentReply, o.Text), s.Text(plugin.ContentReply, o.Message), s.JSON(plugin.ContentReply, o.Output)
	o.State, o.Pending = s.state(o.State), each(o.Pending, func(p *tool.Pending) { *p = s.pending(*p) })
}

func (s *Screen) cuts(cuts []event.Cut) []event.Cut {
	return each(cuts, func(cut *event.Cut) {
		if cut.Arguments {
			cut.Text = string(s.JSON(plugin.ContentArguments, []byte(cut.Text)))
		} else {
			cut.Text = s.Text(plugin.ContentResult, cut.Text)
		}
	})
}
