package subagent_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/plugintest"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/subagent"
)

// Each reply of a parent costs this many tokens, and each of a child ten.
const parentCost = 1000

// script goes by the replies in the request, so it serves after a restart too.
// After its turns it repeats the last message.
func script(cost int, turns ...heddletest.Turn) *heddletest.Model {
	return heddletest.Always(plugintest.Costing(cost, func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		step := 0
		for _, message := range req.Messages {
			if message.Role == model.RoleAssistant {
				step++
			}
		}
		if step < len(turns) {
			return turns[step](ctx, req)
		}
		return heddletest.Say(plugintest.Last(req))(ctx, req)
	}))
}

func calls(name string) heddletest.Turn { return heddletest.Reply(heddletest.Call(name, nil)) }

var delegates = heddletest.Reply(heddletest.Call("helper", `{"task":"do it"}`))

// family is a parent that delegates once, and a child that by default calls pay once.
type family struct {
	t                     *testing.T
	parentOpts, childOpts heddle.Options
	parent, child         *heddle.Agent
	session               *heddle.Session
	paid                  atomic.Int32
	background            bool
}

func newFamily(t *testing.T, turns ...heddletest.Turn) *family {
	if turns == nil {
		turns = []heddletest.Turn{calls("pay")}
	}
	f, store := &family{t: t}, journal.NewMemory()
	pay := tool.New("pay", "", func(_ context.Context, call *tool.Call, _ struct {
		Amount int `json:"amount,omitzero"`
	}) (string, error) {
		f.paid.Add(1)
		return "paid " + string(call.Arguments), nil
	})
	f.parentOpts = heddle.Options{Store: store, Model: script(parentCost, delegates)}
	f.childOpts = heddle.Options{ID: "child", Store: store, Model: script(10, turns...), Tools: []tool.Tool{pay}}
	return f
}

func (f *family) start() *family {
	f.child = plugintest.Agent(f.t, f.childOpts)
	return f.startParent()
}

func (f *family) startParent() *family {
	opts := f.parentOpts
	opts.Plugins = append(opts.Plugins, subagent.New(subagent.Child{Name: "helper", Agent: f.child, Background: f.background}))
	f.parent = plugintest.Agent(f.t, opts)
	f.session = plugintest.Session(f.t, f.parent)
	return f
}

func (f *family) interrupt() {
	plugintest.Interrupt(f.parent)
	plugintest.Interrupt(f.child)
}

func (f *family) run() heddle.Result { return plugintest.Run(f.t, f.session, "go") }

func (f *family) resume() heddle.Result {
	f.t.Helper()
	run, err := f.session.Resume(f.t.Context())
	expect.NoError(f.t, err)
	return plugintest.Wait(f.t, run)
}

// answer checks that the parent waits for one call of a tool, and answers it.
func (f *family) answer(waiting heddle.Result, name string, answer tool.Answer) heddle.Result {
	f.t.Helper()
	if len(waiting.Pending) != 1 || waiting.Pending[0].Tool != name {
		f.t.Fatalf("the parent does not wait for %s: %+v", name, waiting)
	}
	run, err := f.session.Answer(f.t.Context(), waiting.Pending[0].ID, answer)
	expect.NoError(f.t, err)
	return plugintest.Wait(f.t, run)
}

// childResult waits for the run of the child's only session.
func (f *family) childResult() heddle.Result {
	f.t.Helper()
	page, err := f.child.Sessions().List(f.t.Context(), heddle.ListOptions{})
	if err != nil || len(page.Items) != 1 {
		f.t.Fatalf("the child's sessions are %+v, %v", page, err)
	}
	session, err := f.child.Sessions().Get(f.t.Context(), page.Items[0].ID)
	expect.NoError(f.t, err)
	run, err := session.Run(f.t.Context(), page.Items[0].RunID)
	expect.NoError(f.t, err)
	return plugintest.Wait(f.t, run)
}

func (f *family) expect(result heddle.Result, text string, paid int32, tokens int) {
	f.t.Helper()
	used := result.Usage.InputTokens + result.Usage.OutputTokens
	if result.Phase != heddle.PhaseTerminal || !strings.Contains(result.Text, text) || f.paid.Load() != paid || used != tokens {
		f.t.Fatalf("want %q, %d payments and %d tokens; got %d payments and %+v", text, paid, tokens, f.paid.Load(), result)
	}
}

func only(name string, permission tool.Permission) tool.Policy {
	return func(_ context.Context, call *tool.Call) (tool.Permission, error) {
		if call.Name == name {
			return permission, nil
		}
		return tool.Allow, nil
	}
}

var approve = tool.Answer{Decision: tool.Approve}
