// Package agui speaks the AG-UI protocol, version 1.0, for an agent.
//
// A thread is a session. The client sends its whole conversation each time, but
// the journal is the record, so only what is new is taken: the user's last
// messages, results of the client's tools, and answers to interrupts. A message in
// place of a stored one rewinds the session. One of the protocol's runs lasts until the session's
// run ends or waits for the client.
package agui

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/server/internal/service"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

// Start stores what is new in a request, and returns the events that answer it.
// They end with an error if the run cannot be followed, as when ctx ends. The run goes on.
func Start(ctx context.Context, agent *heddle.Agent, access *service.Access, in *Input) (iter.Seq2[Event, error], error) {
	t, err := in.turn()
	if err != nil {
		return nil, err
	}
	if ctx, err = access.Hold(ctx); err != nil {
		return nil, err
	}
	r := &request{Input: in, access: access}
	if err = r.prepare(ctx, agent, t); err == nil && r.session == nil {
		r.session, err = access.Open(ctx, in.ThreadID, in.modelAt(agent))
	}
	if err == nil {
		err = r.store(ctx)
	}
	if err != nil {
		return nil, access.Failure(ctx, err)
	}
	return func(yield func(Event, error) bool) {
		s := newStream(in, access, func(e Event) bool { return yield(e, nil) })
		s.send(Event{Type: "RUN_STARTED", ThreadID: in.ThreadID, RunID: in.RunID, ProtocolVersion: "1.0"})
		if r.rewound != nil {
			s.send(Event{Type: "CUSTOM", Name: string(heddle.EventRewound), Value: customValue{Effects: r.rewound.Effects}})
		}
		err := r.follow(ctx, s)
		if s.discardDraft(); err == nil {
			err = r.reportBackground(ctx, s)
		}
		if err == nil {
			s.finish()
		} else if !s.gone {
			yield(Event{}, access.Failure(ctx, err))
		}
	}, nil
}

type request struct {
	*Input
	access  *service.Access
	session *heddle.Session
	before  heddle.SessionInfo
	// fresh is the prompt to store, if any.
	fresh *heddle.Prompt
	// replaced is the stored prompt that fresh replaces, if any, and rewound what that has left.
	replaced *replacement
	rewound  *heddle.Rewound
	// runID is the run that the request started or fed, if any.
	runID string
	// continues reports that the client has had that run's events so far.
	continues bool
}

// prepare reads the session, if there is one, and makes and checks the prompt.
// It changes nothing, so a request that it refuses leaves no trace.
func (r *request) prepare(ctx context.Context, agent *heddle.Agent, t turn) (err error) {
	if len(r.contributions()) > 0 {
		if err := r.access.CheckBackground(); err != nil {
			return err
		}
	}
	if r.session, err = r.access.Get(ctx, r.ThreadID); err == nil {
		r.before, err = r.session.Info(ctx)
	} else if errors.Is(err, heddle.ErrNotFound) && len(r.Resume) == 0 {
		err = nil
	}
	if err != nil || len(t.fresh) == 0 {
		return err
	}
	if r.replaced, err = r.findReplacement(ctx, t); err != nil {
		return err
	}
	prompt, err := r.prompt(ctx, t)
	if err != nil {
		return err
	}
	// A client sends its state and its greeting whatever the server allows, so those are dropped and not refused.
	if prompt.State = r.access.WithoutReadOnly(prompt.State); r.access.CheckBackground() != nil {
		prompt.Background = ""
	}
	r.fresh = &prompt
	if err := cmp.Or(r.access.CheckPrompt(prompt), agent.CheckPrompt(prompt)); err != nil {
		return err
	}
	return r.access.CountPrompt()
}

// store submits the context, the prompt and the answers in that order, so that
// a waiting run has all three when it goes on. If the session takes neither
// prompt nor answer, the context is put back.
func (r *request) store(ctx context.Context) error {
	answers, err := r.answers(ctx, r.fresh != nil)
	if err != nil || len(answers) == 0 && r.fresh == nil {
		return err
	}
	undo, err := r.pushContext(ctx)
	if err != nil {
		return err
	}
	if err = r.submit(ctx, answers); err != nil && r.runID == "" {
		return errors.Join(err, undo())
	}
	return err
}

func (r *request) submit(ctx context.Context, answers map[string]tool.Answer) error {
	if r.replaced != nil {
		run, err := r.replace(ctx)
		if err == nil {
			r.runID = run.ID()
		}
		return err
	}
	if r.fresh != nil {
		run, err := r.session.Prompt(ctx, *r.fresh)
		if err != nil {
			return err
		}
		r.runID = run.ID()
		r.continues = slices.ContainsFunc(r.Messages, func(m message) bool { return strings.HasPrefix(m.ID, r.runID) })
	}
	for _, wait := range r.before.Pending {
		answer, given := answers[wait.ID]
		if !given {
			continue
		}
		run, err := r.session.Answer(ctx, wait.ID, answer)
		if err != nil && !errors.Is(err, heddle.ErrAnswered) {
			return err
		}
		// A background call has left its run behind, and a new prompt's run comes after a workflow.
		if err == nil && wait.Background == "" && (r.runID == "" || r.runID == run.ID() || !event.IsWorkflow(run.ID())) {
			r.runID, r.continues = run.ID(), true
		}
	}
	return nil
}

// answers returns the request's answers to the open waits, by id. It ignores an
// interrupt that is already answered, and refuses an unknown one.
func (r *request) answers(ctx context.Context, hasPrompt bool) (map[string]tool.Answer, error) {
	answers := map[string]tool.Answer{}
	for _, wait := range r.before.Pending {
		answer, err := r.answerTo(wait, hasPrompt)
		if err != nil {
			return nil, err
		}
		// A client cannot help leaving another's call without a result, so only an interrupt that it names is refused.
		if answer == nil || !r.access.MayAnswer(wait) && !r.resumes(wait.ID) {
			continue
		}
		if answers[wait.ID], err = r.access.Sign(wait, *answer); err != nil {
			return nil, err
		}
	}
	for _, entry := range r.Resume {
		if _, open := answers[entry.InterruptID]; !open {
			// An empty answer ends no wait, so this only checks the wait's status.
			if _, err := r.session.Answer(ctx, entry.InterruptID, tool.Answer{}); !errors.Is(err, heddle.ErrAnswered) {
				return nil, err
			}
		}
	}
	return answers, nil
}

// follow streams the run from its start, which gives the state and the message
// ids, and skips what the client already has.
func (r *request) follow(ctx context.Context, s *stream) error {
	if r.continues {
		s.known = r.before.Seq
	}
	if r.runID == "" {
		if err := r.restore(ctx, s); err != nil || r.runID == "" {
			return err
		}
	}
	run, err := r.session.Run(ctx, r.runID)
	if err != nil {
		return err
	}
	for after, seen := run.After(), r.before.Seq; ; after = max(after, s.seq) {
		if err := r.relay(ctx, s, run.EventsAfter(ctx, after)); err != nil || s.gone {
			return err
		}
		if s.result == nil || s.result.RunID != r.runID {
			if err := r.lookAhead(ctx, s, run); err != nil {
				return err
			}
		}
		if s.isOver() {
			return nil
		}
		if seen, err = r.nextEvent(ctx, max(seen, s.seq)); err != nil {
			return err
		}
	}
}

// relay streams a run's events.
func (r *request) relay(ctx context.Context, s *stream, events service.Events) error {
	for e, err := range r.access.ShowEvents(ctx, events) {
		if err == nil && e.Type == heddle.EventRunRetried {
			err = r.replayFailed(ctx, s, e.Seq)
		}
		if err == nil {
			err = s.translate(e)
		}
		if err != nil || s.gone {
			return err
		}
	}
	return nil
}

// replayFailed streams what a run did before the retry at which its events start.
func (r *request) replayFailed(ctx context.Context, s *stream, retry int64) error {
	for e, err := range r.access.ShowEvents(ctx, r.session.Timeline(ctx, s.seq)) {
		if err != nil || e.Seq >= retry {
			return err
		}
		if e.RunID == r.runID {
			if err := s.translate(e); err != nil {
				return err
			}
		}
	}
	return nil
}

// restore answers a request that has nothing new, as after a reload or a lost
// connection: the client gets the stored conversation, and rejoins an unfinished run.
func (r *request) restore(ctx context.Context, s *stream) error {
	past := newStream(&Input{}, r.access, func(Event) bool { return true })
	var rewound *state.State // if no run has followed the last rewind, whose own run is no more
	for e, err := range r.access.ShowEvents(ctx, r.session.BranchTimeline(ctx, 0)) {
		if err == nil {
			err = past.translate(e)
		}
		if err != nil {
			return err
		}
		switch e.Type {
		case heddle.EventRewound:
			rewound = e.State
		case heddle.EventRunStarted:
			rewound = nil
		}
		if e.Type == heddle.EventInput && e.Message.Origin == heddle.OriginPrompt {
			past.messages = append(past.messages, message{ID: inputID(e), Role: roleUser, Content: contentOf(e.Message.Parts)})
		}
	}
	if past.runID == "" && rewound == nil {
		return nil
	}
	s.messages = splice(s.messages, past.messages)
	if s.sendMessages(); rewound != nil {
		s.state = *rewound
		s.sendState()
		return nil
	}
	r.runID, s.known = past.runID, past.seq
	if past.result != nil && past.result.Phase == heddle.PhaseTerminal {
		return nil
	}
	_, err := r.session.Resume(ctx)
	return err
}

// splice continues the client's messages with the stored ones, from the last that
// both have. Earlier ones stay as the client sent them, since a client orders a
// MESSAGES_SNAPSHOT by the ids that it knows.
func splice(held, stored []message) []message {
	positions := make(map[string]int, len(held))
	for i, m := range held {
		positions[m.ID] = i
	}
	for i, m := range slices.Backward(stored) {
		if at, shared := positions[m.ID]; shared {
			return append(held[:at], stored[i:]...)
		}
	}
	return append(slices.DeleteFunc(held, func(m message) bool { return !m.isInstruction() }), stored...)
}
