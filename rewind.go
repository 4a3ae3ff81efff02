package heddle

import (
	"context"
	"errors"

	"github.com/heddle/heddle/internal/engine"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/record/rewind"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
)

// LastPrompt stands for the index of the last prompt on the current branch.
const LastPrompt = -1

// Rewound describes a rewind.
type Rewound struct {
	// Last is the index of the message with which the history now ends, or -1 if it is empty.
	Last int `json:"last"`
	// To is the number of the last event that the branch keeps.
	To int64 `json:"to"`
	// Effects lists the calls that ran in what was left, and are not undone. The model is told of its own.
	Effects []Effect `json:"effects"`
}

// Effect is a call that ran.
type Effect struct {
	CallID    string `json:"call_id"`
	Tool      string `json:"tool"`
	Arguments string `json:"arguments"`
	// Result is the text of the call's result.
	Result         string `json:"result"`
	IsError        bool   `json:"is_error,omitzero"`
	OutcomeUnknown bool   `json:"outcome_unknown,omitzero"`
	// Workflow marks a call that [Session.Call] made.
	Workflow bool `json:"workflow,omitzero"`
}

func rewoundOf(r *event.Rewound, effects []event.Effect) Rewound {
	rewound := Rewound{r.Last, r.To, make([]Effect, len(effects))}
	for i, e := range effects {
		rewound.Effects[i] = Effect{e.CallID, e.Tool, e.Arguments, e.Result, e.Failed, e.Unknown, e.Workflow}
	}
	return rewound
}

// Rewind puts the history, the state and the summary back as they were before the message with
// the index, or before the calls that it answers. Nothing is deleted: what is left becomes a
// [Branch], and later messages get new indexes. A session that is running gives [ErrRunning].
func (s *Session) Rewind(ctx context.Context, before int) (Rewound, error) {
	return s.goBack(ctx, s.atMessage(ctx, before, placeBefore))
}

// Edit is [Session.Rewind] and [Session.Prompt], stored together. For the repeat of
// an idempotency key it rewinds nothing, and returns the first run and a zero Rewound.
func (s *Session) Edit(ctx context.Context, index int, prompt Prompt) (*Run, Rewound, error) {
	input, opening, err := s.agent.accept(prompt)
	if err != nil {
		return nil, Rewound{}, errorf(CodeInvalid, "%w", err)
	}
	input.Background = opening
	return s.rewindAndRun(ctx, prompt.IdempotencyKey, s.atMessage(ctx, index, placeBefore), func(*fold.Session) (*event.Prompt, error) { return input, nil })
}

// Regenerate has the model reply anew, in a new run with no new prompt. The index is that of the
// first reply to replace, or of the message in the user's role to answer again. The run has the
// state, the output schema and the external tools that the first had there.
func (s *Session) Regenerate(ctx context.Context, index int) (*Run, Rewound, error) {
	point := s.atMessage(ctx, index, func(place rewind.Place) int64 {
		if place.Origin != "" {
			return place.After
		}
		return place.Before
	})
	return s.rewindAndRun(ctx, "", point, func(then *fold.Session) (*event.Prompt, error) {
		run, entries := then.Run, then.Window.Entries
		if run == nil || len(entries) > 0 && entries[len(entries)-1].Message.Role == model.RoleAssistant || then.LastMessage() < 0 {
			return nil, errorf(CodeInvalid, "message %d answers nothing, so it cannot be made anew", index)
		}
		return &event.Prompt{Again: &event.Again{Input: run.Input, Schema: run.Schema, Tools: run.Tools}, Version: s.agent.engine.Settings.Latest().Number}, nil
	})
}

// point numbers the event to go back to, given the session as it is.
type point func(now *fold.Session) (seq int64, err error)

func placeBefore(place rewind.Place) int64 { return place.Before }

func (s *Session) atMessage(ctx context.Context, index int, choose func(rewind.Place) int64) point {
	return func(now *fold.Session) (int64, error) {
		n := index
		if index == LastPrompt {
			if n = now.Prompted - 1; n < 0 {
				return 0, errorf(CodeNotFound, "session %q has no prompt to go back to", s.ID())
			}
		}
		if n < 0 || n >= now.Messages {
			return 0, errorf(CodeNotFound, "session %q has no message %d: it has %d, counted from 0", s.ID(), n, now.Messages)
		}
		place, err := rewind.Find(ctx, s.agent.store, s.id, n)
		return choose(place), err
	}
}

// goBack stores a rewind, and waits until the journal has it.
func (s *Session) goBack(ctx context.Context, to point) (Rewound, error) {
	var receipt journal.Receipt
	rewound, err := s.withPlan(ctx, to, func(plan rewind.Plan, check func(journal.Head, event.Inbox) error) (err error) {
		receipt, err = s.submit(ctx, "", func(head journal.Head, in event.Inbox) (*event.Entry, error) {
			return &event.Entry{Format: 2, Rewind: plan.Event}, check(head, in)
		})
		return err
	})
	if err != nil {
		return Rewound{}, err
	}
	return rewound, s.describe(s.agent.live.AwaitEdit(ctx, s.ID(), receipt.Entry.N))
}

// rewindAndRun stores a rewind together with the prompt that is to follow it.
func (s *Session) rewindAndRun(ctx context.Context, key string, to point, promptFor func(then *fold.Session) (*event.Prompt, error)) (run *Run, _ Rewound, _ error) {
	if err := s.checkModel(ctx); err != nil {
		return nil, Rewound{}, err
	}
	id := event.NewID("run_")
	rewound, err := s.withPlan(ctx, to, func(plan rewind.Plan, check func(journal.Head, event.Inbox) error) error {
		prompt, err := promptFor(plan.Then)
		if err == nil {
			run, err = s.enqueue(ctx, key, func(head journal.Head, in event.Inbox) (*event.Entry, error) {
				return &event.Entry{Format: 2, Run: id, Prompt: new(*prompt), Rewind: plan.Event}, check(head, in)
			})
		}
		return err
	})
	if err != nil || run.id != id {
		return run, Rewound{}, err
	}
	return run, rewound, nil
}

// withPlan plans a rewind and has send store it, if check allows that within the transaction.
// It plans again if the session has moved on meanwhile.
func (s *Session) withPlan(ctx context.Context, to point, send func(plan rewind.Plan, check func(journal.Head, event.Inbox) error) error) (Rewound, error) {
	for !s.agent.isClosing() {
		now, err := s.loadFold(ctx)
		if err != nil {
			return Rewound{}, err
		}
		var plan rewind.Plan
		seq, err := to(now)
		if err == nil {
			plan, err = rewind.To(ctx, s.agent.store, s.id, now, seq, engine.HasEffects)
		}
		if err != nil {
			return Rewound{}, s.describe(err)
		}
		err = send(plan, func(head journal.Head, in event.Inbox) error {
			switch {
			case head.Phase != journal.Idle || head.Background > 0 || in.Has(event.Entry.ChangesHistory):
				return errorf(CodeRunning, "session %q cannot go back while it is running: stop its run and cancel its background calls", s.ID())
			case head.Seq != now.Seq:
				return errMovedOn
			default:
				return nil
			}
		})
		if !errors.Is(err, errMovedOn) {
			return rewoundOf(plan.Event, plan.Effects), err
		}
	}
	return Rewound{}, ErrClosed
}

// loadFold returns a fold of the caller's own, for work that reads the store as well.
func (s *Session) loadFold(ctx context.Context) (*fold.Session, error) {
	if _, err := s.head(ctx); err != nil {
		return nil, err
	}
	loaded, _, err := fold.Load(ctx, s.agent.store, s.id)
	return loaded, s.describe(err)
}
