package campaign

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

// orderSteps are in the order of the receipts in an order's result.
var orderSteps = []string{"reserve", "quote", "notify", "charge", "ship"}

// trace is what a journal says of one call.
type trace struct {
	// runs has the run of each time that the call was asked for.
	runs []string
	// starts counts the starts of each step. Under "", it counts those of the call, or the claims on it.
	starts map[string]int
	// allowed says from when a step may run: the end of the sleep, or the approval, that is before it.
	allowed map[string]time.Time
	// handle is set on a background call, and ends has its real result.
	handle string
	ends   []*heddle.Call
	// signals has the values of those that are named after the call.
	signals []int
}

// ledger is what the journal says of one session.
type ledger struct {
	// calls is by nonce. nonces gives the nonce of a workflow's call, and of a wait, by its id.
	calls  map[string]*trace
	nonces map[string]string
	// inputs has the text of each, and answered the id of each wait that has ended.
	inputs   []string
	answered map[string]bool
	ends     map[string]*heddle.Result
}

// of returns the trace of a call, given its nonce, its id or that of a wait.
func (l *ledger) of(id string) *trace {
	for l.nonces[id] != "" {
		id = l.nonces[id]
	}
	if l.calls[id] == nil {
		l.calls[id] = &trace{starts: map[string]int{}, allowed: map[string]time.Time{}}
	}
	return l.calls[id]
}

// verifyDurable returns what is wrong, and closes the store.
func (r *durableRound) verifyDurable(store openStore) []string {
	ctx := r.t.Context()
	defer store.Close()
	agent := expect.Value(heddle.New(heddle.Options{ID: "campaign", Store: store, Dispatcher: noWork{}}))(r.t)
	defer agent.Close(ctx)
	r.bank.mu.Lock()
	defer r.bank.mu.Unlock()

	a := &audit{total: r.total}
	a.expect(r.model.Err() == nil, "a request was invalid: %v", r.model.Err())
	for _, c := range r.customers {
		if !c.created {
			continue
		}
		session := expect.Value(agent.Sessions().Get(ctx, c.session))(r.t)
		l := r.readLedger(a, session)
		var receipts []string
		for _, p := range c.purchases {
			r.auditSignals(a, c, p, l.of(p.nonce))
			receipts = append(receipts, r.auditPurchase(a, l, p)...)
		}
		written := state.Get[[]string](expect.Value(session.Info(ctx))(r.t).State, "receipts", nil)
		a.expect(slices.Equal(slices.Sorted(slices.Values(written)), slices.Sorted(slices.Values(receipts))), "the steps of %s wrote %v, and its state has %v", c.session, receipts, written)
		for _, id := range c.approved {
			a.expect(l.answered[id], "the acknowledged approval %s is lost", id)
		}
		a.expect(c.faults == nil, "the server failed: %v", c.faults)
		a.expect(!c.regressed, "session %s lost events that a reader had seen", c.session)
		r.auditWebhooks(a, store, session)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Concat(r.failures, a.violations)
}

func (r *durableRound) readLedger(a *audit, session *heddle.Session) *ledger {
	l := &ledger{calls: map[string]*trace{}, nonces: map[string]string{}, answered: map[string]bool{}, ends: map[string]*heddle.Result{}}
	for e, err := range session.Timeline(r.t.Context(), 0) {
		expect.NoError(r.t, err)
		switch e.Type {
		case heddle.EventInput:
			l.inputs = append(l.inputs, e.Message.Text())
			if _, nonce, isPrompt := strings.Cut(e.Message.Text(), " for "); isPrompt {
				l.of(nonce).runs = append(l.of(nonce).runs, e.RunID)
			}
		case heddle.EventCalled:
			var arguments struct{ Nonce string }
			expect.NoError(r.t, json.Unmarshal(*e.Call.Arguments, &arguments))
			l.nonces[e.Call.ID] = arguments.Nonce
			l.of(e.Call.ID).runs = append(l.of(e.Call.ID).runs, e.RunID)
		case heddle.EventCallStarted:
			l.of(e.Call.ID).starts[""]++
		case heddle.EventCallStepStarted:
			l.of(e.Call.ID).starts[e.Call.Step.Name]++
		case heddle.EventCallWaiting:
			l.nonces[e.Pending.ID] = e.Pending.CallID
			if e.Pending.Name == "cool-off" {
				a.total["sleeps"]++
				a.expect(l.of(e.Pending.ID).allowed["notify"].IsZero(), "call %s began its sleep twice", e.Pending.CallID)
				l.of(e.Pending.ID).allowed["notify"] = e.Pending.ExpiresAt
			}
		case heddle.EventAnswered:
			if l.answered[e.Pending.ID] = true; e.Pending.Kind == tool.WaitApproval {
				l.of(e.Pending.ID).allowed["ship"] = e.At
			}
		case heddle.EventCallClaimed:
			call := l.of(e.Lease.PendingID)
			if call.starts[""] == e.Lease.Attempt {
				a.total["claims renewed"]++
			}
			call.starts[""] = e.Lease.Attempt
		case heddle.EventSignal:
			var value int
			expect.NoError(r.t, json.Unmarshal(e.Answer.Result, &value))
			call := l.of(e.Text)
			if call.signals = append(call.signals, value); len(call.starts) == 0 {
				a.total["early signals"]++
			}
		case heddle.EventDiscarded:
			if strings.Contains(e.Text, "after its claim") {
				a.total["late answers"]++
			}
		case heddle.EventCallEnded:
			if call := l.of(e.Call.ID); e.Call.Detached != "" {
				call.handle = e.Call.Detached
			} else {
				call.ends = append(call.ends, e.Call)
			}
		case heddle.EventRunEnded:
			l.ends[e.RunID] = e.Result
		}
	}
	return l
}

// auditSignals checks that each acknowledged signal is stored once, in order.
func (r *durableRound) auditSignals(a *audit, c *customer, p purchase, call *trace) {
	var sent []int
	for i := range c.signals[p.nonce] {
		sent = append(sent, i+1)
	}
	a.total["signals"] += len(sent)
	a.expect(slices.Equal(call.signals, sent), "the signals %v of %s were acknowledged, and the journal has %v", sent, p.nonce, call.signals)
}

// auditPurchase checks one call from its request to its result, and returns what its steps wrote to the state.
func (r *durableRound) auditPurchase(a *audit, l *ledger, p purchase) (written []string) {
	call, run := l.of(p.nonce), l.ends[p.run]
	a.total["calls"]++
	a.expect(slices.Equal(call.runs, []string{p.run}), "call %s was acknowledged for run %s, and is in %v", p.nonce, p.run, call.runs)
	if len(call.ends) != 1 || run == nil {
		a.expect(false, "call %s has %d results, or its run has not ended", p.nonce, len(call.ends))
		return nil
	}
	end := call.ends[0]
	text := end.Result.Text()
	a.expect(run.StopReason == heddle.StopCompleted || p.workflow && end.OutcomeUnknown, "run %s ended as %s: %v", p.run, run.StopReason, run.Error)
	if p.workflow {
		a.total["workflows"]++
		a.expect(run.Text == text || end.OutcomeUnknown, "workflow %s ended with %q, and not with its result", p.nonce, run.Text)
	} else if p.tool != p.kind() {
		r.auditDelivery(a, l, p, text)
	}
	if p.kind() != "order" {
		if end.OutcomeUnknown {
			text = "unknown"
		}
		r.auditEffect(a, effectName{p.nonce, p.kind()}, call.starts[""], text)
		return nil
	}
	var result struct {
		Receipts [5]string
		Signals  [2]int
	}
	a.expect(json.Unmarshal([]byte(text), &result) == nil, "call %s failed: %.200s", p.nonce, text)
	a.expect(result.Signals == [2]int{1, 2}, "call %s got the signals %v", p.nonce, result.Signals)
	for i, step := range orderSteps {
		name := effectName{p.nonce, step}
		if r.auditEffect(a, name, call.starts[step], result.Receipts[i]); result.Receipts[i] != "unknown" {
			written = append(written, result.Receipts[i])
		}
		if from, attempts := call.allowed[step], r.bank.effects[name]; attempts != nil && (step == "notify" || step == "ship") {
			a.expect(!from.IsZero() && !attempts[0].at.Before(from), "effect %s came before its wait had ended", name)
		}
	}
	return written
}

// auditDelivery checks that a background call's result became one input, which the model read.
func (r *durableRound) auditDelivery(a *audit, l *ledger, p purchase, result string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	entered := 0
	for _, input := range l.inputs {
		if strings.Contains(input, `id="`+l.of(p.nonce).handle+`"`) && strings.Contains(input, result) {
			entered++
			a.expect(r.read[input], "the model never read the background result of %s", p.nonce)
		}
	}
	a.total["background results"]++
	a.expect(entered == 1, "the background result of %s entered %d times", p.nonce, entered)
}

// auditEffect compares what the bank saw with the starts in the journal, and with the outcome: a receipt, or "unknown".
func (r *durableRound) auditEffect(a *audit, name effectName, starts int, outcome string) {
	attempts, kind, again := r.bank.effects[name], "steps", "steps repeated"
	if name.isClaimed() {
		kind, again = "claims", "claims offered again"
	} else if name.Step == "export" {
		kind = "plain calls"
	}
	a.total[kind]++
	a.expect(len(attempts) <= 1 || name.isIdempotent(), "effect %s happened %d times", name, len(attempts))
	a.expect(len(attempts) <= starts, "effect %s has %d starts in the journal, for %d attempts", name, starts, len(attempts))
	if name.isIdempotent() {
		a.total[again] += starts - 1
	}
	for _, made := range attempts {
		a.expect(made.key == attempts[0].key, "effect %s was repeated under another key", name)
		a.expect(!r.bank.accepted[made.receipt] || made.receipt == outcome, "the acknowledged answer %s is lost", made.receipt)
	}
	if outcome == "unknown" {
		a.total[kind+" of unknown outcome"]++
		a.expect(!name.isIdempotent(), "the idempotent effect %s was not tried again", name)
	} else {
		a.expect(slices.ContainsFunc(attempts, func(made attempt) bool { return made.receipt == outcome }), "effect %s has the outcome %.200q, which the bank never gave", name, outcome)
	}
}
