package heddle_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
)

func withExternal(t tool.Tool) heddle.Options {
	return heddle.Options{Model: heddletest.Always(obey), Tools: []tool.Tool{t, {Name: "other"}}}
}

// claim takes the calls of the tool "ship", for a minute.
func (h *harness) claim() []heddle.ClaimedCall {
	h.t.Helper()
	return expect.Value(h.agent.Claim(h.ctx, heddle.ClaimOptions{Tools: []string{"ship"}, Limit: 10}))(h.t)
}

func (h *harness) answerClaim(call heddle.ClaimedCall, text string) error {
	answer := tool.TextAnswer(text)
	answer.Claim = call.Claim
	_, err := h.session.Answer(h.ctx, call.ID, answer)
	return err
}

func TestEachCallGoesToOneWorker(t *testing.T) {
	dir := t.TempDir()
	var nodes []*harness
	for range 2 {
		opts := withExternal(tool.Tool{Name: "ship"})
		opts.Store = openSQLite(t, dir)
		nodes = append(nodes, start(t, opts))
	}
	h := nodes[0]
	h.ask("call other")
	const sessions = 12
	for i := range sessions {
		h.session = expect.Value(h.agent.Sessions().Open(h.ctx, fmt.Sprint("s", i)))(t)
		h.ask("call ship")
	}
	claimed := make(chan string, 4*sessions)
	var workers sync.WaitGroup
	for i := range 4 {
		workers.Go(func() {
			for {
				calls, err := nodes[i%2].agent.Claim(h.ctx, heddle.ClaimOptions{Tools: []string{"ship"}, Limit: 2, Lease: time.Hour})
				if err != nil {
					t.Error(err)
				}
				if len(calls) == 0 {
					return
				}
				for _, call := range calls {
					claimed <- call.SessionID
				}
			}
		})
	}
	workers.Wait()
	close(claimed)
	seen := map[string]bool{}
	for session := range claimed {
		expect.Equal(t, seen[session], false, session)
		seen[session] = true
	}
	expect.Equal(t, len(seen), sessions)
}

func TestAWorkerThatWaitsGetsTheNextCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, withExternal(tool.Tool{Name: "ship"}))
		opts, began := heddle.ClaimOptions{Tools: []string{"ship"}, Wait: time.Minute}, time.Now()
		expect.Equal(t, len(expect.Value(h.agent.Claim(h.ctx, opts))(t)), 0)
		expect.Equal(t, time.Since(began), time.Minute)

		run := h.send(heddle.Text("call ship"))
		call := expect.Value(h.agent.Claim(h.ctx, opts))(t)[0]
		expect.Equal(t, time.Since(began), time.Minute)
		expect.NoError(t, h.answerClaim(call, "shipped"))
		expect.Equal(t, h.output(run), "shipped")
		expect.Equal(t, errors.Is(h.answerClaim(call, "shipped"), heddle.ErrAnswered), true)
		synctest.Wait()
		expect.Equal(t, len(h.events(heddle.EventDiscarded)), 0, "a repeated answer is not a late one")
	})
}

func TestAClaimThatRunsOutLeavesTheOutcomeUnknown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, withExternal(tool.Tool{Name: "ship"}))
		h.ask("call ship")
		call := h.claim()[0]
		h.kill()
		h = h.restart()
		expect.NoError(t, h.agent.Recover(h.ctx))
		time.Sleep(50 * time.Second)
		expect.Equal(t, expect.Value(h.session.Renew(h.ctx, call.Claim, 0))(t).Equal(time.Now().Add(time.Minute)), true)
		time.Sleep(50 * time.Second)
		expect.Equal(t, []int{len(h.claim()), len(h.results())}, []int{0, 0})

		time.Sleep(11 * time.Second)
		expect.Equal(t, len(h.claim()), 0)
		expect.Equal(t, h.events(heddle.EventCallEnded)[0].Call.OutcomeUnknown, true)
		_, err := h.session.Renew(h.ctx, call.Claim, 0)
		expect.Equal(t, errors.Is(err, heddle.ErrAnswered), true)
		for range 2 {
			expect.Equal(t, errors.Is(h.answerClaim(call, "parcel 7"), heddle.ErrAnswered), true)
		}
		synctest.Wait()
		notes := h.events(heddle.EventDiscarded)
		expect.Equal(t, len(notes), 1)
		expect.Contains(t, notes[0].Text, "had run out", "parcel 7")
	})
}

func TestAnIdempotentCallIsOfferedAgain(t *testing.T) {
	for _, background := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			h := start(t, withExternal(tool.Tool{Name: "ship", Idempotent: true, Background: background}))
			h.ask("call ship")
			synctest.Wait()
			first := h.claim()[0]
			time.Sleep(61 * time.Second)
			second := h.claim()[0]
			expect.Equal(t, []int{first.Attempt, second.Attempt}, []int{1, 2})
			expect.Equal(t, second.Key, first.Key)
			expect.Equal(t, errors.Is(h.answerClaim(first, "late"), heddle.ErrAnswered), true)
			expect.NoError(t, h.answerClaim(second, "shipped"))
			synctest.Wait()
			expect.Contains(t, h.messages()[len(h.messages())-1].Parts[0].Text, "shipped")
		})
	}
}

func TestACallThatHasEndedIsNotOffered(t *testing.T) {
	for name, end := range map[string]func(*harness, tool.Pending){
		"answered": func(h *harness, pending tool.Pending) { h.answer(pending, tool.TextAnswer("by hand")) },
		"stopped":  func(h *harness, _ tool.Pending) { expect.NoError(h.t, h.session.Stop(h.ctx)) },
		"expired":  func(*harness, tool.Pending) { time.Sleep(time.Minute) },
	} {
		synctest.Test(t, func(t *testing.T) {
			h := start(t, withExternal(tool.Tool{Name: "ship", Timeout: time.Minute}))
			end(h, h.ask("call ship").Pending[0])
			expect.Equal(t, len(h.claim()), 0, name)
			synctest.Wait()
			offers := expect.Value(h.opts.Store.Items(h.ctx, journal.ItemQuery{Agent: h.agent.ID(), Space: "offers"}))(t)
			expect.Equal(t, []int{len(offers), len(h.results())}, []int{0, 1}, name)
		})
	}
}

func TestACallIsOfferedOnlyOnceItIsApproved(t *testing.T) {
	h := start(t, withExternal(tool.Tool{Name: "ship", Policy: tool.Always(tool.Confirm)}))
	pending := h.ask("call ship").Pending[0]
	expect.Equal(t, len(h.claim()), 0)
	h.answer(pending, approve)
	expect.Equal(t, len(h.claim()), 1)
}

func TestCallsThatCannotBeClaimedHideNoOthers(t *testing.T) {
	opts, calls := withExternal(tool.Tool{Name: "ship"}), slices.Repeat([]model.Part{call("ship", struct{}{})}, 250)
	opts.Model = heddletest.NewModel(reply(calls...))
	h := start(t, opts)
	expect.Equal(t, len(h.ask("ship them all").Pending), len(calls))
	h.appendNewer(`{"format":99}`)
	for _, name := range []string{"ship", "other", "ship"} {
		h.session = expect.Value(h.agent.Sessions().Create(h.ctx, heddle.SessionOptions{}))(t)
		h.wait(h.begin(name))
	}
	var tools []string
	for _, call := range expect.Value(h.agent.Claim(h.ctx, heddle.ClaimOptions{Tools: []string{"ship", "other"}, Limit: 10}))(t) {
		tools = append(tools, call.Tool)
	}
	expect.Equal(t, tools, []string{"ship", "other", "ship"})
}

// silentStore reports no change, as a store whose reports are late.
type silentStore struct{ journal.Store }

func (silentStore) Watch(journal.ID, func(journal.Notice)) func() { return func() {} }
func (silentStore) Indexes()                                      {}

func TestAnAnswerThatCameInTimeCountsThoughTheStoreReportsItLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, heddle.Options{
			Store: silentStore{journal.NewMemory()},
			Model: heddletest.NewModel(reply(call("ship", struct{}{}), call("pack", struct{}{})), say("done")),
			Tools: []tool.Tool{{Name: "ship", Timeout: time.Minute}, simple("pack", func(context.Context, *tool.Call) (string, error) {
				time.Sleep(90 * time.Second)
				return "packed", nil
			})},
		})
		h.send(heddle.Text("go"))
		synctest.Wait()
		expect.NoError(t, h.answerClaim(h.claim()[0], "shipped"))
		time.Sleep(2 * time.Minute)
		expect.Equal(t, h.results()[0].Text(), "shipped")
	})
}
