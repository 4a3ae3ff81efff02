package heddle_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/store/sqlite"
	"github.com/heddle/heddle/tool"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience is how long a test waits for something that must happen.
const patience = 8 * time.Minute

var (
	say   = heddletest.Say
	reply = heddletest.Reply
	call  = heddletest.Call
)

// harness is an agent with one session, "s", and methods that fail the test on an error.
type harness struct {
	t       testing.TB
	ctx     context.Context
	opts    heddle.Options
	agent   *heddle.Agent
	session *heddle.Session
}

// start makes an agent, on a store in memory unless opts has one, and closes it with the test.
func start(t testing.TB, opts heddle.Options) *harness {
	t.Helper()
	if opts.Store == nil {
		opts.Store = journal.NewMemory()
	}
	if opts.Logger == nil {
		opts.Logger = slog.New(slog.DiscardHandler)
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	h := &harness{t: t, ctx: ctx, opts: opts}
	var err error
	h.agent, err = heddle.New(opts)
	expect.NoError(t, err)
	t.Cleanup(h.kill)
	h.session, err = h.agent.Sessions().Open(ctx, "s")
	expect.NoError(t, err)
	return h
}

// kill closes the agent without letting its steps finish.
func (h *harness) kill() {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_ = h.agent.Close(ended)
}

// restart closes the agent and starts another on the same store, with the options as changed.
func (h *harness) restart(changes ...func(*heddle.Options)) *harness {
	h.t.Helper()
	_ = h.agent.Close(h.ctx) // it may have been killed
	opts := h.opts
	for _, change := range changes {
		change(&opts)
	}
	return start(h.t, opts)
}

func (h *harness) send(prompt heddle.Prompt) *heddle.Run {
	h.t.Helper()
	run, err := h.session.Prompt(h.ctx, prompt)
	expect.NoError(h.t, err)
	return run
}

// wait returns the result of a run that has ended, however it ended, or that waits.
func (h *harness) wait(run *heddle.Run) heddle.Result {
	h.t.Helper()
	result, err := run.Wait(h.ctx)
	if result.Error == nil {
		expect.NoError(h.t, err)
	}
	return result
}

// ask prompts with text and waits.
func (h *harness) ask(text string) heddle.Result {
	h.t.Helper()
	return h.wait(h.send(heddle.Text(text)))
}

// complete is ask for a run that must complete.
func (h *harness) complete(text string) heddle.Result {
	h.t.Helper()
	result := h.ask(text)
	ended(h.t, result, heddle.StopCompleted, "")
	return result
}

func (h *harness) answer(pending tool.Pending, answer tool.Answer) heddle.Result {
	h.t.Helper()
	run, err := h.session.Answer(h.ctx, pending.ID, answer)
	expect.NoError(h.t, err)
	return h.wait(run)
}

func (h *harness) resume() heddle.Result {
	h.t.Helper()
	run, err := h.session.Resume(h.ctx)
	expect.NoError(h.t, err)
	return h.wait(run)
}

// events returns the stored events of the given types, or all.
func (h *harness) events(types ...heddle.EventType) (events []heddle.Event) {
	h.t.Helper()
	for e, err := range h.session.Timeline(h.ctx, 0) {
		expect.NoError(h.t, err)
		wanted := len(types) == 0
		for _, kind := range types {
			wanted = wanted || e.Type == kind
		}
		if wanted {
			events = append(events, e)
		}
	}
	return events
}

func (h *harness) messages() (messages []heddle.Message) {
	h.t.Helper()
	for message, err := range h.session.Messages(h.ctx, 0) {
		expect.NoError(h.t, err)
		messages = append(messages, message)
	}
	return messages
}

// results returns every stored result, in the order in which the model read them.
func (h *harness) results() (results []*model.ToolResult) {
	h.t.Helper()
	for _, message := range h.messages() {
		for _, part := range message.Parts {
			if part.Result != nil {
				results = append(results, part.Result)
			}
		}
	}
	return results
}

// openSQLite opens the store in a folder, and closes it with the test.
func openSQLite(t testing.TB, dir string) *sqlite.Store {
	t.Helper()
	store, err := sqlite.Open(context.Background(), filepath.Join(dir, "journal.db"), sqlite.Options{})
	expect.NoError(t, err)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

// simple returns a tool that takes any object.
func simple(name string, run func(ctx context.Context, call *tool.Call) (string, error)) tool.Tool {
	return tool.Tool{Name: name, Run: func(ctx context.Context, call *tool.Call) (tool.Result, error) {
		text, err := run(ctx, call)
		return tool.Text(text), err
	}}
}

// gate holds whoever passes until it is opened.
type gate struct {
	entered chan struct{}
	opened  chan struct{}
	once    sync.Once
}

func newGate() *gate { return &gate{entered: make(chan struct{}, 1024), opened: make(chan struct{})} }

func (g *gate) pass(ctx context.Context) error {
	g.entered <- struct{}{}
	select {
	case <-g.opened:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// tool returns a tool that passes the gate and then says "through".
func (g *gate) tool(name string) tool.Tool {
	return simple(name, func(ctx context.Context, _ *tool.Call) (string, error) { return "through", g.pass(ctx) })
}

// reached waits until one more has come to the gate.
func (g *gate) reached(t testing.TB) {
	t.Helper()
	select {
	case <-g.entered:
	case <-time.After(patience):
		t.Fatal("nobody came to the gate")
	}
}

func (g *gate) open() { g.once.Do(func() { close(g.opened) }) }

// ended checks why a run ended. The code is empty for one that completed.
func ended(t testing.TB, result heddle.Result, reason heddle.StopReason, code heddle.Code) {
	t.Helper()
	var got heddle.Code
	if result.Error != nil {
		got = result.Error.Code
	}
	if result.Phase != heddle.PhaseTerminal || result.StopReason != reason || got != code {
		t.Fatalf("the run is %s, %s, with error %q (%v); want %s with %q", result.Phase, result.StopReason, got, result.Error, reason, code)
	}
}

func toJSON(t testing.TB, value any) string {
	t.Helper()
	data, err := json.Marshal(value)
	expect.NoError(t, err)
	return string(data)
}
