package baseline

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/provider/anthropic"
	"github.com/heddle/heddle/provider/gemini"
	"github.com/heddle/heddle/provider/openai"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/ask"
	"github.com/heddle/heddle/toolkit/goal"
	"github.com/heddle/heddle/toolkit/memory"
	"github.com/heddle/heddle/toolkit/subagent"
	"github.com/heddle/heddle/toolkit/todo"
	"github.com/heddle/heddle/window"
)

// storage is where a shop keeps everything.
type storage struct {
	store journal.Store
	index memory.Index
}

// shop is the program that writes the fixtures, and later opens them: a
// bookshop's agent and its sub-agent, with real providers on a test server.
type shop struct {
	storage
	t            *testing.T
	agent, clerk *heddle.Agent
	// server gives the replies that are queued, and otherwise says "Noted."
	server *apitest.Server
	// models has one for each wire format, by the id of the session that uses it.
	models map[string]model.Model

	mu      sync.Mutex
	effects []string
}

type order struct {
	Book string `json:"book"`
}

var (
	cart  = state.NewSlot("cart", state.Append[string]()).WithScope(state.Session)
	total = state.NewSlot("total", state.Sum[int]())

	memories = memory.Space{Agent: "shop", Namespace: "project"}
)

// openShop starts the agents, which last until close or the end of the test.
func openShop(t *testing.T, storage storage, adjust func(*heddle.Options)) *shop {
	s := &shop{storage: storage, t: t}
	s.server = apitest.NewFunc(func(*apitest.Request) apitest.Reply { return apitest.Text("Noted.") })
	s.server.AcceptAnySignature() // another server signed what is stored
	s.models = map[string]model.Model{
		"chat":      openai.New(openai.Options{Model: "test", BaseURL: s.server.URL}),
		"responses": openai.New(openai.Options{Model: "test", BaseURL: s.server.URL, Style: openai.Responses}),
		"anthropic": anthropic.New(anthropic.Options{Model: "test", BaseURL: s.server.URL}),
		"gemini":    gemini.New(gemini.Options{Model: "test", BaseURL: s.server.URL}),
	}
	options := heddle.Options{
		ID: "clerk", Store: s.store, Model: s.models["chat"], Logger: slog.New(slog.DiscardHandler),
		Instruction: "You take book orders.", Tools: s.tools(), Slots: []state.Declaration{cart, total},
		Budget: window.Budget{InputTokens: 8000, SummaryModel: heddletest.Always(heddletest.Say("The customer browsed."))},
		PrepareSession: func(_ context.Context, session *heddle.Session) error {
			session.SetModel(s.models[session.ID()])
			return nil
		},
	}
	adjust(&options)
	s.clerk = expect.Value(heddle.New(options))(t)
	options.ID, options.Plugins = "shop", []plugin.Plugin{
		s.ledger(), todo.New(), goal.New(goal.Limits{}), expect.Value(memory.New(memory.Options{Index: s.index}))(t),
		subagent.New(subagent.Child{Name: "clerk", Description: "Handles returns.", Agent: s.clerk}),
	}
	s.agent = expect.Value(heddle.New(options))(t)
	t.Cleanup(s.close)
	expect.NoError(t, s.agent.Ready(t.Context()))
	return s
}

func (s *shop) close() {
	ctx := context.Background()
	err := s.agent.Close(ctx)
	if errors.Is(err, context.Canceled) { // after crash
		err = nil
	}
	err = errors.Join(err, s.clerk.Close(ctx))
	s.server.Close()
	expect.NoError(s.t, errors.Join(err, s.server.Err()))
}

// crash closes the shop without waiting for the results that it cannot store.
func (s *shop) crash() {
	now, cancel := context.WithCancel(s.t.Context())
	cancel()
	_ = s.agent.Close(now) // which says that work was cut short
	s.close()
}

func (s *shop) tools() []tool.Tool {
	effect := func(name string) tool.Tool {
		return tool.New(name, "Changes an order.", func(_ context.Context, call *tool.Call, in order) (string, error) {
			s.did(name + " " + in.Book)
			cart.Write(call, []string{in.Book})
			total.Write(call, 10)
			return "done", nil
		})
	}
	refund, reserve := effect("refund"), effect("reserve")
	refund.Policy, reserve.Idempotent = tool.Always(tool.Confirm), true
	catalogue := tool.New("catalogue", "Lists books.", func(_ context.Context, _ *tool.Call, in struct {
		Lines int `json:"lines"`
	}) (string, error) {
		return strings.Repeat("Dune, by Frank Herbert\n", in.Lines), nil
	})
	return []tool.Tool{effect("buy"), refund, reserve, catalogue, ask.New()}
}

// ledger is a plugin with an action for jobs, and a hook that refuses the prompt "spam".
func (s *shop) ledger() plugin.Plugin {
	restock := plugin.NewAction("restock", "Orders a book.", func(_ context.Context, in order) (string, error) {
		s.did("restock " + in.Book)
		return "ordered", nil
	})
	filter := plugin.RunInput.Handle(func(_ context.Context, in plugin.Input) (plugin.Input, error) {
		if in.Parts[0].Text == "spam" {
			return in, errors.New("it is spam")
		}
		return in, nil
	})
	return plugin.Plugin{Name: "ledger", Actions: []plugin.Action{restock}, Hooks: []plugin.Hook{filter}}
}

func (s *shop) stock() plugin.Data[int] { return plugin.NewData[int](s.agent.PluginHost(), "stock") }

func (s *shop) did(effect string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.effects = append(s.effects, effect)
}

// takeEffects returns what tools and actions have done since the last call.
func (s *shop) takeEffects() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	effects := strings.Join(s.effects, ", ")
	s.effects = nil
	return effects
}

func (s *shop) session(id string) *heddle.Session {
	s.t.Helper()
	return expect.Value(s.agent.Sessions().Get(s.t.Context(), id))(s.t)
}

// run prompts a session, which it creates if need be, and waits for the run.
func (s *shop) run(id string, prompt heddle.Prompt, replies ...apitest.Reply) heddle.Result {
	s.t.Helper()
	s.server.Enqueue(replies...)
	session := expect.Value(s.agent.Sessions().Open(s.t.Context(), id))(s.t)
	return s.wait(session.Prompt(s.t.Context(), prompt))
}

// wait returns a run's result, whether it completed or not.
func (s *shop) wait(run *heddle.Run, err error) heddle.Result {
	s.t.Helper()
	expect.NoError(s.t, err)
	ctx, cancel := context.WithTimeout(s.t.Context(), 2*time.Minute)
	defer cancel()
	result, err := run.Wait(ctx)
	if result.Error == nil {
		expect.NoError(s.t, err)
	}
	return result
}

// answer answers the one wait of a session.
func (s *shop) answer(id string, answer tool.Answer) (*heddle.Run, error) {
	s.t.Helper()
	pending := expect.Value(s.session(id).Info(s.t.Context()))(s.t).Pending
	expect.Equal(s.t, len(pending), 1, "the number of waits in "+id)
	return s.session(id).Answer(s.t.Context(), pending[0].ID, answer)
}

// retry retries a session's last run.
func (s *shop) retry(id string) (*heddle.Run, error) {
	s.t.Helper()
	return api.RetryRun(s.t.Context(), s.session(id), "")
}

func working(*heddle.Options) {}

// withoutWorkers makes a shop that stores what it is sent, and works on none of it.
func withoutWorkers(options *heddle.Options) { options.Dispatcher = deadQueue{} }

type deadQueue struct{}

func (deadQueue) DispatchSession(context.Context, string, time.Time) error { return nil }
func (deadQueue) DispatchJob(context.Context, string, time.Time) error     { return nil }
