//go:build unix

package campaign

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/schedule"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/store/postgres"
)

// audit compares the journals with what the world saw. A call's id is its nonce.
type audit struct {
	total      tally
	violations []string
	// leasesExpire is set if a server can lose a session without dying.
	leasesExpire bool
	// effects lists, by nonce, the key of each time that a call took effect.
	effects  map[string][]string
	started  map[string]time.Time
	approved map[string]bool
	ended    map[string]*heddle.Call
}

func (a *audit) expect(holds bool, format string, args ...any) {
	if !holds {
		a.violations = append(a.violations, fmt.Sprintf(format, args...))
	}
}

// noWork is a dispatcher that keeps the agent which reads the journals from doing what is left in them.
type noWork struct{}

func (noWork) DispatchSession(context.Context, string, time.Time) error { return nil }
func (noWork) DispatchJob(context.Context, string, time.Time) error     { return nil }

type openStore interface {
	journal.Store
	Close() error
}

// verify returns what is wrong, and closes the store.
func (w *world) verify(store openStore, total tally) []string {
	ctx := w.t.Context()
	defer store.Close()
	agent, err := heddle.New(heddle.Options{ID: "campaign", Store: store, Dispatcher: noWork{}})
	expect.NoError(w.t, err)
	defer agent.Close(ctx)

	a := &audit{total: total, effects: map[string][]string{}, started: map[string]time.Time{}, approved: map[string]bool{}, ended: map[string]*heddle.Call{}}
	a.violations = w.failures
	_, a.leasesExpire = store.(*postgres.Store)
	a.expect(w.model.Err() == nil, "a request was invalid: %v", w.model.Err())
	tools := map[string]string{}
	for line := range strings.Lines(w.project.Read("effects")) {
		fields := strings.Fields(line)
		tools[fields[1]], a.effects[fields[1]] = fields[0], append(a.effects[fields[1]], fields[2])
		total["effects"]++
	}
	for _, u := range w.users {
		if !u.created {
			continue
		}
		session, err := agent.Sessions().Get(ctx, u.session)
		expect.NoError(w.t, err)
		w.auditEvents(a, u, session)
		w.auditState(a, session)
		w.auditWebhooks(a, store, session)
	}
	for nonce, keys := range a.effects {
		a.expect(!a.started[nonce].IsZero(), "effect %s has no start in the journal", nonce)
		a.expect(len(keys) == 1 || tools[nonce] == "look", "effect %s of %s happened %d times", nonce, tools[nonce], len(keys))
		a.expect(len(slices.Compact(slices.Clone(keys))) == 1, "effect %s was repeated under another key", nonce)
		total["idempotent repeats"] += len(keys) - 1
	}
	for nonce, text := range w.shown {
		call := a.ended[nonce]
		a.expect(call != nil && firstWord(strings.TrimPrefix(text, "Error: ")) == firstWord(call.Result.Text()),
			"the model read a result of %s that the journal lacks", nonce)
	}
	return a.violations
}

func firstWord(text string) string {
	word, _, _ := strings.Cut(text, " ")
	return word
}

func (w *world) auditEvents(a *audit, u *user, session *heddle.Session) {
	runsOf, completed, answered := map[string][]string{}, map[string]bool{}, map[string]bool{}
	prompted, unanswered := map[string]bool{}, false
	for e, err := range session.Timeline(w.t.Context(), 0) {
		expect.NoError(w.t, err)
		a.total["events"]++
		switch e.Type {
		case heddle.EventInput:
			if prompted[e.RunID] {
				a.total["steering prompts"]++
			}
			prompted[e.RunID], unanswered = true, true
			runsOf[e.Message.Text()] = append(runsOf[e.Message.Text()], e.RunID)
		case heddle.EventReply:
			unanswered = false
		case heddle.EventRunEnded:
			completed[e.RunID] = e.Result.StopReason == heddle.StopCompleted && !unanswered
			a.expect(completed[e.RunID], "run %s ended as %s, or before its last prompt was answered: %v", e.RunID, e.Result.StopReason, e.Result.Error)
		case heddle.EventCallStarted:
			a.started[e.Call.ID] = e.At
			a.expect(e.Call.Name != "refund" || a.approved[e.Call.ID], "call %s started before it was approved", e.Call.ID)
		case heddle.EventCallEnded:
			a.expect(a.ended[e.Call.ID] == nil, "call %s has two results", e.Call.ID)
			if a.ended[e.Call.ID] = e.Call; e.Call.OutcomeUnknown {
				a.total["unknown outcomes"]++
				a.expect(e.Call.Name != "look", "the idempotent call %s was not run again", e.Call.ID)
				crashed := slices.ContainsFunc(w.crashes, func(at time.Time) bool { return at.After(a.started[e.Call.ID]) && at.Before(e.At) })
				a.expect(crashed || a.leasesExpire, "call %s lost its result, though no server died", e.Call.ID)
			} else {
				a.expect(!e.Call.Result.IsError && a.effects[e.Call.ID] != nil, "call %s failed or had no effect: %.80s", e.Call.ID, e.Call.Result.Text())
			}
		case heddle.EventAnswered:
			a.total["approvals"]++
			answered[e.Pending.ID], a.approved[e.Pending.CallID] = true, true
		case heddle.EventCompactionCompleted:
			a.total["summaries"]++
		case heddle.EventRunParked:
			a.total["parked for "+string(e.Delay.Code)]++
		}
	}
	for text, run := range u.prompts {
		a.total["prompts"]++
		a.expect(slices.Equal(runsOf[text], []string{run}) && completed[run], "%q was acknowledged for run %s, and is in %v", text, run, runsOf[text])
	}
	for id, job := range u.jobs {
		a.expect(job.State == schedule.Succeeded, "job %s is %s: %s", id, job.State, job.LastError)
		if job.Text == "" {
			a.total["jobs with an action"]++
			continue
		}
		a.total["jobs with a prompt"]++
		runs := runsOf[job.Text]
		a.expect(len(runs) == 1 && completed[runs[0]], "the prompt of job %s is in runs %v", id, runs)
	}
	a.total["answers of 503"] += len(u.unavailable)
	for _, id := range u.approved {
		a.expect(answered[id], "the acknowledged approval %s is lost", id)
	}
	a.expect(u.faults == nil, "the server failed: %v", u.faults)
	a.expect(!u.regressed, "session %s lost events that a reader had seen", u.session)
}

// auditState folds the results by hand, in call order.
func (w *world) auditState(a *audit, session *heddle.Session) {
	var succeeded []string
	for message, err := range session.Messages(w.t.Context(), 0) {
		expect.NoError(w.t, err)
		for _, part := range message.Parts {
			if part.Kind == model.KindResult && !part.Result.IsError {
				succeeded = append(succeeded, firstWord(part.Result.Text()))
			}
		}
	}
	issued := func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) } // nonces count upwards
	a.expect(slices.IsSortedFunc(succeeded, issued), "the results of %s are not in the order of the calls", session.ID())
	info, err := session.Info(w.t.Context())
	expect.NoError(w.t, err)
	a.expect(slices.Equal(state.Get[[]string](info.State, "log", nil), succeeded) && state.Get(info.State, "count", 0) == len(succeeded),
		"the state of %s is not the fold of its %d results", session.ID(), len(succeeded))
}
