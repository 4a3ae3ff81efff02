package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/tool"
)

const goodInvoice = `{"vendor": "Acme", "order": "PO-7", "cents": 125000}`

// world is what outlives a process: the store, the model, the bank and whoever approves.
type world struct {
	store    journal.Store
	model    *heddletest.Model
	decision tool.Decision
	approved []string
	payments []payment
}

func newWorld(extracted string, decision tool.Decision) *world {
	return &world{store: journal.NewMemory(), model: heddletest.Always(heddletest.Say(extracted)), decision: decision}
}

// live runs one process, until the workflow ends or the process is killed at its nth commit.
func (w *world) live(t *testing.T, n int, stored bool) (result heddle.Result, killed bool) {
	ctx, kill := context.WithCancel(t.Context())
	defer kill()
	o, err := newOffice(&mortalStore{Store: w.store, left: n, stored: stored, onKill: kill}, w.model, func(_ context.Context, p payment) error {
		w.payments = append(w.payments, p)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	result, err = w.drive(ctx, o.agent)
	_ = o.close(ctx) // after a kill it waits for nothing, and says so
	synctest.Wait()
	if err != nil && ctx.Err() == nil && result.Phase != heddle.PhaseTerminal {
		t.Fatal(err)
	}
	return result, ctx.Err() != nil
}

// drive sends the invoice, under a key that makes a repeat harmless, and answers the workflow's waits.
func (w *world) drive(ctx context.Context, agent *heddle.Agent) (result heddle.Result, err error) {
	if err := agent.Recover(ctx); err != nil {
		return result, err
	}
	session, err := agent.Sessions().Open(ctx, "inv-1")
	if err != nil {
		return result, err
	}
	run, err := session.Call(ctx, heddle.Workflow{Tool: "pay_invoice", Arguments: json.RawMessage(`{"text": "Acme, PO-7, $1,250"}`), IdempotencyKey: "inv-1"})
	for err == nil {
		synctest.Wait()
		if result, err = run.Wait(ctx); err != nil || result.Phase == heddle.PhaseTerminal {
			break
		}
		switch pending := result.Pending[0]; {
		case pending.Kind == tool.WaitApproval:
			w.approved = append(w.approved, pending.ID)
			_, err = session.Answer(ctx, pending.ID, tool.Answer{Decision: w.decision})
		case len(w.payments) > 0:
			err = session.Signal(ctx, heddle.Signal{Name: "settled", Value: json.RawMessage(`{"transfer": "T-1"}`), IdempotencyKey: "T-1"})
		default: // the bank has nothing to confirm
			time.Sleep(time.Until(pending.ExpiresAt))
		}
	}
	return result, err
}

func TestAKillAtAnyCommitPaysAtMostOnce(t *testing.T) {
	defer slog.SetLogLoggerLevel(slog.SetLogLoggerLevel(slog.LevelError + 1)) // each dying process complains
	kills := 0
	for _, stored := range []bool{false, true} {
		for n, killed := 1, true; killed && !t.Failed(); n++ {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(goodInvoice, tool.Approve)
				if _, killed = w.live(t, n, stored); killed {
					kills++
				}
				result, _ := w.live(t, math.MaxInt, false)
				paid := slices.Equal(w.payments, []payment{{"ACME-001", 125000, "inv-1"}}) && result.Text == "Paid, as transfer T-1."
				// A kill between the commit of the payment's start and the payment itself leaves the invoice unpaid.
				unpaid := stored && w.payments == nil && strings.Contains(fmt.Sprint(result.Error), "the bank has not confirmed")
				if !paid && !unpaid {
					t.Errorf("killed at commit %d (stored: %t): the bank got %v, and the workflow ended with %q, %v", n, stored, w.payments, result.Text, result.Error)
				}
				if approvals := len(slices.Compact(w.approved)); approvals != 1 {
					t.Errorf("killed at commit %d (stored: %t): there were %d approvals", n, stored, approvals)
				}
			})
		}
	}
	if t.Logf("%d kills", kills); kills < 40 {
		t.Error("the workflow has more commits than the test has killed it at")
	}
}

func TestABadInvoiceIsNotPaid(t *testing.T) {
	for _, test := range []struct {
		extracted string
		decision  tool.Decision
		want      string
	}{
		{`{"vendor": "Nobody", "order": "PO-7", "cents": 125000}`, tool.Approve, "not one of our vendors"},
		{`{"vendor": "Acme", "order": "PO-7", "cents": 999999}`, tool.Approve, "we have no order"},
		{goodInvoice, tool.Reject, "rejected"},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(test.extracted, test.decision)
			if result, _ := w.live(t, math.MaxInt, false); w.payments != nil || !strings.Contains(fmt.Sprint(result.Error), test.want) {
				t.Errorf("the bank got %v, and the error is %v, want %q", w.payments, result.Error, test.want)
			}
		})
	}
}
