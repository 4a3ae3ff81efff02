package heddle_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/subagent"
	"github.com/heddle/heddle/window"
)

// owned is a tool whose result says whose it is, and who called it.
func owned(name, owner string) tool.Tool {
	return simple(name, func(_ context.Context, call *tool.Call) (string, error) {
		return owner + "'s, called by " + call.Agent, nil
	})
}

func callsTo(names ...string) heddletest.Turn {
	var parts []model.Part
	for _, name := range names {
		parts = append(parts, heddletest.Call(name, map[string]string{}))
	}
	return heddletest.Reply(parts...)
}

// desk is a triage agent with the specialists billing, which can hand back, and legal. They share one model.
func desk(m model.Model) heddle.Options {
	return heddle.Options{
		ID: "triage", Instruction: "You sort.", Model: m, Budget: window.Budget{DisableReadBack: true},
		Tools: []tool.Tool{owned("look", "triage")}, Handoffs: []heddle.Handoff{{To: "billing", Description: "Invoices."}, {To: "legal"}},
		Specialists: []heddle.Specialist{
			{Name: "billing", Instruction: "You bill.", Tools: []tool.Tool{owned("look", "billing"), owned("refund", "billing")}, Handoffs: []heddle.Handoff{{To: "triage"}}},
			{Name: "legal", Instruction: "You object."},
		},
	}
}

// offers describes each request by its system text and its tools.
func offers(m *heddletest.Model) (described []string) {
	for _, req := range m.Requests() {
		words := []string{req.System}
		for _, t := range req.Tools {
			words = append(words, t.Name)
		}
		described = append(described, strings.Join(words, " "))
	}
	return described
}

const (
	triageOffer  = "You sort. look transfer_to_billing transfer_to_legal"
	billingOffer = "You bill. look refund transfer_to_triage"
)

func (h *harness) handOff(to string) {
	h.t.Helper()
	expect.NoError(h.t, h.session.HandOff(h.ctx, to, ""))
}

func (h *harness) handoffs() (all []heddle.HandedOff) {
	for _, e := range h.events(heddle.EventHandedOff) {
		all = append(all, *e.HandedOff)
	}
	return all
}

func (h *harness) resultTexts() (texts []string) {
	for _, result := range h.results() {
		texts = append(texts, result.Text())
	}
	return texts
}

func TestATransferChangesTheAgentFromTheNextStepAndLastsThroughARestart(t *testing.T) {
	t.Parallel()
	first := heddletest.NewModel(heddletest.Reply(heddletest.Call("transfer_to_billing", map[string]string{"reason": "a refund"})), heddletest.Say("What else?"))
	second := heddletest.NewModel(callsTo("look"), heddletest.Say("Refunded."), callsTo("transfer_to_triage"))
	opts := desk(first)
	opts.Specialists[0].Model = second
	h := start(t, opts)
	h.session.SetModel(first)
	result := h.complete("refund me")
	expect.Equal(t, []string{result.Text, result.Agent, lastOf(h.resultTexts())}, []string{"Refunded.", "billing", "billing's, called by billing"})
	expect.Equal(t, len(second.Requests()[0].Messages), 3, "the history that billing got")

	h = h.restart()
	expect.Equal(t, h.info().ActiveAgent, "billing")
	expect.Equal(t, h.complete("thanks").Agent, "triage")
	expect.Equal(t, offers(first), []string{triageOffer, triageOffer})
	expect.Equal(t, offers(second), []string{billingOffer, billingOffer, billingOffer})
	expect.Equal(t, h.handoffs(), []heddle.HandedOff{{From: "triage", To: "billing", Reason: "a refund", By: "model"}, {From: "billing", To: "triage", By: "model"}})
	var ofMessages, ofSteps []string
	for _, m := range h.messages() {
		ofMessages = append(ofMessages, m.Agent)
	}
	for _, e := range h.events(heddle.EventStep) {
		ofSteps = append(ofSteps, e.Agent+"/"+e.Step.Agent)
	}
	expect.Equal(t, ofMessages, []string{"", "triage", "triage", "billing", "billing", "billing", "", "billing", "billing", "triage"})
	expect.Equal(t, ofSteps, []string{"triage/triage", "billing/billing", "billing/billing", "billing/billing", "triage/triage"})
}

func TestABatchEndsUnderItsAgentAndOnlyItsFirstTransferCounts(t *testing.T) {
	t.Parallel()
	m := heddletest.NewModel(callsTo("transfer_to_billing", "look", "refund", "transfer_to_legal"), heddletest.Say("ok"))
	h := start(t, desk(m))
	expect.Equal(t, h.complete("go").Agent, "billing")
	texts := h.resultTexts()
	expect.Equal(t, texts[1], "triage's, called by triage")
	expect.Contains(t, texts[2], `Unknown tool "refund"`)
	expect.Contains(t, texts[3], `already handed to "billing"`)
}

func TestARejectedTransferLeavesTheWayToTheNext(t *testing.T) {
	t.Parallel()
	opts := desk(heddletest.NewModel(callsTo("transfer_to_billing", "transfer_to_legal"), heddletest.Say("ok")))
	opts.Policy = ruling("transfer_to_billing", tool.Confirm)
	h := start(t, opts)
	waiting := h.ask("go")
	expect.Equal(t, h.info().ActiveAgent, "triage")
	expect.Equal(t, h.answer(waiting.Pending[0], tool.Answer{Decision: tool.Reject}).Agent, "legal")
}

func ruling(name string, permission tool.Permission) tool.Policy {
	return func(_ context.Context, call *tool.Call) (tool.Permission, error) {
		if call.Name == name {
			return permission, nil
		}
		return tool.Allow, nil
	}
}

func TestAWaitingCallKeepsItsAgentAndTheHostsHandOffFollowsIt(t *testing.T) {
	t.Parallel()
	m := heddletest.NewModel(callsTo("look"), callsTo("look"), heddletest.Say("ok"))
	opts := desk(m)
	opts.Policy = ruling("look", tool.Confirm)
	h := start(t, opts)
	waiting := h.ask("go")
	expect.NoError(t, h.session.HandOff(h.ctx, "billing", "a person chose"))
	h = h.restart()
	again := h.answer(waiting.Pending[0], tool.Answer{Decision: tool.ApproveAlways})
	expect.Equal(t, []string{string(again.Phase), again.Agent}, []string{"waiting", "billing"}, "an approval does not cover another agent's tool")
	h.answer(again.Pending[0], tool.Answer{Decision: tool.Approve})
	expect.Equal(t, h.resultTexts(), []string{"triage's, called by triage", "billing's, called by billing"})
	expect.Equal(t, h.handoffs(), []heddle.HandedOff{{From: "triage", To: "billing", Reason: "a person chose", By: "host"}})
}

func TestABackgroundCallKeepsTheToolsAndPolicyOfItsAgent(t *testing.T) {
	t.Parallel()
	opts := desk(heddletest.NewModel(callsTo("look", "transfer_to_billing"), heddletest.Say("Billing here."), heddletest.Say("It is back.")))
	opts.Tools[0].Background, opts.Tools[0].Policy = true, tool.Always(tool.Confirm)
	opts.Specialists[0].Policy = tool.Always(tool.Deny)
	h := start(t, opts)
	h.complete("go")
	pending := h.awaitEvent(heddle.EventCallWaiting, 0)
	h = h.restart()
	expect.Value(h.session.Answer(h.ctx, pending.Pending.ID, tool.Answer{Decision: tool.Approve}))(t)
	ended := h.awaitEvent(heddle.EventCallEnded, h.events(heddle.EventRunEnded)[0].Seq)
	expect.Equal(t, []string{ended.Agent, ended.Call.Result.Text()}, []string{"triage", "triage's, called by triage"})
	expect.Equal(t, h.awaitEvent(heddle.EventRunEnded, ended.Seq).Result.Agent, "billing")
}

// awaitEvent returns the first event of a type that follows a sequence number.
func (h *harness) awaitEvent(kind heddle.EventType, after int64) heddle.Event {
	h.t.Helper()
	for e, err := range h.session.Events(h.ctx, after) {
		if expect.NoError(h.t, err); e.Type == kind {
			return e
		}
	}
	h.t.Fatalf("there was no %s", kind)
	return heddle.Event{}
}

func TestEndlessPassingIsStopped(t *testing.T) {
	t.Parallel()
	tries := 0
	opts := desk(heddletest.Always(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		name := map[string]string{"You sort.": "transfer_to_billing", "You bill.": "transfer_to_triage"}[req.System]
		tries++
		return heddletest.Reply(heddletest.Call(name, map[string]string{"reason": fmt.Sprint(tries)}))(ctx, req)
	}))
	opts.Limits.Handoffs = 3
	h := start(t, opts)
	for prompt := 1; prompt <= 2; prompt++ {
		ended(t, h.ask("go"), heddle.StopLimitReached, heddle.CodeHandoffLimit)
		expect.Equal(t, []int{len(h.handoffs()), tries}, []int{3 * prompt, 5 * prompt})
		expect.Contains(t, lastOf(h.resultTexts()), "Answer the user yourself")
	}
}

func TestWhatBindsASessionBindsEachOfItsAgents(t *testing.T) {
	t.Parallel()
	resolving := func(p heddle.Profile) func(*heddle.Options) {
		return func(o *heddle.Options) {
			o.Resolve = func(context.Context, map[string]string) (heddle.Profile, error) { return p, nil }
		}
	}
	cases := map[string]struct {
		change func(*heddle.Options)
		want   string
	}{
		"the agent's policy": {func(o *heddle.Options) { o.Policy = ruling("look", tool.Deny) }, "denied by policy"},
		"its own policy":     {func(o *heddle.Options) { o.Specialists[0].Policy = ruling("look", tool.Deny) }, "denied by policy"},
		"a withheld tool":    {resolving(heddle.Profile{WithoutTools: []string{"lo*"}}), `Unknown tool "look"`},
		"a tenant's tool":    {resolving(heddle.Profile{Tools: []tool.Tool{owned("look", "acme")}}), "acme's"},
		"a tenant's tool for it": {resolving(heddle.Profile{
			Tools: []tool.Tool{owned("look", "acme")}, SpecialistTools: map[string][]tool.Tool{"billing": {owned("look", "acme's till")}},
		}), "acme's till's"},
		"a tool that the setup took away": {func(o *heddle.Options) {
			o.SetupSession = func(_ context.Context, _ *heddle.Session, setup *heddle.SessionSetup) error {
				setup.Tools = slices.DeleteFunc(setup.Tools, func(t tool.Tool) bool { return t.Name == "look" })
				return nil
			}
		}, `Unknown tool "look"`},
		"a guardrail": {func(o *heddle.Options) {
			o.Plugins = []plugin.Plugin{{Name: "guard", Required: true, Agents: []string{"triage"}, Hooks: []plugin.Hook{
				plugin.ToolCall.Handle(func(_ context.Context, call *tool.Call) error {
					if call.Name == "look" {
						return fmt.Errorf("not for %s", call.Agent)
					}
					return nil
				}),
			}}}
		}, "not for billing"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			opts := desk(heddletest.NewModel(callsTo("transfer_to_billing"), callsTo("look"), heddletest.Say("ok")))
			c.change(&opts)
			h := start(t, opts)
			expect.Equal(t, h.complete("go").Agent, "billing")
			expect.Contains(t, lastOf(h.resultTexts()), c.want)
		})
	}
	t.Run("a tenant's model and limits", func(t *testing.T) {
		tenants, opts := heddletest.NewModel(callsTo("transfer_to_billing"), callsTo("look")), desk(nil)
		opts.Specialists[0].Model = heddletest.NewModel()
		resolving(heddle.Profile{Model: tenants, Instruction: "Acme.", Limits: heddle.Limits{Steps: 2}})(&opts)
		ended(t, start(t, opts).ask("go"), heddle.StopLimitReached, heddle.CodeStepLimit)
		expect.Equal(t, offers(tenants), []string{"Acme. look transfer_to_billing transfer_to_legal", billingOffer})
	})
	t.Run("a subset of tools", func(t *testing.T) {
		m := heddletest.NewModel(callsTo("transfer_to_legal"), callsTo("transfer_to_billing"), heddletest.Say("ok"))
		h := start(t, desk(m))
		h.session = expect.Value(h.agent.Sessions().Create(h.ctx, heddle.SessionOptions{
			Tools: []string{"transfer_to_billing", "refund"}, ExternalTools: []model.Tool{{Name: "transfer_to_triage"}},
		}))(t)
		h.complete("go")
		expect.Equal(t, offers(m), []string{"You sort. transfer_to_billing transfer_to_triage", "You sort. transfer_to_billing transfer_to_triage", "You bill. refund transfer_to_triage"})
	})
}

func TestAClientsToolCannotStandInForATransferThatIsWithheld(t *testing.T) {
	t.Parallel()
	h := start(t, desk(heddletest.NewModel(callsTo("transfer_to_triage"), heddletest.Say("ok"))))
	h.session = expect.Value(h.agent.Sessions().Create(h.ctx, heddle.SessionOptions{Tools: []string{}, ExternalTools: []model.Tool{{Name: "transfer_to_triage"}}}))(t)
	h.handOff("billing")
	expect.Equal(t, h.answer(h.ask("go").Pending[0], tool.Answer{Result: []byte(`"done"`)}).Agent, "billing")
}

func TestAPluginOffersItselfOnlyToTheAgentsThatItNames(t *testing.T) {
	t.Parallel()
	m := heddletest.NewModel(callsTo("notes", "transfer_to_billing"), callsTo("notes"), heddletest.Say("ok"))
	opts := desk(m)
	for _, name := range []string{"triage", "billing"} {
		opts.Plugins = append(opts.Plugins, plugin.Plugin{
			Name: name, Agents: []string{name}, Tools: []tool.Tool{owned("notes", name)}, Source: contributing(window.Contribution{Key: "k", Text: "of " + name})[0],
			System: func(context.Context, window.Scope) (string, error) { return "For " + name + ".", nil },
		})
	}
	h := start(t, opts)
	h.complete("go")
	texts, last := h.resultTexts(), lastOf(m.Requests())
	expect.Equal(t, []string{texts[0], texts[2], last.System}, []string{"triage's, called by triage", "billing's, called by billing", "You bill.\n\nFor billing."})
	expect.Contains(t, last.Snapshot, "of billing")
}

func TestAChildIsJudgedByTheAgentThatStartedIt(t *testing.T) {
	t.Parallel()
	asked := newGate()
	script := heddletest.NewModel(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		if err := asked.pass(ctx); err != nil {
			return nil, err
		}
		return callsTo("transfer_to_clerk")(ctx, req)
	}, callsTo("erase"), heddletest.Say("done"))
	child := start(t, heddle.Options{
		ID: "child", Model: script, Handoffs: []heddle.Handoff{{To: "clerk"}}, Specialists: []heddle.Specialist{{Name: "clerk", Tools: []tool.Tool{owned("erase", "clerk")}}},
	})
	opts := desk(heddletest.NewModel(
		heddletest.Reply(heddletest.Call("helper", map[string]string{"task": "t"}), heddletest.Call("transfer_to_triage", map[string]string{})),
		heddletest.Say("Triage here."), heddletest.Say("It is back."),
	))
	opts.Store, opts.Specialists[0].Policy = child.opts.Store, ruling("erase", tool.Deny)
	opts.Plugins = []plugin.Plugin{subagent.New(subagent.Child{Name: "helper", Agent: child.agent, Background: true})}
	h := start(t, opts)
	h.handOff("billing")
	expect.Equal(t, h.complete("go").Agent, "triage")
	asked.open()
	h.awaitEvent(heddle.EventRunEnded, h.events(heddle.EventRunEnded)[0].Seq)
	expect.Contains(t, lastOf(lastOf(script.Requests()).Messages).Parts[0].Result.Text(), "denied by policy")
}

func TestASpecialistsChildLacksWhatTheSessionWasNotGiven(t *testing.T) {
	t.Parallel()
	erase := []tool.Tool{owned("erase", "anyone")}
	takeAway := func(_ context.Context, _ *heddle.Session, s *heddle.SessionSetup) error {
		s.Tools = slices.DeleteFunc(s.Tools, func(t tool.Tool) bool { return t.Name == "erase" })
		return nil
	}
	for name, c := range map[string]struct {
		first  heddle.Options
		subset []string
		want   string
	}{
		"given":      {heddle.Options{Tools: erase}, nil, "anyone's"},
		"subset":     {heddle.Options{Tools: erase}, []string{"helper"}, "was not given"},
		"plugin's":   {heddle.Options{Plugins: []plugin.Plugin{{Name: "eraser", Tools: erase, Agents: []string{"triage"}}}}, []string{"helper"}, "was not given"},
		"taken away": {heddle.Options{Tools: erase, SetupSession: takeAway}, nil, "was not given"},
	} {
		script := heddletest.NewModel(callsTo("erase"), heddletest.Say("done"))
		child := start(t, heddle.Options{ID: "child", Model: script, Tools: erase})
		opts := c.first
		opts.ID, opts.Store, opts.Specialists = "triage", child.opts.Store, []heddle.Specialist{{Name: "billing"}}
		opts.Model = heddletest.NewModel(heddletest.Reply(heddletest.Call("helper", map[string]string{"task": "t"})), heddletest.Say("done"))
		opts.Plugins = append(opts.Plugins, subagent.New(subagent.Child{Name: "helper", Agent: child.agent}))
		session := expect.Value(start(t, opts).agent.Sessions().Create(t.Context(), heddle.SessionOptions{Tools: c.subset}))(t)
		expect.NoError(t, session.HandOff(t.Context(), "billing", ""))
		expect.Value(expect.Value(session.Prompt(t.Context(), heddle.Text("go")))(t).Wait(t.Context()))(t)
		expect.Contains(t, name+": "+lastOf(lastOf(script.Requests()).Messages).Parts[0].Result.Text(), c.want)
	}
}

func withoutSpecialists(o *heddle.Options) { o.Specialists, o.Handoffs = nil, nil }

func TestASessionWhoseAgentIsGoneReturnsToTheFirst(t *testing.T) {
	t.Parallel()
	m := heddletest.NewModel(callsTo("look"), heddletest.Say("ok"))
	opts := desk(m)
	opts.Policy = ruling("look", tool.Confirm)
	h := start(t, opts)
	h.handOff("billing")
	waiting := h.ask("go")
	h = h.restart(withoutSpecialists)
	ended(t, h.answer(waiting.Pending[0], tool.Answer{Decision: tool.Approve}), heddle.StopCompleted, "")
	expect.Contains(t, h.resultTexts()[0], `Unknown tool "look"`)
	expect.Equal(t, offers(m), []string{billingOffer, "You sort. look"})
	expect.Equal(t, lastOf(h.handoffs()), heddle.HandedOff{From: "billing", To: "triage", Reason: `the configuration no longer has the agent "billing"`, By: "runtime"})
}

func TestAProcessThatLacksTheAgentFirstLeavesTheRunToOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := desk(heddletest.NewModel(heddletest.Say("ok")))
		opts.AppVersion, opts.Limits.HandOffWait = "1", 10*time.Second
		h := start(t, opts)
		h.handOff("billing")
		h = h.restart(withoutSpecialists)
		began := time.Now()
		h.complete("go")
		expect.Equal(t, time.Since(began).Round(time.Second), 10*time.Second)
		expect.Equal(t, h.events(heddle.EventRunParked)[0].Delay.Code, heddle.Code("agent_missing"))
		expect.Equal(t, lastOf(h.handoffs()).By, "runtime")
	})
}

func TestAReloadReachesTheActiveSpecialistAtItsNextStep(t *testing.T) {
	t.Parallel()
	m, slow := heddletest.NewModel(callsTo("slow"), heddletest.Say("ok"), heddletest.Say("ok")), newGate()
	opts := desk(m)
	opts.Specialists[0].Tools = []tool.Tool{slow.tool("slow")}
	h := start(t, opts)
	h.handOff("billing")
	run := h.send(heddle.Text("go"))
	slow.reached(t)
	expect.NoError(t, h.agent.Reload(h.ctx, desk(m)))
	slow.open()
	h.wait(run)
	withoutSpecialists(&opts)
	expect.NoError(t, h.agent.Reload(h.ctx, opts))
	h.complete("again")
	expect.Equal(t, offers(m), []string{"You bill. slow transfer_to_triage", billingOffer, "You sort. look"})
}

func TestARewindAndAForkHaveTheAgentOfThatPoint(t *testing.T) {
	t.Parallel()
	h := start(t, desk(heddletest.NewModel(callsTo("transfer_to_billing"), heddletest.Say("ok"))))
	h.complete("go")
	fork := expect.Value(h.session.Fork(h.ctx, heddle.ForkOptions{Steps: 1}))(t)
	expect.Equal(t, expect.Value(fork.Info(h.ctx))(t).ActiveAgent, "billing")
	expect.Equal(t, []int{len(h.rewind(3).Effects), len(h.rewind(1).Effects)}, []int{0, 0}, "a transfer is no effect")
	expect.Equal(t, h.info().ActiveAgent, "triage")
	expect.Value(h.session.SwitchBranch(h.ctx, 3))(t)
	expect.Equal(t, h.restart().info().ActiveAgent, "billing")
}

func TestBadHandOffsAreRefused(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*heddle.Options){
		`there is no agent "sales": the agents are triage, billing, legal`: func(o *heddle.Options) { o.Specialists[1].Handoffs = []heddle.Handoff{{To: "sales"}} },
		`"triage" cannot hand off to itself`:                               func(o *heddle.Options) { o.Handoffs[0].To = "triage" },
		`two agents are named "triage"`:                                    func(o *heddle.Options) { o.Specialists[1].Name = "triage" },
		`specialist "": `:                                                  func(o *heddle.Options) { o.Specialists[1].Name = "" },
		`two tools are named "transfer_to_legal"`:                          func(o *heddle.Options) { o.Tools[0].Name = "transfer_to_legal" },
		`two tools are named "refund"`: func(o *heddle.Options) {
			o.Plugins = []plugin.Plugin{{Name: "p", Tools: []tool.Tool{{Name: "refund"}}}}
		},
		`there is no agent "biling"`: func(o *heddle.Options) { o.Plugins = []plugin.Plugin{{Name: "p", Agents: []string{"biling"}}} },
	} {
		opts := desk(nil)
		change(&opts)
		_, err := heddle.New(opts)
		expect.Contains(t, fmt.Sprint(err), want)
	}
	h := start(t, desk(nil))
	expect.Equal(t, errors.Is(h.session.HandOff(h.ctx, "sales", ""), heddle.ErrInvalid), true)
	expect.Equal(t, errors.Is(h.session.HandOff(h.ctx, "billing", strings.Repeat("x", 2001)), heddle.ErrInvalid), true)
	h.handOff("triage")
	expect.Equal(t, len(h.handoffs()), 0)
}
